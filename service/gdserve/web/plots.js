// Shows the server's plots.

import { getFile } from "./api.js";
import { make } from "./dom.js";

const DESCRIPTIONS = { loss: "The loss and the accuracy by epoch", fit: "The data with the fitted line or boundary" };

/** An image that is ready to be shown without a flicker, or the reason that there is none. */
export async function plot(jobId, kind, epoch) {
  const query = epoch == null ? "" : `?epoch=${epoch}`;
  try {
    const src = URL.createObjectURL(await getFile(`/v1/jobs/${jobId}/plots/${kind}.svg${query}`));
    const image = make("img", { src, alt: DESCRIPTIONS[kind] });
    await image.decode().finally(() => URL.revokeObjectURL(src));
    return image;
  } catch (error) {
    return make("p", { className: "quiet" }, error.message);
  }
}
