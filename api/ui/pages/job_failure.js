// What has gone wrong with a job: the member that failed first with the end of its log, and the
// failures and interruptions that it has gone on from.

import { asApiError, getToken, open } from "../api.js";
import { signIn } from "../dialogs.js";
import { h, redraw } from "../dom.js";
import { moment, words } from "../format.js";
import { plainText } from "../log.js";
import { hrefWith } from "../route.js";
import { age, button, card, empty, facts, nodeLink, notice, table } from "../widgets.js";

const TAIL = { tailLines: 20, limitBytes: 65_536 };
const RETRY_MS = 10_000;
const SETBACKS = ["MemberFailed", "Interrupted", "Preempted", "Shrunk", "MemberLost", "Requeued"];

/** @typedef {{identity: string, text?: string, problem?: string, retryAt?: number}} Tail */

/** @type {Tail | undefined} */
let tail;

/** @param {{role: string, index?: number, pod?: string}} member */
export function memberName({ role, index, pod }) {
  return index === undefined ? (pod ?? role) : `${role}-${index}`;
}

/** @param {Api.MemberFailure} failure such as "worker-1 exited with code 137 (OOMKilled)" */
export function describeFailure(failure) {
  const how = failure.exitCode ? `exited with code ${failure.exitCode}` : "failed";
  return `${memberName(failure)} ${how}${failure.reason ? ` (${failure.reason})` : ""}`;
}

/**
 * @param {Tail} into
 * @param {string} namespace
 * @param {Api.MemberFailure} failure
 */
async function readTail(into, namespace, { pod, container, restarted }) {
  /** @param {boolean} previous */
  const read = (previous) =>
    open(["pods", namespace, pod, "log"], { query: { container, previous, ...TAIL } });
  try {
    const reply = await (restarted ? read(true).catch(() => read(false)) : read(false));
    into.text = plainText(await reply.text());
  } catch (thrown) {
    const { status, message } = asApiError(thrown);
    into.problem = status === 404 ? "Its pod has been deleted, and its log with it." : message;
    if (!status || status >= 429) into.retryAt = Date.now() + RETRY_MS;
  }
  redraw();
}

/**
 * @param {Api.JobDetail} job
 * @param {Api.MemberFailure} failure
 */
function lastLines(job, failure) {
  if (!getToken()) return empty("Logs need your own rights", button("Sign in", signIn));
  const identity = JSON.stringify([job.uid, failure.pod, getToken()]);
  if (tail?.identity !== identity || (tail.retryAt ?? Infinity) < Date.now()) {
    tail = { identity };
    readTail(tail, job.namespace, failure);
  }
  if (tail.problem) return h("p.muted", {}, `No log: ${tail.problem}`);
  if (!tail.text) return h("p.muted", {}, tail.text === "" ? "Its log is empty." : "Reading…");
  const style = { height: "auto", "max-height": "24rem" };
  return h("pre.log", { tabindex: 0, "aria-label": "Last log lines", style }, tail.text);
}

/**
 * @param {Api.JobDetail} job
 * @param {Api.MemberFailure} failure
 */
function firstFailure(job, failure) {
  const { pod, node, container, exitCode, reason, time } = failure;
  const body = lastLines(job, failure);
  const whole = tail?.text && h("a.button", { href: hrefWith({ pod, container }) }, "Whole log");
  const list = facts([
    ["Pod", pod],
    ["Node", node && nodeLink(node)],
    ["Container", container],
    ["Exit code", exitCode],
    ["Reason", reason],
    ["At", time && moment(time)],
  ]);
  return card("First failure", whole, list, body);
}

/** @param {Api.JobDetail} job one that has failed */
export function whyFailed(job) {
  const { failure } = job;
  const title = failure ? describeFailure(failure) : words(job.reason ?? "Failed");
  return [
    notice("bad large", title, h("p", {}, job.message)),
    failure && firstFailure(job, failure),
  ];
}

/** @param {Api.JobDetail} job */
export function setbacks({ timeline }) {
  const steps = timeline.filter(({ event }) => SETBACKS.includes(event));
  const rows = table(steps.reverse(), (step) => String(timeline.indexOf(step)), [
    { title: "When", cell: (step) => [age(step.time), " ago"] },
    { title: "What", cell: (step) => words(step.event) },
    { title: "Cause", cell: (step) => step.message, class: "wrap" },
  ]);
  return steps.length > 0 && card("Failures and interruptions", null, rows);
}
