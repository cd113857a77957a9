// Pieces that several pages show.

import { queueColor } from "./colors.js";
import { h, inputValue } from "./dom.js";
import { moment, number, percent, since, span, words } from "./format.js";
import { currentRoute, href, hrefWith, jobPath, replaceQuery } from "./route.js";

const TONES = {
  good: ["Running", "Ready", "Starts", "Claimed", "Fits"],
  wait: [
    "Waiting",
    "Cordoned",
    "Leaving",
    "Held",
    "Draining",
    "Reserved",
    "Preempted",
    "Requeued",
    "Shrunk",
    "Replanned",
    "ScaleUpFailed",
    "Suspect",
    "Interrupted",
    "Overlapped",
  ],
  busy: ["Launching", "Admitted", "Planned", "Pending", "Arrived", "Bound", "Restarted"],
  bad: [
    "Failed",
    "NotReady",
    "OverMaximum",
    "OverBudget",
    "LaunchFailed",
    "MemberLost",
    "Unhealthy",
    "Unreachable",
    "Quarantined",
    "Tainted",
  ],
};

/** @param {string} state of a job, a member, a node or a queue */
export function toneOf(state) {
  return Object.entries(TONES).find(([, states]) => states.includes(state))?.[0] ?? "quiet";
}

/** @param {string} state */
export function badge(state) {
  return h("span.badge", { class: toneOf(state) }, words(state));
}

/**
 * @param {Child} title
 * @param {Child} about
 * @param {Child[]} tools
 */
