// One job: its status, its model, and the options that made it.

import { change, isUnfinished } from "./api.js";
import { TrainCommand } from "./curl.js";
import { Epochs, isTextbook } from "./epochs.js";
import { asTexts, reworded } from "./fields.js";
import { figure, fileOf, moment, optionsInWords, shortId, titleOf, wordFor } from "./format.js";
import { useAttempt } from "./hooks.js";
import { HeldOut, ModelDetails } from "./model.js";
import { Button, Notices, Problem, Section, Status } from "./parts.js";
import { html } from "./view.js";

const SHORT_MS = 3000; // a run that was over before anyone could watch it

function promotion({ promoted, comparison, options }) {
  if (!promoted || !comparison) return [];
  const figures = `${figure(comparison.model)} against ${figure(comparison.holder)}`;
  return [{ message: `The name ${options.name} has moved to this model, whose ${wordFor(comparison.metric)} is ${figures}.` }];
}

export function Job({ job, error, dataset, schemas, isFresh, onTrain }) {
  const { attempt, error: refusal } = useAttempt();
  const { model, options } = job;
  const cancel = () => attempt(() => change("POST", `/v1/jobs/${job.id}/cancel`));
  const rate = job.error?.learning_rate;
  const again = () => onTrain(asTexts({ ...options, learning_rate: rate }));
  const beside = html`<div class="row">
    <span role="status" id="job-status"><${Status} status=${job.status} /></span>
    ${isUnfinished(job) && html`<${Button} onPress=${cancel}>Cancel<//>`}
  </div>`;
  const own = job.notices.filter(({ code }) => !dataset?.notices.some((notice) => notice.code === code));
  const isShort = new Date(job.finished_at) - new Date(job.started_at) < SHORT_MS;
  const epochs = html`<${Epochs} key="epochs" job=${job} playsAtOnce=${isFresh && isShort && isTextbook(job) && job.status === "succeeded"} />`;
  const leadsWithEpochs = isTextbook(job) || !model;
  return html`
    <${Section} title=${titleOf(job)} beside=${beside} id="opened">
      <p class="quiet">${fileOf(job)} · ${optionsInWords(options)} · ${moment(job.created_at)} · job ${shortId(job)}</p>
      <${Problem} error=${error ?? refusal} />
      <${Problem} message=${job.error && reworded(job.error, schemas.all).message}>
        ${rate && dataset && html`<${Button} onPress=${again}>Train again at the rate ${rate}<//>`}
      <//>
      ${model && html`<${HeldOut} model=${model} />`}
      ${job.status === "succeeded" && !model && html`<p class="quiet">Its model has been deleted.</p>`}
      <${Notices} notices=${[...own.map((notice) => reworded(notice, schemas.all)), ...promotion(job)]} />
      <details>
        <summary>This job with curl</summary>
        <${TrainCommand} dataset=${dataset ?? { id: job.dataset_id }} options=${asTexts(options)} />
      </details>
    <//>
    ${leadsWithEpochs && epochs}
    ${model && html`<${ModelDetails} model=${model} schemas=${schemas} />`}
    ${!leadsWithEpochs && epochs}`;
}
