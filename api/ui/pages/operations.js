// What the cluster does to jobs: windows, bad nodes, scale-ups and interruptions.

import { call } from "../api.js";
import { h } from "../dom.js";
import { moment, number, plural, since, span } from "../format.js";
import { href } from "../route.js";
import { describeCause, remedy } from "../trouble.js";
import {
  age,
  badge,
  card,
  heading,
  jobLink,
  nodeLink,
  pager,
  queueLink,
  table,
} from "../widgets.js";
import { windowTable } from "../windows.js";

const SHOWN = 20;
const PAGE_SIZE = 50;
const TROUBLED = { trouble: "Quarantined,Suspect" };

/** @param {string} text */
function none(text) {
  return h("p.muted", {}, text);
}

/** @param {Api.WindowList} windows */
function windowCard({ items }) {
  return card(
    "Windows",
    h("a", { href: "#/quota" }, "Edit in the queue file"),
    items.length ? windowTable(items) : none("No window is open or planned."),
  );
}

/** @param {Api.List<Api.Node>} nodes */
function badNodeCard({ total, items }) {
  const troubles = items.flatMap(({ name, trouble }) => (trouble ? [{ name, ...trouble }] : []));
  const rows = table(troubles, (row) => row.name, [
    { title: "Node", cell: (row) => [nodeLink(row.name), " ", badge(row.state)] },
    { title: "Why", cell: describeCause, class: "whole" },
    { title: "Until", cell: (row) => remedy(row.name, row), class: "whole" },
  ]);
  return card(
    "Bad nodes",
    total > items.length && h("a", { href: href(["nodes"], TROUBLED) }, `All ${number(total)}`),
    total ? rows : none("No node is quarantined or suspect."),
  );
}

/** @param {Api.Autoscaler | undefined} autoscaler */
function describeAutoscaler(autoscaler) {
  if (autoscaler?.way === "placeholders") return "Jobs ask through placeholder pods";
  if (autoscaler?.way === "provisioning-request") return "Jobs ask through ProvisioningRequests";
  return autoscaler?.mode === "auto" ? "No node autoscaler was found" : "Turned off";
}

/** @param {Api.JobScaleUp} job */
function progress({ scaleUp }) {
  if (scaleUp.state === "Failed") {
    const wait = scaleUp.pausedUntil ? -since(scaleUp.pausedUntil) : 0;
    const next = wait > 0 && none(`It may ask again in ${span(wait)}.`);
    return [badge("ScaleUpFailed"), " ", scaleUp.failure, next];
  }
  const { state, answer, members, gpus, newNodes, deadline } = scaleUp;
  const points = [
    `${plural(members, "pod")} with ${plural(gpus, "GPU")}`,
    `asked ${span(since(scaleUp.since))} ago`,
    `holds ${plural(newNodes, "new node")}`,
    deadline && `gives up in ${span(-since(deadline))}`,
  ];
  const news = state === "Fits" ? "It has its room, and is about to start" : answer;
  return [badge(state), " ", news, none(points.filter(Boolean).join(" · "))];
}

/**
 * @param {Api.List<Api.JobScaleUp>} scaleUps
 * @param {Api.Autoscaler | undefined} autoscaler
 */
function scaleUpCard({ total, items }, autoscaler) {
  const rows = table(items, (job) => job.uid, [
    { title: "Job", cell: jobLink },
    { title: "Queue", cell: (job) => queueLink(job.queue) },
    { title: "Progress", cell: progress, class: "state" },
  ]);
  return card(
    "Scale-ups",
    h("span.muted", {}, describeAutoscaler(autoscaler)),
    total ? rows : none("No job is asking for new nodes."),
    total > items.length && none(`and ${number(total - items.length)} more`),
  );
}

/** @param {Api.Interruption} interruption */
function victim({ job, kind, namespace, name }) {
  const title = job ? jobLink(job) : h("b.name", {}, name);
  return h("div.named", {}, title, h("span.aside", {}, `${job?.kind ?? kind} in ${namespace}`));
}

/** @param {Api.InterruptionList} list */
function interruptionCard(list) {
  const rows = table(list.items, (each) => each.time + each.name, [
    { title: "Job", cell: victim },
    { title: "Queue", cell: (each) => queueLink(each.queue) },
    { title: "Cause", cell: (each) => [badge(each.event), " ", each.message], class: "state" },
    { title: "When", cell: (each) => [age(each.time), " ago"], class: "number" },
  ]);
  return card(
    "Interruptions",
    h("span.muted", {}, `Since ${moment(list.since)}`),
    list.total ? rows : none("No job has been interrupted or preempted."),
    pager(list, PAGE_SIZE),
  );
}

/** @type {Page<[Api.WindowList, Api.List<Api.Node>, Api.List<Api.JobScaleUp>, Api.InterruptionList]>} */
export const operationsPage = {
  title: () => "Operations",

  load({ query: { offset } }, signal) {
    return Promise.all([
      call(["windows"], { signal }),
      call(["nodes"], { query: { ...TROUBLED, limit: SHOWN }, signal }),
      call(["scale-ups"], { query: { limit: SHOWN }, signal }),
      call(["interruptions"], { query: { offset, limit: PAGE_SIZE }, signal }),
    ]);
  },

  view([windows, nodes, scaleUps, interruptions], _route, overview) {
    return [
      heading("Operations", "What keeps jobs off nodes, brings new nodes, or has stopped a job."),
      windowCard(windows),
      badNodeCard(nodes),
      scaleUpCard(scaleUps, overview.autoscaler),
      interruptionCard(interruptions),
    ];
  },
};
