// A queue's use of one resource, against its guarantee and its maximum.

import { queueColor } from "./colors.js";
import { h } from "./dom.js";
import { amount, GPU, hours, isGpu, percent, resourceName, resourcesOf } from "./format.js";
import { bar } from "./widgets.js";

/**
 * The bar ends at the queue's maximum, or else at what the cluster has.
 * @param {Api.Queue} queue
 * @param {string} resource
 * @param {Api.Resources} capacity
 * @param {Child} [unit] for a meter with no label that names the resource
 */
export function meter(queue, resource, capacity, unit) {
  const used = queue.used[resource] ?? 0;
  const guaranteed = queue.guaranteed[resource];
  const max = queue.max[resource];
  const whole = Math.max(max ?? capacity[resource] ?? 0, used, guaranteed ?? 0);
  const own = Math.min(used, guaranteed ?? used);
  const color = queue.leaf ? queueColor(queue.path) : "var(--parent-queue)";
  const limits = [
    guaranteed !== undefined && `${amount(resource, guaranteed)} guaranteed`,
    max !== undefined && `${amount(resource, max)} max`,
  ];
  return h(
    "div.meter",
    {},
    h(
      "div.figures",
      {},
      h("b", { class: used > (max ?? Infinity) && "over" }, amount(resource, used)),
      unit,
      h("span.limits", {}, limits.filter(Boolean).join(" · ")),
    ),
    bar(whole, [
      { size: own, color },
      { size: used - own, color, class: "borrowed" },
      { size: Math.min(queue.waiting[resource] ?? 0, whole - used), class: "wanted" },
    ]),
    guaranteed !== undefined && h("i.tick", { style: { left: percent(guaranteed, whole) } }),
  );
}

/**
 * A meter for each kind of GPU quota that the queue has, or else for physical GPUs.
 * @param {Api.Queue} queue
 * @param {Api.Resources} capacity
 */
export function gpuMeters(queue, capacity) {
  const limited = resourcesOf(queue.guaranteed, queue.max).filter(isGpu);
  return (limited.length ? limited : [GPU]).map((name) =>
    meter(queue, name, capacity, name !== GPU && h("span.muted", {}, resourceName(name))),
  );
}

/** @param {Api.Budget} budget */
export function budgetMeter({ gpuHours, spentGpuHours, period, renewsAt }) {
  const part = gpuHours > 0 ? spentGpuHours / gpuHours : 1;
  const color = part >= 1 ? "var(--bad)" : part >= 0.8 ? "var(--wait)" : undefined;
  const limit = [
    `of ${hours(gpuHours)} GPU-hours this ${period}, `,
    h("time", {}, `renews ${renewsAt.slice(0, 10)}`),
  ];
  return h(
    "div.meter.budget",
    {},
    h(
      "div.figures",
      {},
      h("b", { class: part >= 1 && "over" }, hours(spentGpuHours)),
      h("span.limits", {}, limit),
    ),
    bar(1, [{ size: part, color }]),
  );
}

export function meterLegend() {
  const entries = [
    ["", "Used"],
    ["borrowed", "Borrowed beyond the guarantee"],
    ["wanted", "Waiting"],
    ["guarantee", "Guarantee"],
  ].map(([kind, label]) => h("span", {}, h("i.swatch", { class: kind }), label));
  return h("div.legend", {}, entries);
}
