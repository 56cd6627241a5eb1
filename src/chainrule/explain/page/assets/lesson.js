// What only the lessons use: fixed worked sums, links into a figure, tabs, a knob, a reset, and the exercise.

/** Acts on the explorer with this id, and brings it into view. */
function showIn(id, action) {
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
function sumsFigure(root, trace) {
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

/** A slider for one given number. Options: of ("name at"), min, max, step. */
function knobFigure(root, trace) {
  const { of, min, max, step } = root.dataset;
  const [tensor, at = []] = trace.find(of);
  const oninput = () => (trace.set(tensor, at, slider.valueAsNumber), trace.announce());
  const slider = el("input", { type: "range", min, max, step, "aria-label": elementName(tensor, at), oninput });
  const shown = el("b", { class: "number" });
  root.append(el("label", { class: "knob" }, symbol(tensor, at), slider, shown));
  trace.watch(() => (shown.textContent = format((slider.value = tensor.get(at)))));
}

/** Undoes the reader's edits to a trace. */
function resetFigure(root, trace) {
  const reset = root.appendChild(button("Undo my changes", () => (trace.restart(), trace.announce())));
  trace.watch(() => (reset.disabled = !trace.changed));
}

/** The numbers that a typed answer may mean: 6/4, −1,5 and 3×10^-2 are numbers, and 2,352 is two. */
function readings(text) {
  const plain = text.replace(/[−–]\s*|-\s+/g, "-").replace(/\s*[×x*·]\s*10\^/, "e");
  const spellings = [plain.replaceAll(",", "."), plain.replace(/(?<=[1-9]\d*),(?=\d{3}\b)/g, "")];
  return spellings.map((spelling) => {
    const [above, below = 1, ...more] = spelling.split("/").map((part) => (part.trim() ? Number(part) : NaN));
    return more.length ? NaN : above / below;
  }).filter(Number.isFinite);
}

/**
 * An answer counts if it is within 1%, so that rounding on the way does no harm, or right to four figures.
 * Options: exact; from (the value before a step: the 1% and the sign are then the step's).
 */
function questionFigure(root) {
  const [answer, from] = [root.dataset.answer, root.dataset.from ?? 0].map(Number);
  const rounding = 0.5 * 10 ** (Math.floor(Math.log10(Math.abs(answer))) - 3);
  const tolerance = 1e-9 + ("exact" in root.dataset ? 0 : Math.max(0.01 * Math.abs(answer - from), rounding));
  const verdict = el("output");
  const input = el("input", { type: "text", "aria-label": "your answer", autocomplete: "off", oninput: () => (verdict.textContent = "") });
  const onsubmit = (event) => {
    event.preventDefault();
    const given = readings(input.value);
    const near = (value) => given.some((number) => Math.abs(number - value) <= tolerance);
    const wrongSign = near(-answer) || near(2 * from - answer);
    verdict.className = near(answer) ? "right" : "wrong";
    verdict.textContent = !given.length ? "Type a number." : near(answer) ? "✓ Right." : wrongSign ? "✗ Check the sign." : "✗ Not yet.";
  };
  root.append(el("form", { onsubmit }, input, el("button", {}, "Check"), verdict));
}
