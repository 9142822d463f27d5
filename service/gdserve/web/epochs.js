// A job's way through its epochs: live while it runs, and afterwards as a replay.

import { isUnfinished } from "./api.js";
import { count, figure, labelOf } from "./format.js";
import { useGet } from "./hooks.js";
import { Button, Figures, Section } from "./parts.js";
import { Plot } from "./plot.js";
import { transformOf } from "./terms.js";
import { html, useEffect, useRef, useState } from "./view.js";

const FRAMES = 14;
const FRAME_MS = 250;
const SHOWN_WEIGHTS = 12;

export const isTextbook = (job) => ["batch", "stochastic", "minibatch"].includes(job.hyperparameters.method);

/** An automatic method finds its own end, so it has no total. */
export function progressOf({ progress, hyperparameters: { epochs }, ...job }, run = progress.epochs_run) {
  if (progress.fits && !run) return ["Fits", `${count(progress.fits_done)} of ${count(progress.fits)}`];
  const total = run < progress.epochs_run ? progress.epochs_run : job.options.epochs && job.options.method !== "auto" && epochs;
  return ["Epochs run", Number.isInteger(total) ? `${count(run)} of ${count(total)}` : count(run)];
}

/** More of the first epochs than of the later ones, where little moves. */
const nextFrame = (place, places) => Math.min(places - 1, Math.max(place + 1, Math.round((place + 1) * places ** (1 / FRAMES)) - 1));

export function Epochs({ job, playsAtOnce }) {
  const [path, isLive] = [`/v1/jobs/${job.id}`, isUnfinished(job)];
  const kept = useGet(!isLive && `${path}/metrics?sample=true`).data?.items ?? [];
  const [chosen, setChosen] = useState(null); // a place in `kept`; null for the end
  const [isPlaying, setPlaying] = useState(false);
  const timer = useRef();
  const last = kept.length - 1;
  const item = kept[chosen ?? last];
  const isEarlier = chosen != null && chosen < last;
  const isNarrow = !job.model || Object.keys(job.model.weights).length <= 1000;
  const detailed = useGet(item && isNarrow && `${path}/metrics?weights=true&limit=1&after=${item.epoch - 1}`, { lingers: true }).data?.items[0];

  const go = (place, plays) => (clearTimeout(timer.current), setChosen(place), setPlaying(plays && place < last));
  useEffect(() => {
    if (last > 0 && playsAtOnce && !matchMedia("(prefers-reduced-motion)").matches) go(0, true);
    return () => clearTimeout(timer.current);
  }, [last > 0]);
  function onShown() {
    clearTimeout(timer.current);
    if (isPlaying) timer.current = setTimeout(() => go(nextFrame(chosen, kept.length), true), FRAME_MS);
  }

  const { epoch, weights, bias, ...metrics } = detailed ?? item ?? { loss: job.progress.loss };
  const progress = item ? progressOf(job, epoch - kept[0].epoch + 1) : progressOf(job);
  const written = (weight) => [weight].flat().slice(0, 5).map((one) => figure(one, 4)).join(", ");
  const named = weights ? [...Object.entries(weights).slice(0, SHOWN_WEIGHTS), ["(bias)", bias]] : [];
  const query = isEarlier ? `?epoch=${item.epoch}` : "";
  const ending = job.stop_reason && !isEarlier ? [["Stopped by", job.stop_reason.replace("_", " ")]] : [];
  return html`<${Section} title="Training" id="epochs">
    <${Figures} figures=${[progress, ...Object.entries(metrics).map(([name, value]) => [labelOf(name), figure(value)]), ...ending]} />
    ${transformOf(job) && html`<p class="quiet">These figures are on the log scale.</p>`}
    <div class="pair">
      <${Plot} path="${path}/plots/loss.svg${query}" isLive=${isLive} alt="The loss and the accuracy by epoch" />
      <${Plot} path="${path}/plots/fit.svg${query}" isLive=${isLive} onShown=${onShown} alt="The data with the fitted line or boundary" />
    </div>
    ${last > 0 &&
    html`<div class="row">
      <${Button} class="steady" onPress=${() => (isPlaying ? go(chosen, false) : go(chosen === 0 ? 1 : 0, true))}>${isPlaying ? "Pause" : "Replay"}<//>
      <input type="range" aria-label="Epoch" aria-valuetext=${progress[1]} min="0" max=${last} value=${chosen ?? last}
        onInput=${({ target }) => go(target.valueAsNumber, false)} />
    </div>`}
    ${last > 0 && named.length > 0 && (isTextbook(job) || isEarlier) &&
    html`<div role="group" aria-label="Weights of this epoch" class="small">
      <${Figures} figures=${named.map(([name, weight]) => [name, written(weight)])} />
    </div>`}
  <//>`;
}
