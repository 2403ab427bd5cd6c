import { queryText } from "page/route.js";
import { useEffect, useState } from "preact/hooks";

/** What `flowrun report` put into this file. Null when there is a server to ask. */
export const reportData = JSON.parse(document.getElementById("report-data").textContent);

const shortestPause = 1000;

/** Moves the link's token to this origin's storage, so that the address bar can be shared. */
export function takeToken() {
  const token = new URLSearchParams(location.search).get("token");
  if (token === null) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", `/${location.hash}`);
}

const withToken = (query) =>
  queryText({ ...query, token: reportData ? "" : localStorage.getItem("token") });

export async function ask(topic, query) {
  const response = await fetch(`/api/${topic}?${withToken(query)}`).catch(() => {
    throw new Error("The server does not answer. Is `flowrun ui` still running?");
  });
  if (response.ok) return response.json();
  const error = new Error((await response.text()).trim() || response.statusText);
  throw Object.assign(error, { isMissing: response.status === 404 });
}

export const downloadUrl = (query) => `/download?${withToken(query)}`;

/**
 * Calls `load` whenever `key` changes, and again and again while `live` holds, which may be a test
 * of the last answer, or until there is a first answer. Slow answers are asked for less often. The
 * last one stays until the next.
 */
export function useLoaded(key, load, live = false) {
  const [state, setState] = useState({});
  useEffect(() => {
    let timer;
    let isWanted = true;
    let data;
    let hasAsked = false;
    async function refresh() {
      const began = performance.now();
      if (!hasAsked || !document.hidden) {
        hasAsked = true;
        const outcome = await load().then(
          (answer) => ({ data: answer }),
          (error) => ({ data, error }),
        );
        if (!isWanted) return;
        data = outcome.data;
        setState(outcome);
      }
      if (data === undefined || (typeof live === "function" ? live(data) : live))
        timer = setTimeout(refresh, Math.max(shortestPause, 3 * (performance.now() - began)));
    }
    refresh();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, live === true]);
  return state;
}

export function useAnswer(topic, query, live) {
  return useLoaded(`${topic}?${queryText(query)}`, () => ask(topic, query), live);
}
