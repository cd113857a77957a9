// GPU use over time, as stacked areas: of the last hours by queue, and of past days.

import { queueColor } from "./colors.js";
import { h, redraw } from "./dom.js";
import { hours, number, percent } from "./format.js";
import { swatch } from "./widgets.js";

const WIDTH = 1000;
const HEIGHT = 100;
const QUEUES_SHOWN = 8;
const TIME_STEPS = [10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400].map((s) => s * 1000);

/** @typedef {{name: string, color: string, values: number[]}} Series */

/** @type {number | undefined} how far along the pointer is, from 0 to 1 */
let cursor;

/** @param {number | undefined} place */
function moveCursor(place) {
  cursor = place === undefined ? place : Math.max(0, Math.min(1, place));
  redraw();
}

/**
 * @param {Api.Point[]} points
 * @returns {Series[]}
 */
function seriesOf(points) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const [name, gpus = 0] of points.flatMap((point) => Object.entries(point.queues))) {
    if (gpus > 0) sums.set(name, (sums.get(name) ?? 0) + gpus);
  }
  const largest = [...sums].sort((a, b) => b[1] - a[1]).slice(0, QUEUES_SHOWN);
  const series = largest
    .map(([name]) => name)
    .sort()
    .map((name) => ({
      name,
      color: queueColor(name),
      values: points.map((point) => point.queues[name] ?? 0),
    }));
  const rest = points.map((point, i) =>
    Math.max(
      0,
      series.reduce((left, { values }) => left - values[i], point.used),
    ),
  );
  const others = { name: "Others", color: queueColor(undefined), values: rest };
  return rest.some((gpus) => gpus > 0.01) ? [...series, others] : series;
}

/** @param {number} top */
function roundValues(top) {
  const power = 10 ** Math.floor(Math.log10(top / 5));
  const step = power * ([1, 2, 5].find((factor) => top / (factor * power) <= 5) ?? 10);
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, i) => i * step);
}

/**
 * @param {number} time
 * @param {boolean} seconds
 */
function clock(time, seconds) {
  return new Date(time).toTimeString().slice(0, seconds ? 8 : 5);
}

/**
 * @param {number} start
 * @param {number} length
 */
function timeAxis(start, length) {
  const step = TIME_STEPS.find((ms) => length / ms <= 7) ?? length;
  const labels = [];
  for (let time = Math.ceil(start / step) * step; time <= start + length; time += step) {
    const style = { left: percent(time - start, length) };
    labels.push(h("span", { style }, clock(time, step < 60_000)));
  }
  return h("div.times", {}, labels);
}

/**
 * The corners of a line that holds each value until the next.
 * @param {number[]} places from 0 to 1
 * @param {number[]} values
 * @param {number} top
 */
function corners(places, values, top) {
  return values.flatMap((value, i) => {
    const y = (HEIGHT * (1 - value / top)).toFixed(2);
    return [places[i], places[i + 1] ?? 1].map((x) => `${(x * WIDTH).toFixed(1)},${y}`);
  });
}

/**
 * @param {number[]} places
 * @param {Series[]} series
 * @param {number} top
 */
function stackedAreas(places, series, top) {
  let below = places.map(() => 0);
  return series.map(({ color, values }) => {
    const floor = corners(places, below, top).reverse();
    below = below.map((sum, i) => sum + values[i]);
    const points = [...corners(places, below, top), ...floor].join(" ");
    return h("polygon", { points, style: { fill: color } });
  });
}

/**
 * @param {string} kind
 * @param {string} caption
 * @param {number} top
 * @param {number[]} marks
 * @param {Child[]} shapes
 */
function plot(kind, caption, top, marks, ...shapes) {
  const lines = marks.map((value) =>
    h("div.mark", { style: { bottom: percent(value, top) } }, h("span", {}, number(value))),
  );
  const canvas = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" };
  return h("div.plot", { class: kind }, lines, h("svg", canvas, shapes), h("p", {}, caption));
}

/**
 * @param {Series[]} series
 * @param {number} index
 * @param {string} when
 */
function legend(series, index, when) {
  const entries = series.map(({ name, color, values }) =>
    h("span", {}, swatch(color), name, h("b", {}, number(values[index]))),
  );
  return h("div.legend", {}, h("span.when", {}, when), entries);
}

const CURSOR_PROPS = {
  tabindex: 0,
  role: "group",
  "aria-label": "Chart. The arrow keys move through time.",
  onpointerleave: () => moveCursor(undefined),
  onblur: () => moveCursor(undefined),
  /** @param {PointerEvent} event */
  onpointermove(event) {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    moveCursor((event.clientX - box.left) / box.width);
  },
  /** @param {KeyboardEvent} event */
  onkeydown(event) {
    const step = { ArrowLeft: -0.02, ArrowRight: 0.02 }[event.key];
    if (step) moveCursor((cursor ?? 1) + step);
  },
};

/** @param {Api.Point[]} points at least one */
export function historyChart(points) {
  const times = points.map((point) => Date.parse(point.time));
  const length = Math.max(1000, times[times.length - 1] - times[0]);
  const places = times.map((time) => (time - times[0]) / length);
  const series = seriesOf(points);
  const totals = points.map((point) => point.total);
  const waiting = {
    name: "Waiting",
    color: "var(--waiting)",
    values: points.map((p) => p.waiting),
  };
  const top = Math.max(1, ...totals, ...points.map((point) => point.used));
  const mostWaiting = Math.max(1, ...waiting.values);
  const index = Math.max(
    0,
    places.findLastIndex((place) => place <= (cursor ?? Infinity)),
  );
  const capacity = h("polyline", { points: corners(places, totals, top).join(" ") });
  return [
    h(
      "div.chart",
      CURSOR_PROPS,
      plot(
        "use",
        `In use, of ${number(totals[index])}`,
        top,
        roundValues(top),
        stackedAreas(places, series, top),
        capacity,
      ),
      plot(
        "demand",
        "Asked for by waiting jobs",
        mostWaiting,
        [0, mostWaiting],
        stackedAreas(places, [waiting], mostWaiting),
      ),
      timeAxis(times[0], length),
      cursor !== undefined && h("div.cursor", { style: { left: percent(cursor, 1) } }),
    ),
    legend([...series, waiting], index, cursor === undefined ? "Now" : clock(times[index], true)),
  ];
}

/**
 * @param {Series[]} series GPU-hours on each day
 * @param {string[]} dates of those days
 */
export function dailyChart(series, dates) {
  const places = dates.map((_, i) => i / dates.length);
  const totals = dates.map((_, i) => series.reduce((sum, { values }) => sum + values[i], 0));
  const top = Math.max(0.01, ...totals);
  const index = Math.min(dates.length - 1, Math.floor((cursor ?? 1) * dates.length));
  const step = Math.ceil(dates.length / 5);
  const labels = dates.map((date, i) => {
    const style = { left: percent(i + 0.5, dates.length) };
    return i % step === 0 && h("span", { style }, date.slice(5));
  });
  const entries = series.map(({ name, color, values }) =>
    h("span", {}, swatch(color), name, h("b", {}, hours(values[index]))),
  );
  return [
    h(
      "div.chart.daily",
      CURSOR_PROPS,
      plot("use", "GPU-hours a day", top, roundValues(top), stackedAreas(places, series, top)),
      h("div.times", {}, labels),
      cursor !== undefined && h("div.cursor", { style: { left: percent(cursor, 1) } }),
    ),
    h("div.legend", {}, h("span.when", {}, dates[index].slice(5)), entries),
  ];
}
