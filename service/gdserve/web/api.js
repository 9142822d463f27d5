// Every request goes through here, images and downloads too, so that each carries the key.

import { ask } from "./dialog.js";

export const ROOT = new URL("..", import.meta.url).href.slice(0, -1);
export const key = () => sessionStorage.getItem("key");
export const isUnfinished = (job) => job.status === "queued" || job.status === "running";

/** Tells all that is shown to load again. */
export const changed = () => dispatchEvent(new Event("changed"));

let asking = null;
let isDeclined = false;

export function askForKey() {
  const note = key() ? "That key was refused. Try another." : "It is kept until you close this tab.";
  const field = { label: "API key", type: "password", pattern: "[ -~]+" };
  asking ??= ask({ title: "This server needs a key", note, field, action: "Continue" }).then((given) => {
    [asking, isDeclined] = [null, given === null];
    if (isDeclined) return false;
    sessionStorage.setItem("key", given.trim());
    changed();
    return true;
  });
  return asking;
}

const problem = (status, { detail, ...members }) =>
  Object.assign(new Error(detail), members, { status, isPassing: [0, 502, 503, 504].includes(status) });

/** Unlike fetch, XMLHttpRequest tells how far an upload is. */
function send(method, path, { body, headers = {}, signal, onProgress }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, ROOT + path);
    request.responseType = "blob";
    for (const header of Object.entries(headers)) request.setRequestHeader(...header);
    if (onProgress) request.upload.onprogress = onProgress;
    if (signal) signal.onabort = () => request.abort();
    request.onload = () => resolve(request);
    request.onabort = () => reject(signal?.reason);
    request.onerror = () => reject(problem(0, { detail: "The server does not answer." }));
    request.send(body);
  });
}

export async function request(method, path, options = {}) {
  const sent = key();
  const headers = { ...options.headers, ...(sent && { authorization: `Bearer ${sent}` }) };
  const reply = await send(method, path, { ...options, headers });
  if (reply.status < 300) return reply;
  if (reply.status === 401) {
    const mayAsk = !isDeclined || method !== "GET";
    if (key() !== sent || (mayAsk && (await askForKey()))) return request(method, path, options);
    throw problem(401, { detail: "This server needs a key." });
  }
  throw problem(reply.status, await json(reply).catch(() => ({ detail: `The server answered ${reply.status}.` })));
}

export const json = async (reply) => JSON.parse(await reply.response.text());
export const get = async (path, options) => json(await request("GET", path, options));
export const post = async (path, body) => json(await request("POST", path, { body }));

/** A request that changes what is stored. */
export async function change(method, path, content) {
  await request(method, path, { body: content && JSON.stringify(content) });
  changed();
}

/** Options are texts and lists of texts, as curl's -F sends them. */
export const fieldsOf = (options) => Object.entries(options).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));

export function asForm(options) {
  const form = new FormData();
  for (const field of fieldsOf(options)) form.append(...field);
  return form;
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
