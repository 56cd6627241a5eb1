// Draws a frame. The playground and a saved run both use it, and differ in where frames come from.

const $ = (selector) => document.querySelector(selector);
const figure = (value, digits) => (value === null ? "overflow" : format(value, digits));
const percent = (value) => `${(100 * value).toFixed(1)}%`;
const METRICS = {
  loss: ["loss", (value) => figure(value, 3)],
  val_loss: ["held-out loss", (value) => figure(value, 3)],
  accuracy: ["accuracy", percent],
  val_accuracy: ["held-out accuracy", percent],
};
const STAGES = { plane: "What it answers, everywhere", curve: "The curve that it fits", text: "What it writes" };

function showText(node, ...children) {
  node.hidden = !children[0];
  redraw(node, children);
}

/** `choose` takes a sample's number, on a page where another can be chosen. */
function drawFrame({ scene, frame, curves, before }, choose) {
  drawStage(scene, frame); // first, since it measures the page
  drawFacts(scene, frame);
  drawSample(scene, frame.sample);
  drawInsides(scene, frame.insides);
  drawMistakes(scene, frame.mistakes, choose);
  drawLosses(scene, curves, before, frame.step);
  drawGradients(curves, frame.step);
}

function drawFacts(scene, { step, metrics }) {
  const fact = (kind, name, text) => el("div", { class: `fact ${kind}` }, el("small", {}, name), el("b", {}, text));
  redraw($("#facts"),
    fact("step", "step", step.toLocaleString("en")),
    fact("epoch", "epoch", (step / scene.stepsPerEpoch).toLocaleString("en", { maximumFractionDigits: step < 100 * scene.stepsPerEpoch ? 1 : 0 })),
    Object.entries(METRICS).map(([key, [name, text]]) => key in metrics && fact(key, name, text(metrics[key]))),
  );
  $("#why h2").textContent = `Step ${step.toLocaleString("en")}: click any number to see where it came from`;
  $("#moment").setAttribute("aria-valuetext", `step ${step}`);
}

function drawStage(scene, frame) {
  $("#stage").hidden = !STAGES[scene.kind];
  $("#stage .surface").hidden = !scene.dots;
  if (scene.dots) paintStage($("#stage canvas"), scene, frame);
  $("#stage h2").textContent = STAGES[scene.kind];
  showText($("#written"), frame.written && el("b", {}, frame.sample.text), frame.written);
  const names = scene.classes ?? (scene.kind === "plane" ? ["low", "high (first output)"] : []);
  redraw($("#stage .key"),
    names.slice(0, CLASS_INKS.length).map((name, n) => keyOf(name, css(tint(inkOf(n), 1)), "dot")),
    scene.dots && scene.sizes[1] > 0 && el("span", {}, "○ held out"),
    scene.dots && scene.features && el("span", {}, scene.features.map((name, n) => `${"→↑"[n]} ${name}`).join("  ")),
  );
}

function drawSample({ classes }, { title, answers, truth, isClass, image }) {
  const surface = $("#sample .surface");
  $("#sample h2").textContent = title;
  surface.hidden = !image;
  if (image && !surface.dataset.drawing) paintImage(surface.querySelector("canvas"), image.shape, bytesOf(image));
  const inkFor = (label) => (classes?.includes(label) ? tint(inkOf(classes.indexOf(label)), 1) : tint(PALETTES.value[1], label === truth ? 1 : 0.55));
  redraw($("#answers"),
    isClass
      ? bars(answers.map(([label, value]) => ({ label, value: value ?? NaN, share: value, ink: inkFor(label) })))
      : el("div", {}, "It says ", el("b", {}, answers.map(([, value]) => figure(value)).join(", ")), "."),
    truth !== null && note("The truth is ", el("b", {}, isClass ? truth : truth.map((value) => figure(value)).join(", ")), "."),
  );
}

