// Quantities as people read them.

"use strict";

const figure = (value) => String(Number(Number(value).toPrecision(3)));
const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const smallest = (values) => values.reduce((least, value) => Math.min(least, value), Infinity);

function scaled(value, base, units) {
  let power = 0;
  while (power + 1 < units.length && value >= base ** (power + 1)) ++power;
  return `${figure(value / base ** power)} ${units[power]}`;
}

const sizeText = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const workText = (count) => scaled(count, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);
const timeText = (milliseconds) => scaled(1e6 * milliseconds, 1000, ["ns", "\u00b5s", "ms", "s"]);

/** A median, with the 10th and 90th percentiles. */
function timingText({ median_ms, p10_ms, p90_ms }) {
  return `${timeText(median_ms)} (${timeText(p10_ms)} to ${timeText(p90_ms)})`;
}

function gainText({ gain, gain_p10, gain_p90 }) {
  return gain && `${figure(gain)}\u00d7 (${figure(gain_p10)} to ${figure(gain_p90)})`;
}
