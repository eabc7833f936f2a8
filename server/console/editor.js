// A text area that grows with its text, numbers its lines, and can mark a place in them.
import { html, put } from "./dom.js";

/** The daemon counts columns from 1, in code points. The mark covers the word that starts there. */
function marked(line, column) {
  const characters = [...line], rest = characters.slice(column - 1).join("");
  const [word] = rest.match(/^([\p{L}\d_.]+|\*\*|.?)/u);
  return [characters.slice(0, column - 1).join(""), html("mark", {}, word || " "),
    rest.slice(word.length)];
}

export function editor(name, label, onInput) {
  const copy = html("div.copy", { "aria-hidden": "true" });
  const area = html("textarea", {
    name, "aria-label": label, rows: 1, spellcheck: "false", autocapitalize: "off",
    oninput: () => {
      mark();
      onInput();
    },
  });

  /** With no place, it clears the mark. */
  function mark(line, column) {
    put(copy, area.value.split("\n").map((text, index) =>
      html("div", {}, index + 1 === line ? marked(text, column) : text)));
    area.ariaInvalid = Boolean(line);
  }

  return {
    node: html("div.editor", {}, copy, area),
    mark,
    get value() {
      return area.value;
    },
    set value(text) {
      area.value = text;
      mark();
    },
  };
}
