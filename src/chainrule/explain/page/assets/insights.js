// The figures that sum a trace up: its verdict, why, where the gradient goes, and its equations.

const MOST_BARS = 12;
const handed = (trace, name) => trace.why[name] && new Tensor({ ...trace.why[name], perSample: true });
const asTraced = (trace) => trace.changed && note("This is for the weights as they were traced, before the steps taken here.");

function describeOutput(trace, numbers) {
  if (!trace.classes && numbers.length <= 4) return [...numbers].map((value) => format(value)).join(", ");
  const shares = numbers.length === 1 && trace.classes.length === 2 ? [1 - numbers[0], numbers[0]] : numbers;
  const best = Math.max(0, shares.indexOf(shares.reduce((a, b) => Math.max(a, b))));
  return (trace.classes?.[best % trace.classes.length] ?? `output ${best}`) + (shares[best] === 1 ? "" : ` (${format(shares[best], 3)})`);
}

function verdictFigure(root, trace) {
  const fact = (name, text) => el("div", { class: `fact ${name}` }, el("small", {}, name), el("b", {}, text));
  trace.watch(() => redraw(root,
    fact("prediction", describeOutput(trace, trace.output.of(trace.sample))),
    trace.target && fact("target", describeOutput(trace, trace.target.of(trace.sample))),
    fact("loss", format(trace.loss.get())),
    trace.training && fact("mode", "as in training"),
  ));
}

/** Rows of {label, value, share, ink}. A share is from −1 to 1. */
function bars(rows) {
  const zero = rows.some(({ share }) => share < 0) ? 50 : 0;
  return el("div", { class: "bars" }, rows.map(({ label, value, share, ink, remark }) => {
    const width = Math.abs(share) * (100 - zero) || 0;
    const style = `width: ${width}%; margin-left: ${share < 0 ? zero - width : zero}%; background: ${css(ink)}`;
    return [
      el("span", { class: "label" }, label),
      el("span", { class: "track" }, el("span", { style })),
      el("span", { class: "number" }, format(value, 3)),
      remark && el("span", { class: "remark" }, remark),
    ];
  }));
}

function largestBars(numbers, count, labelOf) {
  const order = range(numbers.length).sort((a, b) => Math.abs(numbers[b]) - Math.abs(numbers[a]));
  const scale = Math.abs(numbers[order[0]]) || 1;
  const rows = order.slice(0, count).map((n) => ({ label: labelOf(n), value: numbers[n] }));
  if (order.length > count) rows.push({ label: `the other ${order.length - count}`, value: total(order.slice(count).map((n) => numbers[n])) });
  return bars(rows.map((row) => ({ ...row, share: clamp(row.value / scale, -1, 1), ink: PALETTES.value[+(row.value >= 0)] })));
}

/** From black through red to pale yellow: lightness alone tells the strength. */
const glow = (t) => [clamp(3 * t, 0, 1) * 252, clamp(1.6 * t - 0.55, 0, 1) * 240, 30 + 60 * Math.sin(Math.PI * t) + 130 * t ** 4];

function imageReasons(trace, saliency, gradCam) {
  const [rows, columns] = saliency.ownShape;
  const pixels = trace.input.of(trace.sample);
  const channels = pixels.length / (rows * columns);
  const [low, high] = [Math.min, Math.max].map((pick) => pixels.reduce((a, b) => pick(a, b)));
  const pixel = (r, c) => range(3).map((k) => (255 * (pixels[(r * columns + c) * channels + (channels < 3 ? 0 : k)] - low)) / (high - low || 1));
  const strength = (map) => {
    const [numbers, [height, width]] = [map.of(trace.sample), map.ownShape];
    const scale = numbers.reduce((a, b) => Math.max(a, b)) || 1;
    return (r, c) => numbers[Math.floor(((r + 0.5) * height) / rows) * width + Math.floor(((c + 0.5) * width) / columns)] / scale;
  };
  const shown = (name, colourAt) => el("figure", {}, picture(rows, columns, colourAt), el("figcaption", {}, name));
  const [slope, region] = [strength(saliency), gradCam && strength(gradCam)];
  return [
    el("div", { class: "images" },
      shown("input", pixel),
      shown("saliency", (r, c) => glow(slope(r, c))),
      region && shown("Grad-CAM", (r, c) => glow(region(r, c)).map((ink, k) => 0.7 * ink + 0.3 * pixel(r, c)[k])),
    ),
    note("Saliency is bright where a small change to a pixel would move the winning score most.",
      region && " Grad-CAM is bright where the last feature maps, each weighted by its mean gradient, speak for it."),
  ];
}

