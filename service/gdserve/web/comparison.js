// Jobs side by side: the options in which they differ, their results, and their curves.

import { count, figure, make, table } from "./dom.js";
import { plot } from "./plots.js";

const MOST_WEIGHTS = 50;

export const shortId = (job) => job.id.slice(-6);

const asText = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));

/** A row for each name that any job has a value for. */
function rowsOf(jobs, valuesOf, write) {
  const values = jobs.map((job) => new Map(Object.entries(valuesOf(job) ?? {})));
  const names = new Set(values.flatMap((own) => [...own.keys()]));
  return [...names].map((name) => [name, ...values.map((own) => (own.get(name) == null ? "–" : write(own.get(name))))]);
}

export async function comparison(jobs) {
  const options = rowsOf(jobs, (job) => job.hyperparameters, asText).filter(([, ...own]) => new Set(own).size > 1);
  const epochs = ["epochs run", ...jobs.map((job) => count(job.progress.epochs_run))];
  const metrics = rowsOf(jobs, (job) => job.model?.metrics ?? { loss: job.progress.loss }, figure);
  const weights = rowsOf(jobs, (job) => job.model?.weights, (weight) => [weight].flat().map(figure).join(", "));
  const named = weights.slice(0, MOST_WEIGHTS).map(([name, ...own]) => [`weight of ${name}`, ...own]);
  const curve = async (job) => make("figure", {}, make("figcaption", {}, shortId(job)), await plot(job.id, "loss"));
  return [
    make("h3", {}, "Comparison"),
    table("Comparison", ["Job", ...jobs.map(shortId)], [...options, epochs, ...metrics, ...named]),
    make("div", { className: "pair" }, ...(await Promise.all(jobs.map(curve)))),
  ];
}