function drawInsides(scene, rows) {
  $("#insides h2").textContent = scene.dots ? "What each neuron answers" : "Inside, for this sample";
  const make = () => el("div", {}, el("div", { class: "row-name" }), el("div"));
  keepChildren($("#insides > div"), rows.length, make).forEach(({ children: [caption, tiles] }, n) => {
    const { name, what, count, shape, dead } = rows[n];
    redraw(caption, el("b", {}, name), ` ${what}`, count > shape[0] && `, ${shape[0]} of ${count}`,
      dead?.length > 0 && el("em", {}, ` ${dead.length} of ${count} dead`));
    paintTiles(tiles, rows[n]);
  });
}

function drawMistakes(scene, mistakes, choose) {
  const holder = $("#mistakes > div");
  const neighbour = $(scene.kind === "image" ? "#sample" : "#insides"); // the shorter column
  if (neighbour.nextElementSibling !== holder.parentNode) neighbour.after(holder.parentNode);
  $("#mistakes h2").textContent = `Worst mistakes, ${scene.sizes[1] ? "held out" : "in training"}`;
  if (!mistakes.length) return redraw(holder, note("None to show."));
  holder.querySelector(".note")?.remove();
  const answer = (value) => (typeof value === "string" ? value : figure(value, 3));
  // The buttons stay from frame to frame, or a click would be lost while it trains.
  keepChildren(holder, mistakes.length, () => el("button", { type: "button", class: "mistake", disabled: !choose })).forEach((node, n) => {
    const { number, said, truth, image, text } = mistakes[n];
    node.onclick = () => choose(number);
    node.title = `It says ${answer(said)}, and the truth is ${answer(truth)}`;
    redraw(node,
      image ? paintImage(node.querySelector("canvas") ?? el("canvas"), image.shape, bytesOf(image)) : el("small", {}, text?.slice(-8).replaceAll("\n", "↵") ?? (choose && `sample ${number}`)),
      el("b", {}, `✗ ${answer(said)}`), el("span", {}, `✓ ${answer(truth)}`));
  });
}

function drawLosses(scene, curves, before, step) {
  const parts = [["loss", "training", "var(--value)"], ["val_loss", "held out", "var(--held)"]].filter(([key]) => key in curves.metrics);
  const lines = ({ steps, metrics }, dashed) => parts.filter(([key]) => key in metrics).map(([key, , ink]) => ({ steps, values: metrics[key], ink, dashed }));
  const measured = (n) => (scene.scored[n] < scene.sizes[n] ? ` (on ${scene.scored[n].toLocaleString("en")} of them)` : "");
  redraw($("#losses > div"), chart("the loss at each step", [...(before ? lines(before, true) : []), ...lines(curves, false)], step));
  redraw($("#losses .key"), parts.map(([, name, ink], n) => keyOf(name + measured(n), ink)), before && keyOf("the run before", "inherit", "dashed"));
}

/** The first layer is green and the last purple. */
function drawGradients({ steps, gradients }, step) {
  const names = Object.keys(gradients);
  const inkAt = (n) => `oklch(${dark.matches ? 0.76 : 0.56} 0.16 ${145 + (190 * n) / Math.max(1, names.length - 1)})`;
  const lines = names.map((name, n) => ({ steps, values: gradients[name], ink: inkAt(n) }));
  const now = steps.indexOf(step);
  redraw($("#gradients > div"), lines.length ? chart("the size of each layer’s gradient", lines, step) : note("It has no matrix of weights."));
  redraw($("#gradients .key"), names.map((name, n) => keyOf(`${name} ${figure(gradients[name][now], 2)}`, inkAt(n))));
}

function showWhy(html) {
  $("#why iframe")?.remove();
  $("#why").showModal(); // first, since the explorer measures its room
  $("#why").append(el("iframe", { sandbox: "allow-scripts", title: "The network’s trace", srcdoc: html }));
}

$("#why").onclose = ({ target }) => target.open || $("#why iframe")?.remove();

/** Letter keys, and the space bar, except where they type or press something. */
function onKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const taken = event.target.matches(`input:not([type=range]), textarea, select${event.key === " " ? ", button, summary" : ""}`);
    if (taken || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || $("#why").open || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  });
}
