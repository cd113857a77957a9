// A colour per queue, the same on every page.

import { GPU } from "./format.js";

const PALETTE_SIZE = 12;

/** @type {Map<string, number>} */
const assigned = new Map();

/** @param {number} index of something that is no queue */
export function paletteColor(index) {
  return `var(--queue-${index % PALETTE_SIZE})`;
}

/** @param {string | undefined} queue */
export function queueColor(queue) {
  if (!queue) return "var(--no-queue)";
  if (!assigned.has(queue)) assigned.set(queue, assigned.size % PALETTE_SIZE);
  return paletteColor(assigned.get(queue) ?? 0);
}

/**
 * Gives colours by name, or to the largest users first if there are too few to go round.
 * @param {Api.Queue[]} queues
 */
export function assignColors(queues) {
  const leaves = queues.filter((queue) => queue.leaf);
  if (leaves.length > PALETTE_SIZE) leaves.sort((a, b) => (b.used[GPU] ?? 0) - (a.used[GPU] ?? 0));
  for (const leaf of leaves) queueColor(leaf.path);
}
