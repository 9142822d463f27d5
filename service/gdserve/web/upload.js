// Sends a file, shows how far it is, and offers the controls that a refusal names.

import { asForm, request } from "./api.js";
import { Field, reworded, withOption } from "./fields.js";
import { megabytes } from "./format.js";
import { Button, Form, Problem } from "./parts.js";
import { html, useEffect, useRef, useState } from "./view.js";

/** `start(file, options, onReply)` ends any upload that is under way. */
export function useUpload(path, headers) {
  const [state, setState] = useState({});
  const current = useRef();
  const cancel = () => (current.current?.abort(), setState({}));
  useEffect(() => () => current.current?.abort(), []);
  async function start(file, options, onReply) {
    current.current?.abort();
    const { signal } = (current.current = new AbortController());
    const show = (more) => signal.aborted || setState({ file, options, onReply, ...more });
    show({ isBusy: true, sent: 0 });
    try {
      const onProgress = ({ loaded, total }) => show({ isBusy: true, sent: loaded / total });
      const reply = await request("POST", path, { body: asForm({ ...options, file }), headers, signal, onProgress });
      await onReply(reply, file, options);
      if (!signal.aborted) setState({});
    } catch (error) {
      show({ error });
    }
  }
  return { ...state, start, cancel };
}

/** The handlers that make an element take a dropped file. */
export function dropping(take) {
  const mark = (event, isOver) => {
    event.preventDefault();
    event.stopPropagation();
    event.currentTarget.classList.toggle("dragging", isOver);
  };
  const ondrop = (event) => (mark(event, false), event.dataTransfer.files[0] && take(event.dataTransfer.files[0]));
  return { ondragover: (event) => mark(event, true), ondragleave: (event) => mark(event, false), ondrop };
}

export function DropArea({ text, choose, take, children }) {
  const input = useRef();
  const onChange = ({ target }) => {
    if (target.files[0]) take(target.files[0]);
    target.value = ""; // so that the same file can be chosen again
  };
  return html`<div class="drop">
    <p>${text}</p>
    <div class="row"><${Button} onPress=${() => input.current.click()}>${choose}<//>${children}</div>
    <input type="file" ref=${input} aria-label=${choose} hidden onChange=${onChange} />
  </div>`;
}

/** The options that a problem has `named` come first, and the others are folded away. */
export function ReadingForm({ schemas, options, problem, named = [], onRead }) {
  const [draft, setDraft] = useState(options);
  const field = (name) =>
    html`<${Field} key=${name} name=${name} schema=${schemas[name]} value=${draft[name]} blank="detect"
      choices=${problem?.option === name ? problem.choices : null} isSought=${name === named[0] && problem}
      onChange=${(value) => setDraft((old) => withOption(old, name, value))} />`;
  const read = html`<div><${Button} type="submit">Read it again<//></div>`;
  return html`<${Form} onSubmit=${() => onRead(draft)}>
    ${named.map(field)}${named.length > 0 && read}
    <details>
      <summary>How the file is read</summary>
      <div class="stack">${Object.keys(schemas).filter((name) => !named.includes(name)).map(field)}${!named.length && read}</div>
    </details>
  <//>`;
}

export function UploadState({ upload: { file, options, onReply, isBusy, sent, error, start, cancel }, schemas }) {
  if (isBusy) {
    return html`<div class="stack">
      <p role="status">${sent < 1 ? "Uploading" : "Reading"} <b>${file.name}</b></p>
      <div class="row">
        <progress aria-label="Upload" value=${sent} />
        <span class="quiet">${megabytes(sent * file.size)} of ${megabytes(file.size)}</span>
        <${Button} aria-label="Cancel the upload" onPress=${cancel}>Cancel<//>
      </div>
    </div>`;
  }
  if (!error) return null;
  const { message, named } = reworded(error, schemas);
  const again = (given) => start(file, given, onReply);
  return html`
    <${Problem} error=${error} message="${file.name}: ${message}">
      ${error.isPassing && html`<${Button} onPress=${() => again(options)}>Try again<//>`}
    <//>
    ${error.status === 422 && html`<${ReadingForm} schemas=${schemas} options=${options} problem=${error} named=${named} onRead=${again} />`}`;
}
