// The options of a job, and the curl command that matches them.

import { get, post } from "./api.js";
import { trainCommand } from "./curl.js";
import { $, onSubmit, showProblem } from "./dom.js";

const form = $("options");
const boxes = () => [...$("columns").querySelectorAll("input")];

/** The choices come from the server's own description of its options. */
export async function loadChoices() {
  const { properties } = (await get("/openapi.json")).components.schemas.JobRequest;
  for (const [name, usual] of Object.entries({ family: "auto", method: "auto", optimizer: "plain" })) {
    const choices = (properties[name].anyOf ?? [properties[name]]).flatMap((part) => part.enum ?? []);
    const others = choices.filter((choice) => choice !== usual).map((choice) => new Option(choice));
    form.elements[name].replaceChildren(new Option(usual, ""), ...others);
  }
}

function chosenOptions() {
  const options = Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));
  const exclude = boxes().filter((box) => !box.checked && box.value !== options.target).map((box) => box.value);
  return exclude.length ? { ...options, exclude } : options;
}

function offerTargets(dataset) {
  const names = dataset.columns.map((column) => column.name);
  form.elements.target.replaceChildren(...names.map((name) => new Option(name, name)));
  form.elements.target.value = dataset.reading.default_target ?? names.at(-1);
}

export function showTraining(dataset, fileName, presets, onJob) {
  form.reset();
  offerTargets(dataset);
  for (const [name, value] of Object.entries(presets)) form.elements[name].value = value;
  form.querySelector("details").open = "epochs" in presets;
  form.oninput = $("columns").onchange = () => {
    for (const box of boxes()) box.disabled = box.value === form.elements.target.value;
    $("train-command").replaceChildren(trainCommand(fileName, chosenOptions()));
  };
  form.oninput();
  onSubmit(form, async () => onJob(await post("/v1/jobs", { dataset_id: dataset.id, ...chosenOptions() })));
  showProblem(form, "");
  $("training").hidden = false;
  form.elements.target.focus({ preventScroll: true });
}
