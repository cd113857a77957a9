// What a queue file would do, for the quota editor.

import { h } from "../dom.js";
import { goToLine } from "../editor.js";
import { amount, number, plural, resourceName, resourcesOf, span } from "../format.js";
import { button, card, jobLink, notice, queueLink, table } from "../widgets.js";

const JOBS_SHOWN = 25;

/**
 * @param {string} tone
 * @param {Api.Remark} remark
 */
export function remarkNotice(tone, { message, line }) {
  const title = tone === "bad" ? "Not valid" : "Warning";
  const jump = line ? button(`Go to line ${line}`, () => goToLine(line)) : null;
  return notice(tone, title, h("p", {}, message), jump);
}

/**
 * @param {string} limit
 * @param {Api.Resources} before
 * @param {Api.Resources} after
 */
function differences(limit, before, after) {
  const changed = resourcesOf(before, after).filter((name) => before[name] !== after[name]);
  return changed.map((name) => {
    const [from, to] = [before[name], after[name]].map((value) =>
      value === undefined ? "none" : amount(name, value),
    );
    return h("div", {}, `${resourceName(name)} ${limit}: ${from} → `, h("b", {}, to));
  });
}

/** @param {Api.QueueChange} queue */
function describeChange({ change, oldGuaranteed, guaranteed, oldMax, max }) {
  const lines = [
    ...differences("guaranteed", oldGuaranteed, guaranteed),
    ...differences("max", oldMax, max),
  ];
  return [(change !== "changed" || lines.length === 0) && h("b", {}, change), lines];
}

/** @param {Api.Affected} job */
function when({ afterSeconds }) {
  return afterSeconds ? `after ${span(afterSeconds * 1000)}` : "at once";
}

/** @param {Api.Affected} job */
function describeJob(job) {
  const loss = job.members ? `Loses ${plural(job.members, "member")}: ` : "";
  return [jobLink(job), h("p.muted", {}, loss, job.message)];
}

/**
 * @param {string} title
 * @param {string} tone
 * @param {Api.Effect} effect
 */
function effectCard(title, tone, { total, items }) {
  if (total === 0) return null;
  const shown = items.slice(0, JOBS_SHOWN);
  const timing = items[0].afterSeconds === undefined ? [] : [{ title: "When", cell: when }];
  return card(
    title,
    h("span.badge", { class: tone }, plural(total, "job")),
    table(shown, (job) => job.uid, [
      { title: "Job", cell: describeJob },
      { title: "Queue", cell: (job) => queueLink(job.queue) },
      ...timing,
      { title: "GPUs", cell: (job) => number(job.gpus), class: "number" },
    ]),
    total > shown.length && h("p.muted", {}, `and ${number(total - shown.length)} more`),
  );
}

/** @param {Api.Preview} preview */
export function summarize({ admitted, evicted, overQuota, blocked }) {
  const parts = [
    evicted.total && `${plural(evicted.total, "job")} would be evicted`,
    admitted.total && `${plural(admitted.total, "job")} would start`,
    overQuota.total && `${plural(overQuota.total, "job")} would be over quota`,
    blocked.total && `${plural(blocked.total, "job")} would be blocked`,
  ];
  return parts.filter(Boolean).join(", ") || "No job would be affected";
}

/** @param {Api.Preview} preview */
export function previewCards(preview) {
  const harms = preview.evicted.total + preview.overQuota.total + preview.blocked.total > 0;
  const reach = span(preview.horizonSeconds * 1000);
  const terms = `Within ${reach} of applying, if no job comes, and none ends before its time limit.`;
  const changes = table(preview.queues, (queue) => queue.path, [
    { title: "Queue", cell: (queue) => queueLink(queue.path) },
    { title: "Change", cell: describeChange },
  ]);
  return [
    notice(harms ? "wait large" : "good large", summarize(preview), h("p.muted", {}, terms)),
    effectCard("Would be evicted", "bad", preview.evicted),
    preview.queues.length > 0 && card("Queues", null, changes),
    effectCard("Would start", "good", preview.admitted),
    effectCard("Would be over quota", "wait", preview.overQuota),
    effectCard("Would be blocked", "bad", preview.blocked),
  ];
}
