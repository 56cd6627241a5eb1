// One element's sum: first in symbols, then with the numbers. Every factor leads on.

const MOST_TERMS = 500;

/** A term's formula at one point, with its elements' symbols or their numbers in the slots. */
function filledIn(template, { term, point }, asNumbers, go) {
  const node = math(template);
  for (const slot of node.querySelectorAll("[data-leaf]")) {
    const leaf = term.leaf(JSON.parse(slot.dataset.leaf));
    const [at, value] = [placeAt(leaf.at, point), formulaValue(leaf, point)];
    const number = value < 0 && "tight" in slot.dataset ? `(${format(value)})` : format(value);
    const content = asNumbers || !leaf.tensor ? number : symbol(leaf.tensor, at);
    if (!go || !leaf.tensor?.has(at)) slot.replaceWith(content);
    else slot.replaceWith(button(content, () => go(leaf.tensor, at), {
      class: `factor ${leaf.tensor.role}`,
      title: `Go on to ${elementName(leaf.tensor, at)}`,
      "data-tensor": leaf.tensor.name,
      "data-at": at.join(),
      tabindex: asNumbers ? -1 : null,
    }));
  }
  return node;
}

/** The user's names for the inputs and outputs that a term reads. */
function namesIn(trace, { term, point }) {
  const names = term.reads.map(({ tensor, at }) => trace.labelOf(tensor, placeAt(at, point).at(-1))).filter(Boolean);
  return names.length > 0 && el("small", { class: "meaning" }, [...new Set(names)].join(", "));
}

function termTable(terms, kind, { trace, shown, go, expand }) {
  const weight = ({ value }) => (kind === "sum" ? Math.abs(value) : value);
  const cut = terms.length > shown + shown / 2;
  const ordered = cut ? terms.toSorted((a, b) => weight(b) - weight(a)) : terms;
  const count = cut ? clamp(terms.filter(({ value }) => value || kind !== "sum").length, 1, shown) : terms.length;
  const rest = ordered.slice(count).map(({ value }) => value);
  const best = terms.reduce((a, b) => (b.value > a.value ? b : a));
  const row = (entry) =>
    el("tr", { class: kind === "sum" ? !entry.value && "nothing" : entry === best && "winner" },
      el("td", {}, filledIn(entry.term.template, entry, false, go), namesIn(trace, entry)),
      el("td", {}, entry.term.formula.args && filledIn(entry.term.template, entry, true, go)),
      el("td", { class: "number term" }, format(entry.value)),
    );
  return el("table", { class: "terms" },
    ordered.slice(0, count).map(row),
    rest.length > 0 && el("tr", { class: "rest" },
      el("td", { colspan: 2 },
        kind === "sum" ? `the other ${counted(rest.length, "term")}` : `the other ${rest.length}, at most`,
        expand && shown < MOST_TERMS && button("show", expand, { class: "link", "data-key": "more" }),
      ),
      el("td", { class: "number term" }, format(kind === "sum" ? total(rest) : rest[0])),
    ),
  );
}

function drawDerivation(tensor, at, all, options) {
  const { kind, rule, chain, matrix } = tensor.equation;
  const terms = all.filter(({ inPadding }) => !inPadding);
  const line = (...content) => el("div", { class: "line" }, content);
  const general = (name, markup) => markup && el("div", { class: "rule" }, el("small", {}, name), math(markup));
  const alone = terms.length === 1 && kind === "sum" && terms[0];
  const forms = alone && [[alone.term.chain, false], [alone.term.template, false], [alone.term.template, true]];
  const result = { sum: `the sum of ${counted(terms.length, "term")}`, max: "the largest", argmax: "the place of the first largest" }[kind];
  return [
    el("div", { class: "rules" },
      general("chain rule", chain),
      general(chain ? "that is" : "rule", rule),
      matrix !== rule && tensor.size > 1 && general("all at once", matrix),
    ),
    el("div", { class: "derivation" },
      alone
        ? forms.map(([template, asNumbers], n) => template && (!asNumbers || alone.term.formula.args) &&
            line("= ", filledIn(template, alone, asNumbers, n > 0 && options.go), n === 1 && namesIn(options.trace, alone)))
        : terms.length ? termTable(terms, kind, options) : note(tensor.role === "gradient" ? "No path leads from here to the loss." : "Nothing is added here."),
      el("div", { class: `line total${alone ? "" : " under"}` },
        alone ? "= " : el("span", { class: "note" }, result), el("b", {}, format(tensor.get(at)))),
    ),
  ];
}

function heading(trace, tensor, at) {
  const isWeight = trace.layers.find(({ weights, inputs }) => weights === tensor.base && inputs[0] === trace.input);
  const name = trace.labelOf(isWeight ? trace.input : tensor, at.at(-1));
  return el("div", { class: "element", "data-tensor": tensor.name, "data-at": at.join() },
    symbol(tensor, at), " = ", el("b", { class: "result" }, format(tensor.get(at))),
    name && el("small", { class: "meaning" }, isWeight && "for ", name));
}

/** How a model's data became the number that is shown. */
function encodingNote({ annotation, features, input, output, target }, tensor, at) {
  if (tensor === input && annotation && features) return note("The network takes this value encoded: a number is standardised, and a category is an input for each level.");
  if (tensor === target && annotation?.stand_in) return note(`The sample has no target to use. This stands in for it: ${annotation.stand_in}.`);
  if ((tensor !== output && tensor !== target) || !annotation?.scale.length) return null;
  const [centre, scale] = [annotation.centre, annotation.scale].map((numbers) => numbers[tensor.flat(at)]);
  if (centre === 0 && scale === 1) return null;
  return note(`In the target’s units: ${format(tensor.get(at))} · ${format(scale)} + ${quantity(centre, scale)} = ${quantity(tensor.get(at) * scale + centre, scale)}.`);
}

function drawGiven(view) {
  const { tensor } = view.chosen;
  const what = tensor.update ? "A weight: it comes from training, not from a sum." : "It is given, not computed.";
  const links = view.readers.slice(0, 6).map(({ tensor: reader, at }) =>
    button(symbol(reader, at), () => view.select(reader, at), { class: "factor value" }));
  const more = view.readers.length - links.length;
  return [note(what), links.length > 0 && el("p", { class: "readers" }, "It goes into ", links, more > 0 && ` and ${more} more`)];
}

function drawWorked(view) {
  const { tensor, at } = view.chosen;
  const go = (next, place) => view.select(next, place);
  const expand = () => ((view.termsShown = MOST_TERMS), view.draw());
  const roles = ["value", "gradient", "update"].filter((role) => tensor.base[role] && !view.forwardOnly);
  return [
    el("div", { class: "top" },
      heading(view.trace, tensor, at),
      el("div", { class: "links-to" },
        view.history.length > 0 && button("↩ back", () => view.goBack(), { class: "link", "data-key": "back" }),
        roles.filter((role) => role !== tensor.role).map((role) =>
          button(`its ${role}`, () => go(tensor.base[role], at), { class: "link", "data-key": "role" })),
      ),
    ),
    tensor.equation ? drawDerivation(tensor, at, view.terms, { trace: view.trace, shown: view.termsShown, go, expand }) : drawGiven(view),
    encodingNote(view.trace, tensor, at),
  ];
}
