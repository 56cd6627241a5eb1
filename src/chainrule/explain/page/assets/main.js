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
  sheet: sheetFigure,
  workings: workingsFigure,
  tabs: tabsFigure,
  question: questionFigure,
};

for (const root of document.querySelectorAll("[data-figure]")) {
  FIGURES[root.dataset.figure](root, traces.get(root.dataset.trace ?? "main"));
}

for (const link of document.querySelectorAll("[data-show]")) {
  const { in: id, show } = link.dataset;
  link.addEventListener("click", () => point(id, (explorer) => explorer.select(...explorer.find(show))));
}

// Letter keys go to the explorer that has the focus, or else to the first one in view.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const inView = (root) => root.getBoundingClientRect().bottom > 100 && root.getBoundingClientRect().top < innerHeight;
  explorers.get(event.target.closest(".explorer") ?? [...explorers.keys()].find(inView))?.onKey(event.key);
});
