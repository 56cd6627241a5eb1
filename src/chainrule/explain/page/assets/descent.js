// Gradient descent: the weights and the loss before and after a step, and the loss as steps go by.
//
// Options: explorer (the id of the figure that works out a row), until (a loss at which "Train" stops).

const MOST_WEIGHTS = 20;
const SLOW = 200_000; // terms in a step, from which the reader is told to wait
const FRAME = 40; // milliseconds of training between two drawings, at most
const PATIENCE = 2000; // training gives up if this many steps take less than LEAST_GAIN of the loss away
const LEAST_GAIN = 1e-4;

/** Every weight of a small network; of a large one, the weight of each parameter that moves most. */
function weightsToShow(trace) {
  const parameters = trace.updates.map((update) => update.base);
  const few = total(parameters.map(({ size }) => size)) <= MOST_WEIGHTS;
  const all = parameters.flatMap((tensor) =>
    (few ? range(tensor.size) : [tensor.gradient.strongest]).map((flat) => ({ tensor, at: tensor.place(flat) })));
  const pull = ({ tensor }) => tensor.gradient.scale;
  const kept = new Set(few ? all : all.toSorted((a, b) => pull(b) - pull(a)).slice(0, 10));
  return { few, weights: all.filter((weight) => kept.has(weight)) };
}

function lossCurve(losses) {
  const [width, height, left, top] = [420, 150, 52, 10];
  const every = Math.ceil(losses.length / 300);
  const spaced = range(Math.ceil((losses.length - 1) / every)).map((n) => n * every);
  const steps = [...spaced, losses.length - 1].filter((n) => Number.isFinite(losses[n]));
  const highest = Math.max(...steps.map((n) => losses[n])) || 1;
  const lowest = Math.min(0, ...steps.map((n) => losses[n]));
  const y = (loss) => top + ((highest - loss) / (highest - lowest || 1)) * (height - top - 24);
  const points = steps.map((n) => `${left + (n / (losses.length - 1)) * (width - left - 6)},${y(losses[n])}`);
  return svg("svg", { class: "curve", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "the loss at each step" },
    svg("path", { class: "axis", d: `M${left} ${top}V${y(lowest)}H${width}` }),
    svg("polyline", { points: points.join(" ") }),
    [highest, lowest].map((loss) => svg("text", { x: left - 5, y: y(loss) }, format(loss, 2))),
    svg("text", { x: width, y: height - 9 }, `loss over ${counted(losses.length - 1, "step")}`),
  );
}

function outputTable(trace) {
  const cells = (tensor, n) => el("td", { class: "number" }, [...tensor.of(n)].map((value) => brief(value, 3)).join(",  "));
  return el("table", { class: "outputs" },
    el("tr", {}, ["input", "target", "output"].map((name) => el("th", { class: "number" }, name))),
    range(trace.samples).map((n) => el("tr", {}, [trace.input, trace.target, trace.output].map((tensor) => cells(tensor, n)))),
  );
}

function isSlow(trace) {
  const terms = [...trace.forward, ...trace.backward].flatMap((tensor) => tensor.equation.terms);
  return total(terms.map(({ sizes }) => product(sizes))) >= SLOW;
}

/** Whether the latest steps of a run that began at step `first` have got nowhere. */
function hasStalled(losses, first) {
  if (losses.length - first < 2 * PATIENCE) return false;
  const [earlier, later] = [losses.slice(-2 * PATIENCE, -PATIENCE), losses.slice(-PATIENCE)].map((some) => Math.min(...some));
  return !(later < earlier * (1 - LEAST_GAIN));
}

/** What the next step would do. `after` is null while there is no rate. */
function forecast(step, before, after) {
  if (after === null) return "Type a rate α above 0.";
  if (!Number.isFinite(before)) return "The loss has overflowed. Start again.";
  if (!Number.isFinite(after)) return `Step ${step} would make the loss overflow: try a smaller α.`;
  return [`Step ${step} takes the loss from `, el("b", { class: "before" }, format(before, 5)),
    " to ", el("b", { class: "after" }, format(after, 5)), after > before ? ". That is uphill: the step overshoots." : "."];
}

