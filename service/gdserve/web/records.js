// How each kind of record is listed, and what can be done to it.

import { change, isUnfinished } from "./api.js";
import { ask } from "./dialog.js";
import { count, fileOf, headline, moment, optionsInWords, shortId, titleOf } from "./format.js";
import { Status } from "./parts.js";
import { html } from "./view.js";

const NAME = { label: "Name", maxlength: 100, pattern: String.raw`[\p{L}\p{N}_][\p{L}\p{N}_.\-]*`, title: "Letters, digits, _, . and -" };
const namePath = ({ name }) => `/v1/names/${encodeURIComponent(name)}`;

async function once(question, method, path, member) {
  const given = await ask(question);
  if (given !== null) await change(method, path, member && { [member]: given });
}

const remove = (path, what, note) => once({ title: `Delete ${what}?`, note, action: "Delete" }, "DELETE", path);

export function nameModel(model) {
  const note = "If another model has this name, it moves here.";
  return once({ title: "Name this model", note, field: NAME, action: "Name it" }, "PUT", `/v1/models/${model.id}/name`, "name");
}

const link = (id, title, ...about) => html`<a href="#${id}">${title}</a>${about.map((line) => html`<div class="hint">${line}</div>`)}`;

const historyOf = ({ history }) => html`<details>
  <summary>Since ${moment(history[0].since)}</summary>
  <ol>${history.map((entry) => html`<li><a href="#${entry.model_id}">${entry.model_id.slice(-6)}</a> from ${moment(entry.since)}${entry.rolled_back && ", rolled back"}</li>`)}</ol>
</details>`;

/** For each kind: its headers, and of a record its `label`, its `cells` and its `actions`. */
export const KINDS = {
  jobs: {
    headers: ["Job", "Held out", "Status"],
    label: (job) => `job ${shortId(job)}`,
    cells: (job) => [
      link(job.id, titleOf(job), `${fileOf(job)} · ${optionsInWords(job.options)}`, `${moment(job.created_at)} · ${shortId(job)}`),
      headline(job.model),
      html`<${Status} status=${job.status} />`,
    ],
    actions: (job) =>
      isUnfinished(job)
        ? { Cancel: () => change("POST", `/v1/jobs/${job.id}/cancel`) }
        : { Delete: () => remove(`/v1/jobs/${job.id}`, "this job", "Its model and its dataset stay.") },
  },
  datasets: {
    headers: ["Dataset", "Rows × columns"],
    label: fileOf,
    cells: (dataset) => [link(dataset.id, fileOf(dataset), moment(dataset.created_at)), `${count(dataset.rows)} × ${count(dataset.columns.length)}`],
    actions: (dataset) => ({
      Rename: () => {
        const field = { label: "File name", maxlength: 255, value: dataset.filename ?? "" };
        return once({ title: "Rename this dataset", field, action: "Rename" }, "PUT", `/v1/datasets/${dataset.id}/filename`, "filename");
      },
      Delete: () => remove(`/v1/datasets/${dataset.id}`, fileOf(dataset), "Its jobs and models stay, but cannot be run again."),
    }),
  },
  models: {
    headers: ["Model", "Held out", "Names"],
    label: (model) => `model ${shortId(model)}`,
    cells: (model) => [link(model.id, titleOf(model), `${fileOf(model)} · ${moment(model.created_at)} · ${shortId(model)}`), headline(model), model.names.join(", ")],
    actions: (model) => ({
      Name: () => nameModel(model),
      Delete: () => {
        if (model.names.length) throw new Error(`Callers know this model as ${model.names.join(", ")}. Delete that under Names first.`);
        return remove(`/v1/models/${model.id}`, "this model", "It can then no longer predict.");
      },
    }),
  },
  names: {
    headers: ["Name", "History"],
    label: ({ name }) => name,
    cells: (name) => [link(name.model_id, name.name, `model ${name.model_id.slice(-6)}`), historyOf(name)],
    actions: (name) => ({
      "Roll back": () => {
        const note = "Its callers get the model that had it before.";
        return once({ title: `Roll ${name.name} back?`, note, action: "Roll back" }, "POST", `${namePath(name)}/rollback`);
      },
      Rename: () => {
        const question = { title: `Rename ${name.name}`, note: "Callers must then use the new name.", field: { ...NAME, value: name.name }, action: "Rename" };
        return once(question, "PUT", `${namePath(name)}/name`, "name");
      },
      Delete: () => remove(namePath(name), `the name ${name.name}`, "Its models stay, but its callers get an error."),
    }),
  },
};
