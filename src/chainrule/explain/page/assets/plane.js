// Two axes of a tensor as a grid of coloured cells.

const READABLE = 22; // pixels that a cell needs to show its number
const COLUMN = 12; // a longer vector is wrapped into rows
const MOST_OUTLINED = 2000; // more cells than this get one box around them all
const [LIT, WINNER] = [1, 2];
const blank = (isPadding) => (dark.matches ? [[28, 33, 41], [58, 64, 76]] : [[255, 255, 255], [226, 229, 234]])[+isPadding];

/** Which element each cell shows. `through` is any element of the plane. A negative margin crops it. */
class Plane {
  constructor(tensor, through, { margins = [], turned = false } = {}) {
    Object.assign(this, { tensor, through, turned });
    const [down, across] = tensor.plane;
    const [above = 0, below = 0] = margins[down] ?? [];
    const [left = 0, right = 0] = margins[across] ?? [];
    const length = tensor.shape[down] ?? 1;
    this.wraps = across === undefined && !tensor.rows;
    this.corner = this.wraps ? [0, 0] : [above, left];
    this.columns = this.wraps ? (length > COLUMN ? Math.ceil(Math.sqrt(length)) : 1) : (tensor.shape[across] ?? 1) + left + right;
    this.rows = this.wraps ? Math.ceil(length / this.columns) : length + above + below;
    this.first = tensor.flat(through.map((n, axis) => (tensor.plane.includes(axis) ? 0 : n)));
  }

  /** The flat index, or −1 in the padding. */
  flat(row, column) {
    const { shape, strides, plane } = this.tensor;
    if (this.wraps) {
      const n = row * this.columns + column;
      return n < (shape[plane[0]] ?? 1) ? this.first + n : -1;
    }
    const r = (this.turned ? this.rows - 1 - row : row) - this.corner[0];
    const c = (this.turned ? this.columns - 1 - column : column) - this.corner[1];
    const inside = r >= 0 && r < (shape[plane[0]] ?? 1) && c >= 0 && c < (shape[plane[1]] ?? 1);
    return inside ? this.first + r * (strides[plane[0]] ?? 0) + c * (strides[plane[1]] ?? 0) : -1;
  }

  /** [row, column], if the element is in this plane or its padding. */
  cell(at) {
    const { plane } = this.tensor;
    if (!at.every((n, axis) => plane.includes(axis) || n === this.through[axis])) return null;
    const [r = 0, c = 0] = plane.map((axis) => at[axis]);
    if (this.wraps) return [Math.floor(r / this.columns), r % this.columns];
    const cell = [r + this.corner[0], c + this.corner[1]];
    if (cell[0] < 0 || cell[0] >= this.rows || cell[1] < 0 || cell[1] >= this.columns) return null;
    return this.turned ? [this.rows - 1 - cell[0], this.columns - 1 - cell[1]] : cell;
  }
}

/** The border of a set of cells, as an SVG path. */
function outline(cells) {
  if (cells.length >= MOST_OUTLINED) {
    const [[top, left], [bottom, right]] = [Math.min, Math.max].map((pick) => cells.reduce((a, b) => [pick(a[0], b[0]), pick(a[1], b[1])]));
    return `M${left} ${top}H${right + 1}V${bottom + 1}H${left}z`;
  }
  const all = new Set(cells.map(String));
  const edge = (r, c, path) => (all.has(`${r},${c}`) ? "" : path);
  return cells
    .map(([r, c]) =>
      edge(r - 1, c, `M${c} ${r}h1`) + edge(r + 1, c, `M${c} ${r + 1}h1`) +
      edge(r, c - 1, `M${c} ${r}v1`) + edge(r, c + 1, `M${c + 1} ${r}v1`))
    .join("");
}

