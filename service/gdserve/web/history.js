// What the server holds, a kind and a page at a time.

import { Comparison } from "./comparison.js";
import { labelOf } from "./format.js";
import { useAttempt, useGet } from "./hooks.js";
import { Button, Problem, Section, Table } from "./parts.js";
import { KINDS } from "./records.js";
import { html, useState } from "./view.js";

const PAGE = 10;
const keyOf = (record) => record.id ?? record.name;

function Records({ kind, compared, toggle }) {
  const [cursors, setCursors] = useState([]); // the last record of each page before this one
  const path = `/v1/${kind}?limit=${PAGE}${cursors.length ? `&after=${encodeURIComponent(cursors.at(-1))}` : ""}`;
  const { name, data, error } = useGet(path, { pause: () => 2000, follows: true, lingers: true });
  const { attempt, error: refusal } = useAttempt();
  const { headers, label, cells, actions } = KINDS[kind];
  const compares = kind === "jobs";

  function row(record) {
    const box = html`<input type="checkbox" aria-label="Compare ${label(record)}" checked=${compared.includes(record.id)} onChange=${() => toggle(record.id)} />`;
    const button = ([text, work]) => html`<${Button} key=${text} aria-label="${text} ${label(record)}" onPress=${() => attempt(async () => work())}>${text}<//>`;
    return [keyOf(record), ...(compares ? [box] : []), ...cells(record), html`<div class="row">${Object.entries(actions(record)).map(button)}</div>`];
  }

  // Both buttons are always there, above the table, so that neither moves under the pointer.
  const [back, on] = kind === "names" ? ["Previous", "Next"] : ["Newer", "Older"];
  return html`
    ${(data?.has_more || cursors.length > 0) &&
    html`<div class="row">
      <${Button} isRepeatable isOff=${!cursors.length} onPress=${() => setCursors(cursors.slice(0, -1))}>${back}<//>
      <${Button} isRepeatable isOff=${!data?.has_more || name !== path} onPress=${() => setCursors([...cursors, keyOf(data.items.at(-1))])}>${on}<//>
    </div>`}
    <${Problem} error=${error ?? refusal} />
    ${data?.items.length === 0 && html`<p class="quiet">None yet.</p>`}
    ${data?.items.length > 0 &&
    html`<${Table} class="records ${kind}" label=${labelOf(kind)} headers=${[...(compares ? ["Compare"] : []), ...headers, "Actions"]} rows=${data.items.map(row)} />`}`;
}

export function History() {
  const [kind, setKind] = useState("jobs");
  const [compared, setCompared] = useState([]);
  const toggle = (id) => setCompared((ids) => (ids.includes(id) ? ids.filter((one) => one !== id) : [...ids, id]));
  const tab = (one) => html`<${Button} aria-pressed=${one === kind} onPress=${() => setKind(one)}>${labelOf(one)}<//>`;
  return html`
    <${Section} title="History" id="history" beside=${html`<div class="row tabs">${Object.keys(KINDS).map(tab)}</div>`}>
      <${Records} key=${kind} kind=${kind} compared=${compared} toggle=${toggle} />
    <//>
    ${compared.length > 1 && html`<${Comparison} ids=${compared} onGone=${toggle} onClear=${() => setCompared([])} />`}`;
}
