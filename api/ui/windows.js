// Windows: times at which some nodes are closed for maintenance, or kept for some queues.

import { h } from "./dom.js";
import { plural, since, span } from "./format.js";
import { href } from "./route.js";
import { queueLink, table } from "./widgets.js";

const PERIOD = new Intl.DateTimeFormat(undefined, {
  weekday: "short",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
});

/** @param {Api.Window} window */
export function windowTiming({ open, start, end }) {
  return open ? `ends in ${span(-since(end))}` : `starts in ${span(-since(start))}`;
}

/** @param {Api.Window} window */
export function windowPurpose({ queues }) {
  return queues.length ? `kept for ${queues.join(", ")}` : "closed for maintenance";
}

/** @param {Api.Window} window */
function nameCell({ name, open }) {
  const badge = h("span.badge", { class: open ? "wait" : "quiet" }, open ? "Open" : "Coming");
  return [h("b.name", {}, name), " ", badge];
}

/** @param {Api.Window} window */
function whenCell(window) {
  const every = window.everySeconds ? `, every ${span(window.everySeconds * 1000)}` : "";
  const dates = PERIOD.formatRange(new Date(window.start), new Date(window.end));
  return [windowTiming(window), h("p.muted", {}, dates + every)];
}

/** @param {Api.Window} window */
function useCell({ queues }) {
  return queues.length ? queues.map((queue) => h("div", {}, queueLink(queue))) : "Maintenance";
}

/** @param {Api.WindowDetail} window */
function nodesCell({ name, nodes, nodeSelector }) {
  const labels = Object.entries(nodeSelector).map((pair) => pair.join("="));
  const link = h("a", { href: href(["nodes"], { window: name }) }, plural(nodes, "node"));
  return [link, h("p.muted", {}, labels.join(", ") || "every node")];
}

/** @param {Api.WindowDetail} window */
function shutOutCell({ shutOut }) {
  const rows = shutOut.map(({ queue, pods, gpus }) => {
    const size = `${plural(pods, "pod")}, ${plural(gpus, "GPU")}`;
    return h("div", {}, queueLink(queue), " ", h("span.muted.amount", {}, size));
  });
  return rows.length ? rows : h("span.muted", {}, "none");
}

/** @type {import("./widgets.js").Column<Api.Window>[]} */
const COLUMNS = [
  { title: "Window", cell: nameCell },
  { title: "When", cell: whenCell, class: "whole" },
  { title: "For", cell: useCell, class: "whole" },
];

/** @param {Api.Window[]} windows of one node */
export function nodeWindowTable(windows) {
  return table(windows, (window) => window.name, COLUMNS);
}

/** @param {Api.WindowDetail[]} windows */
export function windowTable(windows) {
  return table(windows, (window) => window.name, [
    ...COLUMNS,
    { title: "Nodes", cell: nodesCell, class: "whole" },
    { title: "In its way now", cell: shutOutCell, class: "whole" },
  ]);
}
