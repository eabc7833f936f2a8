// Making elements. A string among the children is always text: nothing here parses markup.

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(node.style, value); // the policy forbids the attribute
    else if (value !== false && value != null) node.setAttribute(key, value);
  }
  return put(node, children);
}

/** Replaces the children. Lists are flattened, and `false` and `null` are left out. */
export function put(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((c) => c !== false && c != null));
  return node;
}

/** As in `html("p.muted", {title: "..."}, "text", child)`. */
export function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const note = (text) => html("p.muted", {}, text);
export const section = (title, ...children) =>
  html("section.stack.tight", {}, html("h3", {}, title), children);

/** Labelled values, without those that are undefined. */
export function facts(values) {
  const fact = ([label, value]) =>
    value !== undefined && html("div", {}, html("dt", {}, label), html("dd", {}, value));
  return html("dl.facts", {}, Object.entries(values).map(fact));
}

export function failure({ code, message, at }) {
  return html("p.failure", { role: "alert" },
    html("strong", {}, code ?? "error"), " ", message, at && html("span.muted", {}, ` (${at})`));
}

/** Returns a function that fills `node` with what `make(signal)` gives, or with its error. Each
 * call aborts the one before, so a slow answer never covers a newer one. */
export function pane(node, lifetime) {
  let latest;
  return async (make) => {
    latest?.abort();
    latest = new AbortController();
    const signal = AbortSignal.any([lifetime, latest.signal]);
    node.ariaBusy = true;
    const content = await make(signal).catch(failure);
    if (signal.aborted) return;
    if (content !== undefined) put(node, content);
    node.ariaBusy = false;
  };
}

/** Previous and next buttons. They are never `disabled`, which would drop the keyboard's focus. */
export function pager(turn) {
  const button = (text, step) => html("button", {
    onclick: (event) => event.target.ariaDisabled === "true" || turn(step),
  }, text);
  const previous = button("Previous", -1), next = button("Next", 1), label = html("span.muted");
  const node = html("div.row", { hidden: true }, previous, next, label);
  return {
    node,
    set(text, isFirst, isLast) {
      put(label, text);
      previous.ariaDisabled = isFirst;
      next.ariaDisabled = isLast;
      node.hidden = isFirst && isLast;
    },
  };
}
