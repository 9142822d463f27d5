// The address names a dataset, a job or a model. The form always belongs to that one's data and options.

import { asForm, changed, isUnfinished, post } from "./api.js";
import { Data, Preview, unused } from "./data.js";
import { useSchemas } from "./fields.js";
import { History } from "./history.js";
import { keepFocus, useAddress, useAttempt, useGet } from "./hooks.js";
import { Job } from "./job.js";
import { Model } from "./model.js";
import { formOf, usualTarget } from "./options.js";
import { Button, Problem, Section } from "./parts.js";
import { Training } from "./training.js";
import { useUpload } from "./upload.js";
import { html, render, useEffect, useRef, useState } from "./view.js";

const WATCHING = { headers: { prefer: "wait=0.3" }, pause: (job) => isUnfinished(job) && 300, follows: true };

const Welcome = () => html`<${Section} title="Watch a model learn">
  <p class="quiet">Give it a table and name the column to predict. Its quality, its curves and its weights appear here.</p>
<//>`;

const PLACES = { Quality: "opened", Terms: "terms", Weights: "weights", Predict: "predict", Score: "scoring", Epochs: "epochs", History: "history" };

function Places({ hasEpochs }) {
  function goTo(id) {
    document.querySelector(`#${id} h2`)?.focus({ preventScroll: true });
    document.getElementById(id)?.scrollIntoView();
  }
  const places = Object.entries(PLACES).filter(([, id]) => hasEpochs || id !== "epochs");
  return html`<nav aria-label="On this page">${places.map(([text, id]) => html`<${Button} aria-label="Go to ${text}" onPress=${() => goTo(id)}>${text}<//>`)}</nav>`;
}

function useOpened() {
  const id = useAddress();
  const kind = id.split("_")[0];
  const job = useGet(kind === "job" && `/v1/jobs/${id}`, WATCHING);
  const model = useGet(kind === "mdl" && `/v1/models/${id}`, { follows: true });
  const itsJob = useGet(model.data && `/v1/jobs/${model.data.job_id}`);
  const origin = job.data ?? itsJob.data ?? (itsJob.error && { ...model.data, options: {} }); // a model outlasts its job
  const datasetId = useRef(); // it stays while the next record loads, so that the form does too
  datasetId.current = kind === "ds" || !id ? id : ((job.data ?? model.data)?.dataset_id ?? datasetId.current);
  const dataset = useGet(datasetId.current && `/v1/datasets/${datasetId.current}`, { follows: true });
  return { id, kind, job: job.data, model: model.data, origin, error: job.error ?? model.error, dataset };
}

function Workbench() {
  const { id, kind, job, model, origin, error, dataset: { data: dataset, error: datasetError } } = useOpened();
  const [schemas, upload, training] = [useSchemas(), useUpload("/v1/datasets"), useAttempt()];
  const [draft, setDraft] = useState({});
  const made = useRef(); // by this page, last
  const firstId = useRef(id);

  const options = draft.datasetId === dataset?.id ? draft.options : { target: dataset && usualTarget(dataset) };
  const setOptions = (changes) => (setDraft({ datasetId: dataset.id, options: changes }), training.clear());

  useEffect(() => {
    if (origin) setDraft({ datasetId: origin.dataset_id, options: formOf(origin) });
    training.clear();
  }, [origin?.id]);
  useEffect(() => {
    const isShown = (job ?? model ?? dataset)?.id === id;
    if (!isShown || id === firstId.current) return;
    firstId.current = null;
    document.querySelector(kind === "ds" ? "#training select" : "#opened h2")?.focus({ preventScroll: true });
    document.querySelector(kind === "ds" ? id !== made.current && "#first-rows" : "#opened")?.scrollIntoView({ block: "start" });
  }, [id, (job ?? model ?? dataset)?.id]);

  function open(record, isReplacement) {
    made.current = record.id;
    location[isReplacement ? "replace" : "assign"](`#${record.id}`);
    changed();
  }

  function onDataset(stored, presets, isReplacement) {
    if (presets.target) setDraft({ datasetId: stored.id, options: presets });
    training.clear();
    open(stored, isReplacement);
  }

  function onTrain(chosen) {
    if (upload.isBusy) return;
    unused.delete(dataset.id);
    training.attempt(async () => open(await post("/v1/jobs", asForm({ dataset_id: dataset.id, ...chosen }))));
  }

  const form = { options, setOptions, job: origin };
  return html`
    <div class="stack">
      <${Data} dataset=${dataset} error=${datasetError} upload=${upload} schemas=${schemas.reading} onDataset=${onDataset} form=${form} />
      ${dataset && schemas.job.target &&
      html`<${Training} key=${dataset.id} dataset=${dataset} schemas=${schemas} training=${training} onTrain=${onTrain} isWaiting=${upload.isBusy} ...${form} />`}
    </div>
    <div class="stack">
      ${(model ?? job?.model) && html`<${Places} hasEpochs=${Boolean(job)} />`}
      ${!id && html`<${Welcome} />`}
      ${kind === "ds" && dataset && html`<${Preview} dataset=${dataset} />`}
      ${!job && html`<${Problem} error=${error} />`}
      ${job && html`<${Job} key=${id} ...${{ job, error, dataset, schemas, onTrain }} isFresh=${id === made.current} />`}
      ${model && html`<${Model} key=${id} model=${model} schemas=${schemas} />`}
      <${History} />
    </div>`;
}

const main = document.querySelector("main");
render(html`<${Workbench} />`, main);
keepFocus(main);
