// The curl command that does what the page does.

import { fieldsOf, key, ROOT } from "./api.js";
import { asTexts } from "./fields.js";
import { Button } from "./parts.js";
import { html, useRef, useState } from "./view.js";

const forShell = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** curl reads `;`, `,` and a lone `-` in a file's name as its own syntax. */
const forCurl = (name) => (/^\w[\w.-]*$/.test(name) ? name : `"./${name.replace(/["\\]/g, "\\$&")}"`);

/** -F would read a file for a value that starts with `@` or `<`. */
const field = ([name, value]) => [/^[\w.-]+$/.test(value) ? "-F" : "--form-string", `${name}=${value}`];

export const formFlags = (fileName, options) => [...(fileName ? [["-F", `file=@${forCurl(fileName)}`]] : []), ...fieldsOf(options).map(field)];

export function Command({ path, flags }) {
  const [code, [copied, setCopied]] = [useRef(), useState()];
  const authorization = key() ? ['-H "Authorization: Bearer $GDSERVE_API_KEY"'] : [];
  const lines = [...authorization, ...flags.map(([flag, value]) => `${flag} ${forShell(value)}`)];
  const text = [`curl ${forShell(ROOT + path)}`, ...lines].join(" \\\n  ");
  async function copy() {
    getSelection().selectAllChildren(code.current);
    // The clipboard API exists only on localhost and over HTTPS.
    await (navigator.clipboard ? navigator.clipboard.writeText(text) : document.execCommand("copy"));
    setCopied(text);
  }
  return html`<div class="command">
    <div class="row spread"><span class="quiet">The same with curl</span><${Button} onPress=${copy}>${copied === text ? "Copied" : "Copy"}<//></div>
    <pre ref=${code} tabindex="0">${text}</pre>
  </div>`;
}

/** From the file, where the dataset tells which it was and how it was read. */
export function TrainCommand({ dataset, options }) {
  if (dataset.filename && dataset.options) {
    return html`<${Command} path="/v1/train" flags=${formFlags(dataset.filename, { ...asTexts(dataset.options), ...options })} />`;
  }
  return html`<${Command} path="/v1/jobs" flags=${[["-H", "Prefer: wait=60"], ...formFlags(null, { dataset_id: dataset.id, ...options })]} />`;
}
