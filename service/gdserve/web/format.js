// Numbers, times and records in words.

export const count = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const shortId = ({ id }) => id.slice(-6);
export const asText = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));

/** To some significant digits, but never without a digit before the point. */
export function figure(value, digits = 5) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e15)) return Number(value.toPrecision(digits)).toExponential();
  const isNearlyOne = size < 1 && Number(size.toPrecision(digits)) === 1; // which would read as perfect
  const precision = size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits + 3 * isNearlyOne };
  return value.toLocaleString("en", { ...precision, useGrouping: "min2" });
}

const WORDS = {
  auc: "AUC",
  f1: "F1",
  l1: "L1 penalty",
  l2: "L2 penalty",
  mae: "mean absolute error",
  r2: "R²",
  rmse: "root mean square error",
  init: "first weights",
  missing: "empty cells",
  validation_fraction: "share held out",
  validation_dataset_id: "validation dataset",
  webhook_url: "webhook URL",
  decimal: "decimal mark",
  quote_char: "quote character",
  header: "first row has names",
  day_first: "day before month",
  types: "column types",
};

/** The page's word for a name of the API. */
export const wordFor = (name) => (Object.hasOwn(WORDS, name) ? WORDS[name] : name.replaceAll("_", " "));
export const labelOf = (name) => wordFor(name).replace(/^./, (first) => first.toUpperCase());

/** The one held-out figure by which a model is listed. */
export function headline(model) {
  const metrics = model?.held_out?.metrics ?? {};
  const name = ["auc", "r2", "loss"].find((one) => metrics[one] != null);
  return name ? `${wordFor(name)} ${figure(metrics[name], 3)}` : "–";
}

export const titleOf = ({ hyperparameters: { family, target } }) => `${target}: ${family.replace("_", " ")}`;
export const fileOf = (record) => record.filename ?? `dataset ${(record.dataset_id ?? record.id).slice(-6)}`;

export function optionsInWords({ target, ...options }) {
  const written = ([name, value]) => `${wordFor(name)} ${Array.isArray(value) ? value.join(", ") : asText(value)}`;
  const text = Object.entries(options).map(written).join(" · ") || "default options";
  return text.length > 160 ? `${text.slice(0, 160)}…` : text;
}
