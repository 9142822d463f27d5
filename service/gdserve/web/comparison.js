// Jobs side by side: the options in which they differ, their results, and their curves on one plot.

import { get, isUnfinished } from "./api.js";
import { Chart } from "./chart.js";
import { asText, count, figure, fileOf, labelOf, shortId, wordFor } from "./format.js";
import { useLoad } from "./hooks.js";
import { Button, Problem, Section, Status, Table } from "./parts.js";
import { isOnLogScale, transformOf } from "./terms.js";
import { html, useMemo, useState } from "./view.js";

const MOST_WEIGHTS = 50;

/** Every one of the first epochs, where most happens, and a sample of the others. */
async function withEpochs(id) {
  const path = `/v1/jobs/${id}`;
  const job = await get(path); // first, so that an ended job has all its epochs
  const { items, has_more } = await get(`${path}/metrics`);
  const later = has_more ? (await get(`${path}/metrics?sample=true&after=${items.at(-1).epoch}`)).items : [];
  return { ...job, epochs: [...items, ...later] };
}

/** A row for each name that any job has a value for. Values on the log scale get rows of their own. */
function rowsOf(jobs, valuesOf, title, write, isInLogs) {
  const titled = (job) => ([name, value]) => [title(name) + (isInLogs?.(job) ? " (log scale)" : ""), value];
  const values = jobs.map((job) => new Map(Object.entries(valuesOf(job) ?? {}).slice(0, 1000).map(titled(job))));
  const titles = [...new Set(values.flatMap((own) => [...own.keys()]))];
  return titles.map((one) => [one, ...values.map((own) => (own.get(one) == null ? "–" : write(own.get(one))))]);
}

function rows(jobs) {
  const differs = ([, ...own]) => new Set(own).size > 1;
  const isOfTraining = ([title]) => !title.includes("validation");
  const weight = (value) => [value].flat().map((one) => figure(one)).join(", ");
  return [
    ["Dataset", ...jobs.map((job) => html`<a href="#${job.dataset_id}">${fileOf(job)}</a> <span class="hint">${job.dataset_id.slice(-6)}</span>`)],
    ["Status", ...jobs.map((job) => html`<${Status} status=${job.status} />`)],
    ...rowsOf(jobs, (job) => job.hyperparameters, labelOf, (value) => (typeof value === "number" ? figure(value) : asText(value))).filter(differs),
    ["Epochs run", ...jobs.map((job) => count(job.progress.epochs_run))],
    ...rowsOf(jobs, (job) => job.model?.held_out?.metrics, (name) => `Held-out ${wordFor(name)}`, figure),
    ...rowsOf(jobs, (job) => job.model?.metrics ?? { loss: job.progress.loss }, (name) => `Training ${wordFor(name)}`, figure, transformOf).filter(isOfTraining),
    ...rowsOf(jobs, (job) => job.model?.weights, (name) => `Weight of ${name}`, weight, isOnLogScale).slice(0, MOST_WEIGHTS),
  ].map((row, at) => [at, ...row]);
}

export function Comparison({ ids, onGone, onClear }) {
  const [chosen, setMetric] = useState("loss");
  const one = (id) => withEpochs(id).catch((problem) => (problem.status === 404 ? onGone(id) : Promise.reject(problem)));
  const load = async () => (await Promise.all(ids.map(one))).filter(Boolean);
  const { data: jobs, error } = useLoad(ids.join(), load, { pause: (all) => all.some(isUnfinished) && 1000, follows: true, lingers: true });
  const metrics = [...new Set(jobs?.flatMap((job) => Object.keys(job.epochs[0] ?? {})))].filter((name) => name !== "epoch");
  const metric = metrics.includes(chosen) ? chosen : "loss";
  const curve = (job) => ({ name: shortId(job), x: job.epochs.map((item) => item.epoch), y: job.epochs.map((item) => item[metric] ?? null) });
  const curves = useMemo(() => jobs?.filter((job) => job.epochs.length).map(curve), [jobs, metric]);
  const beside = html`<div class="row">
    <select aria-label="Curve" onChange=${({ target }) => setMetric(target.value)}>
      ${metrics.map((name) => html`<option value=${name} selected=${name === metric}>${labelOf(name)}</option>`)}
    </select>
    <${Button} onPress=${onClear}>Clear<//>
  </div>`;
  return html`<${Section} title="Comparison" id="comparison" beside=${beside}>
    <${Problem} error=${error} />
    ${jobs &&
    html`<${Chart} curves=${curves} label=${wordFor(metric)} />
      <${Table} class="whole" label="Comparison" headers=${["Job", ...jobs.map((job) => html`<a href="#${job.id}">${shortId(job)}</a>`)]} rows=${rows(jobs)} />`}
  <//>`;
}
