// The main figure: the network, a player, and the chosen element with its sources and its sum.
//
// Options, as data attributes: network ("none" leaves it out), stops (the tensors that the player
// visits), start ("name at"), edit (tensors, and the values that a click goes through), terms (how
// many to list).

const SPEEDS = { slow: 1600, normal: 700, fast: 90 }; // milliseconds a frame

class Explorer {
  cursors = new Map();
  history = [];
  timer = null;
  frame = null; // the player's place; null after a click

  constructor(root, trace) {
    Object.assign(this, { root, trace, options: root.dataset });
    this.editable = new Map(Object.entries(JSON.parse(this.options.edit ?? "{}")));
    this.stops = this.options.stops?.split(";").map((name) => trace.tensors.get(name));
    this.columns = this.options.network === "none" ? [] : columnsOf(trace);
    this.forwardOnly = this.stops?.every((tensor) => trace.forward.includes(tensor));
    if (this.forwardOnly) this.columns.pop(); // the loss plays no part
    this.build();
    this.setChosen(...(this.options.start ? this.find(this.options.start) : this.opening()));
    if (this.chosen.tensor.perSample) trace.sample = this.chosen.at[0];
    let sample = null;
    trace.watch(() => {
      const { tensor, at } = this.chosen;
      if (sample !== (sample = trace.sample)) for (const head of trace.heads) follow(this.columns, head.output, [head.winner]);
      if (tensor.perSample) this.chosen.at = at.with(0, trace.sample);
      this.draw();
    });
    let width = root.clientWidth;
    new ResizeObserver(() => width !== (width = root.clientWidth) && requestAnimationFrame(() => this.draw())).observe(root);
  }

  /** The first layer that has weights. If it is also the last, its element is the winner's. */
  opening() {
    if (this.stops) return [this.stops[0], this.stops[0].strongestOf(0)];
    const { tensor, group } = this.columns.find(({ layer }) => layer?.parameters.length) ?? this.columns[1];
    const last = this.columns.find((column) => column.tensor === this.trace.output);
    const decides = group === last?.group && String(tensor.shape) === String(last.tensor.shape);
    return [tensor, decides ? this.trace.winner : tensor.strongestOf(0)];
  }

  find(text) {
    const [tensor, at] = this.trace.find(text);
    return [tensor, at ?? tensor.strongestOf(this.trace.sample)];
  }

  build() {
    const control = (label, name, action) => button(label, action, { "aria-label": name, "data-action": name });
    this.playButton = button("", () => this.toggle(), { class: "primary", "data-action": "play" });
    this.speed = el("select", { "aria-label": "speed", onchange: () => this.timer && this.play() },
      Object.keys(SPEEDS).map((name) => el("option", { selected: name === "normal" }, name)));
    this.parts = Object.fromEntries(
      ["switches", "strip", "stops", "sources", "worked"].map((name) => [name, el("div", { class: name })]));
    this.voice = el("div", { class: "unseen", "aria-live": "polite" });
    const oninput = () => this.goToStep(this.slider.valueAsNumber);
    this.slider = el("input", { type: "range", min: 0, "aria-label": "step of the sequence", oninput });
    this.clock = el("label", { class: "clock" }, "step", this.slider, el("span", { class: "number" }));
    const player = el("div", { class: "player" },
      el("div", { class: "buttons" },
        control("‹", "step back", () => (this.pause(), this.step(-1))), this.playButton,
        control("›", "step", () => (this.pause(), this.step(1))), this.speed),
      this.parts.stops, this.clock);
    const { switches, strip, sources, worked } = this.parts;
    fill(this.root, { class: "explorer" }, [
      this.columns.length > 0 && [switches, strip], player, el("div", { class: "close-up" }, sources, worked), this.voice,
    ]);
    // Drawing anew between a press and its release would swallow the click.
    for (const part of Object.values(this.parts)) part.addEventListener("pointerdown", () => this.pause());
  }

  onKey(key) {
    const actions = {
      p: () => (this.toggle(), this.timer && this.parts.sources.scrollIntoView({ block: "nearest" })),
      s: () => this.focusSum(),
      ",": () => (this.pause(), this.step(-1)),
      ".": () => (this.pause(), this.step(1)),
      f: () => this.turn(false),
      b: () => this.turn(true),
    };
    actions[key.toLowerCase()]?.();
  }

