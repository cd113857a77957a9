// The list of jobs.

import { h } from "../dom.js";
import { number, ordinal, plural, since, span, words } from "../format.js";
import { href } from "../route.js";
import {
  activeFilters,
  age,
  badge,
  bar,
  choices,
  empty,
  heading,
  jobLink,
  noMatches,
  pager,
  queueLink,
  searchBox,
  table,
} from "../widgets.js";
import { describeFailure } from "./job_failure.js";
import { loadJobs, namespaceChoices } from "./own_namespaces.js";

const PAGE_SIZE = 50;
const LINKED_FILTERS = ["namespace", "queue", "kind", "node", "reason"];
const FILTERS = [...LINKED_FILTERS, "search", "state", "offset"];

/** @type {Api.JobState[]} */
const STATES = ["Running", "Launching", "Waiting", "Suspended", "Succeeded", "Failed"];

/** @param {Api.Job} job one with a pod that is stuck does not look healthy */
export function stateBadge({ state, problem }) {
  return problem ? h("span.badge.wait", {}, state) : badge(state);
}

/** @param {Api.Job} job */
export function gangProgress({ members, finishedAt, problem }) {
  if (finishedAt) return h("div.gang.muted", {}, number(members.total));
  const parts = [
    { size: members.bound, color: problem ? "var(--wait)" : "var(--good)" },
    { size: members.seated - members.bound, color: "var(--busy)" },
  ];
  const text = `${number(members.bound)}/${number(members.total)}`;
  return h("div.gang", {}, bar(members.total, parts), text);
}

/** @param {Api.Job} job */
export function runTime({ admittedAt, finishedAt }) {
  return admittedAt && span(since(admittedAt) - (finishedAt ? since(finishedAt) : 0));
}

/** @param {Api.Job} job */
function progress({ scaleUp, place }) {
  const inLine = place && `${ordinal(place)} in line`;
  if (!scaleUp) return [inLine];
  if (scaleUp.state === "Failed") return [inLine, "scale-up failed"];
  return [span(since(scaleUp.since)), scaleUp.newNodes > 0 && plural(scaleUp.newNodes, "new node")];
}

/** @param {Api.Job} job */
function remark(job) {
  if (job.state === "Waiting") {
    const notes = progress(job).filter(Boolean);
    return [words(job.reason ?? ""), notes.map((note) => h("span.muted", {}, ` · ${note}`))];
  }
  if (job.problem) {
    const what = job.state === "Running" ? "A pod is stuck" : "Starting";
    return h("span", { title: job.problem }, `${what}: ${job.reason}`);
  }
  if (job.failure) return h("span.muted", {}, describeFailure(job.failure));
  if (job.state === "Running" && job.reason) return `Some wait: ${words(job.reason)}`;
  const time = runTime(job);
  if (job.state === "Failed" && job.reason) return h("span.muted", {}, words(job.reason));
  return time && h("span.muted", {}, job.finishedAt ? `ran ${time}` : `for ${time}`);
}

/** @param {Api.Job} job */
function nameCell(job) {
  const detail = [job.kind, job.applicationId, job.user].filter(Boolean).join(" · ");
  return h("div.named", {}, jobLink(job), h("span.aside", {}, detail));
}

/**
 * @param {Api.Job[]} jobs
 * @param {boolean} sortable
 */
export function jobTable(jobs, sortable) {
  /** @type {import("../widgets.js").Column<Api.Job>[]} */
  const columns = [
    { title: "Job", sort: "name", cell: nameCell, class: "wrap" },
    {
      title: "Namespace",
      sort: "namespace",
      cell: ({ namespace }) => h("a.plain", { href: href(["jobs"], { namespace }) }, namespace),
    },
    { title: "Queue", sort: "queue", cell: (job) => queueLink(job.queue) },
    {
      title: "State",
      sort: "state",
      cell: (job) => [stateBadge(job), " ", remark(job)],
      class: "state",
    },
    { title: "Members", cell: gangProgress, class: "number" },
    { title: "GPUs", sort: "-gpus", cell: (job) => number(job.gpus), class: "number" },
    { title: "Priority", sort: "-priority", cell: (job) => number(job.priority), class: "number" },
    { title: "Age", sort: "-created", cell: (job) => age(job.createdAt), class: "number" },
  ];
  const shown = sortable ? columns : columns.map((column) => ({ ...column, sort: undefined }));
  return table(jobs, (job) => job.uid, shown);
}

/** @param {Api.JobCounts} counts */
function stateChoices(counts) {
  /** @type {(value: string, label: string, count: number) => [string, Child]} */
  const option = (value, label, count) => [value, [label, h("span.muted", {}, number(count))]];
  const all = STATES.reduce((sum, state) => sum + counts[state], 0);
  const each = STATES.map((state) => option(state, state, counts[state]));
  return choices("state", [option("", "All", all), ...each]);
}

/** @param {Route["query"]} query */
function noJobs(query) {
  if (FILTERS.some((name) => query[name])) return noMatches();
  return empty(
    "No jobs yet",
    ["Submit one with ", h("code", {}, "kubectl apply -f job.yaml"), ", or first "],
    [h("a", { href: "#/try" }, "ask whether it would start"), "."],
  );
}

/** @satisfies {Page<Awaited<ReturnType<typeof loadJobs>>>} */
export const jobsPage = {
  title: () => "Jobs",

  load({ query }, signal) {
    const filters = Object.fromEntries([...FILTERS, "sort"].map((name) => [name, query[name]]));
    return loadJobs({ ...filters, limit: PAGE_SIZE }, signal);
  },

  view({ list, own }, { query }) {
    const title = heading("Jobs", "Finished jobs stay for as long as the cluster keeps them.");
    const namespaces = own && namespaceChoices(own, query.namespace);
    if (!list) {
      const help = "You see the jobs of the namespaces in which you may list pods.";
      return [title, h("div.tools", {}, namespaces), empty("You have no jobs here", help)];
    }
    return [
      title,
      h(
        "div.tools",
        {},
        searchBox("Name, kind, queue, user or ID"),
        namespaces,
        stateChoices(list.counts),
        activeFilters(LINKED_FILTERS.filter((name) => !own || name !== "namespace")),
      ),
      h("section.card", {}, list.items.length ? jobTable(list.items, true) : noJobs(query)),
      pager(list, PAGE_SIZE),
    ];
  },
};
