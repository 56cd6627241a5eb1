// Pictures on canvases. Python sends their pixels, a byte each.

const CLASS_INKS = [...PALETTES.value, ...PALETTES.gradient, [200, 40, 90], [0, 150, 165], [140, 110, 20], [110, 110, 120]];
const inkOf = (number) => CLASS_INKS[number % CLASS_INKS.length];
const bytesOf = ({ bytes }) => fromBase64(bytes);
const GREYS = range(256).map((level) => [level, level, level]);
const ramps = new Map();

/** An ink's tints by level, from 0 to 255, worked out once for each theme. */
function ramp(name, tintAt) {
  const key = `${name} ${dark.matches}`;
  if (!ramps.has(key)) ramps.set(key, range(256).map(tintAt));
  return ramps.get(key);
}

/** Gives a canvas a pixel for each cell. Unlike `picture`, it makes no new element for each frame. */
function paint(canvas, rows, columns, colourAt) {
  const image = new ImageData(columns, rows);
  const { data } = image;
  for (let n = 0; n < rows * columns; n++) {
    const rgb = colourAt(n);
    for (let k = 0; k < 3; k++) data[4 * n + k] = rgb[k];
    data[4 * n + 3] = 255;
  }
  penOf(canvas, columns, rows).putImageData(image, 0, 0);
  return canvas;
}

function penOf(canvas, width, height) {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  return canvas.getContext("2d", { willReadFrequently: true });
}

function paintImage(canvas, [rows, columns, channels], bytes) {
  return paint(canvas, rows, columns, (n) => (channels === 3 ? bytes.subarray(3 * n) : GREYS[bytes[n]]));
}

/** A line through values that are evenly spaced across the canvas. */
function strokeCurve(pen, heights, ink, thickness) {
  pen.beginPath();
  heights.forEach((height, n) => pen.lineTo(((n + 0.5) / heights.length) * pen.canvas.width, height));
  Object.assign(pen, { strokeStyle: ink, lineWidth: thickness, lineJoin: "round" }).stroke();
}

function cleared(canvas, side) {
  const pen = penOf(canvas, side, side);
  Object.assign(pen, { fillStyle: css(tint([0, 0, 0], 0)) }).fillRect(0, 0, side, side);
  return pen;
}

/** A canvas for each neuron, filter or feature map of a row. Level 127 stands for zero. */
function paintTiles(holder, row) {
  const [[count, rows, columns], bytes] = [row.shape, bytesOf(row)];
  const colours = ramp("signed", (level) => tint(PALETTES.value[+(level >= 127)], (Math.abs(level - 127) / 127) ** 0.75));
  holder.className = `tiles ${row.style ?? ""}`;
  keepChildren(holder, count, () => el("canvas")).forEach((canvas, n) => {
    const levels = bytes.subarray(n * rows * columns, (n + 1) * rows * columns);
    canvas.classList.toggle("dead", !!row.dead?.includes(n));
    if (row.style !== "curves") paint(canvas, rows, columns, (cell) => colours[levels[cell]]);
    else strokeCurve(cleared(canvas, 80), [...levels].map((level) => 74 - (68 * level) / 254), css(colours[254]), 5);
  });
}

/** Exactly `count` children, with as few new ones as possible. */
function keepChildren(holder, count, make) {
  while (holder.children.length > count) holder.lastChild.remove();
  while (holder.children.length < count) holder.append(make());
  return [...holder.children];
}

/** Where a point of the data lies, from 0 to 1 across and down. */
const placeOn = ([[left, right], [low, high]], [x, y]) => [(x - left) / (right - left), (high - y) / (high - low)];

function circle(pen, [x, y], radius, inside, edge, thickness) {
  pen.beginPath();
  pen.arc(x * pen.canvas.width, y * pen.canvas.height, radius, 0, 2 * Math.PI);
  if (inside) Object.assign(pen, { fillStyle: inside }).fill();
  Object.assign(pen, { strokeStyle: edge, lineWidth: thickness }).stroke();
}

const [regions, dotLayer] = [el("canvas"), el("canvas")];
let dotsAreOf = [];

/** The samples, of which the held-out ones are rings. They are drawn again only if they change. */
function paintDots(scene, side, radius) {
  const wanted = [scene, side, dark.matches];
  if (samePlace(wanted, dotsAreOf)) return dotLayer;
  dotsAreOf = wanted;
  const [pen, ground] = [penOf(dotLayer, side, side), css(tint([0, 0, 0], 0))];
  pen.clearRect(0, 0, side, side);
  scene.dots.forEach(([, point, number], n) => {
    const held = n >= scene.scored[0];
    const ink = css(tint(inkOf(scene.kind === "curve" ? +!held : number), 1));
    circle(pen, placeOn(scene.extent, point), held ? 0.85 * radius : radius, held ? ground : ink, held ? ink : ground, radius / (held ? 2.2 : 4));
  });
  return dotLayer;
}

/** The decision boundary or the fitted curve, with the samples, and a ring around the chosen one. */
function paintStage(canvas, scene, { boundary, curve, sample }) {
  const side = Math.round(Math.min(900, canvas.clientWidth * devicePixelRatio)) || 300;
  const [pen, radius] = [cleared(canvas, side), side / (scene.dots.length < 60 ? 55 : 105)];
  if (boundary) {
    const [[rows, columns], bytes] = [boundary.shape, bytesOf(boundary)];
    const tints = CLASS_INKS.map((ink) => ramp(ink, (level) => tint(ink, level / 510)));
    pen.drawImage(paint(regions, rows, columns, (n) => tints[bytes[2 * n] % tints.length][bytes[2 * n + 1]]), 0, 0, side, side);
  }
  pen.drawImage(paintDots(scene, side, radius), 0, 0);
  const heights = curve?.map((value) => side * clamp(placeOn(scene.extent, [0, value])[1], -1, 2));
  if (heights) strokeCurve(pen, heights, dark.matches ? "#e9ecf2" : "#171b22", side / 130);
  for (const [edge, thickness] of [["#171b22", side / 70], ["#ffd23f", side / 120]]) {
    circle(pen, placeOn(scene.extent, sample.point), radius + side / 50, null, edge, thickness);
  }
}
