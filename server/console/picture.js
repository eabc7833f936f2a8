// A tensor's elements for the eye: a table if they are few, else a curve or a heat map.
import { extent, lineChart } from "./chart.js";
import { html, note, put } from "./dom.js";
import { number } from "./format.js";

/** The most cells along a side of a heat map. */
const MOST_CELLS = 128;
const TABLE_ROWS = 12, TABLE_COLUMNS = 10;
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** Zero is clear, so one palette suits both themes. `strength` is the opacity at the extremes. */
function palette(rows, strength) {
  const style = getComputedStyle(document.documentElement);
  const [positive, negative, special] =
    ["--positive", "--negative", "--special"].map((name) => style.getPropertyValue(name));
  const values = rows.flat().map(Number), [low, high] = extent(values), reach = Math.max(-low, high) || 1;
  const colour = (element) => {
    const value = Number(element), finite = Number.isFinite(value);
    const opacity = Math.round(255 * strength * (finite ? Math.abs(value) / reach : 1));
    return (!finite ? special : value < 0 ? negative : positive) + opacity.toString(16).padStart(2, "0");
  };
  return { colour, low, high, allFinite: values.every(Number.isFinite) };
}

function table(rows) {
  const { colour } = palette(rows, rows.flat().length > 1 ? 0.45 : 0.15);
  const cell = (value) =>
    html("td", { title: String(value), style: { background: colour(value) } }, number(value));
  return html("div.scroll", {}, html("table.values", {}, rows.map((row) => html("tr", {}, row.map(cell)))));
}

function legend({ colour, low, high, allFinite }) {
  const stops = Array.from({ length: 17 }, (_, i) => colour(low * (1 - i / 16) + high * (i / 16)));
  const style = { background: `linear-gradient(90deg, ${stops})` };
  return [html("span", {}, number(low, 3)), html("span.swatch", { style }), html("span", {}, number(high, 3)),
    !allFinite && html("span", { style: { color: colour(NaN) } }, "■ not finite")];
}

/** `indexOf(row, column)` is a cell's index in the whole tensor. */
function heatMap(rows, indexOf) {
  const height = rows.length, width = rows[0].length, colours = palette(rows, 1);
  const cell = Math.min(560 / width, 300 / height, 28), readout = html("output");
  const [across, down] = [width, height].map((cells) => Math.max(cell * cells, 40));
  const clamp = (index, size) => Math.max(0, Math.min(Math.floor(index), size - 1));
  let at = [0, 0];

  function point(row, column) {
    at = [clamp(row, height), clamp(column, width)];
    put(readout, `[${indexOf(...at).join(", ")}] = ${rows[at[0]][at[1]]}`);
  }

  const canvas = html("canvas", {
    width, height, tabindex: 0, role: "img", "aria-label": "Heat map. The arrow keys read its cells.",
    style: { width: `${across}px`, aspectRatio: across / down },
    onfocus: () => point(...at),
    onpointermove: (event) => point(height * event.offsetY / canvas.clientHeight,
      width * event.offsetX / canvas.clientWidth),
    onkeydown: (event) => {
      const move = ARROWS[event.key];
      if (!move) return;
      event.preventDefault();
      point(at[0] + move[0], at[1] + move[1]);
    },
  });
  const context = canvas.getContext("2d");
  rows.forEach((row, y) => row.forEach((value, x) => {
    context.fillStyle = colours.colour(value);
    context.fillRect(x, y, 1, 1);
  }));
  return html("figure.heat.stack.tight", {}, canvas, html("figcaption.row", {}, legend(colours), readout));
}

/** The step along each of the last two axes that leaves few enough elements to draw. */
export const stepsFor = (shape) =>
  shape.slice(-2).map((size) => Math.ceil(size / (shape.length > 1 ? MOST_CELLS : MOST_CELLS ** 2)));

/** Draws data of rank 2 or less, cut from a tensor at the indices `leading` and in those `steps`. */
export function plane(data, leading, steps) {
  const isMatrix = steps.length === 2, rows = isMatrix ? data : [[data].flat()];
  if (rows.length <= TABLE_ROWS && rows[0].length <= TABLE_COLUMNS) return table(rows);
  if (!isMatrix) return lineChart("Elements", data.map((value, i) => [i * steps[0], Number(value)]));
  return heatMap(rows, (row, column) => [...leading, row * steps[0], column * steps[1]]);
}

/** The index of that cut, as a program writes it. */
export const indexText = (leading, steps) =>
  `[${[...leading, ...steps.map((step) => (step > 1 ? `::${step}` : ":"))].join(", ")}]`;

/** A tensor that is here in full. Of a large one it shows a cut, and says which. */
export function picture({ shape, data }) {
  if (shape.includes(0)) return note("No elements.");
  const leading = shape.slice(0, -2).map(() => 0), steps = stepsFor(shape);
  const cut = (list, [step, ...rest]) =>
    (step ? list.filter((_, i) => i % step === 0).map((item) => cut(item, rest)) : list);
  const whole = !leading.length && steps.every((step) => step === 1);
  return [plane(cut(leading.reduce((list) => list[0], data), steps), leading, steps),
    !whole && note(`Showing ${indexText(leading, steps)}`)];
}
