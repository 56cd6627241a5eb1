// The branches: a wire under the network, from a tensor to each column that reads it from afar.

const LANE = 15; // pixels between two wires

/** Short wires take the upper lanes, so that few of them cross. */
function wiresOf(columns) {
  const wires = columns.flatMap(({ wires: inputs }, to) =>
    inputs.map((tensor) => ({ tensor, to, from: columns.findIndex((column) => column.tensor === tensor) })));
  for (const wire of wires) [wire.left, wire.right] = [Math.min(wire.from, wire.to), Math.max(wire.from, wire.to)];
  wires.sort((a, b) => a.right - a.left - (b.right - b.left));
  wires.forEach((wire, n) => {
    const taken = wires.slice(0, n).filter(({ left, right }) => left <= wire.right && wire.left <= right).map(({ lane }) => lane);
    wire.lane = range(n + 1).find((lane) => !taken.includes(lane));
  });
  return wires;
}

/** Each wire has a place of its own under a column: those that lead left, then those that lead right. */
function socketOf(wires, wire, number, isStart) {
  const ends = wires.flatMap((other) => [[other, other.from, other.to, true], [other, other.to, other.from, false]]);
  const order = ([{ lane }, here, there, starts]) => (there === here ? 500 + starts : there > here ? 1000 - lane : lane);
  const here = ends.filter((end) => end[1] === number).sort((a, b) => order(a) - order(b));
  return here.findIndex((end) => end[0] === wire && end[3] === isStart) - (here.length - 1) / 2;
}

function drawWires(view, strip) {
  const wires = (view.wires ??= wiresOf(view.columns));
  if (!wires.length) return;
  strip.style.paddingBottom = `${LANE * (1 + Math.max(...wires.map(({ lane }) => lane))) + 22}px`;
  const { holder } = view.columns[0];
  const top = holder.offsetTop + holder.offsetHeight;
  const socket = (wire, number, isStart) => {
    const part = view.columns[number].holder.querySelector(".result");
    return [part.offsetLeft + part.offsetWidth / 2 + 12 * socketOf(wires, wire, number, isStart), part.offsetTop + part.offsetHeight + 2];
  };
  const draw = (wire) => {
    const [[x1, y1], [x2, y2]] = [socket(wire, wire.from, true), socket(wire, wire.to, false)];
    const [y, way] = [top + LANE * (wire.lane + 1), Math.sign(x2 - x1)];
    const bend = way * Math.min(8, Math.abs(x2 - x1) / 2);
    const earlier = wire.from >= wire.to;
    const [start, end] = [wire.tensor, view.columns[wire.to].tensor];
    const [chosen, source] = view.backward ? [start, end] : [end, start];
    const lit = view.chosen.tensor.base === chosen && view.marks.has(source);
    const [headX, headY] = view.backward ? [x1, y1] : [x2, y2];
    const label = !earlier ? start.label : wire.from > wire.to && `${start.label}, a step ${start.equation.recurrence?.reverse ? "later" : "earlier"}`;
    return svg("g", { class: `wire${lit ? " lit" : ""}${earlier ? " earlier" : ""}`, "data-from": start.name, "data-to": end.name },
      svg("path", { d: `M${x1} ${y1}V${y - 8}q0 8 ${bend} 8H${x2 - bend}q${bend} 0 ${bend} -8V${y2}` }),
      svg("path", { d: `M${headX - 4} ${headY + 6}l4 -6l4 6` }),
      label && svg("text", { x: x2 - way * Math.min(Math.abs(x2 - x1) / 2, 70), y }, label),
    );
  };
  view.wiring ??= strip.appendChild(svg("svg", { class: "wires", width: 1, height: 1, "aria-hidden": true }));
  redraw(view.wiring, wires.map(draw));
}
