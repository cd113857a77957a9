// One job: why it waits, where its members are, their logs, and what has happened to it.

import { call } from "../api.js";
import { ensureSignedIn, showDialog, toast } from "../dialogs.js";
import { h, reload } from "../dom.js";
import {
  describeRequest,
  describeStanding,
  moment,
  number,
  ordinal,
  plural,
  since,
  span,
  words,
} from "../format.js";
import { inTheWayCard } from "../in_the_way.js";
import { closeLog, logCard } from "../log.js";
import { currentRoute, href, hrefWith, jobPath } from "../route.js";
import {
  age,
  button,
  card,
  empty,
  facts,
  heading,
  nodeLink,
  notice,
  pager,
  queueLink,
  table,
  toneOf,
} from "../widgets.js";
import { memberName, setbacks, whyFailed } from "./job_failure.js";
import { ahead, comingStop, dependencies } from "./job_timing.js";
import { gangProgress, runTime, stateBadge } from "./jobs.js";

const PAGE_SIZE = 256;

const ACTIONS = {
  suspend: { label: "Suspend", effect: "Its pods stop, and it stays out of line until resumed." },
  resume: { label: "Resume", effect: "It goes back in line." },
  delete: { label: "Delete", effect: "Its pods and their logs go too. This cannot be undone." },
};

/** @type {Record<string, string | undefined>} of the steps that are no state */
const STEP_TONES = { Starting: "wait", Interrupted: "wait", MemberFailed: "bad" };

/** @type {Record<string, string | undefined>} what might help, by reason */
const REMEDIES = {
  QueueFull: "quota",
  ExceedsQueue: "quota",
  QueueHeld: "quota",
  TooManyJobs: "quota",
  UserLimit: "quota",
  OverBudget: "quota",
  NoQueue: "quota",
  Shortage: "nodes",
  Fragmented: "nodes",
  NeverFits: "nodes",
  Provisioning: "nodes",
  Window: "windows",
};

/**
 * @param {Api.JobDetail} job
 * @param {keyof ACTIONS} action
 */
async function act(job, action) {
  const { label, effect } = ACTIONS[action];
  const deletes = action === "delete";
  async function submit() {
    const path = deletes ? jobPath(job) : [...jobPath(job), action];
    /** @type {{message: string}} */
    const done = await call(path, { method: deletes ? "DELETE" : "POST", query: { uid: job.uid } });
    toast(done.message);
    if (deletes) location.hash = "#/jobs";
    else reload();
  }
  if (await ensureSignedIn()) {
    showDialog(`${label} ${job.name}?`, h("p", {}, effect), { label, danger: deletes, submit });
  }
}

/** @param {Api.JobDetail} job */
function whyWaiting(job) {
  const start = job.estimatedStart
    ? `Starts in about ${span(-since(job.estimatedStart))}, if jobs end when they say`
    : "No estimate: that needs the jobs in its way to declare run times";
  const user = job.userStanding;
  const points = [
    job.place && `${ordinal(job.place)} of ${number(job.inLine ?? job.place)} in line`,
    job.place && !["OverBudget", "Provisioning"].includes(job.reason ?? "") && start,
    job.reserving && "Room is being kept for it",
    user && `${user.name} is ${describeStanding(user, "users")}`,
    ...(job.queueStandings ?? []).map((q) => `${q.name} is ${describeStanding(q, "siblings")}`),
  ];
  const remedy = REMEDIES[job.reason ?? ""];
  const quota = href(["quota"], { queue: job.queue });
  return notice(
    "wait large",
    `Waiting for ${span(since(job.queuedAt ?? job.createdAt))}: ${words(job.reason ?? "Just submitted")}`,
    h("p", {}, job.message),
    h(
      "ul.points",
      {},
      points.filter(Boolean).map((text) => h("li", {}, text)),
      remedy === "quota" && h("li", {}, h("a", { href: quota }, "Try another quota")),
      remedy === "windows" && h("li", {}, h("a", { href: "#/operations" }, "See the windows")),
      remedy === "nodes" && h("li", {}, h("a", { href: "#/nodes" }, "See the nodes")),
    ),
  );
}

