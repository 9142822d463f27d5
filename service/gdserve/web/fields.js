// A control for any option, made from the API's own description of it.

import { asText, labelOf } from "./format.js";
import { useGet } from "./hooks.js";
import { html, useEffect, useId, useRef, useState } from "./view.js";

const QUOTED = /((?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")/; // users' text within a message
const MENTION = /`(\w+)`|\b(\w+)=(?=\w)|\b([a-z]+_\w+)|^(\w+)(?= (?:cannot|is|must|decides|watches|names|lists|gives|has)\b)/g;
export const AS_THEY_ARE = "Use the ticked columns as they are";

/** The options of jobs and those of reading, each by name. */
export function useSchemas() {
  const { data } = useGet("/openapi.json");
  const parameters = data?.paths["/v1/datasets"].post.parameters.filter((one) => one.in === "query" && one.name !== "filename");
  const reading = Object.fromEntries((parameters ?? []).map(({ name, schema, description }) => [name, { ...schema, description }]));
  const job = data?.components.schemas.JobRequest.properties ?? {};
  return { job, reading, all: { ...reading, ...job } };
}

/** From the JSON of a record to the texts of a form. */
export const asTexts = (options) =>
  Object.fromEntries(
    Object.entries(options ?? {})
      .filter(([, value]) => value != null)
      .map(([name, value]) => [name, Array.isArray(value) ? value : asText(value)]),
  );

export function withOption(options, name, value) {
  const { [name]: _, ...others } = options;
  return value?.length ? { ...others, [name]: value } : others;
}

/** A message with the page's labels in place of the options' names, and the options that it is about. */
export function reworded({ message = "", option } = {}, schemas) {
  const named = new Set(Object.hasOwn(schemas, option) ? [option] : []);
  const reword = (whole, ...groups) => {
    const name = groups.slice(0, 4).find(Boolean);
    if (!Object.hasOwn(schemas, name)) return whole;
    named.add(name);
    return `“${labelOf(name)}”${whole.endsWith("=") ? " " : ""}`;
  };
  const withTicks = (part) =>
    part.replaceAll("To use it, name it in features", "To use it, tick it").replace(/name (it|the column) in features/g, `tick “${AS_THEY_ARE}”`);
  const parts = message.split(QUOTED).map((part, place) => (place % 2 ? part : withTicks(part).replace(MENTION, reword)));
  return { message: parts.join(""), named: [...named] };
}

function choicesOf(schema) {
  const kinds = (schema.anyOf ?? [schema]).filter((kind) => kind.type !== "null");
  if (kinds.every((kind) => kind.type === "boolean")) return [["true", "yes"], ["false", "no"]];
  return kinds.every((kind) => kind.enum) ? kinds.flatMap((kind) => kind.enum).map((value) => [value, value]) : null;
}

const isList = (schema) => (schema.anyOf ?? [schema]).some((kind) => kind.type === "array");
const asList = (text) => text.split("\n").filter(Boolean);
const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? html`<code>${part}</code>` : part));

/** `problem` is shown beside it. `isSought` opens whatever hides it, and gives it the focus. `decidedBy` turns it off. */
export function Field({ name, schema, value, onChange, choices, blank = "default", hint = schema.description, problem, isSought, decidedBy, wide }) {
  const [id, control] = [useId(), useRef()];
  const [typed, setTyped] = useState(""); // with the empty lines that a list lacks
  useEffect(() => {
    if (!isSought) return;
    for (let part = control.current; (part = part.parentElement.closest("details")); ) part.open = true;
    control.current.focus();
  }, [isSought]);
  const options = choices?.map((one) => (Array.isArray(one) ? one : [one, one])) ?? choicesOf(schema);
  if (value && options?.every(([own]) => own !== value)) options.push([value, value]);
  const common = { id, ref: control, "aria-describedby": `${id}-notes`, "aria-invalid": problem ? "true" : undefined };
  const onInput = ({ target }) => onChange(target.value);
  const example = schema.examples?.at(-1);
  let input = html`<input ...${common} autocomplete="off" value=${value ?? ""} placeholder=${example && asText(example)} onInput=${onInput} />`;
  if (decidedBy) {
    input = html`<input ...${common} disabled value="as ${decidedBy} says" />`;
  } else if (options) {
    input = html`<select ...${common} onChange=${onInput}>
      ${blank && html`<option value="" selected=${!value}>${blank}</option>`}
      ${options.map(([own, text]) => html`<option key=${own} value=${own} selected=${own === value}>${text}</option>`)}
    </select>`;
  } else if (isList(schema)) {
    const onLines = ({ target }) => (setTyped(target.value), onChange(asList(target.value)));
    const text = [value ?? []].flat().join("\n");
    input = html`<textarea ...${common} rows="2" placeholder="One on each line" value=${asList(typed).join("\n") === text ? typed : text} onInput=${onLines} />`;
  }
  return html`<div class="field ${wide ? "wide" : ""}">
    <label for=${id}>${labelOf(name)}</label>${input}
    <div id="${id}-notes">
      ${problem && html`<p class="problem" role="alert">${problem}</p>`}${hint && html`<p class="hint">${withCode(hint)}</p>`}
    </div>
  </div>`;
}
