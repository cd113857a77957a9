// The queue tree, and one queue.

import { call } from "../api.js";
import { queueColor } from "../colors.js";
import { h, redraw } from "../dom.js";
import {
  describeStanding,
  GPU,
  number,
  ordinal,
  plural,
  resourceName,
  resourcesOf,
} from "../format.js";
import { budgetMeter, capNotes, gpuMeters, meter, meterLegend } from "../meters.js";
import { href } from "../route.js";
import {
  badge,
  card,
  empty,
  facts,
  heading,
  noMatches,
  pager,
  searchBox,
  swatch,
  table,
} from "../widgets.js";
import { jobTable } from "./jobs.js";

const PAGE_SIZE = 100;
const JOBS_SHOWN = 20;

/** @type {Set<string>} */
const folded = new Set();

/** @param {string} path */
function toggleFold(path) {
  if (!folded.delete(path)) folded.add(path);
  redraw();
}

/** @param {Api.Queue} queue */
function flags({ budget, ...queue }) {
  return [
    budget && budget.spentGpuHours >= budget.gpuHours && badge("OverBudget"),
    queue.held && badge("Held"),
    queue.origin === "draining" && badge("Draining"),
    queue.overMax && badge("OverMaximum"),
  ];
}

/**
 * @param {Api.Queue} queue
 * @param {boolean} flat in search results, which lack the parents
 */
function branch(queue, flat) {
  const { path } = queue;
  const fold = h("button.fold", {
    type: "button",
    "aria-label": `Queues under ${path}`,
    "aria-expanded": String(!folded.has(path)),
    onclick: () => toggleFold(path),
  });
  return h(
    "div.branch",
    { style: { "--depth": flat ? 0 : queue.depth } },
    queue.leaf ? swatch(queueColor(path)) : !flat && fold,
    h("a.name", { href: href(["queues", path]), "data-row": true }, flat ? path : queue.name),
    flags(queue),
  );
}

/**
 * @param {Api.Queue} queue
 * @param {Api.JobState} state
 * @param {number} count
 */
function jobCount(queue, state, count) {
  if (count === 0) return h("span.muted", {}, "0");
  return h("a", { href: href(["jobs"], { queue: queue.path, state }) }, number(count));
}

/** @param {Api.Queue} queue */
function turn({ standing }) {
  if (!standing) return null;
  return h("span", { title: describeStanding(standing, "siblings") }, ordinal(standing.place));
}

/**
 * @param {Api.QueueList} list
 * @param {boolean} flat
 */
function tree({ items, capacity }, flat) {
  const closed = flat ? [] : [...folded];
  const shown = items.filter(({ path }) => !closed.some((above) => path.startsWith(`${above}.`)));
  return table(shown, (queue) => queue.path, [
    { title: "Queue", cell: (queue) => branch(queue, flat) },
    {
      title: "GPUs",
      cell: (queue) => [gpuMeters(queue, capacity), queue.waitingJobs > 0 && capNotes(queue)],
      class: "wide",
    },
    { title: "CPU", cell: (queue) => meter(queue, "cpu", capacity), class: "medium" },
    { title: "Memory", cell: (queue) => meter(queue, "memory", capacity), class: "medium" },
    { title: "Running", cell: (q) => jobCount(q, "Running", q.runningJobs), class: "number" },
    { title: "Waiting", cell: (q) => jobCount(q, "Waiting", q.waitingJobs), class: "number" },
    { title: "Recent GPUs", cell: (queue) => queue.recentGpus, class: "number" },
    { title: "Turn", cell: turn, class: "number" },
  ]);
}

/** @type {Page<Api.QueueList>} */
export const queuesPage = {
  title: () => "Queues",

  load({ query: { search, offset } }, signal) {
    return call(["queues"], { query: { search, offset, limit: PAGE_SIZE }, signal });
  },

  view(list, { query }) {
    const about = "A bar ends at the queue's maximum, or a parent's, or what the cluster has.";
    const edit = h("a.button", { href: "#/quota" }, "Edit quota");
    return [
      heading("Queues", about, searchBox("Search queues"), edit),
      h("section.card", {}, list.total ? tree(list, Boolean(query.search)) : noMatches()),
      meterLegend(),
      pager(list, PAGE_SIZE),
    ];
  },
};

/**
 * @param {Api.Queue} queue
 * @param {Api.Resources} capacity
 */
function allMeters(queue, capacity) {
  const names = resourcesOf({ [GPU]: 0, cpu: 0, memory: 0 }, queue.guaranteed, queue.max);
  const rows = names.map((name) =>
    h("li", {}, h("span", {}, resourceName(name)), meter(queue, name, capacity)),
  );
  const budget = queue.budget && h("li", {}, h("span", {}, "Budget"), budgetMeter(queue.budget));
  return card("Quota", null, h("ul.rows", {}, rows, budget), capNotes(queue), meterLegend());
}

/** @type {Page<[Api.Queue, Api.JobList]>} */
export const queuePage = {
  title: ({ parts }) => parts[0],

  load({ parts: [path] }, signal) {
    return Promise.all([
      call(["queues", path], { signal }),
      call(["jobs"], { query: { queue: path, limit: JOBS_SHOWN }, signal }),
    ]);
  },

  view([queue, jobs], _route, { capacity }) {
    const filter = { queue: queue.path };
    const wanted = queue.waiting[GPU] ? ` for ${plural(queue.waiting[GPU], "GPU")}` : "";
    const settings = facts([
      ["Origin", queue.origin],
      ["Weight", queue.weight],
      ["Recent GPUs", queue.recentGpus],
      ["Standing", queue.standing && describeStanding(queue.standing, "siblings")],
      ["Most jobs at once", queue.maxJobs],
      ...Object.entries(queue.properties),
    ]);
    return [
      heading(
        [queue.leaf && swatch(queueColor(queue.path)), queue.path, flags(queue)],
        `${plural(queue.runningJobs, "job")} running, ${number(queue.waitingJobs)} waiting${wanted}`,
        h("a.button", { href: href(["nodes"], filter) }, "Its nodes"),
        h("a.button", { href: href(["usage"], { ...filter, by: "user" }) }, "Its usage"),
        h("a.button", { href: href(["quota"], filter) }, "Edit quota"),
      ),
      h("div.split", {}, allMeters(queue, capacity), card("Settings", null, settings)),
      card(
        "Jobs",
        h("a", { href: href(["jobs"], filter) }, `All ${number(jobs.total)}`),
        jobs.total
          ? jobTable(jobs.items, false)
          : empty(
              "No jobs",
              "A job joins with the label ",
              h("code", {}, `muster/queue: ${queue.path}`),
            ),
      ),
    ];
  },
};
