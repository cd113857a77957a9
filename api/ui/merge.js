// Puts two people's edits of one text together.

import { changesOf } from "./diff.js";

/** @import { Change } from "./diff.js" */
/** @typedef {{start: number, end: number, mine: Change[], theirs: Change[]}} Region */

/**
 * Changes share a region if they have a line in common, or begin at the same one.
 * @param {Change[]} mine
 * @param {Change[]} theirs
 */
function regionsOf(mine, theirs) {
  /** @type {Region[]} */
  const regions = [];
  const own = new Set(mine);
  for (const change of [...mine, ...theirs].sort((a, b) => a.start - b.start)) {
    let region = regions.at(-1);
    if (!region || (change.start >= region.end && change.start > region.start)) {
      region = { start: change.start, end: change.end, mine: [], theirs: [] };
      regions.push(region);
    }
    region.end = Math.max(region.end, change.end);
    (own.has(change) ? region.mine : region.theirs).push(change);
  }
  return regions;
}

/**
 * The lines from `start` to `end` - 1, after changes that lie among them.
 * @param {string[]} lines
 * @param {Change[]} changes
 * @param {{start: number, end: number}} range
 */
function applied(lines, changes, { start, end }) {
  const parts = changes.map((change, i) =>
    lines.slice(changes[i - 1]?.end ?? start, change.start).concat(change.added),
  );
  return parts.flat().concat(lines.slice(changes.at(-1)?.end ?? start, end));
}

/**
 * Where the edits overlap, the text has both between marks, as git writes them.
 * @param {string} base
 * @param {string} myText
 * @param {string} theirText
 */
export function merge(base, myText, theirText) {
  const lines = base.split("\n");
  const [mine, theirs] = [myText, theirText].map((text) => changesOf(lines, text.split("\n")));
  let overlaps = false;
  const changes = regionsOf(mine, theirs).map((region) => {
    const [my, their] = [region.mine, region.theirs].map((side) => applied(lines, side, region));
    if (region.mine.length === 0) return { ...region, added: their };
    if (region.theirs.length === 0 || my.join("\n") === their.join("\n")) {
      return { ...region, added: my };
    }
    overlaps = true;
    return { ...region, added: ["<<<<<<< yours", ...my, "=======", ...their, ">>>>>>> theirs"] };
  });
  return { text: applied(lines, changes, { start: 0, end: lines.length }).join("\n"), overlaps };
}
