// The chosen element up close: the tensors that it came from, with the cells that it read lit.

const MOST_PLANES = 3;
const MOST_ROWS = 10; // of a sequence or a table

/** For each tensor that an element reads: the places read, and how to draw it. */
function sourcesOf(tensor, terms) {
  const sources = new Map();
  const add = (found, kind) => {
    const counting = found.filter(({ inPadding }) => !inPadding);
    const best = counting.reduce((a, b) => (b.value > a.value ? b : a), counting[0]);
    for (const entry of found) for (const leaf of entry.term.reads) {
      const at = placeAt(leaf.at, entry.point);
      const source = leaf.tensor;
      if (source.equation?.kind === "argmax" && source.has(at)) {
        if (!entry.inPadding) add(contributions(source, at), "max"); // show the window's values, not the winner's index
        continue;
      }
      if (!sources.has(source)) sources.set(source, { marks: [], under: source.name === entry.term.under, turned: source.name === entry.term.turned, margins: marginsOf(leaf, entry.term) });
      sources.get(source).marks.push({ at, size: Math.abs(entry.value), kind: kind !== "sum" && entry === best ? WINNER : LIT });
    }
  };
  if (tensor.equation) add(terms, tensor.equation.kind);
  return sources;
}

/** How far a read reaches past each end of each axis. */
function marginsOf(leaf, term) {
  return leaf.at.map((index, axis) => {
    const reach = (pick) => index[0] + total(term.sizes.map((size, v) => pick(0, index[v + 1] * (size - 1))));
    return [-reach(Math.min), reach(Math.max) + 1 - leaf.tensor.shape[axis]].map((cells) => clamp(cells, 0, 32));
  });
}

/** Margins that crop numbered rows to those near `step`, if any is read there, or else near the largest term. */
function cropped(tensor, marks, margins = [], step) {
  const [axis] = tensor.plane;
  const [above = 0, below = 0] = margins[axis] ?? [];
  const spare = tensor.shape[axis] + above + below - MOST_ROWS;
  if (!tensor.rows || spare <= 0) return margins;
  const near = tensor.time !== undefined && marks.some(({ at }) => Math.abs(at[axis] - step) <= 1);
  const middle = near ? step : marks.reduce((a, b) => (b.size > a.size ? b : a)).at[axis];
  const cut = clamp(middle + above - MOST_ROWS / 2, 0, spare);
  return Object.assign([...margins], { [axis]: [above - cut, below - spare + cut] });
}

/** The number of each row, beside a plane of steps or of a table's rows. */
function rowNumbers({ tensor, rows, corner }, height) {
  const inside = (n) => n >= 0 && n < tensor.shape[tensor.plane[0]];
  return el("div", { class: "rows", style: `height: ${height}px`, title: tensor.rows, "aria-hidden": true },
    range(rows).map((row) => el("span", {}, inside(row - corner[0]) && row - corner[0])));
}

function planesOf(tensor, { marks, margins, turned }, step) {
  const options = { turned, margins: cropped(tensor, marks, margins, step) };
  const distinct = new Map();
  for (const { at } of marks) {
    const through = at.map((n, axis) => (tensor.plane.includes(axis) ? 0 : n));
    if (tensor.has(through)) distinct.set(tensor.flat(through), through);
  }
  return [...distinct.values()].map((through) => new Plane(tensor, through, options));
}

function planeName(trace, { tensor, through }) {
  const reader = trace.layers.find(({ parameters }) => parameters.includes(tensor.base));
  const sample = tensor.perSample && `sample ${through[0]}`;
  if ((reader?.output ?? tensor).rows && tensor.stacked.length) { // a gate's or a head's
    const slice = through.map((n, axis) => (tensor.plane.includes(axis) ? ":" : n));
    return `[${slice.join(", ")}]`;
  }
  const names = tensor.stacked.map((axis, k) => {
    const isFilter = tensor.base.update && k === 0;
    const first = reader?.inputs[0];
    const meets = first?.shape.at(-1) === tensor.shape[axis] ? first : tensor; // a filter's channels are its input's
    return (!isFilter && trace.labelOf(meets, through[axis])) || `${isFilter ? "filter" : "channel"} ${through[axis]}`;
  }).filter((_, k) => tensor.shape[tensor.stacked[k]] > 1);
  return [sample, ...names].filter(Boolean).join(", ");
}