export function heading(title, about, ...tools) {
  const text = h("div", {}, h("h1", {}, title), h("p.muted", {}, about));
  return h("header.heading", {}, text, h("div.tools", {}, tools));
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {Child[]} content
 */
export function card(title, aside, ...content) {
  const top = h("header", {}, h("h2", {}, title), h("div.tools", {}, aside));
  return h("section.card", { key: title, "aria-label": title }, top, content);
}

/**
 * @param {string} tone
 * @param {Child} title
 * @param {Child[]} content
 */
export function notice(tone, title, ...content) {
  const role = tone === "bad" ? "alert" : "status";
  return h("div.notice", { class: tone, role }, h("strong", {}, title), content);
}

/**
 * @param {string} title
 * @param {Child[]} help
 */
export function empty(title, ...help) {
  return h("div.empty", {}, h("strong", {}, title), h("p", {}, help));
}

/** For a list whose filters let nothing through. */
export function noMatches() {
  const clear = h("a", { href: href([currentRoute().section]) }, "Clear the filters");
  return empty("Nothing matches", clear);
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Props} props
 */
export function button(label, onclick, props = {}) {
  return h("button.button", { type: "button", key: label, onclick, ...props }, label);
}

/** @param {string} color */
export function swatch(color) {
  return h("i.swatch", { style: { "--color": color } });
}

/** @param {string} name such as a queue's path, whose lines are best broken after a dot */
export function breakable(name) {
  return name.split(/(?<=[._/])/).map((part, i) => [i > 0 && h("wbr"), part]);
}

/** @param {string | undefined} queue */
export function queueLink(queue) {
  if (!queue) return h("span.muted", {}, "none");
  const name = h("span", {}, breakable(queue));
  return h("a.queue", { href: href(["queues", queue]) }, swatch(queueColor(queue)), name);
}

/** @param {Api.JobRef} job */
export function jobLink(job) {
  return h("a.name", { href: href(jobPath(job)), "data-row": true }, job.name);
}

/** @param {string} name */
export function nodeLink(name) {
  return h("a.name", { href: href(["nodes", name]), "data-row": true }, name);
}

/** @param {string} time */
export function age(time) {
  return h("time", { datetime: time, title: moment(time) }, span(since(time)));
}

/**
 * A bar of parts, out of `whole`.
 * @param {number} whole
 * @param {{size: number, color?: string, class?: string, title?: string}[]} parts
 */
export function bar(whole, parts) {
  const pieces = parts
    .filter((part) => part.size > 0)
    .map(({ size, color, ...props }) =>
      h("i", { ...props, style: { width: percent(size, whole), "--color": color } }),
    );
  return h("div.bar", { "aria-hidden": "true" }, pieces);
}

/** @param {[string, Child][]} entries those without a value are left out */
export function facts(entries) {
  const given = entries.filter(([, value]) => value || value === 0);
  const pairs = given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl.facts", {}, pairs);
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [class]
 * @property {string} [sort] the API's name for this order, which a second click reverses
 */

/** @param {{title: string, class?: string, sort?: string}} column */
function columnHeading({ title, sort, class: names }) {
  const props = { scope: "col", class: names };
  if (!sort) return h("th", props, title);
  const reversed = sort.startsWith("-") ? sort.slice(1) : `-${sort}`;
  const current = currentRoute().query.sort;
  const direction = current?.startsWith("-") ? "descending" : "ascending";
  return h(
    "th",
    { ...props, "aria-sort": (current === sort || current === reversed) && direction },
    h("a", { href: hrefWith({ sort: current === sort ? reversed : sort }) }, title),
  );
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string | undefined} keyOf
 * @param {Column<Row>[]} columns
 */
export function table(rows, keyOf, columns) {
  const body = rows.map((row) => {
    const cells = columns.map((column) =>
      h("td", { class: column.class, "data-title": column.title }, column.cell(row)),
    );
    return h("tr", { key: keyOf(row) }, cells);
  });
  const head = h("thead", {}, h("tr", {}, columns.map(columnHeading)));
  return h("div.scroller", {}, h("table", {}, head, h("tbody", {}, body)));
}

/**
 * @param {Api.List<unknown>} list
 * @param {number} size of a page
 */
export function pager({ total, offset, items }, size) {
  if (offset === 0 && total <= size) return null;
  /** @type {(label: string, rel: string, to: number, on: boolean) => Child} */
  const step = (label, rel, to, on) =>
    h("a.button", { rel, href: on && hrefWith({ offset: to || undefined }) }, label);
  const range = items.length ? `${number(offset + 1)}–${number(offset + items.length)}` : "None";
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span.muted", {}, `${range} of ${number(total)}`),
    step("Previous", "prev", Math.max(0, Math.min(offset, total) - size), offset > 0),
    step("Next", "next", offset + size, offset + size < total),
  );
}

let searchTimer = 0;

/** @param {string} label */
export function searchBox(label) {
  return h("input.search", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    /** @param {HTMLInputElement} input */
    updated(input) {
      if (!searchTimer) input.value = currentRoute().query.search ?? "";
    },
    /** @param {Event} event */
    oninput(event) {
      const input = /** @type {HTMLInputElement} */ (event.target);
      clearTimeout(searchTimer);
      searchTimer = setTimeout(() => {
        searchTimer = 0;
        if (input.isConnected) replaceQuery({ search: input.value });
      }, 150);
    },
  });
}

/**
 * Links that each set the query's `name`. The first is the default.
 * @param {string} name
 * @param {[string, Child][]} options values and labels
 */
export function choices(name, options) {
  const current = currentRoute().query[name] ?? options[0][0];
  const links = options.map(([value, label]) =>
    h(
      "a",
      { href: hrefWith({ [name]: value }), "aria-current": value === current && "true" },
      label,
    ),
  );
  return h("nav.choices", { "aria-label": name }, links);
}

/**
 * @param {string} name
 * @param {[string, string][]} options
 */
export function menu(name, options) {
  const props = {
    key: name,
    "aria-label": name,
    value: currentRoute().query[name] ?? "",
    onchange: (/** @type {Event} */ event) => replaceQuery({ [name]: inputValue(event) }),
  };
  const entries = options.map(([value, label]) => h("option", { value, key: value }, label));
  return h("select", props, entries);
}

/** @param {string[]} names of filters that only a link can set */
export function activeFilters(names) {
  const { query } = currentRoute();
  return names.map(
    (name) =>
      query[name] &&
      h(
        "a.button.filter",
        { href: hrefWith({ [name]: undefined }), title: "Remove this filter" },
        `${name}: ${query[name]} ×`,
      ),
  );
}
