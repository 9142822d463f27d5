// The parts that every view is made of.

import { askForKey } from "./api.js";
import { count, figure } from "./format.js";
import { html, useId, useState } from "./view.js";

export function Section({ title, beside, children, ...attributes }) {
  const id = useId();
  return html`<section aria-labelledby=${id} ...${attributes}>
    <div class="row spread"><h2 id=${id} tabindex="-1">${title}</h2>${beside}</div>
    ${children}
  </section>`;
}

/** It ignores the second click of a double one. It is never `disabled`, which would drop the keyboard's focus. */
export function Button({ onPress, isOff, isRepeatable, type = "button", ...attributes }) {
  const onClick = (event) => (isOff || (event.detail > 1 && !isRepeatable) ? event.preventDefault() : onPress?.());
  return html`<button type=${type} aria-disabled=${isOff ? "true" : undefined} onClick=${onClick} ...${attributes} />`;
}

export const Form = ({ onSubmit, ...attributes }) =>
  html`<form onSubmit=${(event) => (event.preventDefault(), onSubmit())} ...${attributes} />`;

export const Problem = ({ error, message = error?.message, children }) =>
  message &&
  html`<div class="problem" role="alert">
    <p>${message}</p>
    ${error?.status === 401 && html`<${Button} onPress=${askForKey}>Enter the key<//>`}${children}
  </div>`;

export const Notices = ({ notices }) =>
  notices.length > 0 && html`<ul class="notices">${notices.map(({ message }) => html`<li>${message}</li>`)}</ul>`;

export const Status = ({ status }) => html`<span class="status ${status}">${status}</span>`;

export const Figures = ({ figures }) =>
  html`<dl class="figures">${figures.map(([name, value]) => html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;

/** `numbers` is the first of the columns that are aligned to the right. A row is a key, and then its cells. */
export function Table({ label, headers, rows, numbers = Infinity, class: kind = "", children }) {
  const align = (place) => (place >= numbers ? "number" : undefined);
  const line = ([key, ...cells]) => html`<tr key=${key}>${cells.map((cell, place) => html`<td class=${align(place)}>${cell}</td>`)}</tr>`;
  return html`<div class="scroll ${kind}" tabindex="0" role="group" aria-label=${label}>
    <table aria-label=${label}>
      <thead><tr>${headers.map((header, place) => html`<th scope="col" class=${align(place)}>${header}</th>`)}</tr></thead>
      ${children ?? html`<tbody>${rows.map(line)}</tbody>`}
    </table>
  </div>`;
}

/** Names with a bar each, to both sides of zero where some value is negative. */
export function Bars({ label, headers, items }) {
  const largest = Math.max(...items.map(([, value]) => Math.abs(value))) || 1;
  const zero = items.some(([, value]) => value < 0) ? 50 : 0;
  const bar = (value) => {
    const width = ((100 - zero) * Math.abs(value)) / largest;
    const style = { width: `${width}%`, marginLeft: `${value < 0 ? zero - width : zero}%` };
    return html`<div class="track"><div class="bar ${value < 0 ? "negative" : ""}" style=${style} /></div>`;
  };
  const rows = items.map(([name, value]) => [name, name, html`<div class="measure">${bar(value)}<span>${figure(value, 3)}</span></div>`]);
  return html`<${Table} class="bars" label=${label} headers=${headers} rows=${rows} numbers=${1} />`;
}

/** A long list, by search and a step at a time. */
export function useLongList(items, textOf, noun, step, searchesFrom = 12) {
  const [query, setQuery] = useState("");
  const [most, setMost] = useState(step);
  const hasSearch = items.length > searchesFrom;
  const wanted = hasSearch ? query.trim().toLowerCase() : "";
  const found = wanted ? items.filter((item) => textOf(item).toLowerCase().includes(wanted)) : items;
  const onInput = ({ target }) => (setQuery(target.value), setMost(step));
  const onKeyDown = (event) => event.key === "Enter" && event.preventDefault();
  const search = html`<input type="search" placeholder="Search ${noun}" aria-label="Search ${noun}" value=${query} ...${{ onInput, onKeyDown }} />`;
  const more = html`<p class="row quiet">
    ${count(Math.min(most, found.length))} of ${count(found.length)} ${noun}
    ${found.length > most && html`<${Button} aria-label="Show more ${noun}" onPress=${() => setMost(most + 2 * step)}>Show more<//>`}
  </p>`;
  return { found, shown: found.slice(0, most), search: hasSearch && search, more: (found.length > step || !found.length) && more };
}
