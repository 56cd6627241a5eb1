// Gradient descent: the weights and the loss before and after a step, and the loss as steps go by.
//
// Options: explorer (the id of the figure that works out a row), until (a loss at which "Train" stops).

const MOST_WEIGHTS = 20;
const MOST_STEPS = 20000;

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
  const steps = range(losses.length).filter((n) => Number.isFinite(losses[n]) && (n % every === 0 || n === losses.length - 1));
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

function descentFigure(root, trace) {
  if (!trace.updates.length) return root.append(note("This network has no weights."));
  const until = Number(root.dataset.until ?? 0);
  const body = el("div", { class: "descent" });
  let training = false;
  const setTraining = (on) => {
    training = on;
    train.textContent = on ? "Pause" : "Train";
  };
  const trainOn = () => {
    if (!training) return;
    const going = () => trace.loss.get() > until && trace.losses.length <= MOST_STEPS;
    for (let n = Math.min(60, 1 + trace.losses.length / 25); n > 0 && going(); n--) trace.descend();
    setTraining(going());
    trace.announce();
    setTimeout(trainOn, 16);
  };
  const act = (action) => () => (setTraining(false), action(), trace.announce());
  const train = button("Train", () => (setTraining(!training), trainOn()), { "data-action": "train" });
  const onchange = ({ target }) => {
    if (target.valueAsNumber > 0) trace.setRate(target.valueAsNumber);
    target.value = trace.rate.get();
    trace.announce();
  };
  root.append(el("div", { class: "controls" },
    el("label", {}, "rate α ", el("input", { type: "number", min: 0, step: "any", value: trace.rate.get(), onchange })),
    button("Take the step", act(() => trace.descend()), { class: "primary", "data-action": "descend" }),
    until > 0 && train,
    button("Start again", act(() => trace.restart()), { "data-action": "restart" }),
  ), body);

  const row = ({ tensor, at }) => {
    const name = symbol(tensor, at);
    const explain = () => point(root.dataset.explorer, (explorer) => explorer.select(tensor.update, at));
    return el("tr", { "data-tensor": tensor.name, "data-at": at.join() },
      el("td", {}, root.dataset.explorer ? button(name, explain, { class: "factor value", "data-key": elementName(tensor, at) }) : name),
      [tensor, tensor.gradient, tensor.update].map((t) => el("td", { class: "number" }, format(t.get(at), t === tensor.gradient ? 4 : 5))),
    );
  };
  trace.watch(() => {
    const [before, after] = [trace.loss.get(), trace.preview()];
    const { few, weights } = weightsToShow(trace);
    const steps = trace.losses.length - 1;
    redraw(body,
      el("div", {},
        el("p", { class: "losses" }, `Step ${steps + 1} takes the loss from `, el("b", { class: "before" }, format(before, 5)),
          " to ", el("b", { class: "after" }, format(after, 5)), after <= before ? "." : ". That is uphill: try a smaller α."),
        until > 0 && outputTable(trace),
        steps > 0 && lossCurve(trace.losses),
        before <= until && el("p", { class: "learned" }, `It has learned, in ${counted(steps, "step")}.`),
      ),
      el("div", {},
        el("table", { class: "weights" },
          el("tr", {}, el("th", {}, "weight"), ["before", "gradient", "after"].map((name) => el("th", { class: "number" }, name))),
          weights.map(row)),
        note("after = before − α · gradient.", !few && " Shown: the weight of each parameter that moves most."),
      ),
    );
  });
}
