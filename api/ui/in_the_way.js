// The jobs that have the quota or room for which a job waits.

import { h } from "./dom.js";
import { number, plural } from "./format.js";
import { badge, card, jobLink, queueLink, table } from "./widgets.js";

/** @param {Api.InTheWay | undefined} inTheWay */
export function inTheWayCard(inTheWay) {
  if (!inTheWay) return null;
  const { total, hidden, items } = inTheWay;
  const more = total - hidden - items.length;
  const rows = table(items, (job) => job.uid, [
    { title: "Job", cell: (job) => [jobLink(job), h("span.aside", {}, job.namespace)] },
    { title: "State", cell: (job) => badge(job.state) },
    { title: "Queue", cell: (job) => queueLink(job.queue) },
    { title: "User", cell: (job) => job.user },
    { title: "GPUs", cell: (job) => number(job.gpus), class: "number" },
  ]);
  return card(
    "In its way",
    null,
    items.length > 0 && rows,
    more > 0 && h("p.muted", {}, `and ${number(more)} more`),
    hidden > 0 && h("p.muted", {}, `${plural(hidden, "job")} in other namespaces`),
  );
}
