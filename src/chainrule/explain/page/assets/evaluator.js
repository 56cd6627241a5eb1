// What an equation means. For every point (a value for each variable), a term adds its formula to
// one element of the target. An index is [offset, a coefficient for each variable].

function indexAt(index, point) {
  let value = index[0];
  for (let v = 0; v < point.length; v++) value += index[v + 1] * point[v];
  return value;
}

const placeAt = (indices, point) => indices.map((index) => indexAt(index, point));

/** The points of a term at which `indices` name the element `at`. */
function pointsWhere(term, indices, at) {
  let points = [term.sizes.map(() => 0)];
  const open = new Set(term.sizes.keys());
  const vary = (v) => {
    open.delete(v);
    points = points.flatMap((point) => range(term.sizes[v]).map((n) => point.with(v, n)));
  };
  indices.forEach((index, axis) => {
    [...open].filter((v) => index[v + 1]).forEach(vary);
    points = points.filter((point) => indexAt(index, point) === at[axis]);
  });
  [...open].forEach(vary);
  return points;
}

function leafValue(leaf, point) {
  const at = placeAt(leaf.at, point);
  return leaf.tensor ? leaf.tensor.get(at) : at[0];
}

/** A formula is a leaf's number, a constant as text, or [function, ...arguments]. */
function formulaValue(formula, term, point) {
  if (typeof formula === "string") return Number(formula);
  if (typeof formula === "number") return leafValue(term.leaves[formula], point);
  const [name, ...args] = formula;
  return term.functions[name](...args.map((arg) => formulaValue(arg, term, point)));
}

/** Every term of one element. Those that fall in the padding are no part of its sum. */
function contributions(tensor, at) {
  const { kind, terms } = tensor.equation;
  return terms.flatMap((term) => {
    const vital = term.reads.filter((leaf) => leaf.isFactor || kind !== "sum");
    return pointsWhere(term, term.at, at).map((point) => ({
      term,
      point,
      value: formulaValue(term.formula, term, point),
      inPadding: vital.some((leaf) => !leaf.tensor.has(placeAt(leaf.at, point))),
    }));
  });
}

/** The elements that a row of points names: start + k · stride, for k from first up to end. */
class Run {
  constructor(tensor, indices, along, length) {
    Object.assign(this, { tensor, indices, length });
    this.steps = indices.map((index) => index[along + 1] ?? 0);
    this.stride = tensor.flat(this.steps);
  }

  moveTo(point) {
    const { shape, strides } = this.tensor;
    let [start, first, end] = [0, 0, this.length];
    for (let axis = 0; axis < shape.length; axis++) {
      const from = indexAt(this.indices[axis], point);
      const step = this.steps[axis];
      start += from * strides[axis];
      if (step) {
        const [a, b] = [-from / step, (shape[axis] - 1 - from) / step];
        first = Math.max(first, Math.ceil(Math.min(a, b)));
        end = Math.min(end, Math.floor(Math.max(a, b)) + 1);
      } else if (from < 0 || from >= shape[axis]) end = 0;
    }
    this.start = start;
    this.first = first;
    this.end = end;
  }
}

/** A function that gives a formula's values along the term's longest variable. */
function rowFunction(formula, term, along, length, runs) {
  const row = new Float64Array(length);
  if (typeof formula === "string") return row.fill(Number(formula)), () => row;
  if (typeof formula === "number") {
    const { tensor, at } = term.leaves[formula];
    if (!tensor) return (point) => row.map((_, k) => indexAt(at[0], point) + k * (at[0][along + 1] ?? 0));
    const run = new Run(tensor, at, along, length);
    runs.push(run);
    return (point) => {
      run.moveTo(point);
      const { start, stride, first, end } = run;
      const numbers = tensor.numbers;
      for (let k = 0; k < length; k++) row[k] = k >= first && k < end ? numbers[start + k * stride] : 0;
      return row;
    };
  }
  const [name, ...rest] = formula;
  const apply = term.functions[name];
  const args = rest.map((arg) => rowFunction(arg, term, along, length, runs));
  return (point) => {
    const [a, b, c] = [args[0](point), args[1]?.(point), args[2]?.(point)];
    if (name === "multiply") for (let k = 0; k < length; k++) row[k] = a[k] * b[k]; // nearly all the work
    else if (c) for (let k = 0; k < length; k++) row[k] = apply(a[k], b[k], c[k]);
    else if (b) for (let k = 0; k < length; k++) row[k] = apply(a[k], b[k]);
    else for (let k = 0; k < length; k++) row[k] = apply(a[k]);
    return row;
  };
}

function plan(term, target) {
  const length = Math.max(1, ...term.sizes);
  const along = Math.max(0, term.sizes.lastIndexOf(length));
  const runs = [];
  const values = rowFunction(term.formula, term, along, length, runs);
  return { along, runs, values, landing: new Run(target, term.at, along, length) };
}

function nextRow(point, sizes, along) {
  for (let v = sizes.length - 1; v >= 0; v--) {
    if (v === along) continue;
    if (++point[v] < sizes[v]) return true;
    point[v] = 0;
  }
  return false;
}

/** A whole tensor from its equation. */
function evaluate(tensor) {
  const { kind, terms } = tensor.equation;
  const result = new Float64Array(tensor.size).fill(kind === "sum" ? 0 : -Infinity);
  const winners = kind === "sum" ? null : new Float64Array(tensor.size);
  for (const term of terms) {
    const { along, runs, values, landing } = (term.plan ??= plan(term, tensor));
    const point = term.sizes.map(() => 0);
    do {
      const row = values(point);
      landing.moveTo(point);
      const { start, stride, first, end } = landing;
      if (!winners) for (let k = first; k < end; k++) result[start + k * stride] += row[k];
      else for (let k = first; k < end; k++) {
        if (runs.some((run) => k < run.first || k >= run.end)) continue;
        const place = start + k * stride;
        const position = indexAt(term.position, point) + k * (term.position[along + 1] ?? 0);
        if (row[k] > result[place] || (row[k] === result[place] && position < winners[place])) {
          [result[place], winners[place]] = [row[k], position];
        }
      }
    } while (nextRow(point, term.sizes, along));
  }
  return kind === "argmax" ? winners : result;
}
