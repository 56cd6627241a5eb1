// The elementary functions that equations are made of. The layers' own formulas arrive as data.

function erf(x) {
  if (Math.abs(x) > 6) return Math.sign(x);
  let term = x;
  let sum = x;
  for (let n = 1; Math.abs(term) > 1e-17 * Math.abs(sum); n++) {
    term *= (2 * x * x) / (2 * n + 1);
    sum += term;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

function noise({ bits, spread, rounds }, key, count) {
  let word = Math.imul(key * 2 ** bits, spread[0]) ^ Math.imul(count + 1, spread[1]);
  for (const [shift, multiplier] of rounds) word = Math.imul(word ^ (word >>> shift), multiplier);
  return (word >>> (32 - bits)) / 2 ** bits;
}

const elementaryFunctions = (noiseSettings) => ({
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  negative: (x) => -x,
  power: Math.pow,
  sqrt: Math.sqrt,
  exp: Math.exp,
  log: Math.log,
  sin: Math.sin,
  cos: Math.cos,
  tanh: Math.tanh,
  sigmoid: (x) => 1 / (1 + Math.exp(-x)),
  softplus: (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))),
  erf,
  relu: (x) => Math.max(x, 0),
  abs: Math.abs,
  maximum: Math.max,
  minimum: Math.min,
  where: (condition, a, b) => (condition ? a : b),
  greater: (a, b) => +(a > b),
  at_least: (a, b) => +(a >= b),
  equal: (a, b) => +(a === b),
  noise: (key, count) => noise(noiseSettings, key, count),
});
