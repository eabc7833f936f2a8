// The jobs, with their losses as they go. The daemon tells only the latest loss of a running job,
// so its curve is what this page has seen. A job that is done has them all in its result.
import { get, poll, request } from "./api.js";
import { linkTo, markChosen } from "./browser.js";
import { lineChart, thin } from "./chart.js";
import { facts, failure, html, note, pane, put, section } from "./dom.js";
import { count, duration, moment, number } from "./format.js";

const PAUSE_MS = 400, MOST_POINTS = 2000;

/** [step, loss] by the job's id. They outlive the view. */
const curves = new Map();

const isOpen = ({ state }) => state === "queued" || state === "running";
const title = (job) => job.op ?? (job.graph ? `${job.verb} ${job.graph}` : job.verb);
const badge = ({ state }) => html("span", { class: `state ${state}` }, state);
const bar = ({ progress }) => html("progress", { value: progress.done, max: progress.total });

function record(list) {
  const listed = new Set(list.map((job) => job.id));
  for (const id of curves.keys()) if (!listed.has(id)) curves.delete(id);
  for (const { id, progress: { done, loss } } of list) {
    const points = curves.get(id) ?? [];
    if (loss !== null && done > (points.at(-1)?.[0] ?? 0))
      curves.set(id, thin([...points, [done, Number(loss)]], MOST_POINTS));
  }
}

async function fetchLosses(id, signal) {
  const { result } = await get(`v1/jobs/${id}`, signal);
  const points = result?.losses?.map((loss, step) => [step + 1, Number(loss)]);
  if (points?.length) curves.set(id, thin(points, MOST_POINTS));
}

function summary(job) {
  const { done, total, loss } = job.progress;
  const parts = [job.id.slice(0, 8), duration(job.running_seconds), loss !== null && `loss ${number(loss, 3)}`];
  return [html("span.mono", {}, badge(job), title(job)), html("small", {}, parts.filter(Boolean).join(" · ")),
    isOpen(job) && total > done && bar(job)];
}

function report(job) {
  const { done, total, loss } = job.progress, points = curves.get(job.id);
  const running = job.state === "running" && done > 0;
  return [
    facts({
      steps: `${count(done)} of ${count(total)}`,
      loss: loss === null ? undefined : number(loss),
      ran: duration(job.running_seconds),
      left: running ? duration(job.running_seconds * (total - done) / done) : undefined,
      waited: duration(job.queued_seconds),
      created: moment(job.created),
    }),
    isOpen(job) && bar(job),
    job.state === "failed" && job.error && failure(job.error),
    points && section("Loss by step", html("div.tall", {}, lineChart("Loss", points, { log: true, x: count }))),
  ];
}

/** Rows stay the same elements from one answer to the next, so they keep the keyboard's focus. */
function updateRows(list, rows, all) {
  const listed = new Set(all.map((job) => job.id));
  for (const [id, { node }] of rows) {
    if (listed.has(id)) continue;
    node.remove();
    rows.delete(id);
  }
  all.forEach((job, index) => {
    if (!rows.has(job.id))
      rows.set(job.id, { node: html("li", {}, html("a", { href: linkTo("jobs", job.id) })) });
    const row = rows.get(job.id);
    if (isOpen(job) || row.state !== job.state) put(row.node.firstChild, summary(job));
    row.state = job.state;
    if (list.children[index] !== row.node) list.insertBefore(row.node, list.children[index] ?? null);
  });
}

export function jobs(root, lifetime) {
  const list = html("ul.entries"), heading = html("div.row"), body = html("div.stack");
  const trouble = html("div.stack"), refusal = html("div.stack"), rows = new Map();
  const showTrouble = pane(trouble, lifetime), showRefusal = pane(refusal, lifetime);
  const cancel = html("button.push", {
    hidden: true,
    onclick: () => showRefusal((signal) =>
      request(`v1/jobs/${chosen}`, { method: "DELETE", signal }).then(() => null)),
  }, "Cancel");
  let all = [], chosen = "", drawn = "";

  function draw() {
    const job = all.find(({ id }) => id === chosen);
    markChosen(list, linkTo("jobs", chosen));
    cancel.hidden = !job || !isOpen(job);
    if (JSON.stringify(job) === drawn) return;
    drawn = JSON.stringify(job);
    put(heading, job && [html("h2.mono", {}, title(job)), badge(job), html("code.muted", {}, job.id)]);
    put(body, job ? report(job)
      : note(chosen ? "There is no such job." : "A call with the header Prefer: respond-async becomes a job."));
    if (job?.state === "done" && job.verb === "train") {
      // A result that is too long to read leaves the curve that was seen.
      fetchLosses(job.id, lifetime).then(() => job.id === chosen && put(body, report(job)), () => {});
    }
  }

  put(root, html("div.browser", {}, html("div.card.stack", {}, html("h3", {}, "Jobs"), trouble, list),
    html("div.card.stack", { id: "detail" }, html("div.row", {}, heading, cancel), refusal, body)));
  poll(PAUSE_MS, lifetime, () => showTrouble(async (signal) => {
    all = (await get("v1/jobs", signal)).jobs;
    chosen ||= all[0]?.id ?? "";
    record(all);
    updateRows(list, rows, all);
    draw();
    return all.length ? null : note("No jobs.");
  }));
  return (id) => {
    chosen = id;
    put(refusal);
    if (drawn !== "") draw();
  };
}
