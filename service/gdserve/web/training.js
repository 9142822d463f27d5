// The options of a job.

import { TrainCommand } from "./curl.js";
import { Field, reworded, withOption } from "./fields.js";
import { fileOf, moment } from "./format.js";
import { useGet } from "./hooks.js";
import { overruled, requestOf } from "./options.js";
import { Button, Form, Problem, Section } from "./parts.js";
import { html, useState } from "./view.js";

const KINDS = { lines: "Straight lines", auto: "Find curves and pairs", formula: "A formula" };
const SHOWN_ELSEWHERE = ["dataset_id", "target", "formula", "family", "method"];
const GROUPS = {
  "Gradient descent": ["epochs", "learning_rate", "optimizer", "momentum", "batch_size", "order", "schedule", "tolerance", "init", "standardize"],
  "Held-out rows": ["validation_fraction", "validation_dataset_id", "folds", "group_column", "time_column", "patience"],
  Penalties: ["l1", "l2", "search"],
  Columns: ["missing", "features", "exclude", "categorical", "baselines", "weight_column", "exposure_column", "offset_column", "fit_bias"],
  Classes: ["positive_class", "threshold", "class_weight"],
  "Names and updates": ["name", "promote", "warm_start", "metadata", "webhook_url"],
};

/** An option that no group names, such as a new one, goes into the last. */
function groupsOf(schemas) {
  const placed = new Set([...SHOWN_ELSEWHERE, ...Object.values(GROUPS).flat()]);
  return Object.entries({ ...GROUPS, Others: Object.keys(schemas).filter((name) => !placed.has(name)) });
}

/** For the options that name a record. */
function useStoredChoices(isNeeded) {
  const [datasets, models, names] = ["datasets", "models", "names"].map((kind) => useGet(isNeeded && `/v1/${kind}`, { follows: true }).data?.items ?? []);
  const choice = (record) => [record.id, `${fileOf(record)}, ${moment(record.created_at)}`];
  return { validation_dataset_id: datasets.map(choice), warm_start: [...names.map(({ name }) => name), ...models.map(choice)] };
}

export function Training({ dataset, schemas, options, setOptions, training, onTrain, isWaiting }) {
  const [isUnfolded, setUnfolded] = useState(false);
  const stored = useStoredChoices(isUnfolded);
  const { kind = "lines", warm_start: isWarm } = options;
  const [request, off] = [requestOf(options), overruled(options)];
  const hasFormula = kind === "formula" && !isWarm;
  const names = dataset.columns.map((column) => column.name);
  const { message, named } = reworded(training.error, schemas.all);
  const isOfFormula = hasFormula && (training.error?.code?.includes("formula") || training.error?.code === "unknown_column");
  const isOfTarget = request.target && training.error?.column === request.target;
  const shown = (name) => name in schemas.job && !["dataset_id", ...off].includes(name) && (name !== "formula" || hasFormula);
  const faulty = isOfFormula ? "formula" : (named.find(shown) ?? (isOfTarget && "target"));

  const field = (name, more) =>
    html`<${Field} key=${name} name=${name} schema=${schemas.job[name]} value=${options[name]} choices=${name.endsWith("_column") ? names : stored[name]}
      problem=${name === faulty && message} isSought=${name === faulty && training.error}
      decidedBy=${off.includes(name) && (isWarm ? "the warm start's model" : "the formula")}
      onChange=${(value) => setOptions(withOption(options, name, value))} ...${more} />`;

  function submit() {
    if (!hasFormula || options.formula?.trim()) return onTrain(request);
    training.attempt(() => Promise.reject({ message: "Write a formula, or choose another kind of model.", option: "formula" }));
  }

  const choice = ([value, text]) =>
    html`<label><input type="radio" name="kind" checked=${value === kind} onChange=${() => setOptions({ ...options, kind: value })} /> ${text}</label>`;
  const setIn = (group) => (group.some((name) => name in request) ? ` (${group.filter((name) => name in request).length} set)` : "");
  const groups = groupsOf(schemas.job);
  const formulaHint = "Such as `~ s(area) + log(lot) + zone * age`. `s()` makes a curve, and `*` a pair.";
  return html`<${Section} title="Train" id="training">
    <${Form} onSubmit=${submit}>
      <div class="fields">
        ${field("target", { choices: names, blank: false, hint: "", wide: true })}
        ${isWarm
          ? html`<p class="quiet wide">A warm start keeps the target and the columns of its model.</p>`
          : html`<fieldset class="wide"><legend>Model</legend>${Object.entries(KINDS).map(choice)}</fieldset>`}
        ${hasFormula && field("formula", { hint: formulaHint, wide: true })}
        ${["family", "method"].map((name) => field(name, { hint: "", blank: "as it suits", wide: name === faulty }))}
      </div>
      <details onToggle=${({ currentTarget }) => setUnfolded(currentTarget.open)}>
        <summary>More options${setIn(groups.flatMap(([, group]) => group))}</summary>
        ${groups.map(
          ([title, group]) => html`<details class="group">
            <summary>${title}${setIn(group)}</summary>
            <div class="stack">${group.map((name) => field(name))}</div>
          </details>`,
        )}
      </details>
      <${Button} type="submit" class="primary" isOff=${isWaiting || training.isBusy}>Train<//>
      ${isWaiting && html`<p class="quiet">Training can begin once the upload has ended.</p>`}
    <//>
    ${!faulty && html`<${Problem} error=${training.error} message=${message} />`}
    <${TrainCommand} dataset=${dataset} options=${request} />
  <//>`;
}
