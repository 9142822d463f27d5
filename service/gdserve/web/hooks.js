// State that outlasts a rendering: what is loaded, what is under way, and the address.

import { get } from "./api.js";
import { useEffect, useRef, useState } from "./view.js";

const RETRY_MS = 1500;

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

export function useWindowEvent(name, listener) {
  useEffect(() => {
    addEventListener(name, listener);
    return () => removeEventListener(name, listener);
  });
}

/**
 * Loads what `name` stands for, and tries again through an outage. `pause` gives the milliseconds until the next load, if any.
 * What `follows` loads again after a change. What `lingers` shows the data of the name before until the new has come.
 */
export function useLoad(name, load, { pause, follows, lingers } = {}) {
  const [state, setState] = useState({});
  const [round, setRound] = useState(0);
  useWindowEvent("changed", () => (follows || state.error) && setRound(round + 1));
  useEffect(() => {
    const stop = new AbortController();
    const { signal } = stop;
    (async () => {
      for (let wait = name ? 0 : null; wait != null && !signal.aborted; await sleep(wait)) {
        if (wait && document.hidden) continue;
        try {
          const data = await load(signal);
          if (!signal.aborted) setState({ name, data });
          wait = pause?.(data) || null;
        } catch (error) {
          if (!signal.aborted) setState((old) => ({ name, error, data: error.isPassing && old.name === name ? old.data : undefined }));
          wait = error?.isPassing ? RETRY_MS : null;
        }
      }
    })();
    return () => stop.abort();
  }, [name, round]);
  return state.name === name || (lingers && name) ? state : {};
}

export const useGet = (path, { headers, ...options } = {}) => useLoad(path, (signal) => get(path, { headers, signal }), options);

/** Runs one piece of work at a time, and keeps its failure. */
export function useAttempt() {
  const [state, setState] = useState({});
  const isBusy = useRef(false);
  async function attempt(work) {
    if (isBusy.current) return;
    setState({ isBusy: (isBusy.current = true) });
    const error = await work().then(() => undefined, (failure) => failure);
    setState({ isBusy: (isBusy.current = false), error });
  }
  return { ...state, attempt, clear: () => state.error && setState({}) };
}

/** The id of the open dataset, job or model, so that it can be reloaded and shared. */
export function useAddress() {
  const read = () => location.hash.match(/^#((?:ds|job|mdl)_\w+)$/)?.[1] ?? "";
  const [id, setId] = useState(read);
  useWindowEvent("hashchange", () => setId(read()));
  return id;
}

/** When the focused control is removed, its section's heading gets the focus. */
export function keepFocus(root) {
  let focused, section;
  root.addEventListener("focusin", ({ target }) => ([focused, section] = [target, target.closest("section")]));
  new MutationObserver(() => {
    if (!focused || focused.isConnected || document.activeElement !== document.body) return;
    (section?.isConnected ? section : root).querySelector("h2").focus({ preventScroll: true });
  }).observe(root, { childList: true, subtree: true });
}
