// Numbers, times and names as people read them.

export const GPU = "muster/gpu";

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const ROUGH = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const ORDINALS = new Intl.PluralRules("en", { type: "ordinal" });
/** @type {Record<string, string | undefined>} */
const SUFFIXES = { one: "st", two: "nd", few: "rd" };
/** A kind's name is one word, and so is an abbreviation. */
const WORD =
  /(?:PyTorch|TF|JAX|MX|XGBoost|Paddle|MPI|Ray|Train)Job|JobSet|[A-Z]+(?![a-z])|[A-Z][a-z]+/g;

let clockOffset = 0;

/** @param {string} time the daemon's, which ages are counted by, since a browser's may be wrong */
export function setClock(time) {
  const offset = Date.parse(time) - Date.now();
  if (Math.abs(offset - clockOffset) > 2000) clockOffset = offset;
}

/** @param {number} value */
export function number(value) {
  return (value >= 1000 ? ROUGH : NUMBER).format(value);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} place such as 2, which gives "2nd" */
export function ordinal(place) {
  const rule = ORDINALS.select(place);
  return number(place) + (SUFFIXES[rule] ?? "th");
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return `${whole > 0 ? Math.min(100, Math.max(0, (100 * part) / whole)).toFixed(2) : 0}%`;
}

/**
 * @param {string} resource
 * @param {number} value
 */
export function amount(resource, value = 0) {
  if (!/^memory$|storage$|^hugepages-/.test(resource) || value < 1024) return number(value);
  const power = Math.min(6, Math.floor(Math.log2(value) / 10));
  return `${ROUGH.format(value / 1024 ** power)} ${"KMGTPE"[power - 1]}i`;
}

/** @param {string} resource */
export function isGpu(resource) {
  return /gpu|\/mig-/.test(resource);
}

/** @param {string} resource */
export function resourceName(resource) {
  if (resource.startsWith(`${GPU}.`)) return resource.slice(GPU.length + 1);
  return { [GPU]: "GPUs", cpu: "CPU", memory: "Memory", pods: "Pods" }[resource] ?? resource;
}

/**
 * The names in any of the sets, GPUs first.
 * @param {Api.Resources[]} sets
 */
export function resourcesOf(...sets) {
  const names = [...new Set(sets.flatMap(Object.keys))].sort();
  return [...names.filter(isGpu), ...names.filter((name) => !isGpu(name))];
}

/** @param {Api.Resources} request */
export function describeRequest(request) {
  const names = resourcesOf(request).filter(
    (name) => request[name] && !/^pods$|^muster/.test(name),
  );
  return names.map((name) => `${name} ${amount(name, request[name])}`).join(", ") || "nothing";
}

/** @param {number} ms */
export function span(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const counts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60];
  const parts = counts.map((count, i) => ({ count: Math.floor(count), unit: "dhms"[i] }));
  const first = parts.findIndex((part) => part.count > 0);
  if (first < 0) return "0s";
  const kept = parts.slice(first, first + (parts[first].count < 10 ? 2 : 1));
  return kept.flatMap(({ count, unit }) => (count ? `${count}${unit}` : [])).join(" ");
}

/** @param {string} time */
export function since(time) {
  return Date.now() + clockOffset - Date.parse(time);
}

/** @param {string} time */
export function moment(time) {
  return MOMENT.format(new Date(time));
}

/** @param {string} code such as "QueueFull", which gives "Queue full" */
export function words(code) {
  const parts = code.match(WORD) ?? [];
  if (parts.join("") !== code) return code;
  return parts
    .map((part, i) => (i && /^[A-Z][a-z]*$/.test(part) ? part.toLowerCase() : part))
    .join(" ");
}

/** @param {number} value GPU-hours, with fewer digits the more there are */
export function hours(value) {
  return value >= 100 ? number(Math.round(value)) : (value >= 1 ? ROUGH : NUMBER).format(value);
}

/**
 * @param {Api.Standing} standing
 * @param {string} rivals such as "siblings"
 */
export function describeStanding({ place, of, recentGpus, belowGuarantee }, rivals) {
  const use = `${plural(Math.round(recentGpus * 100) / 100, "GPU")} of recent use`;
  const cause = belowGuarantee ? `below its guarantee and with ${use}` : `with ${use}`;
  return `${ordinal(place)} of ${number(of)} ${rivals} that wait, ${cause}`;
}
