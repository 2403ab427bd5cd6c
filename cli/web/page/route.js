// All that a view shows follows from the URL's fragment, #/FLOW/RUN/TASK/ARTIFACT?OPTIONS.

import { useLayoutEffect, useState } from "preact/hooks";

/** Leaves out what is empty, and repeats a name for each element of an array. */
export function queryText(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value].flat().flatMap((each) => ((each ?? "") === "" ? [] : [[name, each]])),
  );
  return new URLSearchParams(pairs).toString();
}

export function href(address, query = {}) {
  const path = address.split("/").map(encodeURIComponent).join("/");
  const options = queryText(query);
  return `#/${path}${options && `?${options}`}`;
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function currentRoute() {
  const [path, ...options] = location.hash.slice(1).split("?");
  const parts = path.split("/").filter(Boolean).map(decoded);
  const all = new URLSearchParams(options.join("?"));
  return { parts, address: parts.join("/"), query: Object.fromEntries(all), all };
}

/** This view with some options changed, and perhaps at another address. */
export function hrefWith(changes, address = currentRoute().address) {
  const { all } = currentRoute();
  const options = Object.fromEntries([...all.keys()].map((name) => [name, all.getAll(name)]));
  return href(address, { ...options, ...changes });
}

export function go(target) {
  location.hash = target;
}

/** Changes the link as `hrefWith` does, with no new entry for Back to return to. */
export function amend(changes, address) {
  history.replaceState(history.state, "", hrefWith(changes, address));
  dispatchEvent(new Event("amend"));
}

export function useRoute() {
  const [route, setRoute] = useState(currentRoute);
  useLayoutEffect(() => {
    const update = () => setRoute(currentRoute());
    const events = ["hashchange", "amend"];
    for (const event of events) addEventListener(event, update);
    return () => {
      for (const event of events) removeEventListener(event, update);
    };
  }, []);
  return route;
}

/** State that lives in the link, so that Back and a copied link bring it back. It is a list of texts. */
export const useOption = (name) => [
  useRoute().all.getAll(name),
  (values) => amend({ [name]: values }),
];

/**
 * Once a view has its `data`, has the link name runs by their numbers, so that one with `latest` in
 * it stays with its run. `exact(data)` gives the arguments for `amend`.
 */
export function usePinnedLink(data, exact) {
  const [asked] = useState(location.hash);
  useLayoutEffect(() => {
    if (data && location.hash === asked) amend(...exact(data));
  }, [!data]);
}

/** The list with the value taken out, or else put in. */
export const toggled = (values, value) =>
  values.includes(value) ? values.filter((each) => each !== value) : [...values, value];
