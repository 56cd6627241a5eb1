// The whole network from left to right. What is drawn follows from the equations and shapes alone.

const PHONE = innerWidth > 0 && innerWidth < 600; // fewer maps are drawn, so that their cells are large enough to tap
const [MOST_NEURONS, MOST_MAPS, MOST_ACROSS] = PHONE ? [10, 3, 1] : [10, 6, 3];
const isColumn = (tensor) => tensor.plane.length < 2;

/**
 * One entry for each tensor to draw. Neighbours with the same units share a group, and turn together.
 * A column is `joined` to the one on its left if it reads that; its other inputs arrive by `wires`.
 */
function columnsOf(trace) {
  const columns = [];
  const add = (tensor, layer, inputs) => {
    const count = isColumn(tensor) ? (tensor.ownShape[0] ?? 1) : (tensor.shape[tensor.stacked[0]] ?? 1);
    const last = columns.at(-1);
    const joined = Boolean(layer && inputs.includes(last?.tensor));
    const mixes = layer?.parameters.some((parameter) => !isColumn(parameter));
    const same = joined && !mixes && last.group.count === count && isColumn(last.tensor) === isColumn(tensor);
    const group = same ? last.group : { count, shown: Math.min(count, isColumn(tensor) ? MOST_NEURONS : MOST_MAPS), first: 0 };
    const planes = (k, most) => {
      const depth = Math.max(1, ...(layer?.parameters ?? []).map(({ shape, stacked }) => shape[stacked[k]] ?? 1));
      return { count: depth, shown: Math.min(depth, most), first: 0 };
    };
    const [filters, across] = [planes(0, MOST_MAPS), planes(1, MOST_ACROSS)]; // and their channels
    const down = filters.count === 1 || filters.count === count ? group : filters;
    const wires = inputs.filter((input) => !joined || input !== last.tensor);
    columns.push({ tensor, layer, down, across, from: last?.group, group, leads: !same, joined, wires });
  };
  const isDrawn = (tensor) => columns.some((column) => column.tensor === tensor);
  for (const layer of trace.layers) {
    for (const input of layer.inputs) if (trace.inputs.includes(input) && !isDrawn(input)) add(input, null, []);
    // Edges need their neurons next to them, so those are drawn again.
    if (layer.weights && layer.inputs[0] !== columns.at(-1).tensor) add(layer.inputs[0], null, layer.inputs);
    add(layer.output, layer, layer.inputs);
  }
  return columns;
}

/** The room that the longest names of the inputs and of the outputs take. */
function labelRoom({ features, heads, annotation }) {
  const classes = heads.find((head) => head.classes)?.classes;
  const longest = (names) => (names ?? []).reduce((a, b) => (b.length > a.length ? b : a), "");
  return labelWidth(longest(features)) + labelWidth(longest(classes ?? annotation?.names.map((name) => `${name} = 00000`)));
}

function layoutOf(columns, room, labels) {
  const most = (wanted) => Math.max(0, ...columns.filter((c) => isColumn(c.tensor) === wanted).map((c) => c.group.shown));
  const [neurons, maps] = [most(true), Math.max(most(false), ...columns.map(({ down, group }) => (down === group ? 0 : down.shown)))];
  const few = neurons <= 5 && !maps;
  const tight = room < 600;
  const pitch = few ? 72 : 30;
  const biasGap = columns.some((column) => column.layer?.bias) ? pitch * 0.85 : 0;
  const pictures = total(columns.map(({ tensor, layer }) => (isColumn(tensor) ? 0 : layer?.parameters.length ? 2.3 : 1)));
  const others = 30 * columns.length + 76 * columns.filter(({ tensor }) => isColumn(tensor)).length + 70;
  const thin = columns.some(({ tensor }) => tensor.plane[0] === null); // signals
  const least = columns.some(({ tensor }) => tensor.rows) && maps < 5 ? 68 : 46;
  const map = thin ? 46 : Math.floor(clamp(Math.min(300 / maps - 6, PHONE ? Infinity : (room - others) / (pictures || 1)), least, 104));
  const height = Math.max(neurons * pitch, maps * (map + 6)) + biasGap * 0.85;
  const [radius, link] = [few ? 23 : 14, tight ? 20 : 30];
  const dense = columns.filter((column) => column.layer?.weights).length;
  const span = maps ? 96 : clamp((room - 60 - labels - columns.length * (2 * radius + link + 14)) / dense, 116, 230);
  return { pitch, radius, biasGap, map, height, span, link, middle: (height - biasGap * 0.85) / 2 };
}

