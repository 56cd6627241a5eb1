// The trace in the page. Its numbers are Python's until the reader changes something;
// then the same equations are run again here.

const range = (count) => Array.from({ length: count }, (_, n) => n);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const samePlace = (a, b) => a.every((n, axis) => n === b[axis]);
const argmax = (values) => values.reduce((best, value, n) => (value > values[best] ? n : best), 0);
const product = (values) => values.reduce((a, b) => a * b, 1);
const total = (values) => values.reduce((sum, value) => sum + value, 0);

function furthestFromZero(values) {
  let best = 0;
  for (let n = 1; n < values.length; n++) if (Math.abs(values[n]) > Math.abs(values[best])) best = n;
  return best;
}

function fromBase64(base64) {
  const text = atob(base64);
  const raw = new Uint8Array(text.length);
  for (let n = 0; n < raw.length; n++) raw[n] = text.charCodeAt(n);
  return raw;
}

function unpack({ bytes, base64 }) {
  return new Float64Array(new (bytes === 4 ? Float32Array : Float64Array)(fromBase64(base64).buffer));
}

class Tensor {
  #numbers = null;
  #strongest = null;

  constructor({ numbers, ...description }) {
    Object.assign(this, description);
    this.packed = numbers;
    this.block = [this]; // or all the tensors of its recurrence
    this.strides = this.shape.map((_, axis) => product(this.shape.slice(axis + 1)));
    this.size = product(this.shape);
  }

