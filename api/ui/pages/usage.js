// Who used what between two dates, against guarantees and budgets.

import { asApiError, call, open } from "../api.js";
import { dailyChart } from "../chart.js";
import { paletteColor, queueColor } from "../colors.js";
import { toast } from "../dialogs.js";
import { download, h, inputValue } from "../dom.js";
import { hours, number } from "../format.js";
import { budgetMeter } from "../meters.js";
import { replaceQuery } from "../route.js";
import {
  activeFilters,
  bar,
  breakable,
  button,
  card,
  choices,
  empty,
  heading,
  notice,
  pager,
  queueLink,
  swatch,
  table,
} from "../widgets.js";

const CHARTED = 8;
const PAGE_SIZE = 50;
const DAY_MS = 86_400_000;

/** @type {[string, string][]} */
const GROUPINGS = [
  ["queue", "Queue"],
  ["user", "User"],
  ["namespace", "Namespace"],
  ["product", "Product"],
];

/** @param {Route["query"]} query */
function questionOf({ by, since, until, queue, namespace }) {
  return { by, since, until, queue, namespace };
}

/** @param {Route["query"]} query */
async function saveCsv(query) {
  try {
    const reply = await open(["usage"], { query: { ...questionOf(query), format: "csv" } });
    download(`usage-by-${query.by ?? "queue"}.csv`, await reply.blob());
  } catch (error) {
    toast(asApiError(error).message);
  }
}

/** @param {Api.Usage} usage */
function datesOf({ since, until }) {
  const start = Date.parse(since);
  const length = (Date.parse(until) - start) / DAY_MS;
  return Array.from({ length }, (_, i) => new Date(start + i * DAY_MS).toISOString().slice(0, 10));
}

/**
 * @param {Api.Usage} usage
 * @param {Api.UsageItem} item
 */
function colorOf(usage, item) {
  if (!item.daily) return queueColor(undefined);
  return usage.by === "queue" ? queueColor(item.name) : paletteColor(usage.items.indexOf(item));
}

/** @param {Api.Usage} usage */
function chart(usage) {
  const series = usage.items.slice(0, CHARTED).map((item) => ({
    name: item.name,
    color: colorOf(usage, item),
    values: (item.daily ?? []).map((seconds) => seconds / 3600),
  }));
  const values = (usage.daily ?? []).map((seconds, i) => {
    const rest = series.reduce((left, each) => left - each.values[i], seconds / 3600);
    return Math.max(0, rest);
  });
  if (usage.items.length > CHARTED) {
    series.push({ name: "Others", color: queueColor(undefined), values });
  }
  const total = h("span.muted", {}, `${hours(usage.gpuSeconds / 3600)} GPU-hours in all`);
  return card("By day", total, dailyChart(series, datesOf(usage)));
}

/**
 * @param {number} part
 * @param {number | undefined} whole
 */
function ratio(part, whole) {
  return whole ? `${number(Math.round((100 * part) / whole))}%` : "";
}

/**
 * @param {Api.Usage} usage
 * @param {number} offset
 */
function totals(usage, offset) {
  const items = usage.items.slice(offset, offset + PAGE_SIZE);
  const title = GROUPINGS.find(([by]) => by === usage.by)?.[1] ?? "";
  /** @type {import("../widgets.js").Column<Api.UsageItem>[]} */
  const columns = [
    {
      title,
      cell: (item) =>
        h("span.queue", {}, swatch(colorOf(usage, item)), h("span", {}, breakable(item.name))),
    },
    { title: "GPU-hours", cell: (item) => hours(item.gpuSeconds / 3600), class: "number" },
    { title: "Share", cell: (item) => ratio(item.gpuSeconds, usage.gpuSeconds), class: "number" },
    {
      title: "",
      cell: (item) =>
        bar(usage.gpuSeconds, [{ size: item.gpuSeconds, color: colorOf(usage, item) }]),
      class: "medium",
    },
    { title: "Lost", cell: (item) => hours(item.lostGpuSeconds / 3600), class: "number" },
  ];
  if (usage.items.some((item) => item.guaranteedGpuSeconds)) {
    columns.push({
      title: "Of guarantee",
      cell: (item) => ratio(item.gpuSeconds, item.guaranteedGpuSeconds),
      class: "number",
    });
  }
  return [
    card(
      "Totals",
      h("span.muted", {}, "Lost is the part that evictions wasted"),
      table(items, (item) => item.name, columns),
    ),
    pager({ total: usage.items.length, offset, items }, PAGE_SIZE),
  ];
}

/** @param {Api.Budget[]} budgets */
function budgetCard(budgets) {
  const rows = budgets.map((budget) =>
    h("li", { key: budget.queue }, queueLink(budget.queue), budgetMeter(budget)),
  );
  return card("Budgets", null, h("ul.rows", {}, rows));
}

/**
 * @param {string} label
 * @param {string} name of the query's parameter
 * @param {string} type
 * @param {string | undefined} value
 */
function field(label, name, type, value = "") {
  const onchange = (/** @type {Event} */ event) => replaceQuery({ [name]: inputValue(event) });
  return h("label", { key: name }, label, h("input.short", { type, value, onchange }));
}

/**
 * @param {Api.Usage | undefined} usage
 * @param {Route["query"]} query
 */
function filters(usage, query) {
  const dates = usage ? datesOf(usage) : [];
  /** @type {(asked: string | undefined, shown: string | undefined) => string | undefined} */
  const date = (asked, shown) => (asked && /^\d{4}-\d\d-\d\d$/.test(asked) ? asked : shown);
  return h(
    "div.tools",
    {},
    choices("by", GROUPINGS),
    field("From", "since", "date", date(query.since, dates[0])),
    field("To", "until", "date", date(query.until, dates.at(-1))),
    field("Namespace", "namespace", "text", query.namespace),
    activeFilters(["queue"]),
  );
}

/**
 * @param {Api.Usage} usage
 * @param {Route["query"]} query
 */
function report(usage, query) {
  return [
    usage.warnings.map((text) => notice("wait", "Some use is left out", h("p", {}, text))),
    usage.items.length
      ? [chart(usage), totals(usage, Math.max(0, Number(query.offset) || 0))]
      : h("section.card", {}, empty("No GPUs were used", "Try other dates or fewer filters.")),
    usage.budgets.length > 0 && budgetCard(usage.budgets),
  ];
}

/** A refusal leaves the filters on the page, since other dates or one namespace may be allowed. */
export const usagePage = {
  title: () => "Usage",

  /**
   * @param {Route} route
   * @param {AbortSignal} signal
   * @returns {Promise<Api.Usage | string>}
   */
  async load({ query }, signal) {
    try {
      return await call(["usage"], { query: { ...questionOf(query), daily: CHARTED }, signal });
    } catch (thrown) {
      const { status, message } = asApiError(thrown);
      if (status === 403) return "Enter a namespace in which you may list pods.";
      if (status === 400) return message;
      throw thrown;
    }
  },

  /**
   * @param {Api.Usage | string} usage
   * @param {Route} route
   */
  view(usage, { query }) {
    const about = "Physical GPUs for as long as pods ran on them, by whole days in UTC.";
    if (typeof usage === "string") {
      const refusal = h("section.card", {}, empty("This cannot be shown", usage));
      return [heading("Usage", about), filters(undefined, query), refusal];
    }
    const save = button("Download CSV", () => saveCsv(query));
    return [heading("Usage", about, save), filters(usage, query), report(usage, query)];
  },
};
