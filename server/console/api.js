// Talking to the daemon. Paths are relative, so the console also works under a proxy's prefix.
import { bytes } from "./format.js";

const MOST_BYTES = 16 << 20;

/** The tab's `token` and `workspace`. */
export const session = sessionStorage;

export class Failure extends Error {
  constructor({ code, message, at }) {
    super(message);
    Object.assign(this, { code, at });
  }
}

function credentials() {
  if (session.token) return { Authorization: `Bearer ${session.token}` };
  if (!session.workspace) return {};
  // fetch sends each character of a header as one byte.
  const name = String.fromCharCode(...new TextEncoder().encode(session.workspace));
  return { "Tensord-Workspace": name };
}

async function refusal(reply) {
  const body = await reply.json().catch(() => null);
  return new Failure(body?.error ?? { code: String(reply.status), message: reply.statusText });
}

/** Gives a successful reply, or throws a Failure. A 401 also sends the window "unauthorized". */
export async function request(path, options = {}) {
  const reply = await fetch(path, { ...options, headers: credentials(), cache: "no-store" })
    .catch(() => {
      throw new Failure({ code: "unreachable", message: "the daemon does not answer" });
    });
  if (reply.status === 401) dispatchEvent(new Event("unauthorized"));
  if (!reply.ok) throw await refusal(reply);
  const size = Number(reply.headers.get("Content-Length"));
  if (size <= MOST_BYTES) return reply;
  reply.body.cancel();
  const message = `the reply has ${bytes(size)}, and the console reads up to ${bytes(MOST_BYTES)}`;
  throw new Failure({ code: "too_large", message });
}

/** An int64 that a double would round stays text. */
export async function read(reply) {
  const text = await reply.text(), long = /^-?\d{16,}$/;
  const keep = (key, value, context) =>
    long.test(context?.source) && !Number.isSafeInteger(value) ? context.source : value;
  return JSON.parse(text, /[:,[]-?\d{16}/.test(text) ? keep : undefined);
}

export const get = async (path, signal) => read(await request(path, { signal }));
export const post = async (path, body, signal) =>
  read(await request(path, { method: "POST", body: JSON.stringify(body), signal }));

/** Calls `step` now, and again each time that it has ended and the pause is over. */
export async function poll(milliseconds, signal, step) {
  while (!signal.aborted) {
    if (!document.hidden) await step();
    await new Promise((resume) => setTimeout(resume, milliseconds));
  }
}

/** A request as a shell command. The token is left to the shell. */
export function curl(method, path, body) {
  const quote = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
  const header = session.token ? '"Authorization: Bearer $TENSORD_TOKEN"'
    : session.workspace && quote(`Tensord-Workspace: ${session.workspace}`);
  const url = quote(new URL(path, location).href);
  return [`curl ${method === "POST" ? "" : `-X ${method} `}${url}`, header && `-H ${header}`, `-d ${quote(body)}`]
    .filter(Boolean).join(" \\\n  ");
}
