// The figures that sum a trace up: why it predicts as it does, where the gradient goes, and its equations.

const MOST_BARS = 12;
const asTraced = (trace) => trace.changed && note("This is for the weights as they were traced, before the steps taken here.");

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

/** `powers` are those of ten at the scale's two ends. */
function logBars(rows, powers) {
  const logs = rows.map(({ value }) => Math.log10(value)).filter(Number.isFinite);
  const [low, high] = powers ?? [Math.min(...logs) - 0.5, Math.max(...logs)];
  return bars(rows.map((row) => ({ ...row, share: clamp((Math.log10(row.value) - low) / (high - low), 0, 1) })));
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

/** The browser stretches the coarse map smoothly over the photo. */
function overPhoto(address, [rows, columns], strength) {
  const map = picture(rows, columns, (r, c) => glow(strength(r, c)));
  return el("figure", { class: "photo" },
    el("div", {}, el("img", { src: address, alt: "The photo" }), map),
    el("figcaption", {}, "Grad-CAM over the photo"));
}

function imageReasons(trace, saliency, gradCam) {
  const [rows, columns] = saliency.ownShape;
  const pixels = trace.input.of(trace.sample);
  const channels = pixels.length / (rows * columns);
  const [low, high] = [Math.min, Math.max].map((pick) => pixels.reduce((a, b) => pick(a, b)));
  const pixel = (r, c) => range(3).map((k) => (255 * (pixels[(r * columns + c) * channels + (channels < 3 ? 0 : k)] - low)) / (high - low || 1));
  const strength = (map, [down, across] = [rows, columns]) => {
    const [numbers, [height, width]] = [map.of(trace.sample), map.ownShape];
    const scale = numbers.reduce((a, b) => Math.max(a, b)) || 1;
    return (r, c) => numbers[Math.floor(((r + 0.5) * height) / down) * width + Math.floor(((c + 0.5) * width) / across)] / scale;
  };
  const shown = (name, colourAt) => el("figure", {}, picture(rows, columns, colourAt), el("figcaption", {}, name));
  const [slope, region] = [strength(saliency), gradCam && strength(gradCam)];
  const photo = region && trace.annotation?.photo;
  return [
    photo && overPhoto(photo, gradCam.ownShape, strength(gradCam, gradCam.ownShape)),
    el("div", { class: "images" },
      shown("input", pixel),
      shown("saliency", (r, c) => glow(slope(r, c))),
      region && shown("Grad-CAM", (r, c) => glow(region(r, c)).map((ink, k) => 0.7 * ink + 0.3 * pixel(r, c)[k])),
    ),
    note("Saliency is bright where a small change to a pixel would move the prediction’s score most.",
      region && " Grad-CAM is bright where the last feature maps, each weighted by its mean gradient, speak for it."),
  ];
}

/** What each of the sample's own columns adds to the score; without columns, each input. */
function contributionBars(trace, parts, all) {
  const { annotation } = trace;
  const shares = Float64Array.from(parts.flatMap(({ numbers }) => [...numbers]));
  const nameOf = (n, [{ name, numbers }, ...others] = parts) => {
    if (n >= numbers.length) return nameOf(n - numbers.length, others);
    const tensor = trace.tensors.get(name);
    if (!tensor) return `element ${n} of ${name}`;
    const isIndex = trace.inputs.includes(tensor) && trace.backward.length > 0 && !tensor.gradient;
    return nameAt(trace, tensor, n) + (isIndex ? ` = ${tensor.of(trace.sample)[n]}` : "");
  };
  if (!annotation?.cells.length || parts[0].name !== trace.input.name) {
    const sums = parts.length > 1 && largestBars(parts.map(({ numbers }) => total(numbers)), MOST_BARS, (n) => `all of ${parts[n].name}`);
    return [sums, largestBars(shares, MOST_BARS, nameOf)];
  }
  let end = 0;
  const sums = annotation.cells.map(({ inputs }) => total(shares.subarray(end, (end += inputs))));
  return largestBars(sums, all ? sums.length : MOST_BARS, (n) => `${annotation.cells[n].column} = ${annotation.cells[n].text}`);
}

/** Element `n` of this sample's input or output, by the user's name for it if there is one. */
function nameAt(trace, tensor, n) {
  const place = tensor.placeIn(trace.sample, n);
  const at = place.slice(+tensor.perSample);
  const name = trace.labelOf(tensor, at.at(-1));
  return name === undefined ? elementName(tensor, place) : name + (at.length > 1 ? ` at ${at.slice(0, -1).join(", ")}` : "");
}

function whyFigure(root, trace) {
  if (trace.heads.length === 1) return reasons(root, trace);
  for (const head of trace.heads) {
    root.append(el("h3", {}, "Output ", symbol(head.output)));
    reasons(root.appendChild(el("div")), head);
  }
}

function reasons(root, trace) {
  const tensorsIn = (found) => Object.entries(found).map(([name, data]) => [name, new Tensor({ ...data, perSample: true })]);
  const { outputs, chosen, score, baseline, saliency, grad_cam: gradCam } = Object.fromEntries(tensorsIn(trace.why.parts));
  const shares = tensorsIn(trace.why.contributions);
  const { annotation, output } = trace;
  const quantities = trace.answers === "quantities";
  const inTargetsUnits = quantities && annotation && trace.scoreIsOutput;
  const several = outputs.ownShape[0] > 1;
  const outputName = (n) => (quantities || trace.classes || output.ownShape.length > 1 ? nameAt(trace, output, n) : className(trace, n));
  let all = false;
  const draw = () => {
    const of = (tensor) => tensor.of(trace.sample);
    const [n] = of(chosen);
    const [centre, scale] = inTargetsUnits ? [annotation.centre[n], annotation.scale[n]] : [0, 1];
    const name = several ? outputName(n) : quantities ? annotation?.names[0] : className(trace, annotation?.chosen ?? +(of(outputs)[0] >= 0.5));
    const named = name && el("b", {}, name);
    const what = inTargetsUnits ? named ?? "the prediction" : named ? ["the score of ", named] : "the score";
    const [here, there] = [score, baseline].map((found) => found && of(found)[0] * scale + centre);
    const folded = annotation?.cells.length > MOST_BARS && !all;
    redraw(root,
      several && !quantities && output.ownShape.length === 1
        ? el("div", { class: "classes" }, largestBars(of(outputs), 4, outputName))
        : several && note(`Of the ${counted(outputs.ownShape[0], "output")}, this explains one: ${name}.`),
      saliency ? imageReasons(trace, saliency, gradCam) : [
        el("p", {}, `What each ${annotation?.cells.length ? "value" : "input"} adds to `, what,
          `, which is ${quantity(here, scale)} here and ${quantity(there, scale)} for an input of zeros`,
          trace.features && annotation ? " (an average sample):" : ":"),
        el("div", { class: "contributions" }, contributionBars(trace, shares.map(([name, part]) => ({ name, numbers: of(part).map((share) => share * scale) })), all)),
        folded && button(`show all ${annotation.cells.length}`, () => ((all = true), draw()), { class: "link" }),
        note(trace.isMember && "This is for the whole ensemble. ",
          trace.shapley ? "Each is the mean change from putting that value in, over orders of the values (Shapley values). "
            : "Each is the input times its mean gradient on the way from zero (integrated gradients). ",
          [...trace.tensors.values()].some(({ rows }) => rows === "row") && "For an index, it is the selected row that grows from zero. ",
          inTargetsUnits ? here < annotation.lowest[n] && `The model predicts nothing below ${format(annotation.lowest[n])}.`
            : "A score is an output before any last softmax or sigmoid."),
      ],
      asTraced(trace),
    );
  };
  trace.watch(draw);
}

function healthFigure(root, trace) {
  const rows = trace.health.flatMap(({ layer, output, sizes, units, dead, saturated }) => {
    const flags = [["dead", dead], ["saturated", saturated]].filter(([, found]) => found.length);
    const remark = flags.map(([word, found]) => `${found.length} of ${units} ${word}${trace.samples > 1 ? "" : " on this sample"}: ${listed(found)}`).join("; ");
    return sizes.slice(0, 2).map(([name, size]) => {
      const own = name === output;
      const label = [own && el("small", {}, `${layer.replace(/\(.*/, "")} `), name];
      return { label, value: Number(size), ink: own ? [176, 150, 196] : PALETTES.gradient[1], remark: own && remark && `⚠ ${remark}` };
    });
  });
  trace.watch(() => redraw(root,
    logBars(rows),
    note("The root mean square of each gradient, on a logarithmic scale. A unit (a neuron, or a whole map) is dead where its activation’s slope is 0, and saturated where it is under 0.01",
      trace.samples > 1 ? `, for all ${trace.samples} samples.` : ". With one sample, it may yet be awake for others."),
    asTraced(trace),
  ));
}

/** How much gradient reaches each step of a recurrence. Option: powers (of ten, to fix the scale). */
function stepsFigure(root, trace) {
  const states = trace.states.filter(({ rows }) => rows);
  if (!states.length) return root.closest("section").remove();
  const chart = (state) => {
    const [numbers, [steps]] = [state.gradient.of(trace.sample), state.ownShape];
    const width = numbers.length / steps;
    const picked = steps <= MOST_BARS ? range(steps) : range(MOST_BARS).map((n) => Math.round((n * (steps - 1)) / (MOST_BARS - 1)));
    const size = (step) => Math.hypot(...numbers.subarray(step * width, (step + 1) * width));
    const rows = picked.map((step) => ({ label: `step ${step}`, value: size(step), ink: PALETTES.gradient[1] }));
    return [el("h3", {}, symbol(state.gradient)), logBars(rows, root.dataset.powers?.split(",").map(Number))];
  };
  trace.watch(() => redraw(root, states.map(chart),
    note("The size of the state’s gradient at each step, on a logarithmic scale: a straight edge is the same factor at every step.")));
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
