// The form keeps all that was entered, and a `kind` of model. The request has only what applies to that kind.

import { asTexts, withOption } from "./fields.js";

const ROLES = ["target", "weight_column", "group_column", "exposure_column", "offset_column"];
const OF_A_WARM_START = ["target", "formula", "features", "exclude", "categorical", "exposure_column", "offset_column", "baselines"];
const LEFT_SIDE = /^\s*[^~\s][^~]*~/;
const OTHER_COLUMNS = /(?<![\w.])\.(?![\w.])/; // a formula's lone dot
const MOST_CLASSES = 100;

export function formOf({ options: { formula, ...options }, hyperparameters: { target } }) {
  const kind = formula === "auto" ? "auto" : formula ? "formula" : "lines";
  return asTexts({ target, ...options, kind, formula: kind === "formula" ? formula : null });
}

/** The last column that a model could predict, unless the file names one. */
export function usualTarget({ columns, rows, reading }) {
  const isUsable = ({ type, min, max, levels }) => (type === "number" ? min < max : levels > 1 && levels <= Math.min(MOST_CLASSES, rows / 2));
  return reading.default_target ?? (columns.findLast(isUsable) ?? columns.at(-1)).name;
}

/** The options that a warm start or a formula decides. */
export function overruled({ kind, formula = "", warm_start }) {
  if (warm_start) return OF_A_WARM_START;
  if (kind !== "formula") return [];
  return ["features", "categorical", ...(LEFT_SIDE.test(formula) ? ["target"] : []), ...(OTHER_COLUMNS.test(formula) ? [] : ["exclude"])];
}

/** By column, such as "target" or "weight". */
export const rolesOf = (request) => new Map(ROLES.map((role) => [request[role], role.split("_")[0]]));

export function requestOf(form) {
  const { kind, formula, ...options } = form;
  let request = withOption(options, "formula", { auto: "auto", formula }[kind]);
  for (const name of overruled(form)) request = withOption(request, name, null);
  const roles = rolesOf(request);
  for (const name of ["features", "exclude"]) request = withOption(request, name, request[name]?.filter((column) => !roles.has(column)));
  return request;
}
