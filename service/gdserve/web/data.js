// Takes a file, uploads it and shows its columns.

import { post } from "./api.js";
import { $, attempt, button, count, figure, make, save, showNotices, table } from "./dom.js";
import { EXAMPLE_OPTIONS, exampleFile } from "./example.js";

function values(column) {
  const bound = (value) => (typeof value === "number" ? figure(value) : value);
  const range = column.min == null ? null : `${bound(column.min)} to ${bound(column.max)}`;
  const empty = column.missing && `${count(column.missing)} empty`;
  return [column.levels ? `${count(column.levels)} levels` : range, empty].filter(Boolean).join(", ");
}

function showColumns(dataset) {
  const use = ({ name }) => make("input", { type: "checkbox", checked: true, value: name, ariaLabel: `Use ${name}` });
  const rows = dataset.columns.map((column) => [use(column), column.name, column.type, values(column)]);
  $("columns").replaceChildren(table("Columns", ["Use", "Column", "Type", "Values"], rows));
  showNotices($("data-notices"), dataset.notices);
}

async function upload(file) {
  const form = new FormData();
  const before = [...$("data-status").childNodes];
  form.set("file", file);
  $("data-status").textContent = `Uploading ${file.name}…`;
  const dataset = await post("/v1/datasets", form).finally(() => $("data-status").replaceChildren(...before));
  $("data-status").replaceChildren(make("span", {}, make("b", {}, file.name), `: ${count(dataset.rows)} rows`));
  showColumns(dataset);
  return dataset;
}

function acceptDrops(take) {
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.add("dragging");
  };
  document.ondragleave = () => document.body.classList.remove("dragging");
  document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.remove("dragging");
    take(event.dataTransfer.files[0]);
  };
}

/** Calls `onDataset` with each stored dataset, its file's name, and any options that suit it. */
export function setUpData(onDataset) {
  const take = (file) => file && attempt($("choose"), async () => onDataset(await upload(file), file.name, {}));
  acceptDrops(take);
  $("choose").onclick = () => $("file").click();
  $("file").onchange = () => {
    take($("file").files[0]);
    $("file").value = ""; // so that the same file can be chosen again
  };
  $("example").onclick = () =>
    attempt($("example"), async () => {
      const file = exampleFile();
      onDataset(await upload(file), file.name, EXAMPLE_OPTIONS);
      $("data-status").append(button("Download", () => save(file, file.name), { ariaLabel: "Download the example" }));
    });
}
