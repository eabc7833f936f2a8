// A paged list of stored things beside the one that is chosen.
import { get } from "./api.js";
import { html, note, pager, pane, put } from "./dom.js";

const PAGE = 50;

export const linkTo = (view, name) => `#${view}/${encodeURIComponent(name)}`;

export function markChosen(list, href) {
  for (const link of list.querySelectorAll("a"))
    link.ariaCurrent = link.getAttribute("href") === href ? "true" : null;
}

/** `kind` is "tensors" or "graphs", `summary(entry)` the line under a name, and
 * `detail(name, signal)` the content for the chosen one. Returns the function that chooses. */
export function browser(root, lifetime, { kind, summary, detail, advice }) {
  const list = html("ul.entries"), panel = html("div.card.stack", { id: "detail" });
  const showList = pane(list, lifetime), showDetail = pane(panel, lifetime);
  let cursors = [null], next = null, chosen = "";

  const pages = pager((step) => {
    if (list.ariaBusy === "true") return;
    cursors = step > 0 ? [...cursors, next] : cursors.slice(0, -1);
    load();
  });
  const prefix = html("input", {
    type: "search", placeholder: "Names that start with…", "aria-label": "Prefix", spellcheck: "false",
    oninput: () => {
      cursors = [null];
      load();
    },
  });

  const entry = (item) => html("li", {}, html("a",
    { href: linkTo(kind, item.name), title: item.name, "aria-current": item.name === chosen && "true" },
    html("span.mono", {}, item.name), html("small", {}, item.damage ? "damaged" : summary(item))));

  const load = () => showList(async (signal) => {
    const query = new URLSearchParams({ prefix: prefix.value, limit: PAGE });
    if (cursors.at(-1)) query.set("after", cursors.at(-1));
    const page = await get(`v1/${kind}?${query}`, signal);
    next = page.next;
    pages.set(`Page ${cursors.length}`, cursors.length === 1, !next);
    return page[kind].length ? page[kind].map(entry) : html("li.muted.none", {}, `No ${kind}.`);
  });

  put(root, html("div.browser", {}, html("div.card.stack", {}, prefix, list, pages.node), panel));
  load();
  return (name) => {
    chosen = name;
    markChosen(list, linkTo(kind, name));
    showDetail(async (signal) => (name ? [html("h2.mono", {}, name), await detail(name, signal)]
      : [note(`Choose one of the ${kind}, or store one:`), html("pre", {}, advice)]));
  };
}
