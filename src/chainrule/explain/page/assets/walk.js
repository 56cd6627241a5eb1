// The order in which the player goes through a tensor: plane by plane, row by row.

/**
 * A frame is one element of the tensor. But where each arriving gradient is spread over a window,
 * as by pooling, a frame is one such gradient, and its whole window is filled in at once.
 * A tensor of a recurrence goes step by step, in the order in which the steps are worked out.
 */
class Walk {
  constructor(tensor, sample) {
    Object.assign(this, { tensor, sample });
    const terms = tensor.equation?.terms ?? [];
    this.loop = tensor.equation?.recurrence;
    this.spreading = terms.length === 1 && !this.loop && terms[0].spreads ? terms[0] : null;
    this.driver = this.spreading ? this.spreading.reads[0].tensor : tensor;
    const { stacked, shape } = this.driver;
    const plane = this.driver.plane.filter((axis) => axis !== null);
    this.axes = this.loop ? range(shape.length).slice(+tensor.perSample) : [...stacked, ...plane];
    this.length = product(this.axes.map((axis) => shape[axis]));
    this.stepLength = this.length / (this.loop?.steps ?? 1);
    this.planeLength = this.loop ? this.stepLength : product(plane.map((axis) => shape[axis]));
  }

  /** Counts the steps from the other end, if the recurrence runs backwards. */
  #turned(at) {
    const [time] = this.axes;
    return this.loop?.reverse ? at.with(time, this.loop.steps - 1 - at[time]) : at;
  }

  /** The walk and frame that come `by` (1 or −1) after this frame, among the tensors of `route`. */
  after(frame, by, route) {
    const { tensor, stepLength, sample } = this;
    const step = Math.floor(frame / stepLength);
    if (tensor.equation && Math.floor((frame + by) / stepLength) === step) return [this, frame + by];
    const enter = (next, at) => {
      const walk = new Walk(next, sample);
      at ??= by > 0 ? 0 : (walk.loop?.steps ?? 1) - 1;
      return [walk, by > 0 ? at * walk.stepLength : (at + 1) * walk.stepLength - 1];
    };
    const next = route[route.indexOf(tensor) + by];
    if (next?.block === tensor.block) return enter(next, step);
    const again = route.filter(({ block }) => block === tensor.block).at(by > 0 ? 0 : -1) ?? tensor;
    return step + by >= 0 && step + by < this.loop?.steps ? enter(again, step + by) : next && enter(next);
  }

  frameOf(at) {
    const term = this.spreading;
    const [point] = term ? pointsWhere(term, term.at, at) : [];
    if (term && !point) return 0;
    const place = term ? placeAt(term.reads[0].at, point) : this.#turned(at);
    const frame = this.axes.reduce((n, axis) => n * this.driver.shape[axis] + place[axis], 0);
    return clamp(frame, 0, this.length - 1);
  }

  /** The elements that a frame computes; the one that receives most comes first. */
  elements(frame) {
    const at = this.driver.origin(this.sample);
    for (const axis of this.axes.toReversed()) {
      at[axis] = frame % this.driver.shape[axis];
      frame = Math.floor(frame / this.driver.shape[axis]);
    }
    const term = this.spreading;
    if (!term) return [this.#turned(at)];
    const size = (point) => Math.abs(formulaValue(term.formula, point));
    return pointsWhere(term, term.reads[0].at, at)
      .sort((a, b) => size(b) - size(a))
      .map((point) => placeAt(term.at, point))
      .filter((place) => this.tensor.has(place));
  }

  /** Tells whether an element of this frame's plane is still to come. */
  pending(frame) {
    if (this.loop) return (flat) => this.frameOf(this.tensor.place(flat)) > frame;
    if (!this.spreading) {
      const last = this.tensor.flat(this.elements(frame)[0]);
      return (flat) => flat > last;
    }
    const first = frame - (frame % this.planeLength);
    const done = range(frame - first + 1).flatMap((n) => this.elements(first + n));
    const flats = new Set(done.map((at) => this.tensor.flat(at)));
    return (flat) => !flats.has(flat);
  }
}