/** Planes in rows and columns: a map for each channel, or a filter for each pair of channels. */
function drawStack(view, tensor, down, across, size, pitch) {
  const [downAxis, acrossAxis] = tensor.stacked;
  const window = (axis, group, most) => {
    const count = tensor.shape[axis] ?? 1;
    const shown = Math.min(count, most);
    return range(shown).map((k) => k + Math.min(group?.first ?? 0, count - shown));
  };
  const rows = window(downAxis, down, Math.min(down.shown, MOST_MAPS)).map((r) =>
    el("div", { class: "row", style: `height: ${pitch}px` }, window(acrossAxis, across, MOST_ACROSS).map((c) => {
      const through = tensor.origin(view.trace.sample).map((n, axis) => (axis === downAxis ? r : axis === acrossAxis ? c : n));
      const plane = new Plane(tensor, through);
      const box = plane.columns > 3 * plane.rows && size > 40 ? fitted(plane, 2.4 * size, size) : fitted(plane, size);
      return drawPlane(view, plane, { key: `${tensor.base.name} ${r} ${c}`, ...box, ...view.marksOn(tensor) });
    })),
  );
  const turn = (by, focused) => {
    const [r, c] = focused.dataset.key.split(" ").slice(-2).map(Number);
    const [height, width] = [downAxis, acrossAxis].map((axis) => tensor.shape[axis] ?? 1);
    const next = clamp(r * width + c + by, 0, height * width - 1);
    const place = [Math.floor(next / width), next % width];
    [down, across].forEach((group, k) => {
      if (group && place[k] < group.count) group.first = clamp(group.first, place[k] - group.shown + 1, place[k]);
    });
    const holder = focused.closest(".strip > div");
    view.draw();
    withKey(holder, `${tensor.base.name} ${place.join(" ")}`)?.focus();
  };
  const stack = el("div", { class: "stack", onkeydown: onPageKey(turn) }, rows);
  [...stack.querySelectorAll(".plane")].slice(1).forEach((plane) => (plane.tabIndex = -1));
  return stack;
}

/** A parameter with a number for each unit stands in line with the units. */
function drawBeside(view, layout, parameter, column) {
  const { group } = column;
  const pitch = isColumn(column.tensor) ? layout.pitch : layout.map + 6;
  const aligned = parameter.size === group.count;
  if (!isColumn(parameter) || (!aligned && parameter.size > group.shown)) {
    const size = !parameter.stacked.length ? layout.map : column.across.shown > 1 ? layout.map * 0.55 : layout.map * (PHONE ? 1 : 0.8);
    return drawStack(view, parameter, column.down, column.across, size, layout.map + 6);
  }
  const window = aligned ? group : { first: 0, shown: parameter.size };
  const small = { ...layout, pitch, radius: Math.min(14, layout.radius) };
  const drawn = drawNeurons(view, small, parameter, { ...window, key: parameter.base.name });
  drawn.classList.add("parameter");
  return drawn;
}