/** @param {Api.JobDetail} job */
function situation(job) {
  const { arrived, required } = job.members;
  if (job.state === "Waiting") return [whyWaiting(job), inTheWayCard(job.inTheWay)];
  if (job.state === "Failed") return whyFailed(job);
  if (job.problem) {
    const what = job.state === "Running" ? "A pod is stuck" : "Starting";
    return notice("wait large", `${what}: ${job.reason}`, h("p", {}, job.message));
  }
  if (job.state === "Launching") {
    const text = `${number(arrived)} of ${number(required)} members are at the barrier or past it.`;
    return notice("busy large", "Launching", h("p", {}, job.message ?? text));
  }
  const waits = job.state === "Running" && job.message && !job.eviction;
  return waits && notice("wait large", "Some of it waits", h("p", {}, job.message));
}

/** @param {Api.Member} member */
function memberState({ state, failedFirst, exitCode, restarts, gpus }) {
  const parts = [
    failedFirst ? "Failed first" : state,
    exitCode && `exit code ${exitCode}`,
    restarts && plural(restarts, "restart"),
    gpus > 0 && plural(gpus, "GPU"),
  ];
  return parts.filter(Boolean).join(" · ");
}

/**
 * @param {Api.Member} member
 * @param {string | undefined} openPod
 */
function memberLink(member, openPod) {
  const name = memberName(member);
  const props = {
    key: member.pod ?? (member.index === undefined ? undefined : name),
    class: toneOf(member.state),
    href: member.pod && hrefWith({ pod: member.pod, offset: currentRoute().query.offset }),
    title: member.pod && `Log of ${member.pod}`,
    "aria-current": Boolean(member.pod) && member.pod === openPod && "true",
  };
  // Only some controllers name a pod after its role and index.
  const hasOtherName = member.pod && !member.pod.endsWith(name.toLowerCase());
  return h(
    "a.member",
    props,
    h("b", {}, name),
    h("span.muted", {}, memberState(member)),
    hasOtherName && h("small", {}, member.pod),
    member.message && h("p", {}, member.message),
  );
}

/**
 * @param {Api.JobDetail} job
 * @param {Api.List<Api.Member>} members
 * @param {string | undefined} openPod
 */
function membersByNode(job, members, openPod) {
  const groups = [...Map.groupBy(members.items, (member) => member.node)].map(([node, held]) =>
    h(
      "div.host",
      { key: node },
      node ? nodeLink(node) : h("span.muted", {}, "No node"),
      held.map((member) => memberLink(member, openPod)),
    ),
  );
  const none =
    job.state === "Waiting"
      ? empty("No pods yet", "They are made once every member has a place.")
      : empty("It has no pods now");
  return card(
    "Members",
    members.items.some((member) => member.pod && member.node) &&
      h("span.muted", {}, "Choose one for its log"),
    groups.length ? h("div.hosts", {}, groups) : none,
    pager(members, PAGE_SIZE),
  );
}

/** @param {Api.JobDetail} job */
function roles(job) {
  const rows = table(job.roles, (role) => role.name, [
    { title: "Role", cell: (role) => role.name },
    { title: "Each asks for", cell: (role) => describeRequest(role.request), class: "wrap" },
    { title: "Members", cell: (role) => number(role.count), class: "number" },
    { title: "Needed to start", cell: (role) => number(role.required), class: "number" },
  ]);
  return job.roles.length > 0 && card("Roles", null, rows);
}

/** @param {Api.Member[]} members */
function claimedDevices(members) {
  const claimed = members.flatMap((member) =>
    (member.devices ?? []).map((device) => ({ ...device, member: memberName(member) })),
  );
  const rows = table(claimed, (device) => String(claimed.indexOf(device)), [
    { title: "Member", cell: (device) => device.member },
    { title: "Device", cell: (device) => `${device.pool}/${device.name}`, class: "wrap" },
    { title: "Driver", cell: (device) => device.driver, class: "wrap" },
    { title: "State", cell: (device) => (device.allocated ? "Allocated" : "Planned") },
  ]);
  return claimed.length > 0 && card("Claimed devices", null, rows);
}