/** `marks` are {at, kind}; cells for which `pending` holds are left blank, as not yet computed. */
function drawPlane(view, plane, { key, width, height, marks = [], chosen = null, pending = null }) {
  const { tensor, rows, columns } = plane;
  const numbers = tensor.numbers;
  const colourAt = (row, column) => {
    const flat = plane.flat(row, column);
    return flat < 0 || pending?.(flat) ? blank(flat < 0) : colour(tensor, numbers[flat]);
  };
  const cellsOf = (some) => [...new Map(some.map(({ at }) => plane.cell(at)).filter(Boolean).map((c) => [String(c), c])).values()];
  const [lit, winners] = [cellsOf(marks), cellsOf(marks.filter(({ kind }) => kind === WINNER))];
  const size = Math.min(width / columns, height / rows);
  const overlay = svg("svg", { viewBox: `0 0 ${columns} ${rows}`, preserveAspectRatio: "none" });

  if (lit.length && lit.length < Math.min(rows * columns, MOST_OUTLINED)) {
    const holes = lit.map(([r, c]) => `M${c} ${r}h1v1h-1z`).join("");
    overlay.append(svg("path", { class: "veil", d: `M0 0H${columns}V${rows}H0z${holes}` }));
  }
  if (size >= 7) {
    const lines = [...range(rows).map((r) => `M0 ${r}H${columns}`), ...range(columns).map((c) => `M${c} 0V${rows}`)];
    overlay.append(svg("path", { class: "grid", d: lines.join("") }));
  }
  if (size >= READABLE) {
    const veiled = (r, c) => lit.length && !lit.some((cell) => cell[0] === r && cell[1] === c);
    for (const r of range(rows)) for (const c of range(columns)) {
      const flat = plane.flat(r, c);
      if (flat < 0 ? plane.wraps : pending?.(flat)) continue;
      const text = flat < 0 ? "0" : inCell(tensor, numbers[flat], 2, size < 36 ? 6 : 7).replace(/^(−?)0\./, size < 36 ? "$1." : "$&");
      const ink = flat < 0 ? "#7b8494" : veiled(r, c) ? (dark.matches ? "#d5d9e0" : "#30353d") : textOn(colourAt(r, c));
      overlay.append(svg("text", { x: c + 0.5, y: r + 0.52, fill: ink, "font-size": Math.min(clamp(size * 0.4, size < 26 ? 9.5 : 11, 15), ((text.length > 4 ? 1.5 : 1.8) * size) / text.length) / size }, text));
    }
  }
  const ring = (cells, kind) => cells.length && overlay.append(svg("path", { class: kind, d: outline(cells) }));
  const here = chosen && plane.cell(chosen);
  ring(lit, "lit");
  for (const kind of ["halo", "chosen"]) ring(here ? [here] : winners, kind);
  const cursor = overlay.appendChild(svg("rect", { class: "cursor", width: 1, height: 1 }));

  const placeOf = (row, column) => (plane.flat(row, column) < 0 ? null : tensor.place(plane.flat(row, column)));
  const describe = (at) => (at ? elementText(tensor, at) : "padding");
  const under = ({ clientX, clientY }) => {
    const box = node.getBoundingClientRect();
    const row = clamp(Math.floor(((clientY - box.top) / box.height) * rows), 0, rows - 1);
    return placeOf(row, clamp(Math.floor(((clientX - box.left) / box.width) * columns), 0, columns - 1));
  };
  const choose = (at) => at && view.choose(tensor, at);
  const node = el("div", {
    class: `plane${view.canEdit(tensor) ? " editable" : ""}`,
    style: `width: ${width}px; height: ${height}px`,
    "data-tensor": tensor.name,
    onclick: (event) => choose(under(event)),
    onpointermove: (event) => (node.title = describe(under(event))),
  }, picture(rows, columns, colourAt), overlay);
  return steerable(node, view, {
    key, rows, columns, start: here,
    show: (y, x) => (fill(cursor, { x, y }, []), describe(placeOf(y, x))),
    choose: (row, column) => choose(placeOf(row, column)),
  });
}

/** The size at which a plane fits in a box. A very thin one is stretched until it can be seen. */
function fitted(plane, width, height = width) {
  const cell = Math.min(width / plane.columns, height / plane.rows, 44);
  const extent = (count, room) => Math.max(cell * count, Math.min(room, 20 * count, 40));
  return { width: extent(plane.columns, width), height: extent(plane.rows, height) };
}
