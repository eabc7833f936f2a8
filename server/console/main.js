// The frame: which view is shown, the token, the workspace and the theme.
//
// An address is #view or #view/name. A view is a function of its root element and of a signal that
// aborts when it is left. It may return a function, which gets the name whenever that changes.
import { get, session } from "./api.js";
import { failure, html, put } from "./dom.js";
import { graphs } from "./graphs.js";
import { jobs } from "./jobs.js";
import { playground } from "./playground.js";
import { status } from "./status.js";
import { tensors } from "./tensors.js";

const views = new Map(Object.entries({ playground, tensors, graphs, jobs, status }));
const find = (selector) => document.querySelector(selector);
const main = find("main"), dialog = find("#sign-in"), workspace = find("#workspace");
let shown = null;

function address() {
  const [view, ...rest] = location.hash.slice(1).split("/");
  try {
    return [views.has(view) ? view : "playground", decodeURIComponent(rest.join("/"))];
  } catch {
    return [view, ""];
  }
}

function leave() {
  shown?.life.abort();
  shown = null;
  put(main);
}

function navigate() {
  const [view, name] = address();
  if (shown?.view !== view) {
    leave();
    const life = new AbortController();
    shown = { view, life, select: views.get(view)(main, life.signal) };
  }
  shown.select?.(name);
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  document.title = `${find("nav [aria-current]").textContent} · tensord`;
}

async function connect() {
  leave();
  try {
    workspace.value = (await get("v1/status")).workspace.name;
  } catch (error) {
    if (error.code !== "unauthorized")
      put(main, html("div.stack", {}, failure(error), html("button", { onclick: connect }, "Retry")));
    return;
  } finally {
    workspace.readOnly = Boolean(session.token); // a token has its own
    find("#sign-out").hidden = !session.token;
  }
  dialog.close();
  navigate();
}

addEventListener("unauthorized", () => {
  leave();
  if (session.token) put(find("#refusal"), "The token is not one of this daemon's.").hidden = false;
  session.removeItem("token");
  put(main, html("button", { onclick: () => dialog.showModal() }, "Sign in"));
  if (!dialog.open) dialog.showModal();
});

dialog.addEventListener("submit", (event) => {
  event.preventDefault();
  session.token = find("#token").value.trim();
  event.target.reset();
  find("#refusal").hidden = true;
  connect();
});

find("#sign-out").addEventListener("click", () => {
  session.clear();
  location.reload();
});

workspace.addEventListener("change", () => {
  session.workspace = workspace.value;
  history.replaceState(null, "", `#${address()[0]}`);
  connect();
});

const root = document.documentElement.dataset;
if (localStorage.theme) root.theme = localStorage.theme;
find("#theme").addEventListener("click", () => {
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.theme = dark ? "light" : "dark";
});

addEventListener("hashchange", () => (shown ? navigate() : connect()));
connect();
