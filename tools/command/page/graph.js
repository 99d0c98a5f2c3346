// The fused graph: a row for each step, in the order in which they run, and beside the rows a line
// from each step to those that read it. Only the rows in view exist, so size does not slow it.

"use strict";

const ROW_HEIGHT = 26;
const SPARE_ROWS = 10;
const LANE_WIDTH = 9;
const WIDEST_LANES = 160;

/** Gives each step the lowest lane that is free down to its last reader. Returns how many. */
function assignLanes(steps) {
  const ends = [];
  for (const step of steps) {
    const free = ends.findIndex((end) => end <= step.position);
    step.lane = free < 0 ? ends.length : free;
    ends[step.lane] = step.readers.at(-1)?.position ?? step.position;
  }
  return ends.length;
}

class Graph {
  /** Calls `onChoose` with each step that the user picks. */
  constructor(steps, onChoose) {
    this.steps = steps;
    this.rows = steps;
    this.onChoose = onChoose;
    const lanes = assignLanes(steps);
    this.laneWidth = Math.min(LANE_WIDTH, WIDEST_LANES / lanes);
    this.margin = 20 + lanes * this.laneWidth;
    this.highestCost = largest(steps.map(Graph.costOf));

    this.sheet = html("div");
    this.view = show("graph", this.sheet);
    this.search = document.getElementById("search");
    this.slowest = document.getElementById("slowest");
    this.view.addEventListener("scroll", () => this.draw());
    this.view.addEventListener("keydown", (event) => this.move(event));
    this.search.addEventListener("input", () => this.list());
    this.slowest.addEventListener("change", () => this.list());
    this.list();
  }

  static costOf(step) {
    return step.timing?.median_ms ?? step.operations ?? 0;
  }

  find(text) {
    this.search.value = text;
    this.list();
    this.view.scrollIntoView({ block: "nearest" });
  }

  choose(step) {
    this.chosen = step;
    if (!this.rows.includes(step)) this.find("");
    const top = this.rows.indexOf(step) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.view;
    if (top < scrollTop || top + ROW_HEIGHT > scrollTop + clientHeight) {
      this.view.scrollTop = top - clientHeight / 2;
    }
    this.draw();
    this.onChoose(step);
  }

  /** Chooses a step from elsewhere on the page. */
  reveal(step) {
    this.choose(step);
    this.view.scrollIntoView({ block: "nearest" });
  }

  move(event) {
    const offset = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const next = offset && this.rows[this.rows.indexOf(this.chosen) + offset];
    if (!next) return;
    event.preventDefault();
    this.choose(next);
  }

  list() {
    const wanted = this.search.value.toLowerCase();
    const matches = (text) => text.toLowerCase().includes(wanted);
    this.rows = this.steps.filter((step) => [step.anchor, stopOf(step), ...step.nodes].some(matches));
    if (this.slowest.checked) this.rows.sort((a, b) => Graph.costOf(b) - Graph.costOf(a));
    show("matches", `${this.rows.length} of ${this.steps.length} steps`);
    this.sheet.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.view.scrollTop = 0;
    this.draw();
  }

  draw() {
    const { scrollTop, clientHeight } = this.view;
    const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const visible = this.rows.slice(first, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS);
    this.sheet.replaceChildren(...visible.map((step, i) => this.row(step, first + i)));
    // Lines mean something only among all of the steps, in their order.
    const isWhole = this.rows.length === this.steps.length && !this.slowest.checked;
    if (isWhole) this.sheet.append(this.lines(first, visible));
  }

  row(step, place) {
    const cost = Graph.costOf(step);
    const costText = step.timing ? timeText(cost) : cost > 0 ? workText(cost) : "";
    const attributes = {
      class: step === this.chosen ? "step chosen" : "step",
      style: `top: ${place * ROW_HEIGHT}px; height: ${ROW_HEIGHT}px; padding-left: ${this.margin}px`,
      "data-anchor": step.anchor,
      click: () => this.choose(step),
    };
    return html(
      "div",
      attributes,
      html("span", { class: "note" }, step.position),
      html("span", { class: "anchor" }, step.anchor),
      html("span", {}, step.nodes.join(", ")),
      html("span", { class: "note" }, stopOf(step)),
      html("span", { class: "cost", style: `--part: ${percent(cost / this.highestCost || 0)}` }, costText),
    );
  }

  lines(first, visible) {
    const x = (step) => 12 + step.lane * this.laneWidth;
    const y = (step) => (step.position - first + 0.5) * ROW_HEIGHT;
    const paths = [];
    for (const source of this.steps.slice(0, first + visible.length)) {
      // Of the readers below the view, one line stands for all.
      for (const reader of source.readers.filter(({ position }) => position >= first)) {
        const bend = y(reader) - ROW_HEIGHT / 2;
        const curve = `C${x(source)},${y(reader)} ${x(source)},${y(reader)} ${x(reader)},${y(reader)}`;
        paths.push(svg("path", {
          d: `M${x(source)},${y(source)} V${bend} ${curve}`,
          class: [source, reader].includes(this.chosen) ? "chosen" : "",
          "data-anchor": source.anchor,
        }));
        if (reader.position >= first + visible.length) break;
      }
    }
    const dots = visible.map((step) => svg("circle", { cx: x(step), cy: y(step), r: 4, "data-anchor": step.anchor }));
    const frame = { width: this.margin, height: visible.length * ROW_HEIGHT, style: `top: ${first * ROW_HEIGHT}px` };
    return svg("svg", frame, paths, dots);
  }
}
