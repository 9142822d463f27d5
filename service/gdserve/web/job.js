// Follows one job: its status, its figures and its plots.

import { get, isUnfinished, post } from "./api.js";
import { $, attempt, badge, count, figure, make, showNotices, showProblem, sleep } from "./dom.js";
import { showModel } from "./model.js";
import { plot } from "./plots.js";

const REPLAY_FRAMES = 14;
const slider = $("epoch");
let watch = null; // stands for the current call of `watchJob`; work for an earlier one is dropped

export const titleOf = ({ hyperparameters: { family, target } }) => `${target}: ${family}`;

function figuresOf(job) {
  const { progress, model } = job;
  const metrics = Object.entries(model?.metrics ?? { loss: progress.loss });
  const fits = progress.fits ? [["fits", `${progress.fits_done} of ${progress.fits}`]] : [];
  const stop = job.stop_reason ? [["stop_reason", job.stop_reason.replace("_", " ")]] : [];
  const epochs = ["epochs", count(progress.epochs_run)];
  return [...metrics.map(([name, value]) => [name, figure(value)]), ...fits, epochs, ...stop];
}

function show(job) {
  const entry = ([name, value]) => make("div", {}, make("dt", {}, name.replace("_", " ")), make("dd", {}, value));
  $("job-title").textContent = titleOf(job);
  if ($("job-status").textContent !== job.status) $("job-status").replaceChildren(badge(job.status));
  $("figures").replaceChildren(...figuresOf(job).map(entry));
  $("cancel").hidden = !isUnfinished(job);
  showProblem($("job"), job.error?.message ?? "");
  showNotices($("job-notices"), job.notices);
  showModel(job.model);
}

async function draw(own, epoch) {
  const [loss, fit] = await Promise.all(["loss", "fit"].map((kind) => plot(own.id, kind, epoch)));
  if (watch !== own) return;
  $("loss-plot").replaceChildren(loss);
  $("fit-plot").replaceChildren(fit);
}

/** One request at a time, however fast the slider moves. */
async function followSlider(own) {
  if (own.drawing) return;
  own.drawing = true;
  for (let drawn; watch === own && drawn !== slider.value; ) {
    drawn = slider.value;
    await draw(own, drawn === slider.max ? null : drawn);
  }
  own.drawing = false;
}

async function replay(own) {
  const [first, epochs] = [Number(slider.min), slider.max - slider.min + 1];
  const frames = Array.from({ length: REPLAY_FRAMES }, (_, frame) => Math.round(epochs ** (frame / (REPLAY_FRAMES - 1))));
  for (const run of new Set(frames)) {
    if (watch !== own) return;
    slider.value = first + run - 1;
    await Promise.all([followSlider(own), sleep(250)]);
  }
}

async function offerReplay(own, job) {
  const [first] = (await get(`/v1/jobs/${job.id}/metrics?limit=1`)).items;
  if (watch !== own || job.progress.epochs_run < 2) return;
  const last = first.epoch + job.progress.epochs_run - 1;
  Object.assign(slider, { min: first.epoch, max: last, value: last, oninput: () => followSlider(own) });
  $("replay").onclick = () => attempt($("replay"), () => replay(own));
  $("replaying").hidden = false;
}

/** The job, once it has ended or a moment has passed. It outlasts a restart of the server. */
async function look(own, seconds) {
  while (watch === own) {
    try {
      return await get(`/v1/jobs/${encodeURIComponent(own.id)}`, { prefer: `wait=${seconds}` });
    } catch (error) {
      if (watch === own) showProblem($("job"), error.message);
      if (!error.passing) break;
      await sleep(2000);
    }
  }
  return null;
}

export async function watchJob(id, onEnd) {
  const own = (watch = { id });
  for (const part of ["job-title", "job-status", "figures", "loss-plot", "fit-plot", "job-notices"]) {
    $(part).replaceChildren();
  }
  for (const part of ["welcome", "cancel", "replaying", "model"]) $(part).hidden = true;
  $("job").hidden = !id;
  $("welcome").hidden = Boolean(id);
  $("cancel").onclick = () => attempt($("cancel"), () => post(`/v1/jobs/${id}/cancel`));
  for (let job = id && (await look(own, 0)); job && watch === own; job = await look(own, 0.6)) {
    show(job);
    if (!isUnfinished(job)) return Promise.all([draw(own), offerReplay(own, job), onEnd()]);
    if (!document.hidden) await draw(own);
  }
}
