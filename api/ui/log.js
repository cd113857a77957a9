// Follows one pod's log.

import { asApiError, call, getToken, open } from "./api.js";
import { signIn, toast } from "./dialogs.js";
import { download, h, redraw } from "./dom.js";
import { hrefWith, replaceQuery } from "./route.js";
import { button, card, empty, menu, notice } from "./widgets.js";

const TAIL_LINES = 2000;
const CHARACTERS_KEPT = 500_000;
const REDRAW_MS = 150;

/** @typedef {{namespace: string, pod: string, container?: string, previous: boolean}} Source */

/** @param {string} text as a terminal would leave it: no colour codes, and lines overwritten */
export function plainText(text) {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: that is what a colour code starts with
  const lines = text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

/**
 * @param {Source} source
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
function openLog({ namespace, pod, container, previous }, query, signal) {
  return open(["pods", namespace, pod, "log"], {
    query: { container, previous, ...query },
    signal,
  });
}

class Follower {
  text = "";
  problem = "";
  ended = false;
  seen = false;
  /** @type {[string, string][]} options for a menu */
  containers = [];
  stop = new AbortController();
  timer = 0;

  /**
   * @param {string} identity
   * @param {boolean} ran whether the pod has been running since the log was opened
   */
  constructor(identity, ran) {
    this.identity = identity;
    this.ran = ran;
  }

  /** @param {Source} source */
  async follow(source) {
    try {
      /** @type {Api.Pod} */
      const pod = await call(["pods", source.namespace, source.pod], { signal: this.stop.signal });
      this.containers = [...pod.containers, ...pod.initContainers].map((name) => [
        name === pod.defaultContainer ? "" : name,
        name,
      ]);
      const query = { follow: !source.previous, tailLines: TAIL_LINES };
      const { body } = await openLog(source, query, this.stop.signal);
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
        this.text = (this.text + piece.value).slice(-CHARACTERS_KEPT);
        this.changed();
      }
    } catch (error) {
      this.problem = asApiError(error).message;
    }
    this.ended = true;
    this.changed();
  }

  changed() {
    this.timer ||= setTimeout(() => {
      this.timer = 0;
      redraw();
    }, REDRAW_MS);
  }

  /**
   * Stays at the end unless someone has scrolled away, and holds still while text is selected.
   * @param {HTMLElement} element
   */
  show(element) {
    if (!this.seen) element.parentElement?.scrollIntoView({ block: "nearest" });
    this.seen = true;
    const selection = getSelection();
    if (selection?.type === "Range" && element.contains(selection.anchorNode)) return;
    const text = plainText(this.text);
    if (element.textContent === text) return;
    const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 30;
    element.textContent = text;
    if (atEnd) element.scrollTop = element.scrollHeight;
  }
}

/** @type {Follower | undefined} */
let follower;

export function closeLog() {
  follower?.stop.abort();
  follower = undefined;
}

function readAgain() {
  closeLog();
  redraw();
}

/** @param {Source} source */
async function save(source) {
  try {
    download(`${source.pod}.log`, await (await openLog(source, {})).blob());
  } catch (error) {
    toast(asApiError(error).message);
  }
}

/**
 * @param {Source} source
 * @param {[string, string][]} containers
 */
function tools(source, containers) {
  const previous = { type: "checkbox", checked: source.previous };
  return [
    containers.length > 1 && menu("container", containers),
    h(
      "label",
      {},
      h("input", { ...previous, onchange: () => replaceQuery({ previous: !source.previous }) }),
      "Before the restart",
    ),
    button("Download", () => save(source)),
    h("a.button", { href: hrefWith({ pod: "", container: "", previous: "" }) }, "Close"),
  ];
}

/**
 * @param {Source} source
 * @param {boolean} runs when this turns true, a log that has ended is read again
 */
export function logCard(source, runs) {
  const title = `Log of ${source.pod}`;
  if (!getToken()) {
    return card(title, null, empty("Logs need your own rights", button("Sign in", signIn)));
  }
  const identity = JSON.stringify([source, getToken()]);
  if (follower?.identity !== identity || (follower.ended && runs && !follower.ran)) {
    closeLog();
    follower = new Follower(identity, runs);
    follower.follow(source);
  }
  follower.ran &&= runs;
  const shown = follower;
  const status = shown.ended
    ? button("Read again", readAgain)
    : h("span.badge.plain.good", {}, "Following");
  return card(
    title,
    [status, tools(source, shown.containers)],
    shown.problem && notice("bad", shown.problem),
    (shown.text || !shown.problem) &&
      h("pre.log", {
        key: source.pod,
        tabindex: 0,
        opaque: true,
        updated: (/** @type {HTMLElement} */ element) => shown.show(element),
      }),
  );
}
