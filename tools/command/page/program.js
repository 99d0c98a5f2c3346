// Joins the steps and buffers that page.cc wrote into a graph.

"use strict";

/**
 * Gives each step its `position`, its `timing` if there is a profile, the buffers that it `reads` and
 * `writes`, and the steps that are its `sources` and `readers`. Gives each buffer its `writer`.
 */
function linkProgram({ steps, buffers, profile }) {
  // Several buffers may be views of one variable.
  const storageOf = (buffer) => (buffer.kind === "variable" ? buffer.source : buffer);
  const writers = new Map();
  for (const [position, step] of steps.entries()) {
    // An await stands for the end of its collective, and uses the same memory.
    const own = step.kind === "await" ? steps[step.target] : step;
    const used = own.buffers.map((id) => buffers[id]);
    const writes = step.kind === "read" ? undefined : used.pop();
    Object.assign(step, { position, reads: used, writes, readers: [] });
    step.timing = profile?.kernels[position];

    const sources = own === step ? used.map((buffer) => writers.get(storageOf(buffer))) : [own];
    step.sources = [...new Set(sources)].filter(Boolean);
    for (const source of step.sources) source.readers.push(step);
    if (!writes) continue;
    writers.set(storageOf(writes), step);
    writes.writer ??= step;
  }
}

/** Why no more is fused after a kernel. Nothing for any other step. */
function stopOf(step) {
  return step.kind === "kernel" ? step.stop || "fusion is off, by -O0 or a fallback" : "";
}

function titleOf(step) {
  const more = step.nodes.length > 1 ? ` and ${step.nodes.length - 1} more` : "";
  return `${step.position} ${step.anchor}: ${step.nodes[0] ?? "no node"}${more}`;
}
