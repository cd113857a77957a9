// When a job may start and when it will be stopped: its dependencies, and notice of its end.

import { h } from "../dom.js";
import { moment, since, span } from "../format.js";
import { href, jobPath } from "../route.js";
import { badge, card, notice, table } from "../widgets.js";

/** @param {string} time one that is to come */
export function ahead(time) {
  return `in ${span(-since(time))}, at ${moment(time)}`;
}

/** @param {Api.JobDetail} job */
export function comingStop({ eviction, outOfTimeAt, noticeSeconds }) {
  if (eviction) {
    const title = `To be evicted ${ahead(eviction.time)}`;
    const sooner = h("p.muted", {}, "It goes sooner if it reports a checkpoint.");
    return notice("wait large", title, h("p", {}, eviction.message), sooner);
  }
  const isDue = outOfTimeAt && noticeSeconds && -since(outOfTimeAt) <= noticeSeconds * 1000;
  return isDue && notice("wait large", `Its run-time limit ends it ${ahead(outOfTimeAt)}`);
}

/** @param {Api.JobDetail} job */
export function dependencies({ dependencies: all, namespace }) {
  if (!all) return null;
  /** @param {Api.Dependency} other */
  function link({ kind, name, state }) {
    const to = href(jobPath({ uid: "", kind, namespace, name }));
    return state ? h("a.name", { href: to }, `${kind}/${name}`) : `${kind}/${name}`;
  }
  /** @param {Api.Dependency} other */
  const absence = ({ met }) => h("span.muted", {}, met ? "Deleted" : "There is no such job");
  const rows = table(all, ({ kind, name }) => `${kind}/${name}`, [
    { title: "Job", cell: link, class: "wrap" },
    { title: "State", cell: (other) => (other.state ? badge(other.state) : absence(other)) },
    { title: "Has succeeded", cell: (other) => (other.met ? "Yes" : "No") },
  ]);
  return card("Comes after", null, rows);
}
