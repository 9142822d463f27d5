// Shows one of the server's plots.

import { request } from "./api.js";
import { sleep, useLoad } from "./hooks.js";
import { html, useEffect } from "./view.js";

/** One that `isLive` is drawn again and again. */
export function Plot({ path, alt, isLive, onShown }) {
  async function load(signal) {
    await sleep(30); // a slider passes many values on its way
    return URL.createObjectURL((await request("GET", path, { signal })).response);
  }
  const { data, error } = useLoad(`${path} ${isLive}`, load, { pause: () => isLive && 500, lingers: true });
  useEffect(() => {
    if (data || error) onShown?.();
    return () => URL.revokeObjectURL(data);
  }, [data, error]);
  const missing = html`<p class="quiet">${error?.message ?? "Drawing…"}</p>`;
  return html`<figure>${data ? html`<img src=${data} alt=${alt} />` : missing}</figure>`;
}
