// A queue's use of one resource, against its guarantee and its maximum.

import { queueColor } from "./colors.js";
import { h } from "./dom.js";
import { amount, GPU, hours, isGpu, number, percent, resourceName, resourcesOf } from "./format.js";
import { href } from "./route.js";
import { bar } from "./widgets.js";

/**
 * What the queue uses and waits for. Physical GPUs are "GPUs", and other units go by their name.
 * @param {Api.Queue} queue
 * @param {string} resource
 * @param {boolean} named for a figure with no label beside it
 */
function figure(queue, resource, named) {
  const used = queue.used[resource] ?? 0;
  const waiting = queue.waiting[resource] ?? 0;
  const unit = resource === GPU && used === 1 ? "GPU" : resourceName(resource);
  return [
    h("b", { class: used > (queue.max[resource] ?? Infinity) && "over" }, amount(resource, used)),
    named && h("span.muted", {}, unit),
    resource === GPU && waiting > 0 && h("span.muted", {}, `+ ${number(waiting)} waiting`),
  ];
}

/**
 * The bar ends at the queue's maximum or its cap, or else at what the cluster has.
 * @param {Api.Queue} queue
 * @param {string} resource
 * @param {Api.Resources} capacity
 */
export function meter(queue, resource, capacity, named = false) {
  const used = queue.used[resource] ?? 0;
  const guaranteed = queue.guaranteed[resource];
  const max = queue.max[resource];
  const cap = queue.caps.find((each) => each.resource === resource);
  const whole = Math.max(max ?? cap?.max ?? capacity[resource] ?? 0, used, guaranteed ?? 0);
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
      figure(queue, resource, named),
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
 * Physical GPUs always come first. A quota in other units adds a meter in those.
 * @param {Api.Queue} queue
 * @param {Api.Resources} capacity
 */
export function gpuMeters(queue, capacity) {
  const limited = resourcesOf(queue.guaranteed, queue.max).filter(isGpu);
  const others = limited.filter((name) => name !== GPU);
  return [
    others.length === 0 || limited.includes(GPU)
      ? meter(queue, GPU, capacity, true)
      : h("div.figures", {}, figure(queue, GPU, true)),
    others.map((name) => meter(queue, name, capacity, true)),
  ];
}

/**
 * The maximums further up that leave the queue less than its own do.
 * @param {Api.Queue} queue
 */
export function capNotes({ caps }) {
  return caps.map(({ queue, resource, used, max }) => {
    const use = `${amount(resource, used)} of its ${amount(resource, max)} ${resourceName(resource)}`;
    const link = h("a.name", { href: href(["queues", queue]) }, queue);
    return h("p.muted", {}, "Capped by ", link, `, which uses ${use}`);
  });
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