function drawSources(view, room) {
  const { tensor, at } = view.chosen;
  const own = { marks: view.window.length ? view.window : [{ at }] };
  const sources = [...view.sources].sort(([, a], [, b]) => b.under - a.under); // the image, then the filter
  const panels = [...sources, [tensor, own]].map(([shown, source]) => ({ shown, source, planes: planesOf(shown, source, at[tensor.time]) }));
  const drawn = panels.filter(({ planes }) => planes.length);
  const isSmall = ({ rows, columns, wraps }) => rows <= 14 && columns <= (wraps ? 6 : 14);
  const large = drawn.filter(({ planes }) => !isSmall(planes[0]));
  const columns = total(drawn.map(({ planes }) => (isSmall(planes[0]) ? Math.max(planes[0].columns, 1.5) : 7)));
  const tallest = Math.max(...drawn.map(({ planes }) => (isSmall(planes[0]) ? planes[0].rows : 7)));
  const most = Math.max(...drawn.map(({ planes }) => planes.length));
  const together = Math.min(most, clamp(Math.floor(16 / tallest), 1, MOST_PLANES));
  const free = room - 22 * (drawn.length + drawn.filter(({ shown }) => shown.rows).length) - 30;
  const least = free / columns < READABLE ? READABLE + 5 : READABLE; // if it must wrap, it has room
  const cell = Math.floor(clamp(Math.min(free / columns, 480 / (tallest * together)), least, 48));
  const box = PHONE ? room - 44 : clamp((free - cell * (columns - 7 * large.length)) / large.length, 130, 320);
  view.firstPlane = clamp(view.firstPlane, 0, most - together);

  const panel = ({ shown, source, planes }, number) => {
    const isTarget = number === drawn.length - 1;
    const first = Math.min(view.firstPlane, Math.max(0, planes.length - together));
    const padded = source.margins?.flat().some(Boolean);
    const pictures = planes.slice(first, first + together).map((plane, k) => {
      const side = Math.min(cell, (room - (shown.rows ? 60 : 4)) / plane.columns);
      const wide = plane.columns > 2 * plane.rows ? Math.min(1.5 * box, room - (shown.rows ? 60 : 4)) : box;
      const size = isSmall(plane) ? { width: side * plane.columns, height: side * plane.rows } : fitted(plane, wide, box);
      if (shown.rows) size.height = Math.max(size.height, 14 * plane.rows);
      const marks = isTarget ? { marks: view.window, chosen: at, pending: view.pending } : { marks: source.marks };
      const key = `${isTarget ? "result" : shown.name} ${k}`;
      const style = planes.length > 1 && together > 1 && isSmall(plane) && `min-height: ${tallest * cell + 26}px`;
      const picture = drawPlane(view, plane, { key, ...size, ...marks });
      return el("div", { class: shown.rows ? "named numbered" : "named", style },
        picture, shown.rows && rowNumbers(plane, size.height), el("small", {}, planeName(view.trace, plane)));
    });
    const onward = (by, focused) => {
      const next = pictures[pictures.indexOf(focused.parentNode) + by];
      if (next) next.firstChild.focus();
      else if (planes.length > together) turn(view.firstPlane + by);
    };
    const remark = (source.turned && "turned 180°") || (padded && "padded with zeros");
    return el("div", { class: "flow" },
      isTarget && number > 0 && el("span", { class: "gives", "aria-hidden": true }, "→"),
      el("div", { class: "panel", onkeydown: onPageKey(onward) },
        el("div", { class: "caption" }, symbol(shown), remark && el("em", {}, remark)),
        pictures,
      ),
    );
  };
  const turn = (first) => ((view.firstPlane = first), view.draw());
  return [el("div", { class: "panels" }, drawn.map(panel)), pager("planes", view.firstPlane, together, most, turn)];
}