/** @param {Api.JobDetail} job */
function scaleUp({ scaleUp: asked }) {
  if (!asked) return null;
  if (asked.state === "Failed") {
    const until = asked.pausedUntil;
    const list = facts([
      ["Given up", asked.failure],
      ["May ask again", until && since(until) < 0 ? ahead(until) : "now"],
    ]);
    return card("Scale-up", null, list);
  }
  const gpus = asked.gpus > 0 ? ` with ${plural(asked.gpus, "GPU")}` : "";
  const list = facts([
    ["Asked for", `${plural(asked.members, "pod")}${gpus}`],
    ["Since", moment(asked.since)],
    ["So far", asked.state === "Fits" ? "it has its room, and is about to start" : asked.answer],
    ["New nodes held", number(asked.newNodes)],
    ["Gives up", asked.deadline && ahead(asked.deadline)],
    ["Last failure", asked.failure],
    ["Name", h("code", {}, asked.name)],
  ]);
  return card("Scale-up", null, list);
}

/** @param {Api.JobDetail} job */
function details(job) {
  // A limit stands in for a run time that was not declared.
  const expected =
    job.expectedRuntimeSeconds !== job.runtimeLimitSeconds && job.expectedRuntimeSeconds;
  const list = facts([
    ["Queue", queueLink(job.queue)],
    ["Members", gangProgress(job)],
    ["GPUs", number(job.gpus)],
    ["Priority", job.priority],
    ["User", job.user],
    ["Application ID", job.applicationId],
    ["Created", moment(job.createdAt)],
    ["Run time", runTime(job)],
    ["Expected run time", expected ? span(expected * 1000) : ""],
    ["Run-time limit", job.runtimeLimitSeconds ? span(job.runtimeLimitSeconds * 1000) : ""],
    ["Out of time at", job.outOfTimeAt ? moment(job.outOfTimeAt) : ""],
    ["Notice it asks for", job.noticeSeconds ? span(job.noticeSeconds * 1000) : ""],
    ["Starts no sooner than", job.startAfter && moment(job.startAfter)],
    ["Attempt", job.attempt > 1 && job.attempt],
  ]);
  return card("Details", null, list);
}

/** @param {Api.JobDetail} job */
function timeline(job) {
  const steps = job.timeline.map(({ time, event, reason, message }) =>
    h(
      "li",
      { class: STEP_TONES[event] ?? toneOf(event) },
      h(
        "div.figures",
        {},
        h("b", {}, words(event)),
        reason && (event === "Starting" ? reason : words(reason)),
        h("span.limits", {}, age(time), " ago"),
      ),
      message && h("p.muted", {}, message),
    ),
  );
  return card("Timeline", null, h("ol.timeline", {}, steps));
}

/** @satisfies {Page<[Api.JobDetail, Api.List<Api.Member>]>} */
export const jobPage = {
  title: ({ parts }) => parts[2],
  leave: closeLog,

  load({ parts, query: { offset } }, signal) {
    const query = { sort: "node", limit: PAGE_SIZE, offset };
    return Promise.all([
      call(["jobs", ...parts], { signal }),
      call(["jobs", ...parts, "members"], { query, signal }),
    ]);
  },

  view([job, members], { query: { pod, container, previous } }) {
    const { namespace } = job;
    const runs = members.items.some((member) => member.pod === pod && member.state === "Running");
    if (!pod) closeLog();
    const log = pod && logCard({ namespace, pod, container, previous: Boolean(previous) }, runs);
    const buttons = job.actions.map((action) =>
      button(ACTIONS[action].label, () => act(job, action)),
    );
    return [
      heading(
        [job.name, stateBadge(job)],
        [job.kind, " in ", h("a", { href: href(["jobs"], { namespace }) }, namespace)],
        buttons,
      ),
      comingStop(job),
      situation(job),
      h(
        "div.split",
        {},
        h(
          "div.stack",
          {},
          [log, scaleUp(job), dependencies(job), setbacks(job)],
          [membersByNode(job, members, pod), claimedDevices(members.items), roles(job)],
        ),
        h("div.stack", {}, details(job), timeline(job)),
      ),
    ];
  },
};
