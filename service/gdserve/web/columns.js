// A dataset's columns: their types, and which are used.

import { withOption } from "./fields.js";
import { count, counted, figure } from "./format.js";
import { Button, Table, useLongList } from "./parts.js";
import { html } from "./view.js";

const TYPES = ["number", "category", "date"];
const ROLES = ["target", "weight_column", "group_column", "exposure_column", "offset_column"];

function values(column) {
  const bound = (value) => (typeof value === "number" ? figure(value, 4) : value);
  const range = column.min == null ? null : `${bound(column.min)} to ${bound(column.max)}`;
  const empty = column.missing && `${count(column.missing)} empty`;
  return [column.levels ? counted(column.levels, "level") : range, empty].filter(Boolean).join(", ");
}

/** `job` is the open one. The columns that it left out by itself would be left out again, so they are not ticked. */
export function Columns({ dataset, retype, options, setOptions, job }) {
  const list = useLongList(dataset.columns, (column) => column.name, "columns", 50);
  const names = dataset.columns.map((column) => column.name);
  const roles = new Map(ROLES.map((role) => [options[role], role.split("_")[0]]));
  const isFormula = Boolean(options.formula) && options.formula !== "auto";
  const isAlike = job?.model && job.dataset_id === dataset.id && job.model.target === options.target && (job.options.formula ?? "") === (options.formula ?? "");
  const inModel = isAlike && new Set(job.model.columns.map((column) => column.name));
  const [excluded, excludedBefore] = [new Set(options.exclude), new Set(job?.options.exclude)];
  const features = options.features && new Set(options.features);
  const isLeftOut = (name) => inModel && !inModel.has(name) && !excludedBefore.has(name) && !job.options.features;
  const isUsed = (name) => !roles.has(name) && (features ? features.has(name) : !excluded.has(name) && !isLeftOut(name));

  function use(columns, isWanted) {
    const changed = new Set(columns.map((column) => column.name).filter((name) => !roles.has(name)));
    const used = names.filter((name) => (changed.has(name) ? isWanted : isUsed(name)));
    // Only `features` overrules the job, or says that no more than these are meant.
    const mustName = used.length > 0 && (Boolean(features) || used.some(isLeftOut));
    const kept = new Set(used);
    const unused = names.filter((name) => !kept.has(name) && !roles.has(name) && (!isLeftOut(name) || excluded.has(name)));
    setOptions(withOption(withOption(options, "features", mustName && used), "exclude", !mustName && unused));
  }

  function row(column) {
    const { name } = column;
    const note = roles.get(name) ?? (isLeftOut(name) && !isUsed(name) && "left out by the job");
    const box = html`<input type="checkbox" aria-label="Use ${name}" checked=${isUsed(name)} disabled=${roles.has(name) || isFormula}
      onChange=${({ target }) => use([column], target.checked)} />`;
    const type = html`<select aria-label="Type of ${name}" onChange=${({ target }) => retype(name, target.value)}>
      ${TYPES.map((one) => html`<option selected=${one === column.type}>${one}</option>`)}
    </select>`;
    const about = html`${name} ${note && html`<span class="status">${note}</span>`}<div class="hint">${values(column)}</div>`;
    return [name, box, about, retype ? type : column.type];
  }

  return html`
    ${list.search &&
    html`<div class="row">
      ${list.search}
      <${Button} aria-label="Use all" isOff=${isFormula} onPress=${() => use(list.found.filter(({ name }) => !isLeftOut(name)), true)}>All<//>
      <${Button} aria-label="Use none" isOff=${isFormula} onPress=${() => use(list.found, false)}>None<//>
    </div>`}
    <${Table} class="columns" label="Columns" headers=${["Use", "Column", "Type"]} rows=${list.shown.map(row)} />
    ${list.more}`;
}
