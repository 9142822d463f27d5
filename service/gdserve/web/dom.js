// Builds elements. Text only ever goes into text nodes, so nothing that a user wrote is read as HTML.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function table(label, headers, rows) {
  const line = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell ?? "")));
  const body = make("tbody", {}, ...rows.map((cells) => line("td", cells)));
  const whole = make("table", { ariaLabel: label }, make("thead", {}, line("th", headers)), body);
  return make("div", { className: "scroll", tabIndex: 0, role: "group", ariaLabel: label }, whole);
}

export const figure = (value) => (value == null ? "–" : String(Number(value.toPrecision(5))));
export const count = (value) => value.toLocaleString("en");
export const badge = (status) => make("span", { className: `status ${status}` }, status);

export function showNotices(list, notices) {
  list.replaceChildren(...notices.map((notice) => make("li", {}, notice.message)));
}

export function showProblem(near, message) {
  near.closest("section").querySelector(".problem").textContent = message;
}

/** Runs the work of a control, one run at a time, and shows its failure in the control's section. */
export async function attempt(control, work) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true"; // not `disabled`, which would drop the keyboard's focus
  showProblem(control, "");
  try {
    await work();
  } catch (error) {
    if (control.isConnected) showProblem(control, error.message);
  } finally {
    control.ariaBusy = null;
  }
}

export function button(text, work, properties = {}) {
  const control = make("button", { type: "button", ...properties }, text);
  control.onclick = () => attempt(control, work);
  return control;
}

export function onSubmit(form, work) {
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(form.querySelector(".primary"), work);
  };
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
