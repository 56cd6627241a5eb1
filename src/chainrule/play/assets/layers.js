// The list of layers, and the other choices that decide a run. Every change starts a new one.

const FLAT = ["dense 8", "relu", "tanh", "sigmoid", "dropout 0.2", "batchnorm"];
const PALETTE = {
  image: ["conv 8 3 same", "maxpool 2", "flatten", "dense 32", "relu", "tanh", "dropout 0.2", "batchnorm"],
  text: ["gru 32 sequence=true", "lstm 32 sequence=true", "conv1d 32 3", "flatten", "dense 32", "relu", "dropout 0.2"],
};
const SIZED = /^((?:dense|conv\w*|gru|lstm|rnn) )(\d+)/i;

let design = null; // as the user has last left it, which the server may not have seen yet

function build(changes) {
  design = { ...design, ...changes };
  send({ type: "Build", design }, "build");
}

const layerFields = () => [...document.querySelectorAll("#layers input")];

/** `change` edits the list of each layer's words. The page shows the result before it is compiled. */
function editLayers(change) {
  const words = layerFields().map((field) => field.value);
  change(words);
  const lines = state.setup.lines.filter(({ fixed }) => fixed);
  const front = Math.max(1, state.setup.lines.findIndex(({ fixed }) => !fixed));
  drawLayers(lines.toSpliced(front, 0, ...words.map((text) => ({ words: text }))));
  build({ layers: words.join(", ") });
}

/** One more or fewer while there are few, and a quarter more or a fifth fewer when there are many. */
function resized(words, by) {
  const next = (count) => count + by * 2 ** Math.max(0, Math.floor(Math.log2(count + Math.min(0, by))) - 2);
  return words.replace(SIZED, (_, kind, count) => kind + Math.max(1, next(Number(count))));
}

/** A new layer goes last, but one that needs an image or a sequence goes where there still is one. */
function placeFor(layer, words) {
  const flat = words.findIndex((text) => /^(flatten|(gru|lstm|rnn) \d+$)/.test(text));
  return /^(conv|maxpool|gru|lstm)/.test(layer) && flat >= 0 ? flat : words.length;
}

function layerRow() {
  const place = () => layerFields().indexOf(field);
  const field = el("input", { type: "text", spellcheck: "false", onchange: () => editLayers(() => {}) });
  const action = (label, name, change) => button(label, () => editLayers((words) => change(words, place())), { "aria-label": name, title: name });
  return el("li", {}, field,
    action("−", "fewer units", (words, n) => (words[n] = resized(words[n], -1))),
    action("+", "more units", (words, n) => (words[n] = resized(words[n], 1))),
    action("↑", "move up", (words, n) => n && words.splice(n - 1, 2, words[n], words[n - 1])),
    action("×", "remove", (words, n) => words.splice(n, 1)),
    el("span", { class: "shape" }), el("span", { class: "problem", role: "alert" }));
}

/** The rows that can be edited are kept, and with them the focus and any click that is under way. */
function drawLayers(lines) {
  const list = $("#layers");
  for (const row of list.querySelectorAll(".fixed")) row.remove();
  const hadFocus = list.contains(document.activeElement);
  const rows = keepChildren(list, lines.filter(({ fixed }) => !fixed).length, layerRow);
  if (hadFocus && !list.contains(document.activeElement)) $("#add button").focus();
  let n = 0;
  for (const { words, fixed, shape, mistake } of lines) {
    const row = fixed
      ? list.insertBefore(el("li", { class: "fixed", title: "This follows from the data" }, el("span", {}, words), el("span", { class: "shape" }), el("span", { class: "problem" })), rows[n] ?? null)
      : rows[n++];
    row.querySelector(".shape").textContent = shape?.join("×") ?? "";
    showText(row.querySelector(".problem"), mistake);
    if (fixed) continue;
    const [field, fewer, more] = row.children;
    setValue(field, words);
    fill(field, { "aria-label": `layer ${n}`, "aria-invalid": String(!!mistake) }, []);
    fewer.hidden = more.hidden = !SIZED.test(words);
  }
}

function drawDesign(setup) {
  const { lines, scene, hasGiven, python } = setup;
  ({ design } = setup);
  drawLayers(lines);
  $("#parameters").textContent = counted(total(lines.map(({ parameters }) => parameters)), "parameter");
  const palette = PALETTE[scene.kind] ?? FLAT;
  keepChildren($("#add"), palette.length, () => button("")).forEach((node, n) => {
    node.textContent = `+ ${palette[n].split(" ")[0]}`;
    node.onclick = () => editLayers((words) => words.splice(placeFor(palette[n], words), 0, palette[n]));
  });
  setValue($("#words"), design.layers);
  for (const control of document.querySelectorAll("#training :is(input, select)")) setValue(control, design[control.id]);
  $("#first [value=given]").hidden = !hasGiven;
  $("#python").textContent = python;
}

$("#words").onchange = ({ target }) => build({ layers: target.value });
$("#words").onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), delete event.target.dataset.typing, build({ layers: event.target.value }));
$("#training").onchange = ({ target }) => target.reportValidity() && build({ [target.id]: target.valueAsNumber ?? target.value });
$("#copy").onclick = () => navigator.clipboard.writeText($("#python").textContent).then(() => ($("#copy").textContent = "Copied"));
$("#copy").onblur = () => ($("#copy").textContent = "Copy");
