// The list of jobs for someone who may see only some namespaces.

import { asApiError, call, getToken } from "../api.js";
import { h, inputValue } from "../dom.js";
import { replaceQuery } from "../route.js";
import { choices } from "../widgets.js";

/** The daemon asks the API server about each namespace, so its answer is kept for a while. */
const KEEP_MS = 30_000;

/** @type {{token: string, at: number, own: Api.NamespaceList} | undefined} */
let known;

/** @param {AbortSignal} signal */
async function ownNamespaces(signal) {
  const token = getToken();
  if (known?.token !== token || Date.now() - known.at > KEEP_MS) {
    known = { token, at: Date.now(), own: await call(["namespaces"], { signal }) };
  }
  return known.own;
}

/**
 * `own` is there if the user may not list every namespace's jobs, and `list` unless they have none.
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<{list?: Api.JobList, own?: Api.NamespaceList}>}
 */
export async function loadJobs(query, signal) {
  if (known?.token !== getToken() || known.own.all) {
    try {
      return { list: await call(["jobs"], { query, signal }) };
    } catch (thrown) {
      if (asApiError(thrown).status !== 403 || query.namespace) throw thrown;
    }
  }
  const own = await ownNamespaces(signal);
  const namespace = query.namespace ?? own.items[0];
  if (!namespace && !own.all) return { own };
  /** @type {Api.JobList} */
  const list = await call(["jobs"], { query: { ...query, namespace }, signal });
  return { list, own: own.all ? undefined : own };
}

/**
 * @param {Api.NamespaceList} own
 * @param {string | undefined} chosen
 */
export function namespaceChoices({ items, complete }, chosen) {
  const names = !chosen || items.includes(chosen) ? items : [...items, chosen];
  const other = h("input", {
    key: "namespace",
    placeholder: "Another namespace",
    "aria-label": "Another namespace",
    onchange: (/** @type {Event} */ event) => replaceQuery({ namespace: inputValue(event).trim() }),
  });
  /** @type {[string, string][]} */
  const options = names.map((name) => [name, name]);
  return [
    options.length > 0 && choices("namespace", options),
    (!complete || !items.length) && other,
  ];
}
