// All that is known of one step.

"use strict";

function showDetails(step, summary, graph) {
  const list = (items) => items.length > 0 && html("ul", {}, items.map((item) => html("li", {}, item)));
  const links = (steps) => steps.map((other) => link(titleOf(other), () => graph.choose(other)));
  const bufferText = ({ kind, source, bytes }) =>
    `${kind === "input" ? `input ${summary.inputs[source]?.name ?? "seed"}` : kind}, ${sizeText(bytes)}`;
  const unwritten = step.reads.filter((buffer) => !buffer.writer && buffer.kind !== "variable");
  const outputs = (step.writes?.outputs ?? []).map((name) => `output ${name}`);
  const layouts = summary.layouts.filter(({ kind, name }) => kind === "node" && step.nodes.includes(name));
  const timing = step.timing ?? {};

  const facts = terms({
    Result: step.result,
    "Fusion stopped because": stopOf(step),
    Work: step.bytes && `${workText(step.operations)} on ${sizeText(step.bytes)}`,
    "Median time (p10 to p90)": step.timing && timingText(timing),
    Runs: timing.calls !== 1 && step.timing && `${timing.calls} times in a call`,
    Rates: timing.gb_per_s && `${figure(timing.gflops)} GFLOP/s, ${figure(timing.gb_per_s)} GB/s`,
    Roofline: timing.roofline_share && `${percent(timing.roofline_share)} of the ${timing.bound} limit`,
    "Gain over unfused": gainText(timing),
    "May go on at": step.kind === "jump" && `step ${step.target}`,
    Nodes: list(step.nodes),
    Layouts: list(layouts.map(({ name, layout }) => `${name}: ${layout}`)),
    Reads: list([...links(step.sources), ...unwritten.map(bufferText)]),
    "Read by": list([...links(step.readers), ...outputs]),
  });
  const heading = html("span", { class: "anchor", "data-anchor": step.anchor }, step.anchor);
  show("details", html("h3", {}, `Step ${step.position}: `, heading), html("dl", {}, facts));
}
