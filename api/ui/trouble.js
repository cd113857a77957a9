// Why a node is quarantined or suspect, and how that ends.

import { h } from "./dom.js";
import { moment, plural, since, span } from "./format.js";
import { notice } from "./widgets.js";

/** @param {Api.Trouble} trouble */
export function describeCause({ state, cause, failedJobs, refusedPods }) {
  const effect = state === "Suspect" ? "It is used only if no other will do" : "It takes no jobs";
  const counts = [
    failedJobs > 0 && `${plural(failedJobs, "job")} failed`,
    refusedPods > 0 && `${plural(refusedPods, "pod")} refused`,
  ].filter(Boolean);
  return `${effect}, because ${cause}${counts.length ? ` (${counts.join(", ")})` : ""}.`;
}

/**
 * @param {string} node
 * @param {Api.Trouble} trouble
 */
export function remedy(node, { state, until }) {
  const end = until && `in ${span(-since(until))}, at ${moment(until)}`;
  if (state === "Suspect") {
    return h("p", {}, `That ends when a job succeeds there, or else ${end}.`);
  }
  return [
    h("p", {}, end ? `That ends ${end}. To lift it now:` : "That lasts until you lift it:"),
    h("code.command", {}, `kubectl label node ${node} muster/quarantined-`),
  ];
}

/** @param {Api.Node} node */
export function troubleNotice({ name, trouble }) {
  if (!trouble) return null;
  const tone = trouble.state === "Suspect" ? "wait" : "bad";
  return notice(tone, trouble.state, h("p", {}, describeCause(trouble)), remedy(name, trouble));
}
