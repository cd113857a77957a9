// The only page of a fleet's hub: its members, and where each job is.

import { call } from "../api.js";
import { h } from "../dom.js";
import { amount, number, setClock } from "../format.js";
import { hrefWith } from "../route.js";
import {
  activeFilters,
  age,
  badge,
  bar,
  card,
  choices,
  empty,
  heading,
  pager,
  searchBox,
  table,
} from "../widgets.js";

const PAGE_SIZE = 50;
const LINKED_FILTERS = ["cluster", "namespace"];

/** States in which a job's message says more than its badge. */
const EXPLAINED = ["Waiting", "Unreachable", "Failed"];

/**
 * @param {string} filter
 * @param {string | undefined} value
 */
function filterLink(filter, value) {
  return value && h("a.plain", { href: hrefWith({ [filter]: value }) }, value);
}

/**
 * @param {string} title
 * @param {string} resource
 */
function useColumn(title, resource) {
  /** @param {Api.FleetMember} member */
  function cell({ capacity, used }) {
    const whole = capacity?.[resource];
    const size = used?.[resource] ?? 0;
    if (!whole) return null;
    const text = `${amount(resource, size)} of ${amount(resource, whole)}`;
    return h("div.gang", {}, bar(whole, [{ size, color: "var(--good)" }]), text);
  }
  return { title, cell, class: "number" };
}

/** @param {Api.FleetMember} member */
function memberCell({ name, labels }) {
  const own = Object.entries(labels).filter(([key]) => !key.startsWith("muster/"));
  const aside = h("span.aside", {}, own.map((pair) => pair.join("=")).join(", "));
  return h("div.named", {}, filterLink("cluster", name), aside);
}

/**
 * @param {string} state
 * @param {string | false | undefined} message
 */
function stateCell(state, message) {
  return [badge(state), message && h("p.muted.remark", {}, message)];
}

/** @param {Api.FleetMember[]} members */
function memberTable(members) {
  if (members.length === 0) {
    return empty("No members yet", "Add a Secret with the label muster/fleet-member=true.");
  }
  return table(members, (member) => member.name, [
    { title: "Member", cell: memberCell },
    { title: "State", cell: (member) => stateCell(member.state, member.message) },
    { title: "Nodes", cell: ({ nodes }) => nodes !== undefined && number(nodes), class: "number" },
    useColumn("GPUs and slices", "nvidia.com/gpu"),
    useColumn("CPU", "cpu"),
    useColumn("Memory", "memory"),
    { title: "Jobs", cell: (member) => number(member.jobs), class: "number" },
  ]);
}

/** @param {Api.FleetJob[]} jobs */
function jobTable(jobs) {
  if (jobs.length === 0) return empty("No jobs");
  return table(jobs, (job) => job.uid, [
    { title: "Job", cell: (job) => [h("b.name", {}, job.name), h("span.aside", {}, job.kind)] },
    { title: "Namespace", cell: (job) => filterLink("namespace", job.namespace) },
    { title: "Member", cell: (job) => filterLink("cluster", job.cluster) },
    {
      title: "State",
      cell: ({ state, message }) => stateCell(state, EXPLAINED.includes(state) && message),
    },
    { title: "Replicas", cell: (job) => number(job.replicas), class: "number" },
    { title: "Age", cell: (job) => age(job.createdAt), class: "number" },
  ]);
}

export const fleetPage = {
  /**
   * @param {Route} route
   * @param {AbortSignal} signal
   * @returns {Promise<Api.Fleet>}
   */
  async load({ query }, signal) {
    const { cluster, namespace, search, state, offset } = query;
    const filters = { cluster, namespace, search, state, offset, limit: PAGE_SIZE };
    /** @type {[{now: string, items: Api.FleetMember[]}, Api.Fleet["jobs"]]} */
    const [members, jobs] = await Promise.all([
      call(["fleet", "members"], { signal }),
      call(["fleet", "jobs"], { query: filters, signal }),
    ]);
    setClock(members.now);
    return { members: members.items, jobs };
  },

  /** @param {Api.Fleet} fleet */
  view({ members, jobs }) {
    /** @type {[string, Child][]} */
    const states = Object.entries(jobs.counts).map(([state, count]) => [
      state,
      [state, h("span.muted", {}, number(count))],
    ]);
    return [
      heading("Fleet", "Each job runs in one member that has room for its whole gang."),
      card("Members", null, memberTable(members)),
      h(
        "div.tools",
        {},
        searchBox("Name, namespace or kind"),
        choices("state", [["", "All"], ...states]),
        activeFilters(LINKED_FILTERS),
      ),
      card("Jobs", null, jobTable(jobs.items)),
      pager(jobs, PAGE_SIZE),
    ];
  },
};
