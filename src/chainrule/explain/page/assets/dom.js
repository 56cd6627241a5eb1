// Elements, numbers and colours. Strings become text nodes; only `math` takes markup, and only the
// markup that Python has escaped.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const button = (label, onclick, attributes = {}) => el("button", { type: "button", onclick, ...attributes }, label);
const note = (...children) => el("p", { class: "note" }, children);

/** Replaces the children, and keeps the keyboard's focus on the element with the same key. */
function redraw(node, ...children) {
  const hadFocus = node.contains(document.activeElement);
  const key = document.activeElement?.dataset?.key;
  node.replaceChildren();
  fill(node, {}, children);
  if (!hadFocus) return;
  const same = withKey(node, key);
  if (!same || same.disabled) node.tabIndex = -1;
  (same && !same.disabled ? same : node).focus({ preventScroll: true });
}

function math(markup) {
  const node = el("span", { class: "math" });
  node.innerHTML = markup;
  return node;
}

/** A tensor's symbol, or with `at` one element's. */
function symbol(tensor, at) {
  const node = math(tensor.symbol);
  const subscript = node.querySelector(".at");
  if (at && subscript) subscript.textContent = subscriptOf(tensor, at);
  else subscript?.remove();
  return node;
}

const subscriptOf = (tensor, at) => tensor.indexed.map((axis) => at[axis]).join(", ").replaceAll("-", "−");
const elementName = (tensor, at) => tensor.label + (tensor.indexed.length ? `[${subscriptOf(tensor, at)}]` : "");
const elementText = (tensor, at) => `${elementName(tensor, at)} = ${format(tensor.get(at))}`;
const counted = (count, word) => `${count.toLocaleString("en")} ${word}${count === 1 ? "" : "s"}`;

function format(value, digits = 4) {
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  const text = size && (size < 1e-4 || size >= 1e6) ? rounded.toExponential() : String(rounded);
  return text.replaceAll("-", "−").replace("Infinity", "∞");
}

function brief(value, decimals = 2) {
  const size = Math.abs(value);
  const rounded = Number(value.toFixed(Math.max(0, decimals - (size >= 1 ? 1 : 0) - (size >= 10 ? 1 : 0))));
  return rounded === 0 && value !== 0 ? "≈0" : String(rounded).replace("-", "−");
}

/** The true value, never scaled. Very small and large ones get the figures that fit in `room` characters. */
function inCell(tensor, value, decimals, room) {
  if (tensor.size === 1) return format(value, decimals);
  if (tensor.scale >= 0.1 && tensor.scale < 1000) return brief(value, decimals);
  const withPower = (digits) => value.toExponential(digits - 1).replaceAll("-", "−").replace("+", "");
  const spellings = [3, 2, 1].flatMap((digits) => [format(value, digits), withPower(digits)]);
  return spellings.find((text) => text.length <= room) ?? spellings.at(-1);
}

// Orange to blue for values, green to purple for gradients: both stay apart in every common kind of
// colour blindness.
const PALETTES = {
  value: [[217, 109, 13], [33, 102, 172]],
  gradient: [[27, 130, 70], [118, 42, 131]],
};

function shade(tensor, value) {
  const strength = Math.min(1, Math.abs(value) / tensor.scale) ** 0.75 || 0;
  const ink = PALETTES[tensor.role === "gradient" ? "gradient" : "value"][+(value >= 0)];
  return { ink, strength };
}

const dark = matchMedia("(prefers-color-scheme: dark)");

/** From the page's ground at 0 to the ink at 1. On a dark page the ink is brighter. */
function tint(ink, strength) {
  const [ground, full] = dark.matches ? [36, ink.map((channel) => Math.min(255, 30 + 1.3 * channel))] : [250, ink];
  return full.map((channel) => Math.round(ground + (channel - ground) * strength));
}

function colour(tensor, value) {
  const { ink, strength } = shade(tensor, value);
  return tint(ink, strength);
}

const css = ([r, g, b]) => `rgb(${r} ${g} ${b})`;
const textOn = ([r, g, b]) => (0.3 * r + 0.59 * g + 0.11 * b < 128 ? "#fff" : "#111");

/** A canvas with a pixel for each cell, or for a sample of them if there are more than a screen shows. */
function picture(rows, columns, colourAt) {
  const [height, width] = [Math.min(rows, 512), Math.min(columns, 512)];
  const canvas = el("canvas", { width, height });
  const image = new ImageData(width, height);
  for (let n = 0; n < height * width; n++) {
    const rgb = colourAt(Math.floor((Math.floor(n / width) * rows) / height), Math.floor(((n % width) * columns) / width));
    for (let k = 0; k < 3; k++) image.data[4 * n + k] = rgb[k];
    image.data[4 * n + 3] = 255;
  }
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** Makes a picture one stop for the keyboard: the arrows move a cursor, and Enter chooses. */
function steerable(node, view, { key, rows, columns, start, show, choose }) {
  let [row, column] = view.cursors.get(key) ?? start ?? [0, 0];
  const moveTo = (r, c) => {
    [row, column] = [clamp(r, 0, rows - 1), clamp(c, 0, columns - 1)];
    node.setAttribute("aria-label", show(row, column));
  };
  const onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (arrow) {
      moveTo(row + arrow[0], column + arrow[1]);
      view.say(node.getAttribute("aria-label"));
    } else if (event.key === "Enter" || event.key === " ") {
      view.cursors.set(key, [row, column]);
      choose(row, column);
    } else return;
    event.preventDefault();
  };
  const onfocus = () => moveTo(row, column);
  return fill(node, { tabindex: 0, role: "application", "aria-label": key, "data-key": key, onkeydown, onfocus }, []);
}

/** A key handler that calls `turn` with 1 for Page Down and −1 for Page Up, and the picture that has the focus. */
const onPageKey = (turn) => (event) => {
  const by = { PageUp: -1, PageDown: 1 }[event.key];
  if (!by || !event.target.matches("[role=application]")) return;
  event.preventDefault();
  event.stopPropagation();
  turn(by, event.target);
};

const withKey = (root, key) => [...root.querySelectorAll("[data-key]")].find((child) => child.dataset.key === key);

function pager(key, first, shown, count, go) {
  if (count <= shown) return null;
  const turn = (label, name, to, disabled) =>
    button(label, () => go(clamp(to, 0, count - shown)), { disabled, "aria-label": name, "data-key": key + name });
  const span = shown > 1 ? `${first}–${first + shown - 1} of ${count}` : `${first} of 0–${count - 1}`;
  return el("div", { class: "pager" },
    turn("‹", "earlier", first - shown, first === 0),
    turn("›", "later", first + shown, first + shown >= count),
    el("span", {}, span),
  );
}
