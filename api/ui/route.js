// The address. All of it is after the "#", so the pages also work under a proxy's path.

/** @param {Query} query */
export function queryString(query) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== "" && value !== false) search.set(name, String(value));
  }
  return search.size ? `?${search}` : "";
}

/** @param {string[]} parts */
export function joinPath(parts) {
  return parts.map(encodeURIComponent).join("/");
}

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** @returns {Route} */
export function currentRoute() {
  const [path, ...search] = location.hash.slice(1).split("?");
  const [section = "", ...parts] = path.split("/").filter(Boolean).map(decode);
  return { section, parts, query: Object.fromEntries(new URLSearchParams(search.join("?"))) };
}

/**
 * @param {string[]} parts
 * @param {Query} query
 */
export function href(parts, query = {}) {
  return `#/${joinPath(parts)}${queryString(query)}`;
}

/**
 * This page with other filters. Unless `changes` says otherwise, that is from the start of its
 * list, and another pod's log opens at its default container.
 * @param {Query} changes
 */
export function hrefWith(changes) {
  const { section, parts, query } = currentRoute();
  const resets = { offset: "", ...("pod" in changes && { container: "", previous: "" }) };
  return href([section, ...parts].filter(Boolean), { ...query, ...resets, ...changes });
}

/**
 * Like following hrefWith(), but leaves no step for the Back button.
 * @param {Query} changes
 */
export function replaceQuery(changes) {
  location.replace(hrefWith(changes));
}

/** @param {Api.JobRef} job */
export function jobPath(job) {
  return ["jobs", job.namespace, job.kind.toLowerCase(), job.name];
}
