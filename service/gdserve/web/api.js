// Every request goes through here, images and downloads too, so that each carries the key.

import { $ } from "./dom.js";

export const ROOT = new URL("..", import.meta.url).href.slice(0, -1);

let asking = null;

export const key = () => sessionStorage.getItem("key");

function askForKey() {
  asking ??= new Promise((resolve) => {
    const dialog = $("key-dialog");
    $("key-note").textContent = key() ? "That key was refused. Try another." : "It is kept until you close this tab.";
    $("key").value = dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem("key", $("key").value.trim());
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return asking;
}

async function request(path, options = {}) {
  const sent = key();
  const headers = { ...options.headers, ...(sent && { authorization: `Bearer ${sent}` }) };
  const reply = await fetch(ROOT + path, { ...options, headers }).catch(() => {
    throw Object.assign(new Error("The server does not answer."), { passing: true });
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && (key() !== sent || (await askForKey()))) return request(path, options);
  const problem = await reply.json().catch(() => ({}));
  const error = new Error(problem.detail ?? `The server answered ${reply.status}.`);
  throw Object.assign(error, { passing: reply.status >= 500 });
}

export const get = async (path, headers) => (await request(path, { headers })).json();
export const getFile = async (path) => (await request(path)).blob();

export async function post(path, content) {
  const body = content instanceof FormData ? content : JSON.stringify(content);
  return (await request(path, { method: "POST", body })).json();
}

export const isUnfinished = (job) => job.status === "queued" || job.status === "running";