  /** From a picture to the chosen element's sum, and from the sum back to that picture. */
  focusSum() {
    const { worked } = this.parts;
    if (worked.contains(document.activeElement)) return withKey(this.root, this.cameFrom)?.focus();
    this.cameFrom = document.activeElement.dataset.key;
    worked.tabIndex = -1;
    (worked.querySelector(".factor") ?? worked).focus();
  }

  say(text) {
    this.voice.textContent = text;
  }

  canEdit(tensor) {
    return this.editable.has(tensor.name);
  }

  /** A click on a cell. */
  choose(tensor, at) {
    // The backward pass shows the weights that a gradient flows through, but it is their gradient that is wanted.
    if (!this.canEdit(tensor)) return this.select((this.backward && tensor.update && tensor.gradient) || tensor, at);
    const values = this.editable.get(tensor.name);
    this.frame = null; // so that every cell that changes is in view
    this.trace.set(tensor, at, values[(values.indexOf(tensor.get(at)) + 1) % values.length]);
    this.trace.announce();
  }

  select(tensor, at) {
    this.pause();
    this.history.push(this.chosen);
    this.root.classList.add("following");
    this.show(tensor, at);
    this.parts.worked.scrollTop = 0;
  }

  /** The same element of a sequence, at another step. */
  goToStep(step) {
    const { tensor, at } = this.chosen;
    this.pause();
    this.show(tensor, at.with(tensor.time, step));
  }

  goBack() {
    const { tensor, at } = this.history.pop();
    this.show(tensor, at);
  }

  setChosen(tensor, at, frame = null) {
    if (tensor !== this.chosen?.tensor) this.firstPlane = 0;
    if (frame === null) this.termsShown = Number(this.options.terms ?? 6);
    Object.assign(this, { chosen: { tensor, at }, frame, moved: true });
    if (tensor.role !== "update") this.backward = this.trace.backward.includes(tensor);
  }

  show(tensor, at, frame = null) {
    this.setChosen(tensor, at, frame);
    if (tensor.perSample && at[0] !== this.trace.sample) {
      this.trace.sample = at[0];
      this.trace.announce();
    } else this.draw();
    if (!this.timer) this.say(elementText(tensor, at));
  }

  /** To the other pass, at the same element if that has a gradient. */
  turn(backward) {
    if (this.stops || backward === this.backward) return;
    const { tensor, at } = this.chosen;
    const other = backward ? tensor.base.gradient : tensor.base !== tensor && tensor.base;
    const first = backward ? this.trace.backward.find((t) => t.ownShape.length) ?? this.trace.backward[0] : this.trace.forward[0];
    this.select(...(other ? [other, at] : [first, first.strongestOf(this.trace.sample)]));
  }

  get route() {
    if (this.stops) return this.stops;
    const { trace, chosen } = this;
    if (chosen.tensor.role === "update") return trace.updates;
    return this.backward ? trace.backward.filter((tensor) => tensor.equation.kind !== "argmax") : trace.forward;
  }

  /** Returns whether there was anywhere to go. */
  step(by) {
    const { tensor, at } = this.chosen;
    const walk = new Walk(tensor, this.trace.sample);
    const next = walk.after(this.frame ?? walk.frameOf(at), by, this.route);
    if (next) this.showFrame(...next);
    return Boolean(next);
  }

  showFrame(walk, frame) {
    this.show(walk.tensor, walk.elements(frame)[0] ?? walk.tensor.origin(this.trace.sample), frame);
  }

  toggle() {
    if (this.timer) return this.pause();
    const { tensor, at } = this.chosen;
    const walk = new Walk(tensor, this.trace.sample);
    const atEnd = this.frame === walk.length - 1 && tensor === this.route.at(-1);
    const frame = this.frame ?? walk.frameOf(at);
    if (atEnd || !tensor.equation) this.showFrame(new Walk(this.route[0], this.trace.sample), 0);
    else if (this.frame === null) this.showFrame(walk, frame - (frame % walk.planeLength));
    this.play();
  }

