// The page for a wall: how full the cluster is, who has it, and who waits.

import { call } from "../api.js";
import { historyChart } from "../chart.js";
import { queueColor } from "../colors.js";
import { h } from "../dom.js";
import { amount, GPU, number, plural, resourceName, words } from "../format.js";
import { gpuMeters } from "../meters.js";
import { href } from "../route.js";
import { age, bar, card, choices, empty, jobLink, queueLink, table } from "../widgets.js";

const RANGES = ["1h", "6h", "24h"];
const JOBS_SHOWN = 6;
const QUEUES_SHOWN = 7;

/**
 * @param {string} link
 * @param {string} label
 * @param {number} value
 * @param {string} unit
 * @param {Child[]} detail
 */
function figure(link, label, value, unit, ...detail) {
  const big = h("div.big", {}, number(value), h("small", {}, unit));
  return h("a.card.figure", { href: link }, h("h2", {}, label), big, detail);
}

/** @param {[number, string][]} parts those of 0 are left out */
function remarks(parts, otherwise = "") {
  const texts = parts.filter(([count]) => count > 0).map(([n, what]) => `${number(n)} ${what}`);
  return h("p.muted", {}, texts.join(" · ") || otherwise);
}

/**
 * @param {Api.Overview} overview
 * @param {Api.Queue[]} leaves
 */
function figures({ gpus, jobs, nodes, waitingGpus }, leaves) {
  const shares = leaves.slice(0, 12).map(({ path, used }) => ({
    size: used[GPU] ?? 0,
    color: queueColor(path),
    title: path,
  }));
  const rest = shares.reduce((left, share) => left - share.size, gpus.used);
  const use = gpus.total ? ` · ${Math.round((100 * gpus.used) / gpus.total)}%` : "";
  return h(
    "div.figures-row",
    {},
    figure(
      "#/queues",
      "GPUs in use",
      gpus.used,
      `of ${number(gpus.total)}${use}`,
      bar(gpus.total, [...shares, { size: rest > 0.001 ? rest : 0, color: queueColor(undefined) }]),
    ),
    figure(
      href(["nodes"], { gpus: "free" }),
      "GPUs free",
      gpus.free,
      "",
      remarks(
        [
          [gpus.reservedIdle, "reserved"],
          [gpus.stranded, "stranded"],
        ],
        "None reserved or stranded",
      ),
    ),
    figure(
      href(["jobs"], { state: "Running" }),
      "Jobs running",
      jobs.Running,
      "",
      remarks(
        [
          [jobs.Launching, "launching"],
          [jobs.Succeeded, "succeeded"],
          [jobs.Failed, "failed"],
        ],
        "None finished",
      ),
    ),
    figure(
      href(["jobs"], { state: "Waiting" }),
      "Jobs waiting",
      jobs.Waiting,
      "",
      h("p.muted", {}, `for ${plural(waitingGpus, "GPU")}`),
    ),
    figure(
      "#/nodes",
      "Nodes ready",
      nodes.ready,
      `of ${number(nodes.total)}`,
      remarks([
        [nodes.withGpus, "with GPUs"],
        [gpus.unavailable, "GPUs out of service"],
      ]),
    ),
  );
}

/**
 * @param {Api.Queue[]} leaves
 * @param {Api.Overview} overview
 */
function users(leaves, { capacity, gpus }) {
  const rows = leaves
    .slice(0, QUEUES_SHOWN)
    .map((queue) =>
      h("li", { key: queue.path }, queueLink(queue.path), h("div", {}, gpuMeters(queue, capacity))),
    );
  return card(
    "Who has the GPUs",
    h("a", { href: "#/queues" }, "All queues"),
    rows.length ? h("ul.rows", {}, rows) : empty("No queues yet", "The first job makes one."),
    gpus.uncharged > 0 && h("p.muted", {}, `${plural(gpus.uncharged, "GPU")} charged to no queue`),
  );
}

/**
 * @param {Api.JobList} jobs
 * @param {Record<string, number>} reasons
 */
