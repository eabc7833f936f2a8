// Numbers as people read them.

/** An element of a tensor: a number, a bool, or text for NaN, an infinity or a long integer. */
export function number(value, digits = 5) {
  if (typeof value !== "number" || Number.isSafeInteger(value)) return String(value);
  const size = Math.abs(value);
  if (size >= 1e-3 && size < 1e6) return String(Number(value.toPrecision(digits)));
  return value.toExponential(digits - 1).replace(/\.?0+e/, "e");
}

export const count = (n) => n.toLocaleString("en-US");
export const type = ({ dtype, shape }) => `${dtype} [${shape.join(", ")}]`;
export const moment = (seconds) => new Date(seconds * 1000).toLocaleString();

export function bytes(size) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  return `${number(size / 1024 ** power, 3)} ${units[power]}`;
}

export function duration(seconds) {
  if (seconds < 1e-3) return `${Math.round(seconds * 1e6)} µs`;
  if (seconds < 1) return `${number(seconds * 1e3, 3)} ms`;
  if (seconds < 120) return `${number(seconds, 3)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${number(seconds / 3600, 3)} h`;
}
