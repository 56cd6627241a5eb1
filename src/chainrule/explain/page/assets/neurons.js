// A vector as a column of neurons, and a matrix between two columns as edges.

/** Where the neurons of a window are, in a drawing of the layout's height. */
function neuronY(layout, shown, k) {
  return layout.middle + (k - (shown - 1) / 2) * layout.pitch;
}

function neuron(layout, x, y, tensor, value, state, attributes) {
  const rgb = tensor ? colour(tensor, value) : blank(false);
  const text = tensor ? inCell(tensor, value, ...(layout.radius > 18 ? [3, 7] : [2, 6])) : "1";
  const size = Math.min(layout.radius * 0.68, (layout.radius * 3.2) / text.length);
  return svg("g", { class: `neuron ${state}`, ...attributes },
    state === "chosen" && svg("circle", { class: "halo", cx: x, cy: y, r: layout.radius }),
    svg("circle", { cx: x, cy: y, r: layout.radius, fill: css(rgb) }),
    svg("text", { x, y: y + 1, fill: textOn(rgb), "font-size": size }, text),
  );
}

const ruler = el("canvas").getContext("2d");
ruler.font = `13px ${getComputedStyle(document.documentElement).fontFamily}`;
const labelWidth = (name) => Math.ceil(ruler.measureText(name ?? "").width);

function drawNeurons(view, layout, tensor, { first, shown, key, labels }) {
  const origin = tensor.origin(view.trace.sample);
  const placeOf = (k) => (tensor.plane.length ? origin.with(-1, first + k) : origin);
  const names = range(shown).map((k) => neuronLabel(view.trace, tensor, first + k));
  const longest = Math.max(...names.map(labelWidth));
  const margin = longest && longest + 10;
  const x = layout.radius + 2 + (labels === "left" ? margin : 0);
  const cursor = svg("circle", { class: "cursor", cx: x, r: layout.radius + 4 });
  const node = svg("svg", { class: "neurons", width: 2 * layout.radius + 4 + margin, height: layout.height, "data-tensor": tensor.name },
    range(shown).map((k) => {
      const [at, y] = [placeOf(k), neuronY(layout, shown, k)];
      const drawn = neuron(layout, x, y, tensor, tensor.get(at), view.stateOf(tensor, at), {
        "data-at": at.join(),
        onclick: () => view.choose(tensor, at),
      });
      drawn.append(svg("title", {}, elementText(tensor, at)));
      const side = labels === "left" ? -1 : 1;
      return [drawn, names[k] && svg("text", { class: `label ${labels}`, x: x + side * (layout.radius + 6), y }, names[k])];
    }),
    cursor,
  );
  return steerable(node, view, {
    key, rows: shown, columns: 1,
    show: (k) => (cursor.setAttribute("cy", neuronY(layout, shown, k)), elementText(tensor, placeOf(k))),
    choose: (k) => view.choose(tensor, placeOf(k)),
  });
}

/** The bias is one more input, fixed at 1, whose edges are the biases. */
function drawEdges(view, layout, weights, bias, from, to) {
  const width = layout.span;
  const biasAt = { x: layout.radius + 4, y: neuronY(layout, from.shown, from.shown - 1) + layout.biasGap };
  const columns = from.shown + (bias ? 1 : 0);
  const edgeAt = (o, i) => {
    const ends = { x2: width, y2: neuronY(layout, to.shown, o) };
    if (i === from.shown) return { tensor: bias, at: [to.first + o], ends: { x1: biasAt.x, y1: biasAt.y, ...ends } };
    const start = { x1: 0, y1: neuronY(layout, from.shown, i) };
    return { tensor: weights, at: [to.first + o, from.first + i], ends: { ...start, ...ends } };
  };
  const describe = ({ tensor, at }) => elementText(tensor, at);
  const edges = range(to.shown).flatMap((o) => range(columns).map((i) => ({ ...edgeAt(o, i), o, i })));
  for (const edge of edges) edge.state = view.stateOf(edge.tensor, edge.at);
  const anyLit = edges.some((edge) => edge.state);
  edges.sort((a, b) => !!a.state - !!b.state);

  const line = (edge) => {
    const { ink: signed, strength } = shade(edge.tensor, edge.tensor.get(edge.at));
    const ink = strength ? tint(signed, 1) : [150, 156, 168];
    const thickness = 1 + strength * (edges.length > 30 ? 2 : 3.5);
    const opacity = edge.state ? 1 : (0.25 + 0.6 * strength) * (anyLit ? 0.35 : 1);
    return svg("g", { class: "edge", "data-tensor": edge.tensor.name, "data-at": edge.at.join(), onclick: () => view.choose(edge.tensor, edge.at) },
      svg("title", {}, describe(edge)),
      svg("line", { ...edge.ends, stroke: "transparent", "stroke-width": edges.length > 30 ? 5 : 14 }),
      edge.state === "chosen" && svg("line", { ...edge.ends, class: "halo", style: `stroke-width: ${thickness + 7}` }),
      svg("line", { ...edge.ends, stroke: css(ink), "stroke-width": thickness + (edge.state ? 1 : 0), opacity }),
    );
  };
  // Labels sit near the side on which the edges fan out most, where they do not cross.
  const along = to.shown >= columns ? 0.76 : 0.3;
  const label = ({ tensor, at, ends, state, i }) => {
    const share = i === from.shown && along < 0.5 ? 0.4 : along;
    return svg("text", {
      class: `weight ${state || (anyLit ? "faint" : "")}`,
      x: ends.x1 + (ends.x2 - ends.x1) * share,
      y: ends.y1 + (ends.y2 - ends.y1) * share,
      onclick: () => view.choose(tensor, at),
    }, format(tensor.get(at), 2));
  };
  const cursor = svg("line", { class: "cursor" });
  const node = svg("svg", { class: "edges", width, height: layout.height },
    edges.map(line),
    cursor,
    edges.length <= 12 && layout.radius > 18 && edges.map(label),
    bias && neuron({ radius: layout.radius * 0.7 }, biasAt.x, biasAt.y, null, 1, "bias", {}),
  );
  return steerable(node, view, {
    key: `edges of ${weights.base.name}`, rows: to.shown, columns,
    show: (o, i) => (fill(cursor, edgeAt(o, i).ends, []), describe(edgeAt(o, i))),
    choose: (o, i) => view.choose(edgeAt(o, i).tensor, edgeAt(o, i).at),
  });
}

/** A short arrow into each neuron, in the direction of the pass. */
function drawLinks(view, layout, shown) {
  const width = layout.link;
  const head = view.backward ? "M9 -4l-6 4l6 4" : `M${width - 9} -4l6 4l-6 4`;
  return svg("svg", { class: "links", width, height: layout.height, "aria-hidden": true },
    range(shown).map((k) => svg("path", { d: `M3 0H${width - 3}${head}`, transform: `translate(0 ${neuronY(layout, shown, k)})` })),
  );
}
