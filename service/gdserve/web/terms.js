// Every number that goes into a score, by the term that it belongs to.

import { count } from "./format.js";

const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const LOG_FAMILIES = ["poisson", "negative_binomial", "tweedie", "gamma"];
const asInWeights = (term) => term.replace(/factor\((`[^`]*`|[^()]*)\)/g, "$1").replaceAll("`", "");

/** "log" or "log1p", where a formula's left side has it. */
export const transformOf = ({ hyperparameters: { formula } }) => formula?.match(/^\s*(log|log1p)\s*\(.*~/s)?.[1];
export const isOnLogScale = (record) => Boolean(transformOf(record)) || LOG_FAMILIES.includes(record.hyperparameters.family);
export const scaleNote = (model) =>
  isOnLogScale(model) && ` Scores and weights are on the log scale: the prediction is exp(score)${transformOf(model) === "log1p" ? " − 1" : ""}.`;

/** A weight is named as its term, but for the levels and knots within it. */
function termFinder(model) {
  const terms = model.terms ?? model.columns.map(({ name }) => ({ name, columns: [name] }));
  const names = new Map(terms.map(({ name }) => [asInWeights(name), name]));
  const patterns = terms
    .filter(({ name, columns }) => columns.length > 1 && name.includes(":"))
    .toSorted((one, other) => other.name.split(":").length - one.name.split(":").length) // a:b would match a:b:c too
    .map(({ name }) => [name, new RegExp(`^${asInWeights(name).split(":").map((part) => `${escaped(part)}(=.*)?`).join(":")}$`, "s")]);
  return (weight) => {
    const stems = [...weight.matchAll(/[=@]/g)].map(({ index }) => weight.slice(0, index));
    const stem = stems.find((one) => names.has(one) || names.has(`s(${one})`));
    return (
      names.get(weight) ??
      names.get(`s(${weight})`) ??
      patterns.find(([, pattern]) => pattern.test(weight))?.[0] ??
      names.get(stem) ??
      names.get(`s(${stem})`) ??
      stems[0] ??
      weight
    );
  };
}

/** A line has a `term`, a `label` and a `weight`; and a `name` where `weights` has it, or else a `note`. */
export function linesOf(model) {
  const termOf = termFinder(model);
  const zero = Array.isArray(model.bias) ? model.bias.map(() => 0) : 0;
  const lines = Object.entries(model.weights).map(([name, weight]) => ({ term: termOf(name), label: name, name, weight }));
  const [byName, terms] = [new Map(lines.map((line) => [line.name, line])), new Set(lines.map((line) => line.term))];
  const baselines = [];
  for (const column of model.columns) {
    const { name, type, baseline } = column;
    if (byName.has(name) && column.fill != null) byName.get(name).column = column;
    const term = termOf(`${name}=`);
    if (type !== "category" || !(terms.has(term) || Object.keys(column.pooled).length)) continue;
    const add = (label, weight, note, to = lines) => to.push({ term, label: `${name}=${label}`, weight, note });
    if (baseline != null) add(baseline, zero, "the baseline", baselines);
    const pooled = Object.keys(column.pooled);
    const some = pooled.slice(0, 3).join(", ") + (pooled.length > 3 ? ` and ${count(pooled.length - 3)} more` : "");
    if (pooled.length) lines.push({ term, label: `${name}=(rare)`, weight: column.pooled[pooled[0]], note: `shared by ${some}`, pooled });
    add("(empty)", column.missing_weight, "an empty cell");
    add("(any other)", column.unseen_weight, "a level that training did not have");
  }
  return [...baselines, ...lines];
}

/** Those that the model knows, as far as it names them. */
export function levelsOf(model, lines, { name, pooled, baseline }) {
  const [prefix, term] = [`${name}=`, termFinder(model)(`${name}=`)];
  const weighted = lines.filter((line) => line.term === term && line.name?.startsWith(prefix)).map((line) => line.name.slice(prefix.length));
  const drawn = (model.terms ?? []).flatMap((one) => one.axes).filter((axis) => axis.name === name && axis.type === "category");
  const others = drawn.flatMap((axis) => axis.values).filter((level) => !["(rare)", "(empty)"].includes(level));
  return [...new Set([baseline ?? [], weighted, others, Object.keys(pooled)].flat())];
}
