// The quota editor: the queue file, what a draft of it would do, and who else has changed it.

import { asApiError, call } from "../api.js";
import { ensureSignedIn, showDialog } from "../dialogs.js";
import { diffView } from "../diff.js";
import { download, h, redraw, reload } from "../dom.js";
import { draft, storedVersion } from "../draft.js";
import { editor, goToLine } from "../editor.js";
import { merge } from "../merge.js";
import { button, empty, heading, notice } from "../widgets.js";
import { previewCards, remarkNotice, summarize } from "./preview.js";

const CHECK_DELAY_MS = 350;
const RECHECK_MS = 10_000;

/** @import { Version } from "../draft.js" */
/** @typedef {{text: string, validation?: Api.Validation, preview?: Api.Preview, problem?: string}} Verdict */

/** @type {Verdict | undefined} */
let verdict;
let checking = new AbortController();
let checkTimer = 0;
let checkedAt = 0;
let jumpedTo = "";

async function check() {
  checking.abort();
  checking = new AbortController();
  checkedAt = Infinity;
  const options = { body: { text: draft.text }, signal: checking.signal };
  /** @type {Verdict} */
  const result = { text: draft.text };
  try {
    result.validation = await call(["queue-file", "validate"], options);
    if (result.validation?.valid) result.preview = await call(["queue-file", "preview"], options);
  } catch (error) {
    result.problem = asApiError(error).message;
  }
  if (options.signal.aborted) return;
  verdict = result;
  // A check that got no answer is made again at the next refresh.
  checkedAt = result.problem ? 0 : Date.now();
  redraw();
}

/**
 * @param {string} text
 * @param {Version} [base] what it is now taken to be made from
 */
function edit(text, base) {
  if (base) draft.startFrom(base, text);
  else draft.edit(text);
  clearTimeout(checkTimer);
  if (draft.isEdited) checkTimer = setTimeout(check, CHECK_DELAY_MS);
  else verdict = undefined;
  redraw();
}

/** @param {Api.QueueFile} file */
function needsCheck(file) {
  return draft.isEdited || file.storedText !== undefined;
}

/** @param {Api.QueueFile} file */
function readyPreview(file) {
  const ready = file.editable && draft.isEdited && !draft.rival && verdict?.text === draft.text;
  return ready ? verdict?.preview : undefined;
}

/** @param {Api.QueueFile} file */
async function apply(file) {
  const preview = readyPreview(file);
  const change = { text: draft.text, version: draft.base.version };
  if (!preview || !(await ensureSignedIn())) return;
  const content = [
    h("p", {}, `${summarize(preview)}. This changes ${file.origin}.`),
    diffView(draft.base.text, change.text),
  ];
  const submit = () => draft.store(change).finally(reload);
  await showDialog("Apply this quota?", content, { label: "Apply", submit });
}

/** @param {Version} rival */
function conflict(rival) {
  const { text, overlaps } = merge(draft.base.text, draft.text, rival.text);
  const help = "Your edit overlaps theirs. Merging by hand marks both versions in the editor.";
  return notice(
    "wait",
    "Someone else has changed the file",
    h("h3", {}, "Their edit"),
    diffView(draft.base.text, rival.text),
    h("h3", {}, "Your edit"),
    diffView(draft.base.text, draft.text),
    overlaps && h("p", {}, help),
    h(
      "div.tools",
      {},
      button(overlaps ? "Merge by hand" : "Keep both edits", () => edit(text, rival)),
      button("Drop my edit", () => edit(rival.text, rival)),
    ),
  );
}

/** @param {string | undefined} problem */
function unconfirmed(problem) {
  if (!problem) return notice("busy", "Storing the file…");
  const help =
    "It may still arrive, and this page will say so if it does." +
    " Your edit is kept, and applying it again is safe.";
  const title = "The new quota is not known to be stored";
  return notice("wait", title, h("p", {}, problem), h("p", {}, help));
}

/** @param {Api.QueueFile} file */
function notInForce({ problem, storedText, text }) {
  if (!problem || storedText === undefined) return null;
  const restore = button("Go back to the version in force", () => edit(text));
  const help = "The editor starts from it, so that you can mend it.";
  const title = "The stored file is not in force";
  return notice("wait", title, !draft.isEdited && [h("p", {}, help), restore]);
}

/** @param {Api.QueueFile} file */
function effects(file) {
  if (!needsCheck(file)) {
    const help = "You will see which jobs would start, and which would be evicted, and when.";
    const warnings = file.warnings.map((remark) => remarkNotice("wait", remark));
    return [warnings, h("div.card", {}, empty("Change a number", help))];
  }
  if (!verdict) return h("div.card", {}, empty("Checking…"));
  const { validation, preview, problem } = verdict;
  return [
    problem && notice("bad", problem),
    validation?.error && remarkNotice("bad", validation.error),
    validation?.warnings.map((remark) => remarkNotice("wait", remark)),
    preview && previewCards(preview),
  ];
}

/**
 * Finds each name of the path in turn, which is right for all but contrived files.
 * @param {string} path
 */
function jumpToQueue(path) {
  if (path === jumpedTo) return;
  jumpedTo = path;
  const lines = draft.text.split("\n");
  const names = lines.map((line) => /\bname"?:\s*["']?([^\s"',}]+)/.exec(line)?.[1]);
  let line = 0;
  for (const part of path.split(".")) {
    line = names.findIndex((name, i) => i >= line && name?.toLowerCase() === part) + 1 || line;
  }
  if (line > 0) goToLine(line);
}

/** @param {Api.QueueFile} file */
function describeOrigin(file) {
  if (!file.editable) return `muster reads ${file.origin}. Export your edit, and put it there.`;
  if (file.default) return `There is no queue file yet. Applying one stores it in ${file.origin}.`;
  return `From ${file.origin}. Nothing changes until you apply.`;
}

/** @type {Page<Api.QueueFile>} */
export const quotaPage = {
  title: () => "Quota",

  leave() {
    jumpedTo = "";
  },

  async load(_route, signal) {
    /** @type {Api.QueueFile} */
    const file = await call(["queue-file"], { signal });
    draft.follow(storedVersion(file));
    // Jobs come and go, and so does the effect of a draft.
    const patience = verdict?.text === draft.text ? RECHECK_MS : 0;
    if (!needsCheck(file)) verdict = undefined;
    else if (Date.now() - checkedAt > patience) check();
    return file;
  },

  view(file, { query }) {
    const text = editor({
      label: "Queue file",
      text: draft.text,
      onEdit: edit,
      onSubmit: () => apply(file),
      badLine: verdict?.validation?.error?.line,
    });
    const latest = draft.rival ?? draft.base;
    return [
      heading(
        "Quota",
        describeOrigin(file),
        button("Revert", () => edit(latest.text, latest), { disabled: !draft.isEdited }),
        button("Export", () => download("queues.yaml", draft.text)),
        button("Apply", () => apply(file), { class: "primary", disabled: !readyPreview(file) }),
      ),
      notInForce(file),
      draft.sent && unconfirmed(draft.sent.problem),
      h(
        "div.halves",
        { updated: () => jumpToQueue(query.queue ?? "") },
        text,
        h("div.stack", {}, draft.isEdited && draft.rival ? conflict(draft.rival) : effects(file)),
      ),
    ];
  },
};
