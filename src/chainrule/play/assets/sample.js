// Choosing, typing or drawing the sample to look at, and drawing dots.

const CURSOR_CELLS = 21; // across a picture, for the keyboard
const DOT_GAP = 0.035; // between the dots of a stroke, as a share of the plane
const speaker = { cursors: new Map(), say: (text) => ($("#voice").textContent = text) };
const chooseSample = (number) => send({ type: "ChooseSample", number }, "sample");

/** Calls `touch` with a place from 0 to 1 and the stroke's last place: by pointer, or by arrow keys and Enter. */
function touchable(surface, name, touch) {
  const cursor = surface.appendChild(el("span", { class: "cursor" }));
  const [cell, middle] = [100 / CURSOR_CELLS, (CURSOR_CELLS - 1) / 2];
  steerable(surface, speaker, {
    key: name, rows: CURSOR_CELLS, columns: CURSOR_CELLS, start: [middle, middle],
    show: (row, column) => {
      cursor.style.cssText = `inset: ${row * cell}% auto auto ${column * cell}%; width: ${cell}%; height: ${cell}%`;
      return `${name}, row ${row + 1}, column ${column + 1}`;
    },
    choose: (row, column) => touch([column, row].map((n) => (n + 0.5) / CURSOR_CELLS), null),
  });
  let last = null;
  const onpointer = ({ clientX, clientY }) => {
    const { left, top, width, height } = surface.getBoundingClientRect();
    const place = [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
    if (touch(place, last) !== false) last = place;
  };
  surface.onpointerdown = (event) => (surface.setPointerCapture(event.pointerId), (surface.dataset.drawing = "yes"), onpointer(event));
  surface.onpointermove = (event) => surface.dataset.drawing && onpointer(event);
  surface.onlostpointercapture = () => ((last = null), delete surface.dataset.drawing, refresh());
}

const distance = ([a, b], [c, d]) => Math.hypot(a - c, b - d);
const pens = [...document.querySelectorAll("#pens [aria-pressed]")];
let dots = null; // those that are drawn, while the server has yet to confirm them

touchable($("#stage .surface"), "the plane", (place, last) => {
  const { data, scene } = state.setup;
  if (data !== "drawn") return void chooseSample(scene.dots[argmax(scene.dots.map(([, point]) => -distance(place, placeOn(scene.extent, point))))][0]);
  if (last && distance(place, last) < DOT_GAP) return false;
  dots ??= scene.dots.toSorted(([a], [b]) => a - b).map(([, point, number]) => [...point, number]);
  if (dots.length >= MENUS.limits.dots) return complain(`The plane takes ${counted(MENUS.limits.dots, "dot")}.`);
  const [[left, right], [low, high]] = scene.extent;
  dots.push([left + place[0] * (right - left), high - place[1] * (high - low), pens.findIndex((pen) => pen.ariaPressed === "true")]);
  send({ type: "UseDots", dots }, "dots");
});
for (const pen of pens) pen.onclick = () => pens.forEach((other) => (other.ariaPressed = other === pen));
$("#clear").onclick = () => ((dots = null), send({ type: "UseDots", dots: [] }));

let pixels = null; // of the drawing, likewise

function sendDrawing() {
  const drawing = pixels;
  paintImage($("#sample canvas"), state.view.frame.sample.image.shape, drawing);
  send(() => ({ type: "DrawSample", pixels: btoa(Array.from(drawing, (byte) => String.fromCharCode(byte)).join("")) }), "drawing");
}

touchable($("#sample .surface"), "the image", (place, last) => {
  const { image } = state.view.frame.sample;
  const [rows, columns, channels] = image.shape;
  const radius = Math.max(0.06, 0.7 / columns);
  const from = last ?? place;
  const stroke = range(12).map((n) => place.map((end, axis) => end + ((from[axis] - end) * n) / 12));
  pixels ??= bytesOf(image);
  for (let n = 0; n < rows * columns; n++) {
    const centre = [((n % columns) + 0.5) / columns, (Math.floor(n / columns) + 0.5) / rows];
    const ink = 255 * clamp(2 - (2 * Math.min(...stroke.map((point) => distance(point, centre)))) / radius, 0, 1);
    for (let k = n * channels; k < (n + 1) * channels; k++) pixels[k] = Math.max(pixels[k], ink);
  }
  sendDrawing();
});
$("#wipe").onclick = () => ((pixels = bytesOf(state.view.frame.sample.image).fill(0)), sendDrawing());

function drawSampleTools({ number, samples, fields, scene }) {
  if (!$("[data-drawing]")) dots = pixels = null;
  setValue(Object.assign($("#number"), { max: samples - 1 }), number);
  $("#wipe").hidden = scene.kind !== "image";
  const holder = $("#fields");
  const nodes = keepChildren(holder, 2 * fields.length, () => (holder.children.length % 2 ? el("input", { type: "text", spellcheck: "false" }) : el("label")));
  fields.forEach(([name, text], n) => {
    Object.assign(nodes[2 * n], { textContent: name, htmlFor: (nodes[2 * n + 1].id = `field-${n}`) });
    if (!state.complaint) setValue(nodes[2 * n + 1], text.replaceAll("\n", "↵"));
  });
}

$("#number").oninput = ({ target }) => target.value && target.checkValidity() && chooseSample(target.valueAsNumber);
$("#fields").oninput = () => send({ type: "TypeSample", fields: [...document.querySelectorAll("#fields input")].map(({ value }) => value.replaceAll("↵", "\n")) }, "fields");
