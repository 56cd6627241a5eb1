// What an equation means. For every point (a value for each variable), a term adds its formula to
// one element of the target.

/**
 * A term, from the encoding in equations/encoding.py. An index becomes [offset, a coefficient for
 * each variable], with a leaf as its `lookup` if it comes from the data. A formula becomes a number,
 * a leaf {tensor, at} or a call {apply, args}.
 */
class Term {
  #leaves = new Map();

  constructor({ over, at, value, window, ...display }, tensors, functions) {
    Object.assign(this, display, { tensors, functions, variables: Object.keys(over), sizes: Object.values(over) });
    this.formula = this.#formula(value, true);
    this.at = at.map((index) => this.#index(index));
    this.position = this.#index(window[1]);
    this.reads = [...this.#leaves.values()].filter((leaf) => leaf.tensor);
  }

  #index(data) {
    if (data[0] === "read") return Object.assign(this.#index([0, {}]), { lookup: this.#formula(data, false) });
    const [offset, steps] = data;
    return [offset, ...this.variables.map((name) => (Object.hasOwn(steps, name) ? steps[name] : 0))];
  }

  #formula(data, isFactor) {
    if (typeof data === "number") return data;
    const [name, ...args] = data;
    if (name === "number") return Number(args[0].replace("inf", "Infinity"));
    if (name !== "read" && name !== "position") {
      return { name, apply: this.functions[name], args: args.map((arg) => this.#formula(arg, isFactor && name === "multiply")) };
    }
    const key = JSON.stringify(data);
    if (!this.#leaves.has(key)) this.#leaves.set(key, this.leaf(data));
    this.#leaves.get(key).isFactor ||= isFactor;
    return this.#leaves.get(key);
  }

  leaf([kind, ...indices]) {
    const tensor = kind === "read" ? this.tensors.get(indices.shift()) : null;
    return { tensor, at: indices.map((index) => this.#index(index)) };
  }
}

function indexAt(index, point) {
  let value = index.lookup ? formulaValue(index.lookup, point) : index[0];
  for (let v = 0; v < point.length; v++) value += index[v + 1] * point[v];
  return value;
}

const looksUp = (index, v) => index.lookup?.at.some((inner) => inner[v + 1]);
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
    [...open].filter((v) => index[v + 1] || looksUp(index, v)).forEach(vary);
    points = points.filter((point) => indexAt(index, point) === at[axis]);
  });
  [...open].forEach(vary);
  return points;
}

function formulaValue(formula, point) {
  if (typeof formula === "number") return formula;
  if (formula.args) return formula.apply(...formula.args.map((arg) => formulaValue(arg, point)));
  const at = placeAt(formula.at, point);
  return formula.tensor ? formula.tensor.get(at) : at[0];
}

/** Every term of one element. Those that fall in the padding are no part of its sum. */
function contributions(tensor, at) {
  const { kind, terms } = tensor.equation;
  return terms.flatMap((term) => {
    const needed = term.reads.filter((leaf) => leaf.isFactor || kind !== "sum");
    return pointsWhere(term, term.at, at).map((point) => ({
      term,
      point,
      value: formulaValue(term.formula, point),
      inPadding: needed.some((leaf) => !leaf.tensor.has(placeAt(leaf.at, point))),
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

/** A function that gives a formula's values along one variable of its term. */
function rowFunction(formula, along, length, runs) {
  const row = new Float64Array(length);
  if (typeof formula === "number") return row.fill(formula), () => row;
  const { tensor, at, name, apply } = formula;
  if (at) {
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
  const args = formula.args.map((arg) => rowFunction(arg, along, length, runs));
  return (point) => {
    const [a, b, c] = [args[0](point), args[1]?.(point), args[2]?.(point)];
    if (name === "multiply") for (let k = 0; k < length; k++) row[k] = a[k] * b[k]; // nearly all the work
    else if (c) for (let k = 0; k < length; k++) row[k] = apply(a[k], b[k], c[k]);
    else if (b) for (let k = 0; k < length; k++) row[k] = apply(a[k], b[k]);
    else for (let k = 0; k < length; k++) row[k] = apply(a[k]);
    return row;
  };
}

/** Rows run along the longest variable, other than the step and any that a lookup depends on. */
function plan(term, target, step) {
  const indices = [...term.at, ...term.reads.flatMap((leaf) => leaf.at)];
  const sizes = term.sizes.map((size, v) => (v === step || indices.some((index) => looksUp(index, v)) ? 0 : size));
  const length = Math.max(1, ...sizes);
  const along = sizes.includes(length) ? sizes.lastIndexOf(length) : sizes.length;
  const runs = [];
  const values = rowFunction(term.formula, along, length, runs);
  return { along, runs, values, landing: new Run(target, term.at, along, length) };
}

function nextRow(point, sizes, along, step) {
  for (let v = sizes.length - 1; v >= 0; v--) {
    if (v === along || v === step) continue;
    if (++point[v] < sizes[v]) return true;
    point[v] = 0;
  }
  return false;
}

/** A tensor's numbers, as its terms are added. */
class Result {
  constructor(tensor) {
    const { kind } = tensor.equation;
    this.tensor = tensor;
    this.values = new Float64Array(tensor.size).fill(kind === "sum" ? 0 : -Infinity);
    this.winners = kind === "sum" ? null : new Float64Array(tensor.size);
    this.numbers = kind === "argmax" ? this.winners : this.values;
  }

  /** The whole term or, with `time`, that step of it. */
  add(term, time = null) {
    const { tensor, values: result, winners } = this;
    const step = time === null ? -1 : term.at[+tensor.perSample].indexOf(1, 1) - 1;
    const { along, runs, values, landing } = (term.plan ??= plan(term, tensor, step));
    const point = term.sizes.map((_, v) => (v === step ? time : 0));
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
    } while (nextRow(point, term.sizes, along, step));
  }
}

/** Works these tensors out in order. In a recurrence, the terms that read its own tensors go a step at a time. */
function evaluate(tensors) {
  for (const { block } of tensors.filter((tensor) => tensor === tensor.block[0])) {
    const stepwise = [];
    for (const tensor of block) {
      const result = new Result(tensor);
      for (const term of tensor.equation.terms) {
        if (term.reads.some((leaf) => block.includes(leaf.tensor))) stepwise.push([result, term]);
        else result.add(term);
      }
      tensor.numbers = result.numbers;
    }
    const { steps = 0, reverse } = block[0].equation.recurrence ?? {};
    for (let n = 0; n < steps; n++) for (const [result, term] of stepwise) result.add(term, reverse ? steps - 1 - n : n);
  }
}
