// A fitted model: how good it is, what matters in it, and what can be done with it.

import { request, save } from "./api.js";
import { reworded } from "./fields.js";
import { counted, figure, fileOf, labelOf, moment, shortId, titleOf } from "./format.js";
import { useAttempt } from "./hooks.js";
import { Bars, Button, Notices, Problem, Section, Table, useLongList } from "./parts.js";
import { Plot } from "./plot.js";
import { Predict } from "./predict.js";
import { nameModel } from "./records.js";
import { Scoring } from "./scoring.js";
import { html } from "./view.js";
import { Weights } from "./weights.js";

const EXPORTS = { ONNX: "/export/onnx", SQL: "/export/sql", JSON: "" };
const HELD_OUT = {
  leave_one_out: "each judged by the weights that the others give",
  folds: "each judged by a model of the other folds",
  validation: "kept out of training",
  before_update: "judged by the model as it was before them",
};
const FIRST = ["auc", "accuracy", "r2", "mae", "rmse"];

export function HeldOut({ model }) {
  const { held_out: held } = model;
  if (!held) {
    return html`<p class="quiet">No rows were held out, so nothing tells how it does on new ones. Under “More options”, set a share to hold out.</p>`;
  }
  const names = [...new Set([...FIRST.filter((name) => name in held.metrics), ...Object.keys(held.metrics)])];
  const line = (title, metrics) => [title, title, ...names.map((name) => figure(metrics[name], 3))];
  const alt = model.classes?.length === 2 ? "The ROC curve and the calibration" : "Predicted against actual";
  return html`
    <${Table} class="quality" label="Held-out quality" headers=${["On held-out rows", ...names.map(labelOf)]} numbers=${1}
      rows=${[line("This model", held.metrics), line("Baseline", held.baseline)]} />
    <p class="quiet">${counted(held.rows, "row")}, ${HELD_OUT[held.method]}. The baseline ignores all columns.</p>
    <${Plot} path="/v1/models/${model.id}/plots/quality.svg" alt="${alt}, on held-out rows" />`;
}

function Terms({ model }) {
  const list = useLongList(model.terms, (term) => term.name, "terms", 12);
  const { formula } = model.hyperparameters;
  return html`<${Section} title="What matters" id="terms" beside=${list.search}>
    ${formula && html`<p class="quiet">The formula is <code>${formula}</code></p>`}
    <${Bars} label="Terms" headers=${["Term", "Mean size of its part in a score"]} items=${list.shown.map((term) => [term.name, term.importance])} />
    ${list.more}
    <div class="panels" tabindex="0" role="group" aria-label="Plots of the terms"><${Plot} path="/v1/models/${model.id}/plots/terms.svg" alt="What each of the most important terms adds to the score" /></div>
  <//>`;
}

function Exports({ model }) {
  const { attempt, error } = useAttempt();
  const download = ([form, path]) => {
    const work = async () => save((await request("GET", `/v1/models/${model.id}${path}`)).response, `${model.id}.${form.toLowerCase()}`);
    return html`<${Button} aria-label="Download ${form}" onPress=${() => attempt(work)}>${form}<//>`;
  };
  return html`<${Section} title="Take it away">
    <div class="row"><span class="quiet">Download</span>${Object.entries(EXPORTS).map(download)}</div>
    <div class="row">
      <span class="quiet">${model.names.length ? `Callers know it as ${model.names.join(", ")}.` : "With a name, callers need no id."}</span>
      <${Button} onPress=${() => attempt(() => nameModel(model))}>Give it a name<//>
    </div>
    <${Problem} error=${error} />
  <//>`;
}

export const ModelDetails = ({ model, schemas }) => html`
  ${model.terms?.length > 0 && html`<${Terms} model=${model} />`}
  <${Weights} model=${model} />
  <div class="pair">
    <${Predict} model=${model} schemas=${schemas.all} />
    <div class="stack"><${Scoring} model=${model} schemas=${schemas.reading} /><${Exports} model=${model} /></div>
  </div>`;

export const Model = ({ model, schemas }) => html`
  <${Section} title=${titleOf(model)} id="opened">
    <p class="quiet">${fileOf(model)} · ${moment(model.created_at)} · model ${shortId(model)} · <a href="#${model.job_id}">its job</a></p>
    <${HeldOut} model=${model} />
    <${Notices} notices=${model.notices.map((notice) => reworded(notice, schemas.all))} />
  <//>
  <${ModelDetails} model=${model} schemas=${schemas} />`;
