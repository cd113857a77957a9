// The quota editor. A draft lasts while the tab is open, also across pages, and is applied only
// over the version that it was made from.

import { asApiError, call } from "../api.js";
import { ensureSignedIn, showDialog, toast } from "../dialogs.js";
import { download, h, redraw, reload } from "../dom.js";
import { editor, goToLine } from "../editor.js";
import { changeOf, merge } from "../merge.js";
import { button, empty, heading, notice } from "../widgets.js";
import { previewCards, remarkNotice, summarize } from "./preview.js";

const CHECK_DELAY_MS = 350;
const RECHECK_MS = 10_000;

/** @typedef {{text: string, version: string}} Version */
/** @typedef {{text: string, at: number, validation?: Api.Validation, preview?: Api.Preview, problem?: string}} Verdict */

/** @type {Version} what the draft was made from */
let base = { text: "", version: "" };
let draft = "";
/** @type {Verdict | undefined} */
let verdict;
/** @type {string | undefined} replaced from here, though the daemon may yet report it once more */
let replacedVersion;
let checking = new AbortController();
let checkTimer = 0;
let jumpedTo = "";

/** @param {string} text as a textarea holds it */
function withPlainLines(text) {
  return text.replace(/\r\n?/g, "\n");
}

function isEdited() {
  return draft !== base.text;
}

async function check() {
  checking.abort();
  checking = new AbortController();
  const options = { body: { text: draft }, signal: checking.signal };
  /** @type {Verdict} */
  const result = { text: draft, at: Date.now() };
  try {
    result.validation = await call(["queue-file", "validate"], options);
    if (result.validation?.valid) result.preview = await call(["queue-file", "preview"], options);
  } catch (error) {
    result.problem = asApiError(error).message;
  }
  if (options.signal.aborted) return;
  verdict = result;
  redraw();
}

/** @param {string} text */
function edit(text) {
  draft = withPlainLines(text);
  clearTimeout(checkTimer);
  if (isEdited()) checkTimer = setTimeout(check, CHECK_DELAY_MS);
  else verdict = undefined;
  redraw();
}

/**
 * @param {Version} version
 * @param {string} text
 */
function startFrom(version, text = version.text) {
  base = { text: withPlainLines(version.text), version: version.version };
  edit(text);
}

/** @param {Api.QueueFile} file */
function isAhead(file) {
  return file.version !== base.version && file.version !== replacedVersion;
}

/** @param {Api.QueueFile} file */
function readyPreview(file) {
  const ready = file.editable && isEdited() && !isAhead(file) && verdict?.text === draft;
  return ready ? verdict?.preview : undefined;
}

/** @param {Api.QueueFile} file */
async function apply(file) {
  const preview = readyPreview(file);
  const body = { text: draft, version: base.version };
  if (!preview || !(await ensureSignedIn())) return;
  async function submit() {
    /** @type {{version: string}} */
    const { version } = await call(["queue-file"], { method: "PUT", body });
    replacedVersion = body.version;
    startFrom({ text: body.text, version });
    toast("The new quota is stored.");
  }
  const content = h("p", {}, `${summarize(preview)}. This changes ${file.origin}.`);
  await showDialog("Apply this quota?", content, { label: "Apply", submit });
  reload();
}

/** @param {Api.QueueFile} file */
function conflict(file) {
  const { removed, added } = changeOf(base.text, file.text);
  const together = merge(base.text, draft, file.text);
  const lines = [
    removed.map((line) => h("del", {}, `- ${line}\n`)),
    added.map((line) => h("ins", {}, `+ ${line}\n`)),
  ];
  return notice(
    "wait",
    "Someone else has changed the file",
    h("pre.sample", {}, lines),
    together === undefined && h("p", {}, "Your edit overlaps theirs. Export it to keep a copy."),
    h(
      "div.tools",
      {},
      together !== undefined && button("Keep both edits", () => startFrom(file, together)),
      button("Drop my edit", () => startFrom(file)),
    ),
  );
}

/** @param {Api.QueueFile} file */
function effects(file) {
  if (!isEdited()) {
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
  const names = draft.split("\n").map((line) => /\bname"?:\s*["']?([^\s"',}]+)/.exec(line)?.[1]);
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

addEventListener("beforeunload", (event) => isEdited() && event.preventDefault());

/** @type {Page<Api.QueueFile>} */
export const quotaPage = {
  title: () => "Quota",

  leave() {
    jumpedTo = "";
  },

  async load(_route, signal) {
    /** @type {Api.QueueFile} */
    const file = await call(["queue-file"], { signal });
    const sameText = withPlainLines(file.text) === base.text;
    if (!base.text || (isAhead(file) && !isEdited())) startFrom(file);
    else if (isAhead(file) && sameText && !file.problem) startFrom(file, draft);
    // Jobs come and go, and so does the effect of a draft.
    if (isEdited() && verdict && Date.now() - verdict.at > RECHECK_MS) {
      verdict.at = Date.now();
      check();
    }
    return file;
  },

  view(file, { query }) {
    const text = editor({
      label: "Queue file",
      text: draft,
      onEdit: edit,
      onSubmit: () => apply(file),
      badLine: verdict?.validation?.error?.line,
    });
    return [
      heading(
        "Quota",
        describeOrigin(file),
        button("Revert", () => startFrom(file), { disabled: !isEdited() }),
        button("Export", () => download("queues.yaml", draft)),
        button("Apply", () => apply(file), { class: "primary", disabled: !readyPreview(file) }),
      ),
      file.problem && notice("bad", "The stored file is not in force", h("p", {}, file.problem)),
      h(
        "div.halves",
        { updated: () => jumpToQueue(query.queue ?? "") },
        text,
        h("div.stack", {}, isEdited() && isAhead(file) && conflict(file), effects(file)),
      ),
    ];
  },
};
