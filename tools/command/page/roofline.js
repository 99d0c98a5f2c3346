// Each kernel's speed by its arithmetic intensity, under the limits of the machine that ran it.

"use strict";

function showRoofline({ steps, profile }, graph) {
  if (!profile) {
    const advice = "Save the output of `ingot bench --kernels --json`, and give it to --profile.";
    return show("roofline", note(`The plot needs times. ${advice}`));
  }
  const kernels = steps.filter(({ timing }) => timing.gflops > 0 && timing.gb_per_s > 0);
  if (kernels.length === 0) return show("roofline", note("No kernel did any arithmetic."));

  const { peak_gflops: peak, bandwidths } = profile.roofline;
  const roofs = peak > 0 && bandwidths.length > 0 ? [bandwidths[0], bandwidths.at(-1)] : [];
  const intensityOf = ({ timing }) => timing.gflops / timing.gb_per_s;
  const speedOf = ({ timing }, milliseconds) => (timing.gflops * timing.median_ms) / milliseconds;
  const speeds = kernels.flatMap((step) => [speedOf(step, step.timing.p10_ms), speedOf(step, step.timing.p90_ms)]);
  const ridges = roofs.map((roof) => peak / roof.gb_per_s);
  const plottable = (values) => values.filter((value) => value > 0 && Number.isFinite(value));
  const across = logarithmicAxis("FLOP per byte", plottable([...kernels.map(intensityOf), ...ridges]));
  const up = logarithmicAxis("GFLOP/s", plottable([...speeds, ...kernels.map(({ timing }) => timing.gflops), peak]));
  const longest = largest(kernels.map(({ timing }) => timing.median_ms));

  const drawRoof = (x, y, { gb_per_s }, i) => {
    const start = Math.max(across.ticks[0], up.ticks[0] / gb_per_s);
    const d = `M${x(start)},${y(start * gb_per_s)} L${x(ridges[i])},${y(peak)} H${PLOT.right}`;
    return svg("path", { class: i === 0 ? "limit" : "limit far", d });
  };
  const drawKernel = (x, y, step) => {
    const { timing } = step;
    const cx = x(intensityOf(step));
    const d = `M${cx},${y(speedOf(step, timing.p10_ms))} V${y(speedOf(step, timing.p90_ms))}`;
    const circle = { cx, cy: y(timing.gflops), r: 3 + 7 * Math.sqrt(timing.median_ms / longest) };
    return [
      svg("path", { class: "spread", "data-anchor": step.anchor, d }),
      mark("circle", circle, step, `${figure(timing.gflops)} GFLOP/s in ${timingText(timing)}`, graph),
    ];
  };
  const chart = plot(across, up, (x, y) => [
    roofs.map((roof, i) => drawRoof(x, y, roof, i)),
    kernels.map((step) => drawKernel(x, y, step)),
  ]);

  const roofText = ({ gb_per_s, bytes }) => `${figure(gb_per_s)} GB/s within ${sizeText(bytes)}`;
  const limits =
    roofs.length > 0
      ? `The limits are ${figure(peak)} GFLOP/s, and ${roofs.map(roofText).join(" (solid) or ")} (dashed).`
      : "The limits are measured on CPUs only.";
  const key = "A larger circle took longer, and its bar spans p10 to p90. Kernels that only move data are left out.";
  return show("roofline", note(`${limits} ${key}`), chart, legend(kernels));
}
