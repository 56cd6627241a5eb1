// What only the lessons use: fixed workings, links into a figure, tabs, and the exercise.

/** Acts on the explorer with this id, and brings it into view. */
function point(id, action) {
  const root = document.getElementById(id);
  action(explorers.get(root));
  root.scrollIntoView({ block: root.offsetHeight < innerHeight ? "nearest" : "start" });
}

const elementsOf = (root, trace) =>
  root.dataset.of.split(";").flatMap((text) => {
    const [tensor, at] = trace.find(text);
    return (at ? [at] : range(tensor.size).map((flat) => tensor.place(flat))).map((place) => [tensor, place]);
  });

/** Several sums, each worked out on one line. */
function workingsFigure(root, trace) {
  const line = ([tensor, at]) => {
    const terms = contributions(tensor, at).filter(({ inPadding }) => !inPadding);
    const joined = (asNumbers) => terms.map((entry, n) => {
      const term = filledIn(entry.term.template, entry, asNumbers);
      const bare = n > 0 && term.textContent.startsWith("−");
      return el("span", { class: "summand" }, n ? "+ " : "= ", bare ? [math("("), term, math(")")] : term);
    });
    return el("div", { class: "line", "data-tensor": tensor.name, "data-at": at.join() },
      el("span", { class: "summand" }, symbol(tensor, at)),
      el("span", { class: "right" }, terms.length <= 2 && joined(false), joined(true),
        el("span", { class: "summand" }, "= ", el("b", { class: "result" }, format(tensor.get(at))))));
  };
  trace.watch(() => redraw(root, elementsOf(root, trace).map(line)));
}

function tabsFigure(root) {
  const pages = [...root.children];
  const tabs = el("div", { class: "segments" });
  const open = (shown) => {
    for (const page of pages) page.hidden = page !== shown;
    redraw(tabs, pages.map((page) =>
      button(page.dataset.label, () => open(page), { "aria-pressed": String(page === shown), "data-key": page.dataset.label })));
  };
  root.prepend(tabs);
  open(pages[0]);
}

/** Unless it must be exact, an answer counts if it is within 1%, so that rounding on the way does no harm. */
function questionFigure(root) {
  const answer = Number(root.dataset.answer);
  const input = el("input", { type: "text", "aria-label": "your answer", autocomplete: "off" });
  const verdict = el("output");
  const onsubmit = (event) => {
    event.preventDefault();
    const given = input.value.trim() ? Number(input.value.replace("−", "-").replace(",", ".")) : NaN;
    const near = (value) => Math.abs(given - value) <= ("exact" in root.dataset ? 0 : 0.01) * Math.abs(value) + 1e-9;
    verdict.className = near(answer) ? "right" : "wrong";
    verdict.textContent = Number.isNaN(given) ? "Type a number." : near(answer) ? "✓ Right." : near(-answer) ? "✗ Check the sign." : "✗ Not yet.";
  };
  root.append(el("form", { onsubmit }, input, el("button", {}, "Check"), verdict));
}
