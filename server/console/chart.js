// Line charts and histograms.
import { html, svg } from "./dom.js";
import { count, number } from "./format.js";

const SIDE = 1000; // of the drawing's own square, which is stretched to fit
const BINS = 48;
const short = (value) => number(value, 3);

export function extent(values) {
  const finite = values.filter(Number.isFinite);
  return finite.length ? [finite.reduce((a, b) => Math.min(a, b)), finite.reduce((a, b) => Math.max(a, b))]
    : [0, 0];
}

/** Where a value lies between two ends, from 0 to 1. Halving keeps their distance finite. */
const fraction = (value, [low, high]) =>
  (high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5);
const between = ([low, high], part) => low * (1 - part) + high * part;

function frame(label, xs, ys, ...marks) {
  const axis = (name, ticks) => html(`div.${name}`, {}, ticks.map((tick) => html("span", {}, tick)));
  const rules = svg("path", { class: "rule", d: `M0 0H${SIDE}M0 ${SIDE / 2}H${SIDE}` });
  const box = { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none" };
  return html("div.chart", {}, axis("y", ys),
    svg("svg", { ...box, role: "img", "aria-label": label }, rules, marks), axis("x", xs));
}

/** The lowest and highest of each run of points, so that a long curve keeps its spikes. */
export function thin(points, most) {
  if (points.length <= most) return points;
  const run = Math.ceil(2 * points.length / most), kept = [points[0]];
  for (let at = 1; at < points.length - 1; at += run) {
    const part = points.slice(at, Math.min(at + run, points.length - 1)).sort((a, b) => a[1] - b[1]);
    kept.push(...[part[0], part.at(-1)].sort((a, b) => a[0] - b[0]));
  }
  return [...kept, points.at(-1)];
}

/** Points are [x, y], and a y that is not finite leaves a gap. `log` applies only where it helps. */
export function lineChart(label, all, { log, fromZero, xs, x = short, y = short } = {}) {
  const points = thin(all, SIDE), across = xs ?? extent(points.map((p) => p[0]));
  let [low, high] = extent(points.map((p) => p[1]));
  if (fromZero) [low, high] = [0, Math.max(high * 1.2, 1)];
  const logged = log && low > 0 && high > 30 * low;
  const scale = logged ? Math.log : Number, unscale = logged ? Math.exp : Number;
  const up = [scale(low), scale(high)], left = (p) => SIDE * fraction(p[0], across);
  const path = points.map((p, i) => {
    if (!Number.isFinite(p[1])) return "";
    const place = `${left(p).toFixed(1)} ${(SIDE - SIDE * fraction(scale(p[1]), up)).toFixed(1)}`;
    return Number.isFinite(points[i - 1]?.[1]) ? `L${place}` : `M${place}h0`;
  }).join("");
  const area = fromZero && path && `${path}V${SIDE}H${left(points[0])}Z`;
  return frame(label, across.map((end) => x(end)),
    [low, unscale(between(up, 0.5)), high].map((tick) => y(tick)),
    area ? svg("path", { class: "area", d: area }) : null, svg("path", { class: "curve", d: path }));
}

/** Of the finite values. A few whole numbers get a bar each. */
export function histogram(values) {
  const finite = values.filter(Number.isFinite), ends = extent(finite), span = ends[1] - ends[0];
  const exact = span === 0 || (span < BINS && finite.every(Number.isInteger));
  const bins = exact ? span + 1 : BINS, counts = new Array(bins).fill(0);
  for (const value of finite)
    counts[exact ? value - ends[0] : Math.min(Math.floor(fraction(value, ends) * bins), bins - 1)]++;
  const most = Math.max(...counts), width = SIDE / bins;
  const edge = (bin) => short(between(ends, bin / bins));
  const bars = counts.map((n, bin) => {
    const height = n && Math.max(SIDE * n / most, 8);
    const range = exact ? number(ends[0] + bin) : `${edge(bin)} to ${edge(bin + 1)}`;
    return svg("rect", { x: (bin + 0.08) * width, width: 0.84 * width, y: SIDE - height, height },
      svg("title", {}, `${range}: ${count(n)}`));
  });
  return frame("Histogram", ends.map(short), ["0", count(most)], bars);
}
