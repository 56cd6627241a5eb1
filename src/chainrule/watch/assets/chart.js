// Curves over the steps of a run, on a logarithmic scale.

const CHART = { width: 320, height: 190, left: 46, right: 12, top: 8, bottom: 22 };
const MOST_DECADES = 14;

/** Round values to label, from `low` to `high`. */
function logTicks(low, high) {
  const decades = Math.log10(high / low);
  const first = Math.floor(Math.log10(low));
  const digits = decades < 0.8 ? [1, 1.5, 2, 3, 4, 5, 6, 8] : decades < 2.2 ? [1, 2, 5] : [1];
  const powers = range(Math.ceil(decades) + 2).map((n) => first + n).filter((power) => power % Math.ceil(decades / 6) === 0);
  return powers.flatMap((power) => digits.map((digit) => digit * 10 ** power)).filter((value) => value >= low && value <= high);
}

/** `lines` are {steps, values, ink, dashed}. `now` is the step to mark, if it is not the last. */
function chart(label, lines, now) {
  const { width, height, left, right, top, bottom } = CHART;
  const positive = lines.flatMap(({ values }) => values).filter((value) => value > 0);
  const high = Math.min(1e30, 1.25 * (positive.length ? Math.max(...positive) : 1));
  const low = Math.max(Math.min(high / 1.6, ...positive) / 1.25, high / 10 ** MOST_DECADES);
  const last = Math.max(1, ...lines.filter(({ dashed }) => !dashed).map(({ steps }) => steps.at(-1)));
  // A longer run from before is cut off, so that this one stays large enough to read.
  const end = Math.max(last, Math.min(last > 1 ? 3 * last + 20 : Infinity, Math.max(...lines.map(({ steps }) => steps.at(-1)))));
  const x = (step) => left + (step / end) * (width - left - right);
  const y = (value) => top + clamp(Math.log(high / value) / Math.log(high / low), 0, 1) * (height - top - bottom);
  const path = ({ steps, values, ink, dashed }) => {
    const points = steps.flatMap((step, n) => (values[n] === null || step > end ? [] : `${x(step).toFixed(1)} ${y(Math.max(0, values[n])).toFixed(1)}`));
    return points.length > 0 && svg("path", { d: `M${points.join("L")}h0`, style: `stroke: ${ink}`, class: dashed && "dashed" });
  };
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    logTicks(low, high).map((value) => [
      svg("path", { class: "rule", d: `M${left} ${y(value)}H${width - right}` }),
      svg("text", { class: "left", x: left - 4, y: y(value) }, format(value, 2)),
    ]),
    svg("text", { x: left, y: height - 8 }, "0"),
    svg("text", { class: "left", x: width - right, y: height - 8 }, counted(end, "step")),
    lines.map(path),
    now < last && last > 1 && svg("path", { class: "now", d: `M${x(now)} ${top}V${height - bottom}` }),
  );
}

const keyOf = (name, ink, style) => el("span", {}, el("i", { class: style, style: `color: ${ink}` }), name);
