// A dataset's columns: their types, and which are used.

import { AS_THEY_ARE, withOption } from "./fields.js";
import { count, counted, figure } from "./format.js";
import { overruled, requestOf, rolesOf } from "./options.js";
import { Button, Table, useLongList } from "./parts.js";
import { html, useRef } from "./view.js";

const TYPES = ["number", "category", "date"];
const LEFT_OUT = /['"] was left out/;

function values(column) {
  const bound = (value) => (typeof value === "number" ? figure(value, 4) : value);
  const range = column.min == null ? null : `${bound(column.min)} to ${bound(column.max)}`;
  const empty = column.missing && `${count(column.missing)} empty`;
  return [column.levels ? counted(column.levels, "level") : range, empty].filter(Boolean).join(", ");
}

/** Whether a job would leave a column out by itself, as the jobs opened so far tell. */
function useLeftOut(job, kind) {
  const { current: reasons } = useRef(new Map());
  for (const { message, columns } of job?.notices ?? []) {
    if (LEFT_OUT.test(message)) for (const name of columns) reasons.set(name, message.replaceAll("`", ""));
  }
  if (job?.model && !["features", "formula", "warm_start"].some((name) => job.options[name])) {
    for (const { name } of job.model.columns) reasons.delete(name);
  }
  // Finding curves and pairs finds words too.
  return (name) => reasons.has(name) && !(kind === "auto" && reasons.get(name).includes(`text(${name})`));
}

/** `job` is the open one. The columns that it left out by itself would be left out again, so they are not ticked. */
export function Columns({ dataset, retype, options, setOptions, job }) {
  const list = useLongList(dataset.columns, (column) => column.name, "columns", 50);
  const isLeftOut = useLeftOut(job?.dataset_id === dataset.id ? job : null, options.kind);
  const names = dataset.columns.map((column) => column.name);
  const roles = rolesOf(requestOf(options));
  const hasTicks = !overruled(options).includes("features");
  const [excluded, features] = [new Set(options.exclude), options.features && new Set(options.features)];
  const isUsed = (name) => !roles.has(name) && (features ? features.has(name) : !excluded.has(name) && !isLeftOut(name));

  /** Only `features` overrules the job, but it does so for every column that it names. */
  function setUsed(used, asTheyAre) {
    const kept = new Set(used);
    const unused = names.filter((name) => !kept.has(name) && !roles.has(name) && (!isLeftOut(name) || excluded.has(name)));
    const mustName = asTheyAre && used.length > 0;
    setOptions(withOption(withOption(options, "features", mustName && used), "exclude", !mustName && unused));
  }

  function use(columns, isWanted) {
    const changed = new Set(columns.map((column) => column.name).filter((name) => !roles.has(name)));
    const used = names.filter((name) => (changed.has(name) ? isWanted : isUsed(name)));
    const wasAskedFor = features && !options.features.some(isLeftOut);
    setUsed(used, wasAskedFor || used.some(isLeftOut));
  }

  function row(column) {
    const { name } = column;
    const note = roles.get(name) ?? (hasTicks && isLeftOut(name) && !isUsed(name) && "left out by the job");
    const box = hasTicks && html`<input type="checkbox" aria-label="Use ${name}" checked=${isUsed(name)} disabled=${roles.has(name)}
      onChange=${({ target }) => use([column], target.checked)} />`;
    const type = html`<select aria-label="Type of ${name}" value=${column.type} onChange=${({ target }) => retype(name, target.value)}>
      ${TYPES.map((one) => html`<option value=${one}>${one}</option>`)}
    </select>`;
    const about = html`${name} ${note && html`<span class="status">${note}</span>`}<div class="hint">${values(column)}</div>`;
    return [name, box, about, retype ? type : column.type];
  }

  return html`
    ${list.search &&
    html`<div class="row">
      ${list.search}
      <${Button} aria-label="Use all" isOff=${!hasTicks} onPress=${() => use(list.found.filter(({ name }) => !isLeftOut(name)), true)}>All<//>
      <${Button} aria-label="Use none" isOff=${!hasTicks} onPress=${() => use(list.found, false)}>None<//>
    </div>`}
    <${Table} class="columns" label="Columns" headers=${["Use", "Column", "Type"]} rows=${list.shown.map(row)} />
    ${list.more}
    ${hasTicks &&
    html`<div>
      <label><input type="checkbox" checked=${Boolean(features)} onChange=${({ target }) => setUsed(names.filter(isUsed), target.checked)} /> ${AS_THEY_ARE}</label>
      ${features && html`<p class="hint">None is left out, no rare levels share a weight, and no numbers are taken for codes.</p>`}
    </div>`}`;
}
