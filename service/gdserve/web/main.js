// Wires the parts together. The address holds the open job, so that it can be reloaded and shared.

import { setUpData } from "./data.js";
import { $ } from "./dom.js";
import { refreshHistory } from "./history.js";
import { watchJob } from "./job.js";
import { loadChoices, showTraining } from "./training.js";

const choicesLoaded = loadChoices();

function openJob() {
  watchJob(location.hash.slice(1), refreshHistory);
}

function onJob(job) {
  location.hash = job.id;
  refreshHistory();
}

window.onhashchange = () => {
  openJob();
  $("job-title").focus({ preventScroll: true });
  $("job").scrollIntoView({ block: "nearest" });
};
setUpData(async (dataset, fileName, presets) => {
  await choicesLoaded;
  showTraining(dataset, fileName, presets, onJob);
});
openJob();
refreshHistory();
