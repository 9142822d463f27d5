// Takes a file, and shows how it was read.

import { json, request, save } from "./api.js";
import { Columns } from "./columns.js";
import { EXAMPLE_OPTIONS, exampleFile } from "./example.js";
import { asTexts, reworded } from "./fields.js";
import { counted, fileOf } from "./format.js";
import { useGet } from "./hooks.js";
import { Button, Notices, Problem, Section, Table } from "./parts.js";
import { DropArea, dropping, ReadingForm, UploadState } from "./upload.js";
import { html, useEffect } from "./view.js";

const PREVIEWED_COLUMNS = 50;
const files = new Map(); // by the id of the dataset, for as long as the page is open
export const unused = new Set(); // the datasets that this page uploaded, and has not trained on

/** `onDataset` gets each stored dataset, any options that suit it, and whether the open one is deleted in its favour. */
export function Data({ dataset, error, upload, schemas, onDataset, form }) {
  const take = (file, reading = {}, options = {}, replaced = null) =>
    upload.start(file, reading, async (reply) => {
      const stored = await json(reply);
      files.set(stored.id, file);
      unused.add(stored.id);
      const isReplacement = unused.delete(replaced);
      onDataset(stored, options, isReplacement);
      if (isReplacement) request("DELETE", `/v1/datasets/${replaced}`).catch(() => {});
    });
  useEffect(() => void Object.assign(document.body, dropping(take)));
  const file = files.get(dataset?.id);
  const readAgain = file && ((reading) => take(file, reading, form.options, dataset.id));
  const retype = (name, type) => readAgain(asTexts({ ...dataset.options, types: { ...dataset.options.types, [name]: type } }));
  const example = () => take(exampleFile(), {}, EXAMPLE_OPTIONS);
  const gone = error?.code === "dataset_not_found" ? "That dataset has been deleted. Choose a file to train again." : undefined;
  return html`<${Section} title="Data">
    <${DropArea} text="Drop a CSV, Excel, Parquet or JSON file" choose="Choose a file" take=${take}>
      <${Button} onPress=${example}>Use the example<//>
    <//>
    <${UploadState} upload=${upload} schemas=${schemas} />
    <${Problem} error=${error} message=${gone} />
    ${dataset &&
    html`<div class="stack" key=${dataset.id} inert=${upload.isBusy}>
      <p class="row spread">
        <span role="status"><a href="#${dataset.id}">${fileOf(dataset)}</a>: ${counted(dataset.rows, "row")}, ${counted(dataset.columns.length, "column")}</span>
        ${file?.isExample && html`<${Button} aria-label="Download the example" onPress=${() => save(file, file.name)}>Download<//>`}
      </p>
      <${Columns} dataset=${dataset} retype=${file && retype} ...${form} />
      <${Notices} notices=${dataset.notices.map((notice) => reworded(notice, schemas))} />
      ${file
        ? !upload.error && html`<${ReadingForm} schemas=${schemas} options=${asTexts(dataset.options)} onRead=${readAgain} />`
        : html`<p class="quiet">To change a type, or how the file is read, choose it again.</p>`}
    </div>`}
  <//>`;
}

export function Preview({ dataset }) {
  const { data, error } = useGet(`/v1/datasets/${dataset.id}/rows`);
  const some = (cells) => cells.slice(0, PREVIEWED_COLUMNS);
  const cell = (value) => (value == null ? html`<span class="quiet">empty</span>` : String(value));
  return html`<${Section} title="The first rows of ${fileOf(dataset)}" id="first-rows">
    <p class="quiet">
      As they were read.${data?.columns.length > PREVIEWED_COLUMNS && ` These are the first ${PREVIEWED_COLUMNS} columns.`}
    </p>
    <${Problem} error=${error} />
    ${data?.columns.length > 0 &&
    html`<${Table} class="preview" label="First rows" headers=${some(data.columns)} rows=${data.rows.map((row, at) => [at, ...some(row).map(cell)])} />`}
  <//>`;
}
