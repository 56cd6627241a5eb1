// The playground: playing, going back, asking why and saving.

const GONE = "The server has gone, so this page cannot change. Run ‘chainrule play’ again, and open the address that it prints.";
const slider = $("#moment");

function drawSetup(setup) {
  drawData(setup);
  drawDesign(setup);
  drawSampleTools(setup);
  $("#speed").value = setup.speed ?? "";
  $("#experiment").value = setup.experiment ?? "";
  const { text, then = {} } = MENUS.experiments[setup.experiment] ?? {};
  const tryIt = (changes) => () => (build(changes), send({ type: "Play", on: true }));
  showText($("#story"), text && el("span", {}, text),
    Object.entries(then).map(([label, changes]) => button(label, tryIt(changes), { "data-key": "then" })));
}

function drawView({ setup, view, complaint, gone }) {
  const message = gone ? GONE : (complaint ?? view?.failure);
  if ($("#message").textContent !== (message ?? "")) showText($("#message"), message);
  document.body.classList.toggle("gone", gone);
  for (const part of document.querySelectorAll(".run > :not(#message)")) part.inert = gone;
  if (!view) return;
  const { frame, curves, playing, canTrain, failure } = view;
  document.body.classList.toggle("waiting", !canTrain && !failure);
  $("#play").textContent = playing && !gone ? "Pause" : "Play";
  $("#play").disabled = $("#step").disabled = !canTrain;
  if (!sending) Object.assign(slider, { max: curves.steps.length - 1, value: curves.steps.indexOf(frame.step) });
  drawFrame({ scene: setup.scene, frame, curves, before: setup.before }, chooseSample);
}

async function save(what, suffix) {
  const file = await send({ type: "Fetch", what });
  if (!file) return;
  const href = URL.createObjectURL(file);
  el("a", { href, download: state.setup.name.replace(/\.\w+$/, "").replaceAll(" ", "-") + suffix }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function ask() {
  const page = await send({ type: "Fetch", what: "why" });
  if (page) showWhy(await page.text());
}

const actions = {
  play: () => send({ type: "Play", on: !state.view.playing }),
  step: () => send({ type: "Step" }),
  restart: () => build({}),
  ask,
  "save-model": () => save("model", ".safetensors"),
  "save-page": () => save("page", ".html"),
};
for (const [id, action] of Object.entries(actions)) $(`#${id}`).onclick = action;
onKeys({ " ": actions.play, p: actions.play, ".": actions.step, r: actions.restart, w: ask });

slider.oninput = () => send({ type: "GoTo", step: state.view.curves.steps[slider.value] ?? state.view.curves.steps.at(-1) }, "moment");
$("#speed").onchange = ({ target }) => send({ type: "Speed", steps: Number(target.value) || null }, "speed");
$("#experiment").append(...Object.entries(MENUS.experiments).map(([name, { title }]) => option(name, title)));
$("#experiment").onchange = ({ target }) => target.value && send({ type: "Try", experiment: target.value }, "experiment");
dark.onchange = () => refresh();
addEventListener("resize", () => refresh());
connect();
