// A model's weights, with their intervals.

import { figure } from "./format.js";
import { useGet } from "./hooks.js";
import { Section, Table, useLongList } from "./parts.js";
import { linesOf, scaleNote } from "./terms.js";
import { html, useMemo, useState } from "./view.js";

const DAY_MS = 86_400_000;
const ORDERS = { term: "By term", size: "By size", name: "By name" };
const byName = new Intl.Collator("en", { numeric: true }).compare;
const sizeOf = ({ weight }) => Math.max(...[weight].flat().map(Math.abs));

function sorted(lines, order, model) {
  if (order === "size") return lines.toSorted((one, other) => sizeOf(other) - sizeOf(one));
  if (order === "name") return lines.toSorted((one, other) => byName(one.label, other.label));
  const ranks = new Map([...new Set([...(model.terms ?? []).map((term) => term.name), ...lines.map((line) => line.term)])].map((name, at) => [name, at]));
  return lines.toSorted((one, other) => ranks.get(one.term) - ranks.get(other.term));
}

function noteOf({ note, column }) {
  if (!column) return note;
  if (column.type === "number") return `an empty cell counts as ${figure(column.fill)}`;
  return `for each day since 1970; an empty cell counts as ${new Date(column.fill * DAY_MS).toISOString().slice(0, 10)}`;
}

const hasWords = (model) => model.columns.some(({ type }) => type === "text");

function howToScore(model) {
  const offsets = (model.terms ?? []).flatMap(({ name }) => name.match(/^offset\((.*)\)$/s)?.[1] ?? []);
  return [
    `A row's score is the sum of ${["the bias", ...offsets].join(", ")} and its terms.`,
    "A number adds its weight times its value, in the column's units, and a level adds its weight.",
    Object.keys(model.weights).some((name) => /^s\(.*\)@/s.test(name)) &&
      "A weight with @ is what a curve adds at that value; between two of them, it runs straight.",
    hasWords(model) && "A word adds its weight times its TF-IDF in the text.",
  ].filter(Boolean).join(" ");
}

export function Weights({ model }) {
  const [order, setOrder] = useState(hasWords(model) ? "size" : "term");
  const [chosenClass, setClass] = useState(1);
  const lines = useMemo(() => sorted(linesOf(model), order, model), [model.id, order]);
  const list = useLongList(lines, (line) => [line.label, ...(line.pooled ?? [])].join("\n"), "weights", 100);
  const { data: summary } = useGet(`/v1/models/${model.id}/summary`);
  const isByClass = Array.isArray(model.bias);
  const own = (value) => (isByClass && value ? value[chosenClass] : value);
  const hasIntervals = Boolean(summary?.standard_errors);

  function row(line, estimate = line.name && summary?.weights[line.name]) {
    const [interval, p] = [own(estimate?.interval), own(estimate?.p_value)];
    return html`<tr>
      <td>${line.label} <span class="hint">${noteOf(line)}</span></td>
      <td class="number">${figure(own(line.weight))}</td>
      ${hasIntervals &&
      html`<td class="number">${interval && interval.map((end) => figure(end, 3)).join(" to ")}</td>
        <td class="number">${p == null ? "" : p < 0.001 ? "< 0.001" : figure(p, 2)}</td>`}
    </tr>`;
  }

  const headers = ["Name", "Weight", ...(hasIntervals ? ["95% interval", "p-value"] : [])];
  const groups = order === "term" ? [...Map.groupBy(list.shown, (line) => line.term)] : [["", list.shown]];
  const group = ([term, members]) => html`<tbody key=${term}>
    ${term && (members.length > 1 || members[0].label !== term) && html`<tr><th scope="rowgroup" colspan=${headers.length}>${term}</th></tr>`}
    ${members.map((line) => row(line))}
  </tbody>`;
  const choices = (texts, chosen) => Object.entries(texts).map(([value, text]) => html`<option value=${value} selected=${value === String(chosen)}>${String(text)}</option>`);
  const controls = html`<div class="row">
    ${list.search}
    ${isByClass && html`<select aria-label="Class" onChange=${({ target }) => setClass(Number(target.value))}>${choices(model.classes, chosenClass)}</select>`}
    <select aria-label="Sort weights" onChange=${({ target }) => setOrder(target.value)}>${choices(ORDERS, order)}</select>
  </div>`;
  return html`<${Section} title="Weights" id="weights" beside=${controls}>
    <${Table} class="weights" label="Weights" headers=${headers} numbers=${1}>
      <tbody>${row({ label: "(bias)", weight: model.bias }, summary?.bias)}</tbody>
      ${groups.map(group)}
    <//>
    ${list.more}
    <p class="quiet">
      ${howToScore(model)}${scaleNote(model)}
      ${model.classes && ` A higher score favours “${model.classes[isByClass ? chosenClass : 1]}”.`}
      ${summary?.reason && ` ${hasIntervals ? "Some intervals" : "Intervals"} are missing: ${summary.reason}`}
    </p>
  <//>`;
}
