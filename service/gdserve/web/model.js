// A fitted model: its weights, its exports, and a form to try it.

import { getFile, post } from "./api.js";
import { predictCommand } from "./curl.js";
import { $, button, count, figure, make, onSubmit, save, showNotices, showProblem, table } from "./dom.js";

const MOST_SHOWN = 500;
const EXPORTS = { ONNX: "/export/onnx", SQL: "/export/sql", JSON: "" };

function showWeights(model) {
  const weights = Object.entries(model.weights);
  const rows = [...weights.slice(0, MOST_SHOWN), ["(bias)", model.bias]];
  const headers = Array.isArray(model.bias) ? model.classes.map(String) : ["Weight"];
  const cells = rows.map(([name, weight]) => [name, ...[weight].flat().map(figure)]);
  $("weights").replaceChildren(table("Weights", ["Term", ...headers], cells));
  $("weights-note").textContent = [
    "In the units of the columns.",
    model.classes?.length === 2 ? `A higher score favours “${model.classes[1]}”.` : "",
    weights.length > MOST_SHOWN ? `These are the first ${MOST_SHOWN} of ${count(weights.length)}; the JSON has all.` : "",
  ].join(" ");
}

function showExports(model) {
  const download = ([form, path]) => {
    const work = async () => save(await getFile(`/v1/models/${model.id}${path}`), `${model.id}.${form.toLowerCase()}`);
    return button(form, work, { ariaLabel: `Download ${form}` });
  };
  $("exports").replaceChildren(make("span", { className: "quiet" }, "Download"), ...Object.entries(EXPORTS).map(download));
}

function levelsOf(model, column) {
  const prefix = `${column.name}=`;
  const weighted = Object.keys(model.weights).filter((name) => name.startsWith(prefix));
  return [column.baseline ?? [], weighted.slice(0, MOST_SHOWN).map((name) => name.slice(prefix.length))].flat();
}

function cellField(model, column, place) {
  const kinds = { number: { type: "number", step: "any", placeholder: figure(column.fill) }, date: { type: "date" } };
  const input = make("input", kinds[column.type] ?? { autocomplete: "off" });
  const label = make("label", {}, make("span", {}, column.name), input);
  if (column.type !== "category") return label;
  input.setAttribute("list", `levels-${place}`);
  const levels = levelsOf(model, column).map((level) => new Option("", level));
  return make("div", {}, label, make("datalist", { id: `levels-${place}` }, ...levels));
}

function typedRows(model) {
  const cell = (input) => (input.value === "" ? null : input.type === "number" ? input.valueAsNumber : input.value);
  const cells = [...$("cells").querySelectorAll("input")].map(cell);
  return [Object.fromEntries(model.columns.map((column, place) => [column.name, cells[place]]))];
}

async function predict(model) {
  const [path, rows] = [`/v1/models/${model.id}/predict`, typedRows(model)];
  $("prediction").replaceChildren();
  const { predictions: [prediction], probabilities, classes, notices } = await post(path, rows);
  const chance = probabilities ? ` (${(100 * Math.max(...probabilities[0])).toFixed(1)}% likely)` : "";
  const answer = make("b", {}, classes ? String(prediction) : figure(prediction));
  $("prediction").replaceChildren(`${model.target}: `, answer, chance);
  showNotices($("prediction-notices"), notices);
  $("predict-command").replaceChildren(predictCommand(path, rows));
}

export function showModel(model) {
  $("model").hidden = !model;
  if (!model) return;
  showWeights(model);
  showExports(model);
  $("cells").replaceChildren(...model.columns.map((column, place) => cellField(model, column, place)));
  for (const part of ["prediction", "prediction-notices", "predict-command"]) $(part).replaceChildren();
  for (const part of ["weights", "try"]) showProblem($(part), "");
  onSubmit($("try"), () => predict(model));
}
