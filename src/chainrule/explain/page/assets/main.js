// Builds every figure that the body asks for.

const traces = new Map(
  Object.entries(JSON.parse(document.getElementById("traces").textContent)).map(([name, data]) => [name, new Trace(data)]),
);
const explorers = new Map();
const FIGURES = {
  explorer: (root, trace) => explorers.set(root, new Explorer(root, trace)),
  descent: descentFigure,
  verdict: verdictFigure,
  why: whyFigure,
  health: healthFigure,
  steps: stepsFigure,
  sheet: sheetFigure,
  sums: sumsFigure,
  tabs: tabsFigure,
  knob: knobFigure,
  reset: resetFigure,
  question: questionFigure,
};

for (const root of document.querySelectorAll("[data-figure]")) {
  FIGURES[root.dataset.figure](root, traces.get(root.dataset.trace ?? "main"));
}

for (const link of document.querySelectorAll("[data-show]")) {
  const { in: id, show } = link.dataset;
  link.addEventListener("click", () => showIn(id, (explorer) => explorer.select(...explorer.find(show))));
}

dark.onchange = () => traces.forEach((trace) => trace.announce());

// Letter keys go to an explorer that is in view: the one that has the focus, or else the one that shows most.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const shown = (root) => Math.min(root.getBoundingClientRect().bottom, innerHeight) - Math.max(root.getBoundingClientRect().top, 0);
  const inView = [...explorers.keys()].filter((root) => shown(root) > 100).sort((a, b) => shown(b) - shown(a));
  explorers.get(inView.find((root) => root.contains(event.target)) ?? inView[0])?.onKey(event.key);
});
