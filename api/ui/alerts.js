// What other pages show of the Operations page: a line on the overview, and a queue's windows.

import { call } from "./api.js";
import { h } from "./dom.js";
import { number, plural, since } from "./format.js";
import { card } from "./widgets.js";
import { windowPurpose, windowTable, windowTiming } from "./windows.js";

const HOUR_MS = 3_600_000;
const WINDOWS_SHOWN = 3;
const INTERRUPTIONS_COUNTED = 100;

/**
 * @template Data, Extra
 * @param {Page<Data>} page
 * @param {(signal: AbortSignal) => Promise<Extra>} load
 * @param {(shown: Child, extra: Extra, route: Route) => Child} view
 * @returns {Page<[Data, Extra]>}
 */
function extend(page, load, view) {
  return {
    ...page,
    load: (route, signal) => Promise.all([page.load(route, signal), load(signal)]),
    view: ([data, extra], route, overview) => view(page.view(data, route, overview), extra, route),
  };
}

/** @typedef {[Api.WindowList, Api.List<Api.Node>, Api.List<unknown>, Api.InterruptionList]} News */

/**
 * @param {AbortSignal} signal
 * @returns {Promise<News>}
 */
function loadNews(signal) {
  return Promise.all([
    call(["windows"], { signal }),
    call(["nodes"], { query: { trouble: "Quarantined,Suspect", limit: 0 }, signal }),
    call(["scale-ups"], { query: { limit: 0 }, signal }),
    call(["interruptions"], { query: { limit: INTERRUPTIONS_COUNTED }, signal }),
  ]);
}

/** @param {Api.WindowDetail} window */
function describeWindow(window) {
  const use = `${plural(window.nodes, "node")} ${windowPurpose(window)}`;
  return `${window.name} ${windowTiming(window)}: ${use}`;
}

/** @param {News} news */
function alerts([windows, badNodes, scaleUps, interruptions]) {
  const near = windows.items.filter((window) => -since(window.start) < 24 * HOUR_MS);
  const recent = interruptions.items.filter((each) => since(each.time) < HOUR_MS).length;
  const more = recent === INTERRUPTIONS_COUNTED ? " or more" : "";
  const texts = [
    ...near.slice(0, WINDOWS_SHOWN).map(describeWindow),
    near.length > WINDOWS_SHOWN && `${number(near.length)} windows within a day`,
    badNodes.total > 0 && plural(badNodes.total, "bad node"),
    scaleUps.total > 0 && plural(scaleUps.total, "scale-up"),
    recent > 0 && `${plural(recent, "interruption")}${more} in the last hour`,
  ].filter(Boolean);
  const links = texts.map((text) => h("a.badge.wait", { href: "#/operations" }, text));
  return links.length > 0 && h("nav.alerts", { "aria-label": "Alerts" }, links);
}

/**
 * @template Data
 * @param {Page<Data>} page
 */
export function withAlerts(page) {
  return extend(page, loadNews, (shown, news) => [alerts(news), shown]);
}

/**
 * Those that are kept for the queue or one above or below it, or that shut out what it runs.
 * @param {Api.WindowList} windows
 * @param {string} path
 */
function queueWindows({ items }, path) {
  /** @type {(queue: string, above: string) => boolean} */
  const isUnder = (queue, above) => `${queue}.`.startsWith(`${above}.`);
  const own = items.filter(
    ({ queues, shutOut }) =>
      queues.some((queue) => isUnder(path, queue) || isUnder(queue, path)) ||
      shutOut.some(({ queue }) => isUnder(queue, path)),
  );
  const all = h("a", { href: "#/operations" }, "All windows");
  return own.length > 0 && card("Windows", all, windowTable(own));
}

/**
 * @template Data
 * @param {Page<Data>} page of one queue
 */
export function withWindows(page) {
  /** @type {(signal: AbortSignal) => Promise<Api.WindowList>} */
  const load = (signal) => call(["windows"], { signal });
  return extend(page, load, (shown, windows, { parts }) => [
    shown,
    queueWindows(windows, parts[0].toLowerCase()),
  ]);
}
