// The card that shows one pod's log.

import { asApiError, getToken } from "./api.js";
import { signIn, toast } from "./dialogs.js";
import { download, h, redraw } from "./dom.js";
import { Follower, openLog } from "./follower.js";
import { hrefWith, replaceQuery } from "./route.js";
import { button, card, empty, menu, notice } from "./widgets.js";

const REDRAW_MS = 150;

/** @import { Source } from "./follower.js" */

/** @type {Follower | undefined} */
let follower;
let wasSeen = false;
let redrawTimer = 0;

/** @param {string} text as a terminal would leave it: no colour codes, and lines overwritten */
export function plainText(text) {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: that is what a colour code starts with
  const lines = text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

function redrawSoon() {
  if (redrawTimer) return;
  redrawTimer = setTimeout(() => {
    redrawTimer = 0;
    redraw();
  }, REDRAW_MS);
}

/**
 * Stays at the end unless someone has scrolled away, and holds still while text is selected.
 * @param {HTMLElement} element
 * @param {string} log
 */
function show(element, log) {
  if (!wasSeen) element.parentElement?.scrollIntoView({ block: "nearest" });
  wasSeen = true;
  const selection = getSelection();
  if (selection?.type === "Range" && element.contains(selection.anchorNode)) return;
  const text = plainText(log);
  if (element.textContent === text) return;
  const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 30;
  element.textContent = text;
  if (atEnd) element.scrollTop = element.scrollHeight;
}

export function closeLog() {
  follower?.stop();
  follower = undefined;
  wasSeen = false;
}

/** @param {Source} source */
async function save(source) {
  try {
    download(`${source.pod}.log`, await (await openLog(source, {})).blob());
  } catch (error) {
    toast(asApiError(error).message);
  }
}

/** @param {Api.Pod | undefined} pod */
function containerMenu(pod) {
  const names = pod ? [...pod.containers, ...pod.initContainers] : [];
  /** @type {[string, string][]} */
  const options = names.map((name) => [name === pod?.defaultContainer ? "" : name, name]);
  return options.length > 1 && menu("container", options);
}

/** @param {Follower} shown */
function tools({ source, pod }) {
  const previous = { type: "checkbox", checked: source.previous };
  return [
    containerMenu(pod),
    h(
      "label",
      {},
      h("input", { ...previous, onchange: () => replaceQuery({ previous: !source.previous }) }),
      "Before the restart",
    ),
    button("Download", () => save(source)),
    h("a.button", { href: hrefWith({ pod: "" }) }, "Close"),
  ];
}

/** @param {Follower} shown */
function status({ pod, problem, ended }) {
  if (problem) return h("span.badge.plain.wait", {}, "Trying again");
  if (!pod || ended) return h("span.badge.plain.quiet", {}, ended ? "Ended" : "Opening");
  return h("span.badge.plain.good", {}, "Following");
}

/**
 * @param {Source} source
 * @param {boolean} runs whether the pod does
 */
export function logCard(source, runs) {
  const title = `Log of ${source.pod}`;
  if (!getToken() || JSON.stringify(follower?.source) !== JSON.stringify(source)) closeLog();
  if (!getToken()) {
    return card(title, null, empty("Logs need your own rights", button("Sign in", signIn)));
  }
  follower ??= new Follower(source, redrawSoon);
  follower.podRuns = runs;
  const { problem } = follower;
  const { text } = follower.transcript;
  return card(
    title,
    [status(follower), tools(follower)],
    problem && notice("wait", problem.message),
    (text || !problem) &&
      h("pre.log", {
        key: JSON.stringify(source),
        tabindex: 0,
        opaque: true,
        updated: (/** @type {HTMLElement} */ element) => show(element, text),
      }),
  );
}
