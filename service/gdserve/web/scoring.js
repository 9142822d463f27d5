// Scores a whole file, and saves its rows with their predictions.

import { save } from "./api.js";
import { Command, formFlags } from "./curl.js";
import { Button, Notices, Section } from "./parts.js";
import { DropArea, dropping, UploadState, useUpload } from "./upload.js";
import { html, useState } from "./view.js";

const NOTICES = {
  missing_filled: "Some cells were empty, and count as they did in training.",
  unseen_level: "Some levels are new to the model, and get their column's average effect.",
  far_from_training: "Some values lie far outside the training data. Are they in the same unit?",
};

export function Scoring({ model, schemas }) {
  const path = `/v1/models/${model.id}/predict`;
  const upload = useUpload(path, { accept: "text/csv" });
  const [result, setResult] = useState();

  async function onReply(reply, file, options) {
    const codes = reply.getResponseHeader("notices")?.split(", ").filter(Boolean) ?? [];
    const notices = codes.map((code) => ({ message: NOTICES[code] ?? `Notice: ${code.replaceAll("_", " ")}.` }));
    const head = (await reply.response.slice(0, 4000).text()).split("\n").slice(0, 6).join("\n");
    setResult({ blob: reply.response, name: `${file.name.replace(/\.\w+$/, "")}-scored.csv`, head, notices, flags: formFlags(file.name, options) });
  }

  const take = (file) => (setResult(), upload.start(file, { keep: "*" }, onReply));
  return html`<${Section} title="Score a file" id="scoring" ...${dropping(take)}>
    <${DropArea} text="Drop new rows here, to get them back with predictions" choose="Choose a file to score" take=${take} />
    <${UploadState} upload=${upload} schemas=${schemas} />
    ${result &&
    html`<p role="status" class="row">
        <${Button} class="primary" onPress=${() => save(result.blob, result.name)}>Save the result<//><span class="quiet">${result.name}</span>
      </p>
      <pre class="lines" tabindex="0">${result.head}</pre>
      <${Notices} notices=${result.notices} />
      <${Command} path=${path} flags=${[["-H", "Accept: text/csv"], ...result.flags]} />`}
  <//>`;
}
