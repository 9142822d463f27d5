// A question in a modal dialog.

import { html, render } from "./view.js";

/** Gives what was typed into `field`, or null where the dialog was dismissed. */
export function ask({ title, note, field, action }) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const { label, ...input } = field ?? {};
  dialog.ariaLabel = title;
  render(
    html`<form method="dialog">
      <h2>${title}</h2>
      ${note && html`<p class="quiet">${note}</p>`}
      ${field && html`<label><span>${label}</span><input autocomplete="off" required ...${input} /></label>`}
      <div class="row">
        <button class="primary" value="given">${action}</button>
        <button type="button" autofocus=${!field} onClick=${() => dialog.close()}>Cancel</button>
      </div>
    </form>`,
    dialog,
  );
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      resolve(dialog.returnValue ? (dialog.querySelector("input")?.value ?? "") : null);
      dialog.remove();
    };
  });
}
