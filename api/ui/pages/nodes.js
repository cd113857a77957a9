// The nodes with their GPUs, and one node.

import { call } from "../api.js";
import { deviceLegend, gpuPool } from "../devices.js";
import { h } from "../dom.js";
import { amount, number, plural, resourceName } from "../format.js";
import { href } from "../route.js";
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

const PAGE_SIZE = 120;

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
    node.pools.length ? node.pools.map(gpuPool) : h("div.pool.no-gpus", {}, "No GPUs"),
    h("div.host-meters", {}, meters),
  ];
}

/** @param {Api.Node} node */
function nodeCard(node) {
  const top = h(
    "header",
    {},
    nodeLink(node.name),
    node.warning && h("span.badge.wait", { title: node.warning }, "Warning"),
    node.state !== "Ready" && badge(node.state),
  );
  return h("article.card.node", { key: node.name }, top, usage(node));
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
      ["Cordoned", "Cordoned"],
      ["NotReady", "Not ready"],
      ["Leaving", "Leaving"],
    ]),
    menu("sort", [
      ["", "By name"],
      ["-freeGpus", "Most free first"],
      ["-usedGpus", "Most used first"],
    ]),
    activeFilters(["queue"]),
  );
}

/** @type {Page<Api.List<Api.Node>>} */
export const nodesPage = {
  title: () => "Nodes",

  load({ query: { search, queue, product, gpus, state, sort, offset } }, signal) {
    const query = { search, queue, product, gpus, state, sort, offset, limit: PAGE_SIZE };
    return call(["nodes"], { query, signal });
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
    { title: "Job", cell: ({ job }) => job && jobLink(job), class: "clip" },
    { title: "Pod", cell: ({ namespace, pod }) => pod && `${namespace}/${pod}`, class: "clip" },
    { title: "Queue", cell: (row) => queueLink(row.queue) },
    { title: "State", cell: (row) => badge(row.state) },
    { title: "GPUs", cell: (row) => number(row.gpus), class: "number" },
    { title: "CPU", cell: (row) => amount("cpu", row.request.cpu), class: "number" },
    { title: "Memory", cell: (row) => amount("memory", row.request.memory), class: "number" },
  ]);
}

/** @type {Page<Api.NodeDetail>} */
export const nodePage = {
  title: ({ parts }) => parts[0],
  load: ({ parts }, signal) => call(["nodes", parts[0]], { signal }),

  view(node) {
    const taints = node.taints.map((taint) => h("code", {}, taint));
    return [
      heading(
        [node.name, badge(node.state)],
        `${number(node.usedGpus)} of ${plural(node.gpus, "GPU")} in use`,
        h("a.button", { href: href(["jobs"], { node: node.name }) }, "Its jobs"),
      ),
      node.warning && notice("wait", node.warning),
      h(
        "div.split",
        {},
        h(
          "div.stack",
          {},
          card("Use", deviceLegend([node]), usage(node)),
          card("Pods and held room", null, occupantTable(node.occupants)),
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
