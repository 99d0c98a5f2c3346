// Axes, and what the two plots have in common.

"use strict";

const PLOT = { width: 1300, height: 400, left: 80, right: 1280, top: 14, bottom: 356 };

/** An axis from zero, whose ticks are a power of `base` apart, times 1, 2 or 5 if that is 10. */
function linearAxis(title, end, base, text) {
  const power = base ** Math.floor(Math.log(Math.max(end / 8, 1)) / Math.log(base));
  const stride = power * [1, 2, 5, 10].find((factor) => end <= 8 * power * factor);
  const ticks = Array.from({ length: Math.floor(end / stride) + 1 }, (_, i) => i * stride);
  return { title, ticks, text, fraction: (value) => value / end };
}

/** An axis of whole decades that covers `values`. */
function logarithmicAxis(title, values) {
  const low = Math.floor(Math.log10(smallest(values)));
  const high = Math.floor(Math.log10(largest(values))) + 1;
  const ticks = Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i));
  return { title, ticks, text: figure, fraction: (value) => (Math.log10(value) - low) / (high - low) };
}

/** `draw` makes the marks, from the functions that place a value on each axis. */
function plot(across, up, draw) {
  const { width, height, left, right, top, bottom } = PLOT;
  const x = (value) => left + across.fraction(value) * (right - left);
  const y = (value) => bottom - up.fraction(value) * (bottom - top);
  const label = (text, anchor, place) => svg("text", { ...place, "text-anchor": anchor }, text);
  return svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${up.title} by ${across.title}` },
    across.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${x(tick)},${top} V${bottom}` }),
      label(across.text(tick), "middle", { x: x(tick), y: bottom + 18 }),
    ]),
    up.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${left},${y(tick)} H${right}` }),
      label(up.text(tick), "end", { x: left - 6, y: y(tick) + 4 }),
    ]),
    label(across.title, "middle", { x: (left + right) / 2, y: height - 6 }),
    label(up.title, "middle", { transform: `translate(12, ${(top + bottom) / 2}) rotate(-90)` }),
    draw(x, y),
  );
}

/** A shape that stands for a step, and leads to it in the graph. */
function mark(tag, shape, step, caption, graph) {
  const attributes = { ...shape, class: "mark", "data-anchor": step.anchor, click: () => graph.reveal(step) };
  return svg(tag, attributes, svg("title", {}, `${titleOf(step)}\n${caption}`));
}

function legend(steps) {
  const anchors = [...new Set(steps.map((step) => step.anchor))].sort();
  const entry = (anchor) => html("span", { class: "anchor", "data-anchor": anchor }, `\u25cf ${anchor}`);
  return html("p", { class: "legend" }, anchors.map(entry));
}