function drawColumn(view, layout, column, number) {
  const { layer, group, from } = column;
  // A weight that the chosen gradient flows back through is shown as itself.
  const facing = (tensor) => (view.backward && !(tensor?.update && view.sources.has(tensor)) && tensor?.gradient) || tensor;
  const tensor = facing(column.tensor);
  const lacking = view.backward && !column.tensor.gradient;
  const part = (drawing, named, extra = {}) =>
    el("div", { class: "part", ...extra },
      el("div", { class: "drawing", style: `height: ${layout.height}px; --lift: ${layout.height - 2 * layout.middle}px` }, drawing),
      el("div", { class: "caption" }, named),
    );
  const caption = (shown) => el("div", {}, symbol(shown));
  const turner = (turned, key) => pager(key, turned.first, turned.shown, turned.count, (first) => ((turned.first = first), view.draw()));
  const parts = [];
  if (layer?.weights) {
    const [weights, bias] = [facing(layer.weights), facing(layer.bias)];
    const names = el("div", {}, symbol(weights), bias && [" , ", symbol(bias)]);
    parts.push(part(drawEdges(view, layout, weights, bias, from, group), names));
  } else if (column.joined) {
    const each = layer.pointwise && !column.leads && isColumn(tensor) && !layer.parameters.length;
    parts.push(part(drawLinks(view, layout, each ? group.shown : 1)));
  }
  for (const parameter of layer?.parameters ?? []) {
    if (parameter === layer.weights || parameter === layer.bias) continue;
    const shown = facing(parameter);
    parts.push(part(drawBeside(view, layout, shown, column), [caption(shown), shown.stacked.length > 1 && turner(column.across, parameter.name),
      shown.stacked.length > 0 && column.down !== group && turner(column.down, `planes of ${parameter.name}`)], { class: "part beside" }));
  }
  const key = `${column.tensor.name} in column ${number}`;
  const drawing = isColumn(tensor)
    ? drawNeurons(view, layout, tensor, { ...group, key, labels: layer ? "right" : "left" })
    : drawStack(view, tensor, group, null, number ? layout.map : group.shown > 1 ? layout.map : 104, number || group.shown > 1 ? layout.map + 6 : 110);
  const size = tensor.ownShape.length > 1 && el("small", {}, tensor.ownShape.join("×"));
  parts.push(part(drawing, [caption(tensor), size, column.leads && turner(group, key)], {
    class: `part result${lacking ? " lacking" : ""}`,
    title: lacking && tensor !== view.trace.loss && "This is the value. It is an index, or the loss is not computed through it, so it has no gradient.",
  }));
  const name = layer?.name ?? (column.wires.length ? "again" : "input");
  const short = tensor === view.trace.loss ? "loss" : name.replace(layer?.parameters.some((parameter) => !isColumn(parameter)) ? /, \w+=.*(?=\))/ : /\(.*/, "");
  const goesOn = column.joined && layer.number === view.columns[number - 1]?.layer?.number;
  const turn = (by) => ((group.first = clamp(group.first + by * group.shown, 0, group.count - group.shown)), view.draw());
  return el("div", { class: !column.joined && number > 0 && "branch", onkeydown: onPageKey(turn) },
    el("div", { class: `layer${goesOn ? " goes-on" : ""}`, title: name }, goesOn ? "\u00a0" : short),
    el("div", { class: "parts" }, parts),
  );
}

/** Only the columns that have changed, or have something lit, are drawn again. */
function drawColumns(view, strip) {
  const layout = layoutOf(view.columns, strip.clientWidth, labelRoom(view.trace));
  view.columns.forEach((column, number) => {
    const { tensor, layer, group, from, down, across } = column;
    const isLit = [tensor, ...(layer?.parameters ?? [])].some((t) => view.marks.has(t) || t === view.chosen.tensor.base);
    const state = JSON.stringify([layout, view.trace.version, view.backward, group, from, down, across, isLit]);
    column.holder ??= strip.appendChild(el("div"));
    if (isLit || state !== column.state) redraw(column.holder, drawColumn(view, layout, column, number));
    column.state = state;
  });
  drawWires(view, strip);
}

/** Turns each group until it shows one of these places. */
function follow(columns, tensor, places) {
  const show = (group, axis) => {
    const wanted = places.map((at) => at[axis]).filter((n) => n >= 0 && n < group.count);
    if (wanted.length && !wanted.some((n) => n >= group.first && n < group.first + group.shown)) {
      group.first = clamp(wanted[0] - (group.shown > 1), 0, group.count - group.shown);
    }
  };
  for (const { tensor: drawn, layer, group, from, down, across } of columns) {
    if (drawn === tensor) show(group, isColumn(drawn) ? drawn.plane[0] : drawn.stacked[0]);
    if (!layer?.parameters.includes(tensor)) continue;
    const [own, other] = tensor.stacked.length ? tensor.stacked : tensor.plane;
    show(down, own);
    show(tensor === layer.weights ? from : across, other);
  }
}