  get numbers() {
    if (!this.#numbers && !this.packed) evaluate([this]);
    return (this.#numbers ??= unpack(this.packed));
  }

  /** Null goes back to Python's numbers. */
  set numbers(numbers) {
    this.#numbers = numbers;
    this.#strongest = null;
  }

  /** The flat index of the element that is furthest from zero. */
  get strongest() {
    return (this.#strongest ??= furthestFromZero(this.numbers));
  }

  get scale() {
    return Math.abs(this.numbers[this.strongest]) || 1;
  }

  /** The axes that choose a plane: a channel, or a filter and its channel. */
  get stacked() {
    return range(this.shape.length).filter((axis) => axis >= this.perSample && !this.plane.includes(axis));
  }

  /** The axis that counts the steps of a sequence. */
  get time() {
    return this.rows === "step" ? +this.perSample : undefined;
  }

  /** Of one sample. */
  get ownShape() {
    return this.shape.slice(+this.perSample);
  }

  has(at) {
    return at.every((n, axis) => n >= 0 && n < this.shape[axis]);
  }

  flat(at) {
    return at.reduce((sum, n, axis) => sum + n * this.strides[axis], 0);
  }

  place(flat) {
    return this.shape.map((size, axis) => Math.floor(flat / this.strides[axis]) % size);
  }

  get(at = []) {
    return this.has(at) ? this.numbers[this.flat(at)] : 0;
  }

  /** The first element of a sample. */
  origin(sample) {
    return this.shape.map((_, axis) => (axis === 0 && this.perSample ? sample : 0));
  }

  /** One sample's numbers. */
  of(sample) {
    const count = this.perSample ? this.strides[0] : this.size;
    const start = this.flat(this.origin(sample));
    return this.numbers.subarray(start, start + count);
  }

  /** The place of one sample's element `n`. */
  placeIn(sample, n) {
    return this.place(this.flat(this.origin(sample)) + n);
  }

  strongestOf(sample) {
    return this.placeIn(sample, furthestFromZero(this.of(sample)));
  }
}

class Trace {
  constructor(data) {
    Object.assign(this, data);
    this.tensors = new Map(data.tensors.map((tensor) => [tensor.name, new Tensor(tensor)]));
    const find = (name) => this.tensors.get(name);
    for (const role of ["input", "loss", "rate"]) this[role] = find(data[role]);
    for (const list of ["inputs", "states", "forward", "backward", "updates"]) this[list] = data[list].map(find);
    // A head is the trace as seen from one of its outputs. The trace itself has the first one's view.
    const heads = data.heads.map((head) => ({ ...head, output: find(head.output), target: find(head.target) }));
    Object.assign(this, heads[0], { heads: heads.map((head) => Object.assign(Object.create(this), head)) });
    for (const pass of [this.forward, this.backward]) pass.forEach((tensor, n) => {
      const name = tensor.equation.recurrence?.name;
      if (name && name === pass[n - 1]?.equation.recurrence?.name) (tensor.block = pass[n - 1].block).push(tensor);
    });
    this.layers = data.layers.map((layer) => ({
      ...layer,
      inputs: layer.inputs.map(find),
      output: find(layer.output),
      weights: find(layer.weights),
      bias: find(layer.bias),
      parameters: layer.parameters.map(find),
    }));
    const functions = elementaryFunctions(data.noise);
    for (const tensor of this.tensors.values()) {
      tensor.base = find(tensor.base) ?? tensor; // a gradient or an update is drawn in its tensor's place
      tensor.base[tensor.role] = tensor;
      if (tensor.equation) tensor.equation.terms = tensor.equation.terms.map((term) => new Term(term, this.tensors, functions));
    }
    for (const [name, value] of Object.entries(this.annotation ?? {})) if (value?.bytes) this.annotation[name] = unpack(value);
    this.sample = 0;
    this.version = 0;
    this.listeners = [];
    this.restart();
  }

  restart() {
    for (const tensor of this.tensors.values()) if (tensor !== this.rate) tensor.numbers = null;
    this.losses = [this.loss.get()];
    this.changed = false;
  }

  /** "W2 0,1" is that element of W2; "W2" gives no place. */
  find(text) {
    const [, name, at] = text.match(/^(.*?)(?: ([\d,]+))?$/);
    return [this.tensors.get(name), at?.split(",").map(Number)];
  }

  /** Calls `listener` now, and after each change. */
  watch(listener) {
    this.listeners.push(listener);
    listener();
  }

  announce() {
    this.version++;
    for (const listener of this.listeners) listener();
  }

  #recompute() {
    evaluate([...this.forward, ...this.backward]);
    for (const tensor of this.updates) tensor.numbers = null;
    this.changed = true;
  }

  set(tensor, at, value) {
    tensor.numbers = tensor.numbers.with(tensor.flat(at), value);
    this.#recompute();
  }

  setRate(value) {
    this.rate.numbers = Float64Array.of(value);
    for (const tensor of this.updates) tensor.numbers = null;
  }

  #applyUpdates() {
    const values = this.updates.map((tensor) => tensor.numbers);
    this.updates.forEach((tensor, n) => (tensor.base.numbers = values[n]));
  }

  descend() {
    this.#applyUpdates();
    this.#recompute();
    this.losses.push(this.loss.get());
  }

  /** The loss that the next step would give. */
  preview() {
    if (!this.changed && this.rate.get() === unpack(this.rate.packed)[0]) return Number(this.lossAfterStep);
    const touched = [...this.updates.map((tensor) => tensor.base), ...this.forward];
    const kept = touched.map((tensor) => tensor.numbers);
    this.#applyUpdates();
    evaluate(this.forward);
    const loss = this.loss.get();
    touched.forEach((tensor, n) => (tensor.numbers = kept[n]));
    return loss;
  }

  /** The elements of the forward pass that read this one. */
  readers(tensor, at) {
    return this.forward.flatMap((reader) =>
      reader.equation.terms.flatMap((term) =>
        term.reads
          .filter((leaf) => leaf.tensor === tensor)
          .flatMap((leaf) => pointsWhere(term, leaf.at, at))
          .map((point) => ({ tensor: reader, at: placeAt(term.at, point) })),
      ),
    );
  }

  /** What the user calls element `n` along a tensor's last axis, if anything. */
  labelOf(tensor, n) {
    if (tensor.base === this.input) return this.features?.[n];
    const head = this.heads.find(({ output }) => output === tensor.base);
    return head?.classes ? head.classes[n + head.classes.length - tensor.shape.at(-1)] : head && this.annotation?.names[n];
  }

  /** The place of the output that decides this sample's class, or of the largest. */
  get winner() {
    const { output, sample, annotation } = this;
    const decided = !this.changed && output.size > 1 ? annotation?.chosen : null;
    return output.placeIn(sample, decided ?? argmax(output.of(sample)));
  }
}
