// Memory and load over the last minute, from /metrics, and the daemon's settings.
import { get, poll, request } from "./api.js";
import { lineChart } from "./chart.js";
import { facts, html, pane, put } from "./dom.js";
import { bytes, count, duration, number } from "./format.js";

const PAUSE_MS = 1000, WINDOW_SECONDS = 60;

/** Each metric by its name, summed over its labels. */
async function readMetrics(signal) {
  const text = await (await request("metrics", { signal })).text();
  const sums = { time: performance.now() / 1000, tensord_requests_total: 0 };
  for (const [, name, value] of text.matchAll(/^(\w+).* (\S+)$/gm))
    sums[name] = (sums[name] ?? 0) + Number(value);
  return sums;
}

function tiles(samples) {
  const now = samples.at(-1), since = ({ time }) => time - now.time;
  const level = (name) => samples.map((sample) => [since(sample), sample[name]]);
  const rate = (name) => samples.slice(1).map((sample, i) =>
    [since(sample), Math.max(sample[name] - samples[i][name], 0) / (sample.time - samples[i].time)]);
  const rough = (value) => count(Number(value.toFixed(value < 10 ? 2 : 0)));
  const tile = (title, points, y, unit) => html("section.card.stack.tight", {},
    html("h3", {}, title),
    html("p.figure", {}, points.length ? y(points.at(-1)[1]) : "…", html("small", {}, unit)),
    lineChart(title, points, { fromZero: true, xs: [-WINDOW_SECONDS, 0], x: (t) => (t ? `${t} s` : "now"), y }));
  return [
    tile("Memory", level("tensord_memory_used_bytes"), bytes, `of ${bytes(now.tensord_memory_limit_bytes)}`),
    tile("Processor", rate("process_cpu_seconds_total"), rough, "cores busy"),
    tile("Requests", rate("tensord_requests_total"), rough, "a second"),
    tile("Queue", level("tensord_queue_length"), rough, "tasks waiting"),
  ];
}

function about({ version, isa, workers, role, durable, workspace, limits }, now) {
  const card = (title, values) => html("section.card.stack", {}, html("h3", {}, title), facts(values));
  const limit = ([key, value]) =>
    [key.replaceAll("_", " "), key.endsWith("_bytes") ? bytes(value) : count(value)];
  const lookups = now.tensord_plan_cache_hits_total + now.tensord_plan_cache_misses_total;
  return [
    html("div.tiles", {},
      card("Daemon", {
        version,
        kernels: isa,
        workers,
        up: duration(Math.max(Date.now() / 1000 - now.process_start_time_seconds, 1)),
        resident: bytes(now.process_resident_memory_bytes),
        store: durable ? "on disk" : "in memory",
        connections: count(now.tensord_connections),
        "unfinished jobs": count(now.tensord_jobs_unfinished),
        "plans found cached": lookups ? `${number(100 * now.tensord_plan_cache_hits_total / lookups, 3)}%` : undefined,
      }),
      card("Workspace", {
        name: workspace.name,
        role,
        tensors: count(workspace.tensors),
        graphs: count(workspace.graphs),
        holds: bytes(workspace.bytes),
        quota: workspace.quota ? bytes(workspace.quota) : "none",
      })),
    html("div.limits", {}, card("Limits", Object.fromEntries(Object.entries(limits).map(limit)))),
  ];
}

export function status(root, lifetime) {
  const page = html("div.stack.wide"), show = pane(page, lifetime);
  let samples = [];
  put(root, page);
  poll(PAUSE_MS, lifetime, () => show(async (signal) => {
    const [settings, now] = await Promise.all([get("v1/status", signal), readMetrics(signal)]);
    samples = [...samples.filter(({ time }) => now.time - time <= WINDOW_SECONDS), now];
    return [html("div.tiles.four", {}, tiles(samples)), about(settings, now)];
  }));
}