function waiting(jobs, reasons) {
  const commonest = Object.entries(reasons).sort((a, b) => b[1] - a[1]);
  const links = commonest.slice(0, 3).map(([reason, count]) => {
    const link = href(["jobs"], { state: "Waiting", reason });
    return h("a.badge.wait", { href: link }, `${words(reason)} · ${number(count)}`);
  });
  return card(
    "Waiting",
    links,
    jobs.total === 0
      ? empty("No job is waiting", h("a", { href: "#/try" }, "Would yours start?"))
      : table(jobs.items, (job) => job.uid, [
          { title: "Job", cell: jobLink },
          { title: "Queue", cell: (job) => queueLink(job.queue) },
          { title: "Why", cell: (job) => words(job.reason ?? "") },
          { title: "GPUs", cell: (job) => number(job.gpus), class: "number" },
          { title: "For", cell: (job) => age(job.queuedAt ?? job.createdAt), class: "number" },
        ]),
  );
}

/** @param {Api.JobList} jobs */
function running(jobs) {
  return card(
    "Largest jobs",
    h("a", { href: "#/jobs" }, "All jobs"),
    jobs.total === 0
      ? empty("No job is running", "Submit one with ", h("code", {}, "kubectl apply"), ".")
      : table(jobs.items, (job) => job.uid, [
          { title: "Job", cell: jobLink },
          { title: "Queue", cell: (job) => queueLink(job.queue) },
          { title: "GPUs", cell: (job) => number(job.gpus), class: "number" },
          { title: "For", cell: (job) => age(job.admittedAt ?? job.createdAt), class: "number" },
        ]),
  );
}

/** @param {Api.Overview} overview */
function hardware({ products, capacity, used }) {
  /** @type {(name: string, resource: string, part?: number, whole?: number) => Child} */
  const row = (name, resource, part = 0, whole = 0) =>
    h(
      "li.meter",
      { key: name },
      h(
        "div.figures",
        {},
        h("span", {}, name),
        h("span.limits", {}, `${amount(resource, part)} of ${amount(resource, whole)}`),
      ),
      bar(whole, [{ size: part }]),
    );
  return card(
    "Hardware",
    h("a", { href: "#/nodes" }, "All nodes"),
    h(
      "ul.stack",
      {},
      products.map((gpus) => row(gpus.product ?? "Other GPUs", GPU, gpus.used, gpus.total)),
      ["cpu", "memory"].map((name) => row(resourceName(name), name, used[name], capacity[name])),
    ),
  );
}

/** @type {Page<[Api.History, Api.QueueList, Api.JobList, Api.JobList]>} */
export const overviewPage = {
  title: () => "Overview",

  load({ query }, signal) {
    const limit = JOBS_SHOWN;
    return Promise.all([
      call(["history"], { query: { range: query.range }, signal }),
      call(["queues"], { query: { limit: 1000 }, signal }),
      call(["jobs"], { query: { state: "Waiting", limit }, signal }),
      call(["jobs"], { query: { state: "Launching,Running", sort: "-gpus", limit }, signal }),
    ]);
  },

  view([history, queues, waitingJobs, runningJobs], _route, overview) {
    const leaves = queues.items.filter((queue) => queue.leaf && queue.depth > 0);
    leaves.sort((a, b) => (b.used[GPU] ?? 0) - (a.used[GPU] ?? 0) || b.waitingJobs - a.waitingJobs);
    const ranges = choices(
      "range",
      RANGES.map((range) => [range, range]),
    );
    const chart =
      overview.gpus.total > 0 && history.points.length > 0
        ? historyChart(history.points)
        : empty("No node has GPUs", "A node gets them from a device plugin, such as NVIDIA's.");
    return [
      h("h1.unseen", {}, "Overview"),
      figures(overview, leaves),
      h("div.middle", {}, card("GPU use", ranges, chart), users(leaves, overview)),
      h(
        "div.bottom",
        {},
        waiting(waitingJobs, overview.waitingReasons),
        running(runningJobs),
        hardware(overview),
      ),
    ];
  },
};
