// The arena: where each result lies, from the step that writes it to the last that needs it.

"use strict";

/** A map from each buffer in the arena to its `first` and `last` step. */
function lifetimesOf(steps) {
  const lifetimes = new Map();
  for (const { position, reads, writes } of steps) {
    for (const buffer of [...reads, writes].filter((each) => each?.kind === "arena" && each.writer)) {
      const last = buffer.outputs ? steps.length - 1 : position;
      lifetimes.set(buffer, { first: buffer.writer.position, last });
    }
  }
  // What a loop reads from before it must last through every iteration.
  for (const { kind, position, target } of steps) {
    if (kind !== "jump" || target > position) continue;
    for (const life of lifetimes.values()) {
      if (life.first < target && life.last >= target) life.last = Math.max(life.last, position);
    }
  }
  return lifetimes;
}

/** By step. */
function liveBytesOf(steps, lifetimes) {
  const changes = new Array(steps.length + 1).fill(0);
  for (const [{ bytes }, { first, last }] of lifetimes) {
    changes[first] += bytes;
    changes[last + 1] -= bytes;
  }
  let alive = 0;
  return steps.map(({ position }) => (alive += changes[position]));
}

function showMemory({ steps, summary }, graph) {
  const lifetimes = lifetimesOf(steps);
  const live = liveBytesOf(steps, lifetimes);
  const peak = largest(live);
  if (!(peak > 0)) return show("memory", note("Nothing lies in the arena."));

  const across = linearAxis("step", steps.length, 10, String);
  const up = linearAxis("arena", Math.max(summary.arena_bytes, peak), 2, sizeText);
  const drawBuffer = (x, y, [{ offset, bytes, writer }, { first, last }]) => {
    const top = y(offset + bytes);
    const box = { x: x(first), y: top, width: x(last + 1) - x(first), height: y(offset) - top };
    return mark("rect", box, writer, `${sizeText(bytes)}, until step ${last}`, graph);
  };
  const chart = plot(across, up, (x, y) => {
    const stairs = live.map((bytes, position) => `V${y(bytes)} H${x(position + 1)}`).join(" ");
    return [
      [...lifetimes].map((entry) => drawBuffer(x, y, entry)),
      svg("path", { class: "limit", d: `M${x(0)},${y(0)} ${stairs}` }),
    ];
  });
  const fullest = steps[live.indexOf(peak)];
  const caption = html(
    "p",
    { class: "note" },
    `Each box is a result, at its place in the arena. The line is their sum, which peaks at ${sizeText(peak)} in step `,
    link(titleOf(fullest), () => graph.reveal(fullest)),
  );
  return show("memory", caption, chart, legend([...lifetimes.keys()].map(({ writer }) => writer)));
}
