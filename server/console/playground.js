// Running a program, and showing its results or where it went wrong.
import { curl, Failure, read, request, session } from "./api.js";
import { html, note, pane, put, section } from "./dom.js";
import { editor } from "./editor.js";
import { examples } from "./examples.js";
import { duration, type } from "./format.js";
import { picture } from "./picture.js";

const VERBS = ["run", "grad", "jacobian", "hessian", "shapes"];
const GROUPS = { outputs: "Values", grads: "Gradients", jacobian: "Jacobian", hessian: "Hessian" };
const BLANK = { program: "", inputs: "", verb: "run", wrt: "", outputs: "" };

const takesWrt = (verb) => verb !== "run" && verb !== "shapes";
const names = (text) => text.split(",").map((name) => name.trim()).filter(Boolean);

/** The inputs go as they were typed: JSON.parse would round an int64 and refuse a bare NaN. They
 * come last, and `inputsAt` is their place in the body's first line. */
function bodyOf({ program, inputs, verb, wrt, outputs }) {
  const keys = JSON.stringify({
    program,
    outputs: names(outputs).length ? names(outputs) : undefined,
    wrt: takesWrt(verb) ? names(wrt) : undefined,
  });
  const head = `${keys.slice(0, -1)},"inputs":`;
  return { text: inputs.trim() ? `${head}${inputs}}` : keys, inputsAt: [...head].length };
}

function result(name, tensor) {
  const title = html("div.row", {}, html("strong.mono", {}, name), html("code.muted", {}, type(tensor)));
  return html("div.stack.tight.result", {}, title, "data" in tensor && picture(tensor));
}

function results(reply) {
  const entries = (group) => Object.entries(reply[group]).flatMap(([name, value]) =>
    group === "hessian" ? Object.entries(value).map(([by, t]) => result(`${name}, ${by}`, t))
      : result(name, value));
  return Object.entries(GROUPS).map(([group, title]) =>
    group in reply && section(title, html("div.stack", {}, entries(group))));
}

function timing(reply) {
  const parts = (reply.headers.get("Server-Timing") ?? "").matchAll(/(plan|compute);dur=([\d.]+)/g);
  return note([...parts].map(([, what, ms]) => `${what} ${duration(ms / 1000)}`).join(" · "));
}

export function playground(root, lifetime) {
  const fields = {
    program: editor("program", "Program", save),
    inputs: editor("inputs", "Inputs, as JSON", save),
    verb: html("select", { name: "verb", oninput: save }, VERBS.map((v) => html("option", {}, v))),
    wrt: html("input", { name: "wrt", size: 8, spellcheck: "false", oninput: save }),
    outputs: html("input", { name: "outputs", size: 12, placeholder: "the last", spellcheck: "false", oninput: save }),
  };
  const values = () => Object.fromEntries(Object.keys(BLANK).map((key) => [key, fields[key].value]));
  const wrt = html("label", {}, "by", fields.wrt), command = html("pre.command");
  const output = html("div.card.stack", { id: "results", "aria-live": "polite" },
    note("Ctrl+Enter runs the program."));
  const show = pane(output, lifetime);

  function save() {
    const call = values();
    session.playground = JSON.stringify(call);
    wrt.hidden = !takesWrt(call.verb);
    put(command, curl("POST", `v1/${call.verb}`, bodyOf(call).text.replace(/\n */g, " ")));
  }

  function load(call) {
    for (const key in BLANK) fields[key].value = call[key] ?? BLANK[key];
    save();
  }

  /** Marks the error's place in its editor, and returns the error to show. */
  function locate(error, body) {
    const inProgram = /^program:(\d+):(\d+)$/.exec(error.at);
    const inBody = error.code === "bad_json" && /^line (\d+), column (\d+): (.*)/s.exec(error.message);
    if (inProgram) fields.program.mark(Number(inProgram[1]), Number(inProgram[2]));
    if (!inBody) return error;
    const line = Number(inBody[1]), column = inBody[2] - (line === 1 ? body.inputsAt : 0);
    fields.inputs.mark(line, column);
    return new Failure({ code: error.code, message: inBody[3], at: `inputs:${line}:${column}` });
  }

  const run = () => show(async (signal) => {
    const call = values(), body = bodyOf(call);
    fields.program.mark();
    fields.inputs.mark();
    const reply = await request(`v1/${call.verb}`, { method: "POST", body: body.text, signal })
      .catch((error) => Promise.reject(locate(error, body)));
    return [results(await read(reply)), timing(reply)];
  });

  const choice = html("select.push", {
    name: "example", "aria-label": "Examples",
    onchange: () => {
      load(examples[choice.value]);
      run();
    },
  }, html("option", { value: "", hidden: true }, "Examples"),
  examples.map(({ title }, value) => html("option", { value }, title)));

  const copy = navigator.clipboard && html("button.push", {
    type: "button", onclick: () => navigator.clipboard.writeText(command.textContent),
  }, "Copy");

  const submit = html("button.primary", { title: "Ctrl+Enter" }, "Run");
  const form = html("form.card.stack", {
    onsubmit: (event) => {
      event.preventDefault();
      // On a narrow screen the results are below the form.
      run().then(() => output.offsetTop > form.offsetTop && output.scrollIntoView());
    },
    onkeydown: (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      form.requestSubmit();
    },
  },
  html("div.stack.tight", {}, html("div.row", {}, html("h3", {}, "Program"), choice, submit),
    fields.program.node),
  section("Inputs", fields.inputs.node),
  html("div.row", {}, html("label", {}, "Verb", fields.verb), wrt, html("label", {}, "show", fields.outputs)),
  html("div.stack.tight", {}, html("div.row", {}, html("h3", {}, "The same call"), copy), command));

  put(root, html("div.halves", {}, form, output));
  const draft = session.playground; // which may be slow, so it does not run unasked
  load(draft ? JSON.parse(draft) : examples[0]);
  if (!draft) run();
}
