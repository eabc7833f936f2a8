// The stored graphs, drawn from the daemon's Graphviz text.
import { curl, get, request } from "./api.js";
import { browser } from "./browser.js";
import { facts, html, note, pager, put, svg } from "./dom.js";
import { count } from "./format.js";
import { layOut, NODE_HEIGHT } from "./layout.js";

const PAGE = 200; // nodes, which bounds the time that a drawing takes
const LONGEST_LABEL = 36, CHARACTER_WIDTH = 7.3, MOST_NAMES = 12, MOST_SOURCE = 100_000;
const STATEMENT = /^ {2}n(\d+) (?:-> n(\d+)|\[label="(.*)"(, shape=ellipse)?\]|\[peripheries=2\]);$/s;

/** The daemon writes a statement to a line, and each node after its inputs. */
function parse(dot) {
  const nodes = new Map();
  for (const line of dot.split("\n")) {
    const [found, id, user, label, free] = STATEMENT.exec(line) ?? [];
    if (label !== undefined) {
      const text = label.replace(/\\(.)|&amp;/g, (_, escaped) => escaped ?? "&");
      nodes.set(id, { label: text, kind: free ? "free" : "", inputs: [] });
    } else if (user) {
      nodes.get(user).inputs.push(nodes.get(id));
    } else if (found) {
      nodes.get(id).kind = "output";
    }
  }
  return [...nodes.values()];
}

/** Copies of one page of nodes, and of as many of their inputs from earlier pages. */
function pageOf(nodes, start) {
  const copies = new Map();
  let earlier = 0;
  const copy = (node, changes) => {
    const characters = [...node.label], shown = Math.min(characters.length, LONGEST_LABEL);
    const text = characters.length > shown ? `${characters.slice(0, shown - 1).join("")}…` : node.label;
    copies.set(node, { ...node, text, width: Math.max(shown * CHARACTER_WIDTH + 20, 34), ...changes });
  };
  for (const node of nodes.slice(start, start + PAGE)) {
    for (const input of node.inputs)
      if (!copies.has(input) && earlier++ < PAGE) copy(input, { kind: "earlier", inputs: [] });
    copy(node, { inputs: node.inputs.map((input) => copies.get(input)).filter(Boolean) });
  }
  return [...copies.values()];
}

/** An edge meets a node on the side that it comes from, so that several arrows stay apart. */
function edgePath([from, to]) {
  const half = NODE_HEIGHT / 2, reach = Math.max(to.width / 2 - 12, 0);
  const x = to.x + Math.max(-reach, Math.min((from.x - to.x) / 3, reach));
  const top = from.y + half, bottom = to.y - half, middle = (top + bottom) / 2;
  return svg("path", {
    class: "edge",
    d: `M${from.x} ${top}C${from.x} ${middle} ${x} ${middle - 4} ${x} ${bottom - 6}`
      + (to.isWaypoint ? `v${NODE_HEIGHT + 6}` : "v1"),
    "marker-end": !to.isWaypoint && "url(#arrow)",
  });
}

function box({ x, y, width, kind, text, label }) {
  const corner = { x: x - width / 2, y: y - NODE_HEIGHT / 2, rx: kind === "free" ? NODE_HEIGHT / 2 : 5 };
  return svg("g", { class: `node ${kind}` }, svg("title", {}, label),
    svg("rect", { ...corner, width, height: NODE_HEIGHT }), svg("text", { x, y }, text));
}

function draw(nodes) {
  const { edges, width, height } = layOut(nodes);
  const arrow = svg("marker", { id: "arrow", markerWidth: 5, markerHeight: 5, refX: 1, refY: 2.5, orient: "auto" },
    svg("path", { d: "M0 0L5 2.5L0 5Z" }));
  const root = svg("svg", { width, height, viewBox: `0 0 ${width} ${height}` }, arrow, nodes.map(box));
  for (const edge of edges) root.prepend(edgePath(edge));
  return root;
}

function drawing(nodes) {
  const frame = html("div.drawing.scroll", { tabindex: 0, role: "group", "aria-label": "The graph" });
  let start = 0;
  const pages = pager((step) => {
    start += step * PAGE;
    show();
  });

  function show() {
    const end = Math.min(start + PAGE, nodes.length);
    pages.set(`Nodes ${count(start + 1)} to ${count(end)}`, start === 0, end === nodes.length);
    put(frame, draw(pageOf(nodes, start)));
    requestAnimationFrame(() => {
      frame.scrollTop = 0;
      frame.querySelector(".node").scrollIntoView({ block: "nearest", inline: "center" });
    });
  }

  show();
  const fit = html("input", { type: "checkbox", oninput: () => frame.classList.toggle("fitted") });
  return [html("div.row", {}, pages.node, html("label.push", {}, fit, "Fit")), frame];
}

const some = (names) => names.slice(0, MOST_NAMES).join(", ")
  + (names.length > MOST_NAMES ? ` and ${count(names.length - MOST_NAMES)} more` : "");

async function detail(name, signal) {
  const path = `v1/graphs/${encodeURIComponent(name)}`;
  if (/^\.\.?$/.test(name)) return note("A browser cannot put this name in a URL.");
  const [graph, dot] = await Promise.all([get(path, signal), request(`${path}?format=dot`, { signal })]);
  const nodes = parse(await dot.text());
  const source = graph.program ?? [graph.nodes ?? []].flat().map((node) => JSON.stringify(node)).join("\n");
  return [
    facts({
      "free names": some(graph.free) || "none",
      outputs: some(graph.outputs) || "none",
      nodes: count(nodes.length),
      version: graph.version,
    }),
    nodes.length > 0 && drawing(nodes),
    source.length > 0 && html("details", {}, html("summary", {}, "Source"),
      html("pre", {}, source.slice(0, MOST_SOURCE), source.length > MOST_SOURCE && "…")),
  ];
}

export const graphs = (root, lifetime) => browser(root, lifetime, {
  kind: "graphs",
  summary: (graph) => `${some(graph.free)} → ${some(graph.outputs)}`,
  detail,
  advice: curl("PUT", "v1/graphs/fit", "loss = mean((x @ W - y) ** 2)"),
});
