// The stored tensors. The daemon sums them up and cuts them, so their size does not matter here.
import { curl, Failure, get, post } from "./api.js";
import { browser } from "./browser.js";
import { histogram } from "./chart.js";
import { facts, html, note, pane, put, section } from "./dom.js";
import { bytes, count, moment, number, type } from "./format.js";
import { indexText, plane, stepsFor } from "./picture.js";

const SAMPLE = 16384;

/** Programs reach a tensor of any name through `bind`. In a URL, a browser would resolve "..". */
async function run(name, program, outputs, signal) {
  const reply = await post("v1/run", { program, outputs, bind: { x: name } }, signal);
  return Object.fromEntries(outputs.map((key) => [key, reply.outputs[key].data]));
}

async function describe(name, signal) {
  const query = new URLSearchParams({ prefix: name, limit: 1 });
  const [found] = (await get(`v1/tensors?${query}`, signal)).tensors;
  if (found?.name !== name) throw new Failure({ code: "not_found", message: "there is no such tensor" });
  if (found.damage) throw new Failure({ code: "storage_failed", message: found.damage });
  return found;
}

/** One fused pass over all elements. The sample steps by the golden ratio, which, unlike a fixed
 * stride, cannot keep to one column. */
function summarise({ name, dtype }, size, signal) {
  const [least, greatest] = dtype.includes("float")
    ? ["where(ok, x, inf)", "where(ok, x, -inf)"] : ["x", "x"];
  const places = `floor(frac(arange(${SAMPLE}) * ${(Math.sqrt(5) - 1) / 2}) * size(x))`;
  const program = `ok = isfinite(x); finite = sum(ok); nans = sum(isnan(x))
    low = min(${least}); high = max(${greatest})
    average = sum(where(ok, cast(x, "float64") / size(x), 0)) * (size(x) / finite)
    sample = flatten(x)[${size > SAMPLE ? places : ":"}]`;
  return run(name, program, ["finite", "nans", "low", "high", "average", "sample"], signal);
}

async function distribution(tensor, size, signal) {
  const { finite, nans, low, high, average, sample } = await summarise(tensor, size, signal);
  const ifAny = (n) => (n ? count(n) : undefined);
  const range = finite && { min: number(low), mean: number(average), max: number(high) };
  return [
    facts({ ...range, NaN: ifAny(nans), infinite: ifAny(size - finite - nans) }),
    finite > 0 && histogram(sample.map(Number)),
    size > SAMPLE && note(`The histogram is of ${count(SAMPLE)} elements, and the figures are of all.`),
  ];
}

/** The last two axes, with a field for the index along each of the others. */
function elements({ name, shape }, lifetime) {
  const drawing = html("div.stack.tight"), show = pane(drawing, lifetime), steps = stepsFor(shape);
  const fields = shape.slice(0, -2).map((size) =>
    html("input", { type: "number", min: 0, max: size - 1, value: 0, required: true, oninput: draw }));

  function draw() {
    if (!fields.every((field) => field.validity.valid)) return;
    const leading = fields.map((field) => field.valueAsNumber);
    const index = shape.length ? indexText(leading, steps) : "";
    show(async (signal) => {
      const { part } = await run(name, `part = x${index}`, ["part"], signal);
      return [plane(part, leading, steps), /\d/.test(index) && note(`Showing ${index}`)];
    });
  }

  draw();
  const labels = fields.map((field, axis) => html("label", {}, `Axis ${axis}`, field));
  return section("Elements", fields.length > 0 && html("div.row", {}, labels), drawing);
}

async function detail(name, lifetime) {
  const tensor = await describe(name, lifetime), size = tensor.shape.reduce((a, b) => a * b, 1);
  const about = facts({
    type: type(tensor),
    elements: count(size),
    size: bytes(tensor.bytes),
    version: tensor.version,
    expires: tensor.expires && moment(tensor.expires),
  });
  if (!size) return [about, note("No elements.")];
  const summary = html("div.stack");
  pane(summary, lifetime)((signal) => distribution(tensor, size, signal));
  put(summary, note("Reading…"));
  return [about, html("div.tiles", {}, elements(tensor, lifetime), section("Distribution", summary))];
}

export const tensors = (root, lifetime) => browser(root, lifetime, {
  kind: "tensors",
  summary: (tensor) => `${type(tensor)} · ${bytes(tensor.bytes)}`,
  detail,
  advice: curl("PUT", "v1/tensors/W", "[[1, 2], [3, 4]]"),
});
