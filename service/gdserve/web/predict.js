// A form to try one row, and why it got its prediction.

import { post } from "./api.js";
import { Command } from "./curl.js";
import { reworded } from "./fields.js";
import { figure, percent } from "./format.js";
import { useAttempt } from "./hooks.js";
import { Bars, Button, Form, Notices, Problem, Section, useLongList } from "./parts.js";
import { levelsOf, linesOf, scaleNote } from "./terms.js";
import { html, useId, useMemo, useState } from "./view.js";

const LISTED_LEVELS = 1000;
const REASONS = 10;
const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** Any other spelling, such as 7,25, goes as typed: the server reads it as it would in a file, or says why not. */
function cellOf(column, typed = "") {
  const text = column.type === "date" ? typed.replace(/^T.*|T$/, "") : typed.trim();
  return column.type === "number" && PLAIN_NUMBER.test(text) && Number.isFinite(Number(text)) ? Number(text) : text || null;
}

function Cell({ model, lines, column, value = "", isFaulty, onChange }) {
  const id = useId();
  const levels = useMemo(() => column.type === "category" && levelsOf(model, lines, column), [column]);
  const common = { id, "aria-invalid": isFaulty ? "true" : undefined, onInput: ({ target }) => onChange(target.value) };
  let input = html`<input ...${common} autocomplete="off" value=${value} placeholder=${column.type === "number" ? figure(column.fill).replaceAll(",", "") : ""} />`;
  if (column.type === "date") {
    const [day, time = ""] = value.split("T");
    input = html`<div class="row">
      <input ...${common} type="date" value=${day} onInput=${({ target }) => onChange(`${target.value}T${time}`)} />
      <input type="time" aria-label="Time of day of ${column.name}" value=${time} onInput=${({ target }) => onChange(`${day}T${target.value}`)} />
    </div>`;
  } else if (levels && levels.length <= LISTED_LEVELS) {
    const option = (level) => html`<option value=${level} selected=${level === value}>${level || "(empty)"}</option>`;
    input = html`<select ...${common}>${["", ...levels].map(option)}</select>`;
  } else if (levels) {
    const matching = levels.filter((level) => level.toLowerCase().includes(value.toLowerCase())).slice(0, 100);
    input = html`<input ...${common} list="${id}-levels" autocomplete="off" value=${value} />
      <datalist id="${id}-levels">${matching.map((level) => html`<option value=${level} />`)}</datalist>`;
  }
  const label = column.type === "sparse" ? "Cells, such as 3:0.5 17:1" : column.name;
  return html`<div class="field ${["number", "category"].includes(column.type) ? "" : "wide"}"><label for=${id}>${label}</label>${input}</div>`;
}

function Answer({ model, path, body, found }) {
  const [prediction] = found.predictions;
  const place = found.classes?.indexOf(prediction);
  // Of several classes only differences count, so the reasons are those against the next likeliest.
  const scores = [found.scores[0]].flat();
  const rival = scores.indexOf(Math.max(...scores.filter((_, at) => at !== place)));
  const own = (value) => (Array.isArray(value) ? value[place] - value[rival] : value);
  const chance = found.probabilities && ` (${percent(found.probabilities[0][place])} likely)`;
  const range = found.intervals && ` (nine in ten lie from ${found.intervals[0].map((end) => figure(end)).join(" to ")})`;
  const parts = Object.entries(found.contributions[0]).map(([name, part]) => [name, Math.abs(own(part)) < 1e-12 ? 0 : own(part)]);
  parts.sort(([, one], [, other]) => Math.abs(other) - Math.abs(one));
  const rest = parts.length > REASONS ? [["all other terms", parts.slice(REASONS).reduce((sum, [, part]) => sum + part, 0)]] : [];
  const towards = found.classes && ` A higher score favours “${scores.length > 1 ? `${prediction}” over “${found.classes[rival]}` : found.classes[1]}”.`;
  return html`
    <p id="prediction">${model.target}: <b>${found.classes ? String(prediction) : figure(prediction, 6)}</b>${chance}${range}</p>
    <p class="quiet">An average row scores ${figure(own(found.base_value))}, and this one ${figure(own(found.scores[0]))}.${towards}${scaleNote(model)}</p>
    <${Bars} label="Why" headers=${["Term", "Moves the score by"]} items=${[...parts.slice(0, REASONS), ...rest]} />
    <${Notices} notices=${found.notices} />
    <${Command} path=${path} flags=${[["--data-raw", body]]} />`;
}

export function Predict({ model, schemas }) {
  const [typed, setTyped] = useState(new Map());
  const [answer, setAnswer] = useState();
  const { attempt, error, clear } = useAttempt();
  const lines = useMemo(() => linesOf(model), [model.id]);
  const list = useLongList(model.columns, (column) => column.name, "inputs", 24, 24);
  const cells = model.columns.map((column) => [column.name, cellOf(column, typed.get(column.name))]);
  const body = model.columns[0]?.type === "sparse" ? (cells[0][1] ?? "") : JSON.stringify([Object.fromEntries(cells)]);

  async function predict() {
    const plain = `/v1/models/${model.id}/predict?explain=true`;
    const ask = async (path) => setAnswer({ path, body, found: await post(path, body) });
    if (model.classes) return ask(plain);
    return ask(`${plain}&interval=0.9`).catch((problem) => (problem.code === "interval_unavailable" ? ask(plain) : Promise.reject(problem)));
  }

  // The server's advice is for files, and names options that this form lacks.
  const isOfNumber = ["ambiguous_number", "not_a_number"].includes(error?.code);
  const problem = isOfNumber ? `Write “${error.column}” as a plain number, such as 12345.6.` : reworded(error, schemas).message;
  const cell = (column) =>
    html`<${Cell} key=${column.name} ...${{ model, lines, column }} value=${typed.get(column.name)} isFaulty=${error?.column === column.name}
      onChange=${(value) => (setTyped((old) => new Map(old).set(column.name, value)), clear())} />`;
  return html`<${Section} title="Try a prediction" beside=${list.search} id="predict">
    <${Form} onSubmit=${() => attempt(predict)}>
      <div class="fields">${list.shown.map(cell)}</div>
      ${list.more}
      <div><${Button} type="submit" class="primary">Predict<//></div>
    <//>
    <${Problem} error=${error} message=${problem} />
    <div class="stack" aria-live="polite">${answer?.body === body && html`<${Answer} model=${model} ...${answer} />`}</div>
  <//>`;
}
