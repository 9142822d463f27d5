// The curl command that does what the page does.

import { key, ROOT } from "./api.js";
import { button, make } from "./dom.js";

const forShell = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** curl reads `;`, `,` and a lone `-` in a file's name as its own syntax. */
const forCurl = (name) => (/^\w[\w.-]*$/.test(name) ? name : `"./${name.replace(/["\\]/g, "\\$&")}"`);

/** -F would read a file for a value that starts with `@` or `<`. */
const field = (name, value) => [/^[\w.-]+$/.test(value) ? "-F" : "--form-string", `${name}=${value}`];

function command(path, flags) {
  const authorization = key() ? ['-H "Authorization: Bearer $GDSERVE_API_KEY"'] : [];
  const lines = [...authorization, ...flags.map(([flag, value]) => `${flag} ${forShell(value)}`)];
  return [`curl ${forShell(ROOT + path)}`, ...lines].join(" \\\n  ");
}

function copyable(title, text) {
  const code = make("pre", { tabIndex: 0 }, text);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code);
    // The clipboard API exists only on localhost and over HTTPS.
    await (navigator.clipboard ? navigator.clipboard.writeText(text) : document.execCommand("copy"));
    copy.textContent = "Copied";
  });
  const heading = make("div", { className: "row spread" }, make("span", { className: "quiet" }, title), copy);
  return make("div", { className: "command" }, heading, code);
}

export function trainCommand(fileName, options) {
  const fields = Object.entries(options).flatMap(([name, value]) => [value].flat().map((one) => field(name, one)));
  return copyable("The same with curl", command("/v1/train", [["-F", `file=@${forCurl(fileName)}`], ...fields]));
}

export const predictCommand = (path, rows) => copyable("The same with curl", command(path, [["-d", JSON.stringify(rows)]]));