  play() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => (this.step(1) ? this.play() : this.pause()), SPEEDS[this.speed.value]);
    this.playButton.textContent = "Pause";
  }

  pause() {
    clearTimeout(this.timer);
    this.timer = null;
    this.playButton.textContent = "Play";
  }

  marksOn(tensor) {
    return { marks: this.marks.get(tensor.base) ?? [], chosen: tensor.base === this.chosen.tensor.base ? this.chosen.at : null };
  }

  stateOf(tensor, at) {
    const { marks, chosen } = this.marksOn(tensor);
    return chosen && samePlace(chosen, at) ? "chosen" : marks.some((mark) => samePlace(mark.at, at)) ? "lit" : "";
  }

  /** The chosen element's terms, and the cells to highlight. */
  findMarks() {
    const { tensor, at } = this.chosen;
    const walk = new Walk(tensor, this.trace.sample);
    this.terms = tensor.equation ? contributions(tensor, at) : [];
    this.readers = tensor.equation ? [] : this.trace.readers(tensor, at);
    this.sources = sourcesOf(tensor, this.terms);
    const window = walk.spreading && this.terms.length ? walk.elements(this.frame ?? walk.frameOf(at)) : [];
    this.window = window.map((place) => ({ at: place, kind: LIT }));
    this.pending = this.frame === null ? null : walk.pending(this.frame);
    this.marks = new Map();
    const mark = ({ base }, entry) => this.marks.get(base)?.push(entry) ?? this.marks.set(base, [entry]);
    for (const [source, { marks }] of this.sources) if (source === tensor || source.base !== tensor.base) for (const entry of marks) mark(source, entry);
    for (const reader of this.readers) mark(reader.tensor, reader);
  }

  draw() {
    this.findMarks();
    if (!this.timer) this.playButton.textContent = "Play";
    const { stops, sources, worked } = this.parts;
    if (this.columns.length) this.drawNetwork();
    redraw(stops, this.drawStops());
    this.drawClock();
    redraw(sources, drawSources(this, sources.clientWidth - 24));
    redraw(worked, drawWorked(this));
  }

  drawClock() {
    const { tensor, at } = this.chosen;
    this.clock.hidden = tensor.time === undefined;
    if (this.clock.hidden) return;
    const last = tensor.shape[tensor.time] - 1;
    Object.assign(this.slider, { max: last, value: at[tensor.time] });
    this.clock.lastChild.textContent = `${at[tensor.time]} of 0–${last}`;
  }

  drawStops() {
    const { route, chosen, trace } = this;
    const visit = (tensor) => this.select(tensor, tensor.strongestOf(trace.sample));
    if (this.stops) {
      if (route.length < 2 && route[0] === chosen.tensor) return null;
      return route.map((tensor) =>
        button(symbol(tensor), () => visit(tensor), { "aria-pressed": String(tensor === chosen.tensor), "data-key": tensor.name }));
    }
    const listed = route.includes(chosen.tensor) ? route : [chosen.tensor, ...route];
    const onchange = (event) => visit(listed[event.target.selectedIndex]);
    return el("label", {}, "through ", el("select", { onchange, "data-key": "stop" },
      listed.map((tensor) => el("option", { selected: tensor === chosen.tensor }, tensor.label))));
  }

  drawNetwork() {
    const { switches, strip } = this.parts;
    const side = (label, backward) =>
      button(label, () => this.turn(backward), { "aria-pressed": String(backward === this.backward), "data-key": label });
    const [low, high] = PALETTES[this.backward ? "gradient" : "value"].map((ink) => css(tint(ink, 1)));
    redraw(switches,
      !this.stops && el("div", { class: "segments" }, side("Forward: values →", false), side("← Backward: gradients", true)),
      samplePicker(this.trace),
      el("div", { class: "legend" }, "−", el("span", { style: `background: linear-gradient(90deg, ${low}, var(--paper), ${high})` }), "+"),
    );
    if (this.moved) {
      for (const [tensor, marks] of this.marks) follow(this.columns, tensor, marks.map(({ at }) => at));
      follow(this.columns, this.chosen.tensor.base, [this.chosen.at]);
    }
    const scrolled = strip.scrollLeft;
    drawColumns(this, strip);
    const { base } = this.chosen.tensor;
    const shows = (c) => c.tensor === base || c.layer?.parameters.includes(base);
    const inside = (c) => c.layer?.output.equation.terms.some(({ reads }) => reads.some(({ tensor }) => tensor === base));
    const column = (this.columns.find(shows) ?? this.columns.find(inside))?.holder;
    if (this.moved && column) {
      const shown = (column.offsetWidth > strip.clientWidth && column.querySelector(".chosen")?.closest(".part")) || column;
      const [left, right] = [shown.offsetLeft, shown.offsetLeft + shown.offsetWidth];
      if (left < scrolled || right > scrolled + strip.clientWidth) strip.scrollLeft = (left + right - strip.clientWidth) / 2;
    }
    this.moved = false;
  }
}

function samplePicker(trace) {
  const go = (sample) => ((trace.sample = sample), trace.announce());
  return trace.samples > 1 && el("div", { class: "samples" }, "sample", pager("sample", trace.sample, 1, trace.samples, go));
}
