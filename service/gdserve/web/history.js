// Earlier jobs, a page at a time: to open, to compare and to cancel.

import { get, isUnfinished, post } from "./api.js";
import { comparison, shortId } from "./comparison.js";
import { $, badge, button, figure, make, showProblem, table } from "./dom.js";
import { titleOf } from "./job.js";

const PAGE = 10;
let cursors = []; // the last job of each page before this one
const compared = new Map();
let timer;

async function compare(job, chosen) {
  if (chosen) compared.set(job.id, job);
  else compared.delete(job.id);
  const ids = () => [...compared.keys()].join();
  const asked = ids();
  const parts = compared.size > 1 ? await comparison([...compared.values()]) : [];
  if (asked === ids()) $("comparison").replaceChildren(...parts);
}

function rowOf(job) {
  const name = shortId(job);
  const box = make("input", { type: "checkbox", id: `compare-${job.id}`, ariaLabel: `Compare ${name}` });
  Object.assign(box, { checked: compared.has(job.id), onchange: () => compare(job, box.checked) });
  const link = make("a", { href: `#${job.id}`, id: `open-${job.id}` }, titleOf(job));
  const when = new Date(job.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const about = make("div", { className: "quiet" }, `${name} · ${job.hyperparameters.method} · ${when}`);
  const cancel = () => post(`/v1/jobs/${job.id}/cancel`).finally(refreshHistory);
  const stop = button("Cancel", cancel, { id: `cancel-${job.id}`, ariaLabel: `Cancel ${name}` });
  stop.hidden = !isUnfinished(job);
  return [box, make("div", {}, link, about), figure(job.progress.loss), make("div", {}, badge(job.status), " ", stop)];
}

function turnTo(others) {
  cursors = others;
  refreshHistory();
}

function show({ items, has_more }, before) {
  for (const job of items) if (compared.has(job.id)) compared.set(job.id, job);
  const focused = document.activeElement.id;
  const none = make("p", { className: "quiet" }, "None yet.");
  $("jobs").replaceChildren(items.length ? table("Jobs", ["Compare", "Job", "Loss", "Status"], items.map(rowOf)) : none);
  if (focused) $(focused)?.focus({ preventScroll: true });
  $("paging").hidden = !before.length && !has_more;
  $("newer").hidden = !before.length;
  $("older").hidden = !has_more;
  $("newer").onclick = () => turnTo(before.slice(0, -1));
  $("older").onclick = () => turnTo([...before, items.at(-1).id]);
}

export async function refreshHistory() {
  const before = cursors;
  let changing;
  try {
    const page = await get(`/v1/jobs?limit=${PAGE}${before.length ? `&after=${before.at(-1)}` : ""}`);
    if (before !== cursors) return; // the page was turned meanwhile
    show(page, before);
    showProblem($("jobs"), "");
    changing = page.items.some(isUnfinished);
  } catch (error) {
    showProblem($("jobs"), error.message);
    changing = error.passing;
  }
  clearTimeout(timer);
  if (changing) timer = setTimeout(refreshHistory, 2000);
}
