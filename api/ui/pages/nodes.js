// The nodes with their GPUs, and one node.

import { call } from "../api.js";
import { deviceLegend, gpuPool } from "../devices.js";
import { h } from "../dom.js";
import { amount, number, plural, resourceName } from "../format.js";
import { href } from "../route.js";
import { describeCause, troubleNotice } from "../trouble.js";
import {
  activeFilters,
  badge,
  bar,
  card,
  choices,
  empty,
  facts,
  heading,
  jobLink,
  menu,
  nodeLink,
  noMatches,
  notice,
  pager,
  queueLink,
  searchBox,
  table,
} from "../widgets.js";
import { nodeWindowTable, windowPurpose, windowTiming } from "../windows.js";

const PAGE_SIZE = 120;
const PARAMETERS = "search queue window product gpus state trouble sort offset".split(" ");

/** @param {Api.Node} node */
function usage(node) {
  const meters = ["cpu", "memory"].map((name) => {
    const [used = 0, room = 0] = [node.used[name], node.allocatable[name]];
    const text = h("span.limits", {}, `${amount(name, used)} / ${amount(name, room)}`);
    return h(
      "div",
      {},
      h("div.figures", {}, resourceName(name), text),
      bar(room, [{ size: used }]),
    );
  });
  return [
    node.pools.length
      ? node.pools.map((pool) => gpuPool(pool, node))
      : h("div.pool.no-gpus", {}, "No GPUs"),
    h("div.host-meters", {}, meters),
  ];
}

/**
 * The state Cordoned also covers a node that is only quarantined.
 * @param {Api.Node} node
 */
function statesOf({ state, cordoned, trouble }) {
  return [(state !== "Cordoned" || cordoned) && state, trouble?.state].flatMap(
    (each) => each || [],
  );
}

/** @param {Api.Node} node */
function nodeCard(node) {
  const badges = [
    node.warning && h("span.badge.wait", { title: node.warning }, "Warning"),
    statesOf(node).map((state) => state !== "Ready" && badge(state)),
  ];
  const next = node.windows?.[0];
  const window = next && `${next.name} ${windowTiming(next)}: ${windowPurpose(next)}`;
  return h(
    "article.card.node",
    { key: node.name, "aria-label": node.name },
    h("header", {}, nodeLink(node.name), h("div.tools", {}, badges)),
    node.trouble && h("p.remark.wait", {}, describeCause(node.trouble)),
    next && h("p.remark", { class: next.open ? "wait" : "quiet" }, window),
    usage(node),
  );
}

/** @param {Api.Overview} overview */
function filters({ products }) {
  const names = products.flatMap(({ product }) => product ?? []);
  return h(
    "div.tools",
    {},
    searchBox("Name or GPU product"),
    choices("gpus", [
      ["", "All"],
      ["any", "With GPUs"],
      ["free", "With free GPUs"],
      ["none", "Without"],
    ]),
    menu("product", [
      ["", "Any product"],
      ...names.map((name) => /** @type {[string, string]} */ ([name, name])),
    ]),
    menu("state", [
      ["", "Any state"],
      ["Ready", "Ready"],
      ["Cordoned", "Cordoned or quarantined"],
      ["NotReady", "Not ready"],
      ["Leaving", "Leaving"],
    ]),
    menu("trouble", [
      ["", "Good or bad"],
      ["Quarantined,Suspect", "Bad"],
      ["Quarantined", "Quarantined"],
      ["Suspect", "Suspect"],
    ]),
    menu("sort", [
      ["", "By name"],
      ["-freeGpus", "Most free first"],
      ["-usedGpus", "Most used first"],
    ]),
    activeFilters(["queue", "window"]),
  );
}