function descentFigure(root, trace) {
  if (!trace.updates.length) return root.append(note("This network has no weights."));
  const until = Number(root.dataset.until); // NaN where there is nothing to learn but the samples shown
  const { few, weights } = weightsToShow(trace);
  const body = el("div", { class: "descent" });
  const status = el("span", { role: "status", class: "note" });
  const waiting = [];
  let timer = null; // while it trains
  let stalled = false;
  let previewed = null; // the loss after the next step

  const hasRate = () => rate.valueAsNumber > 0;
  const hasLearned = () => trace.loss.get() <= until;
  const change = (...actions) => {
    for (const action of actions) action();
    previewed = null;
    trace.announce();
  };
  const setBusy = (busy) => {
    root.setAttribute("aria-busy", busy);
    status.textContent = busy ? "Working…" : "";
  };
  const pause = () => (clearTimeout(timer), (timer = null));
  // Slow work waits until the browser has painted the sign.
  const act = (action) => () => {
    pause();
    stalled = false;
    if (!isSlow(trace)) return change(action);
    if (waiting.push(action) > 1) return;
    setBusy(true);
    requestAnimationFrame(() => setTimeout(() => (change(...waiting.splice(0)), setBusy(false))));
  };
  const trainFrom = (first) => change(() => {
    const end = performance.now() + FRAME;
    const going = () => trace.loss.get() > until;
    for (let n = 1 + trace.losses.length / 25; n > 0 && going() && performance.now() < end; n--) trace.descend();
    stalled = going() && hasStalled(trace.losses, first);
    timer = going() && !stalled ? setTimeout(trainFrom, 16, first) : null;
  });

  const oninput = act(() => hasRate() && trace.setRate(rate.valueAsNumber));
  const rate = el("input", { type: "number", min: 0, step: "any", value: trace.rate.get(), oninput });
  const step = button("Take the step", act(() => hasRate() && trace.descend()), { class: "primary", "data-action": "descend" });
  const train = button("Train", () => (timer ? change(pause) : trainFrom(trace.losses.length)), { "data-action": "train" });
  root.append(el("div", { class: "controls" },
    el("label", {}, "rate α ", rate), step, until > 0 && train,
    button("Start again", act(() => trace.restart()), { "data-action": "restart" }), status,
  ), body);

  const row = ({ tensor, at }) => {
    const name = symbol(tensor, at);
    const explain = () => showIn(root.dataset.explorer, (explorer) => explorer.select(tensor.update, at));
    const cell = (shown) => (shown === tensor.update && !hasRate() ? "" : format(shown.get(at), shown === tensor.gradient ? 4 : 5));
    return el("tr", { "data-tensor": tensor.name, "data-at": at.join() },
      el("td", {}, root.dataset.explorer ? button(name, explain, { class: "factor value", "data-key": elementName(tensor, at) }) : name),
      [tensor, tensor.gradient, tensor.update].map((shown) => el("td", { class: "number" }, cell(shown))),
    );
  };
  trace.watch(() => {
    const after = hasRate() ? (previewed ??= trace.preview()) : null;
    const steps = trace.losses.length - 1;
    const learnedAt = () => trace.losses.findLastIndex((loss) => loss > until) + 1;
    step.disabled = !Number.isFinite(after);
    train.disabled = !timer && (step.disabled || hasLearned());
    train.textContent = timer ? "Pause" : "Train";
    redraw(body,
      el("div", {},
        el("p", { class: "losses" }, forecast(steps + 1, trace.loss.get(), after)),
        until > 0 && outputTable(trace),
        steps > 0 && lossCurve(trace.losses),
        hasLearned() && el("p", { class: "learned" }, `It has learned, in ${counted(learnedAt(), "step")}.`),
        stalled && el("p", { class: "stalled" }, `The loss has hardly fallen in ${counted(PATIENCE, "step")}, so training has stopped. `,
          "A tiny α gets nowhere, and a huge one drives the sigmoids to where they are flat. Start again with another."),
      ),
      el("div", {},
        el("table", { class: "weights" },
          el("tr", {}, el("th", {}, "weight"), ["before", "gradient", "after"].map((name) => el("th", { class: "number" }, name))),
          weights.map(row)),
        note("after = before − α · gradient.", !few && " Shown: the weight of each parameter that the first step moves most."),
      ),
    );
  });
}
