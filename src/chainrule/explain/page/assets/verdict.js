// The page's heading: the prediction, the target and the loss.

const MOST_LISTED = 6;
const className = (trace, n) => trace.classes?.[n] ?? `class ${n}`;
const withShare = (trace, shares, n) => `${className(trace, n)} (${shares[n].toFixed(3)})`;
const sharesOf = (outputs) => (outputs.length > 1 ? outputs : [1 - outputs[0], outputs[0]]);
const listed = (texts) => texts.slice(0, MOST_LISTED).join(", ") + (texts.length > MOST_LISTED ? ", …" : "");

/** With enough figures to resolve `spread`, however far from zero the value is, and all of its whole part. */
function quantity(value, spread) {
  if (Number.isNaN(value)) return "none";
  const size = Math.abs(value);
  const digits = clamp(Math.max(4 + Math.floor(Math.log10(size / spread)) || 0, 1 + Math.floor(Math.log10(size))), 4, 15);
  return size >= 1e6 && size < 1e15 ? String(Number(value.toPrecision(digits))).replace("-", "−") : format(value, digits);
}

const inUnits = ({ centre, scale, lowest }, output, n) => Math.max(output * scale[n] + centre[n], lowest[n]);

/** A neuron's label. A model's output is standardised, so its label gives it in the target's units. */
function neuronLabel(trace, tensor, n) {
  const { annotation, output } = trace;
  const name = trace.labelOf(tensor, n);
  if (!name || tensor !== output || !annotation?.scale.length) return name;
  return `${name} = ${quantity(inUnits(annotation, output.numbers[n], n), annotation.scale[n])}`;
}

function describeQuantities(trace, numbers) {
  const { output, annotation } = trace;
  const text = (n) => quantity(numbers[n], annotation?.scale[n] ?? Infinity);
  const name = (n) => (numbers.length > 1 && output.ownShape.length === 1 && trace.labelOf(output, n)) || "";
  if (numbers.length <= MOST_LISTED) return range(numbers.length).map((n) => `${name(n)} ${text(n)}`.trim()).join(", ");
  const [low, high] = [argmax(numbers.map((value) => -value)), argmax(numbers)];
  return `${output.ownShape.join("×")} numbers, from ${text(low)} to ${text(high)}${name(high) && ` (${name(high)})`}`;
}

/** `numbers` are one sample's outputs, or its targets written out like them. */
function describeOutput(trace, numbers, withShares) {
  if (trace.answers === "quantities") return describeQuantities(trace, numbers);
  const shape = trace.output.ownShape;
  const width = shape.at(-1) ?? 1;
  const positions = range(numbers.length / width).map((n) => {
    const shares = sharesOf(numbers.subarray(n * width, (n + 1) * width));
    const named = (k) => (withShares && numbers.length === width ? withShare(trace, shares, k) : className(trace, k));
    if (trace.answers === "class") return named(argmax(shares));
    return range(width).filter((k) => shares[k] >= 0.5).map(named).join(" + ") || "no label";
  });
  if (positions.length === 1) return positions[0];
  const counts = new Map();
  for (const name of positions) counts.set(name, (counts.get(name) ?? 0) + 1);
  const commonest = [...counts].sort(([, a], [, b]) => b - a).map(([name, count]) => `${name} at ${count}`);
  return `${shape.slice(0, -1).join("×")} positions: ${listed(shape.length > 2 ? commonest : positions)}`;
}

/** A model's answer is the one that it gave in Python. After a step, the network's output is read the same way. */
function modelsAnswers(trace) {
  const { prediction, target, chosen, threshold } = trace.annotation;
  const output = trace.output.of(0);
  if (chosen !== null) {
    const shares = sharesOf(output);
    const [rare, least] = threshold ?? [];
    const now = !threshold ? argmax(shares) : shares[rare] >= least ? rare : 1 - rare;
    return { prediction: withShare(trace, prediction, chosen), target, now: withShare(trace, shares, now) };
  }
  const now = output.map((value, n) => inUnits(trace.annotation, value, n));
  const describe = (numbers) => numbers && describeOutput(trace, numbers, false);
  return { prediction: describe(prediction), target: describe(target), now: describe(now) };
}

function verdictFigure(root, trace) {
  const fact = (kind, text, name = kind) => el("div", { class: `fact ${kind}` }, el("small", {}, name), el("b", {}, text));
  const { annotation } = trace;
  const answers = (head) => {
    const { prediction, target, now } = annotation ? modelsAnswers(head) : {
      prediction: describeOutput(head, head.output.of(trace.sample), true),
      target: head.target && describeOutput(head, head.target.of(trace.sample), false),
    };
    const which = trace.heads.length > 1 ? ` ${head.output.label}` : annotation?.names.length === 1 ? ` of ${annotation.names[0]}` : "";
    return [
      fact("prediction", prediction, `prediction${which}`),
      annotation && trace.changed && fact("now", now, `after ${counted(trace.losses.length - 1, "step")}`),
      annotation?.threshold && fact("threshold", `${className(head, annotation.threshold[0])} from ${format(annotation.threshold[1], 3)}`),
      fact("target", target ?? "none"),
    ];
  };
  trace.watch(() => {
    redraw(root,
      trace.heads.map(answers),
      fact("loss", format(trace.loss.get()), annotation?.stand_in ? `loss, against ${annotation.stand_in}` : "loss"),
      trace.isMember && fact("member", "one member of the ensemble", "drawn below, with its own loss"),
      trace.training && fact("mode", "as in training"),
    );
  });
}