/** @type {Page<Api.List<Api.Node>>} */
export const nodesPage = {
  title: () => "Nodes",

  load({ query }, signal) {
    const filters = Object.fromEntries(PARAMETERS.map((name) => [name, query[name]]));
    return call(["nodes"], { query: { ...filters, limit: PAGE_SIZE }, signal });
  },

  view(list, _route, overview) {
    const about =
      `${plural(overview.nodes.total, "node")} with ${plural(overview.gpus.total, "GPU")}.` +
      " Colours show how many GPUs or slices a queue has, not which.";
    const none = overview.nodes.total ? noMatches() : empty("The cluster has no nodes");
    return [
      heading("Nodes", about),
      filters(overview),
      deviceLegend(list.items),
      list.items.length ? h("div.node-grid", {}, list.items.map(nodeCard)) : none,
      pager(list, PAGE_SIZE),
    ];
  },
};

/** @param {Api.Occupant[]} occupants */
function occupantTable(occupants) {
  if (occupants.length === 0) return empty("Nothing runs here");
  const sorted = occupants.toSorted((a, b) => b.gpus - a.gpus);
  return table(sorted, (row) => row.pod, [
    { title: "Job", cell: ({ job }) => job && jobLink(job) },
    { title: "Pod", cell: ({ namespace, pod }) => pod && h("p", {}, `${namespace}/${pod}`) },
    { title: "Queue", cell: (row) => queueLink(row.queue) },
    { title: "State", cell: (row) => badge(row.state) },
    { title: "GPUs", cell: (row) => number(row.gpus), class: "number" },
    { title: "CPU", cell: (row) => amount("cpu", row.request.cpu), class: "number" },
    { title: "Memory", cell: (row) => amount("memory", row.request.memory), class: "number" },
  ]);
}

/** @param {Api.NodeDetail} node */
function deviceCard({ devices = [], deviceCount = 0, occupants }) {
  const holdings = occupants.flatMap((user) => (user.devices ?? []).map((id) => ({ id, user })));
  const users = Map.groupBy(holdings, ({ id }) => id);
  /** @param {Api.Device} device */
  function usersOf({ id, state }) {
    const links = users.get(id)?.map(({ user: { job, pod } }) => {
      return h("div.named", {}, job && jobLink(job), h("span.aside", {}, pod ?? "no pod yet"));
    });
    return links ?? (state === "Claimed" && "No pod on this node");
  }
  const claimed = devices.filter((device) => device.state === "Claimed").length;
  return card(
    "Devices",
    h("span.muted", {}, `${number(claimed)} of ${number(devices.length)} claimed`),
    table(devices, (device) => device.id, [
      { title: "Device", cell: (device) => h("b.name", {}, device.name) },
      { title: "Driver", cell: (device) => device.driver },
      { title: "State", cell: (device) => badge(device.state) },
      { title: "Used by", cell: usersOf, class: "whole" },
    ]),
    deviceCount > devices.length &&
      h("p.muted", {}, `and ${number(deviceCount - devices.length)} more`),
  );
}

/** @type {Page<Api.NodeDetail>} */
export const nodePage = {
  title: ({ parts }) => parts[0],
  load: ({ parts }, signal) => call(["nodes", parts[0]], { signal }),

  view(node) {
    const taints = node.taints.map((taint) => h("code", {}, taint));
    return [
      heading(
        [node.name, statesOf(node).map(badge)],
        `${number(node.usedGpus)} of ${plural(node.gpus, "GPU")} in use`,
        h("a.button", { href: href(["jobs"], { node: node.name }) }, "Its jobs"),
      ),
      troubleNotice(node),
      node.warning && notice("wait", node.warning),
      h(
        "div.split",
        {},
        h(
          "div.stack",
          {},
          card("Use", deviceLegend([node]), usage(node)),
          card("Pods and held room", null, occupantTable(node.occupants)),
          node.devices && deviceCard(node),
          node.windows && card("Windows", null, nodeWindowTable(node.windows)),
        ),
        h(
          "div.stack",
          {},
          taints.length > 0 && card("Taints", null, taints),
          card("Labels", null, facts(Object.entries(node.labels).map(([k, v]) => [k, v || '""']))),
        ),
      ),
    ];
  },
};
