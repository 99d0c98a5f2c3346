// The parts of the page that are only text.

"use strict";

function showSummary({ name, summary, steps, profile }) {
  document.title = `${name} \u2013 Ingot`;
  show("name", name);
  const mesh = Object.entries(summary.mesh).map(([axis, size]) => `${axis}=${size}`);
  const items = terms({
    Target: summary.target,
    "Entry point": summary.entry_point,
    Devices: summary.devices > 1 && `${mesh.join(", ")}; rank 0 is shown`,
    Dimensions: summary.symbols.map((symbol) => `${symbol.name}=${symbol.size}`).join(", "),
    Nodes: String(new Set(steps.flatMap((step) => step.nodes)).size),
    "Distinct kernels": String(summary.kernels),
    Weights: sizeText(summary.weight_bytes_per_device),
    Arena: sizeText(summary.arena_bytes),
    Threads: profile?.threads,
    "Median time (p10 to p90)": profile && timingText(profile),
    "Gain over unfused": profile && gainText(profile.unfused),
  });
  show("summary", items);
}

function showStops({ steps, profile }, graph) {
  const byReason = new Map();
  for (const step of steps.filter(stopOf)) {
    if (!byReason.has(stopOf(step))) byReason.set(stopOf(step), []);
    byReason.get(stopOf(step)).push(step);
  }
  const rows = [...byReason]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([reason, kernels]) => [
      link(reason, () => graph.find(reason)),
      kernels.length,
      sizeText(sum(kernels.map(({ writes }) => writes.bytes))),
      ...(profile ? [timeText(sum(kernels.map(({ timing }) => timing.median_ms)))] : []),
    ]);
  show("stops", table(["Reason", "Kernels", "Stored", ...(profile ? ["Time"] : [])], rows));
}

function showShardings({ summary, steps, profile }, graph) {
  if (summary.devices === 1) return show("shardings", note("The bundle is for one device."));
  const starts = steps.filter((step) => step.kind === "collective");
  const collectives = summary.collectives.map((collective, i) => {
    const start = starts[i];
    const waited = () => sum([start, ...start.readers].map(({ timing }) => timing.median_ms));
    return [
      link(titleOf(start), () => graph.reveal(start)),
      collective.axes,
      collective.group_size,
      sizeText(collective.bytes),
      sizeText(collective.sent_bytes),
      collective.cause,
      ...(profile ? [timeText(waited())] : []),
    ];
  });
  const headings = ["Collective", "Along", "Group", "Size", "Sent", "Cause", ...(profile ? ["Start and wait"] : [])];
  return show(
    "shardings",
    collectives.length > 0 ? table(headings, collectives) : note("There are no collectives."),
    table(["Tensor", "Name", "Layout"], summary.layouts.map(({ kind, name, layout }) => [kind, name, layout])),
  );
}
