// Which lines differ between two texts, and how to show that.

import { h } from "./dom.js";

/** Texts that differ in more lines than this get one change, from the first of them to the last. */
const EDITS_MAX = 1000;
const CONTEXT_LINES = 2;

/** @typedef {{start: number, end: number, added: string[]}} Change of the lines start to end - 1 */

/**
 * Myers's search for the fewest removals and additions. A step is on a diagonal, which is its line
 * in `old` less its line in `now`, and has come as far as the line `at` of `old`.
 * @typedef {{from: number, at: number, diagonal: number, before?: Step}} Step
 * @param {string[]} old
 * @param {string[]} now
 * @returns {Step | undefined} the last one
 */
function search(old, now) {
  /** @type {Map<number, Step>} */
  const furthest = new Map();
  for (let edits = 0; edits <= EDITS_MAX; edits++) {
    for (let diagonal = -edits; diagonal <= edits; diagonal += 2) {
      const [removal, addition] = [furthest.get(diagonal - 1), furthest.get(diagonal + 1)];
      const removes = removal && (!addition || removal.at >= addition.at);
      const from = removes ? removal.at + 1 : (addition?.at ?? 0);
      const step = { from, at: from, diagonal, before: removes ? removal : addition };
      while (step.at < old.length && old[step.at] === now[step.at - diagonal]) step.at++;
      if (step.at >= old.length && step.at - diagonal >= now.length) return step;
      furthest.set(diagonal, step);
    }
  }
}

/**
 * @param {string[]} old
 * @param {string[]} now
 * @returns {Change}
 */
function wholeChange(old, now) {
  const shorter = Math.min(old.length, now.length);
  let start = 0;
  let tail = 0;
  while (start < shorter && old[start] === now[start]) start++;
  while (start + tail < shorter && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  return { start, end: old.length - tail, added: now.slice(start, now.length - tail) };
}

/**
 * In order, and with an unchanged line between any two.
 * @param {string[]} old
 * @param {string[]} now
 * @returns {Change[]}
 */
export function changesOf(old, now) {
  const last = search(old, now);
  if (!last) return [wholeChange(old, now)];
  /** @type {Change[]} */
  const changes = [];
  for (let step = last; step.before; step = step.before) {
    const { at, diagonal } = step.before;
    if (changes[0]?.start !== step.from) changes.unshift({ start: at, end: step.from, added: [] });
    changes[0].start = at;
    if (step.diagonal < diagonal) changes[0].added.unshift(now[at - diagonal]);
  }
  return changes;
}

/**
 * The nearest line above that is less indented and gives a name, such as a queue's.
 * @param {string[]} lines
 * @param {Change} change
 */
function headOf(lines, { start, added }) {
  const depth = (added[0] ?? lines[start]).search(/[^ ]|$/);
  const heads = (/** @type {string} */ line) =>
    /^ *- name:/.test(line) && line.indexOf("-") < depth;
  return lines.slice(0, start).findLastIndex(heads);
}

/**
 * @param {"span" | "del" | "ins"} tag
 * @param {number | undefined} index of the line in the old text
 * @param {string} text
 */
function diffLine(tag, index, text) {
  const sign = { span: " ", del: "-", ins: "+" }[tag];
  return h(tag, { "data-line": index === undefined ? "" : index + 1 }, `${sign} ${text}\n`);
}

/**
 * Each change among its neighbouring lines, which are numbered as in `before`.
 * @param {string} before
 * @param {string} after
 */
export function diffView(before, after) {
  const old = before.split("\n");
  const changes = changesOf(old, after.split("\n"));
  const heads = new Set(changes.map((change) => headOf(old, change)));
  /** @type {Child[]} */
  const rows = [];
  let shownTo = 0;
  for (let i = 0, next = 0; i <= old.length; i++) {
    const change = changes[next];
    if (i === change?.end) rows.push(change.added.map((line) => diffLine("ins", undefined, line)));
    if (i === change?.end) next++;
    const ahead = (changes[next]?.start ?? Infinity) - i;
    const behind = i - (changes[next - 1]?.end ?? -Infinity);
    if (i === old.length || (ahead > CONTEXT_LINES && behind >= CONTEXT_LINES && !heads.has(i))) {
      continue;
    }
    if (shownTo > 0 && shownTo < i) rows.push(h("hr"));
    rows.push(diffLine(ahead <= 0 ? "del" : "span", i, old[i]));
    shownTo = i + 1;
  }
  return h("pre.diff", { tabindex: 0 }, rows);
}