function whyFigure(root, trace) {
  const [outputs, chosen, score, baseline, saliency, gradCam, shares] =
    ["outputs", "chosen", "score", "baseline", "saliency", "grad_cam", "contributions"].map((name) => handed(trace, name));
  const inputName = (n) => {
    const place = trace.input.place(trace.input.flat(trace.input.origin(trace.sample)) + n);
    const at = place.slice(+trace.input.perSample);
    const name = trace.labelOf(trace.input, at.at(-1));
    return name === undefined ? elementName(trace.input, place) : name + (at.length > 1 ? ` at ${at.slice(0, -1)}` : "");
  };
  const outputName = (n) => trace.labelOf(trace.output, n % trace.output.shape.at(-1)) ?? `output ${n}`;
  trace.watch(() => {
    const of = (tensor) => tensor.of(trace.sample);
    const winner = outputs.ownShape[0] > 1 ? outputName(of(chosen)[0]) : trace.classes?.[+(of(outputs)[0] >= 0.5)];
    redraw(root,
      outputs.ownShape[0] > 1 && el("div", { class: "classes" }, largestBars(of(outputs), 4, outputName)),
      saliency ? imageReasons(trace, saliency, gradCam) : [
        el("p", {}, "What each input adds to ", winner ? ["the score of ", el("b", {}, winner)] : "the score",
          `, which is ${format(of(score)[0])} here and ${format(of(baseline)[0])} for an input of zeros:`),
        el("div", { class: "contributions" }, largestBars(of(shares), MOST_BARS, inputName)),
        note("Each is the input times its mean gradient on the way from zero (integrated gradients). A score is an output before any last softmax or sigmoid."),
      ],
      asTraced(trace),
    );
  });
}

function healthFigure(root, trace) {
  const list = (units) => units.slice(0, 6).join(", ") + (units.length > 6 ? ", …" : "");
  const rows = trace.health.flatMap(({ layer, output, sizes, units, dead, saturated }) => {
    const flags = [["dead", dead], ["saturated", saturated]].filter(([, found]) => found.length);
    const remark = flags.map(([word, found]) => `${found.length} of ${units} ${word}${trace.samples > 1 ? "" : " on this sample"}: ${list(found)}`).join("; ");
    return sizes.slice(0, 2).map(([name, size]) => {
      const own = name === output;
      const label = [own && el("small", {}, `${layer.replace(/\(.*/, "")} `), name];
      return { label, value: Number(size), ink: own ? [176, 150, 196] : PALETTES.gradient[1], remark: own && remark && `⚠ ${remark}` };
    });
  });
  const logs = rows.map(({ value }) => Math.log10(value)).filter(Number.isFinite);
  const [low, high] = [Math.min(...logs) - 0.5, Math.max(...logs)];
  for (const row of rows) row.share = clamp((Math.log10(row.value) - low) / (high - low), 0, 1);
  trace.watch(() => redraw(root,
    bars(rows),
    note("The root mean square of each gradient, on a logarithmic scale. A unit (a neuron, or a whole map) is dead where its activation’s slope is 0, and saturated where it is under 0.01",
      trace.samples > 1 ? `, for all ${trace.samples} samples.` : ". With one sample, it may yet be awake for others."),
    asTraced(trace),
  ));
}

function sheetFigure(root, trace) {
  const body = el("div", { class: "sheet" });
  const indices = el("input", { type: "checkbox", onchange: () => draw() });
  const pass = (name, tensors) => el("div", {}, el("h3", {}, name),
    tensors.map(({ equation }) => el("div", { class: "line" }, math((!indices.checked && equation.matrix) || equation.rule))));
  const draw = () => redraw(body, pass("Forward", trace.forward), pass("Backward", trace.backward));
  root.append(el("label", {}, indices, " element by element"), body,
    note("⊙ multiplies element by element, ⋆ slides its right side over its left, and […] is 1 if true and 0 if not."));
  draw();
}
