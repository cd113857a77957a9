// A node's GPUs and their slices, coloured by queue. Kubernetes does not say which device a pod
// has, so the cells are filled in order: they show how many, not which.

import { queueColor } from "./colors.js";
import { h } from "./dom.js";
import { number, plural } from "./format.js";
import { bar, swatch } from "./widgets.js";

/** Past either, a pool or a device is one bar. */
const DEVICES_DRAWN = 64;
const SLICES_DRAWN = 16;

/** @typedef {{size: number, title: string, color?: string, class?: string}} Run */

/**
 * @param {Api.GpuPool} pool
 * @returns {Run[]}
 */
function runsOf(pool) {
  const runs = [
    ...pool.shares.map(({ queue, units }) => ({
      size: units,
      title: queue ?? "No queue",
      color: queueColor(queue),
    })),
    { size: pool.reserved, title: "Reserved", class: "wanted" },
    { size: pool.units - pool.used - pool.reserved, title: "Free", class: "free" },
    { size: pool.devices * pool.slicesPerDevice - pool.units, title: "Unhealthy", class: "broken" },
  ];
  return runs.filter((run) => run.size > 0);
}

/**
 * The part of `runs` that lies between two units.
 * @param {Run[]} runs
 * @param {number} from
 * @param {number} to
 */
function cut(runs, from, to) {
  let end = 0;
  return runs.map((run) => {
    end += run.size;
    return { ...run, size: Math.min(end, to) - Math.max(end - run.size, from) };
  });
}

/** @param {Api.GpuPool} pool */
function cells(pool) {
  const runs = runsOf(pool);
  const slices = pool.slicesPerDevice;
  if (pool.devices > DEVICES_DRAWN) return bar(pool.devices * slices, runs);
  return Array.from({ length: pool.devices }, (_, i) =>
    h(
      "div.device",
      { class: slices > 1 && "sliced", style: { "--slices": slices > SLICES_DRAWN ? 1 : slices } },
      bar(slices, cut(runs, i * slices, (i + 1) * slices)),
    ),
  );
}

/** @param {Api.GpuPool} pool */
export function gpuPool(pool) {
  const unit = pool.unit ?? (pool.slicesPerDevice > 1 ? "slice" : pool.mig ? "instance" : "GPU");
  const summary = runsOf(pool).map((run) => `${run.title}: ${plural(run.size, unit)}`);
  const name = pool.mig || !pool.product ? pool.resource : pool.product;
  return h(
    "div.pool",
    {},
    h("div.devices", { role: "img", "aria-label": summary.join(", ") }, cells(pool)),
    h(
      "div.figures",
      {},
      h("span.clip", { title: name }, name),
      h("span.limits", {}, `${number(pool.used)} of ${plural(pool.units, unit)}`),
    ),
  );
}

/** @param {Api.Node[]} nodes */
export function deviceLegend(nodes) {
  const runs = nodes.flatMap((node) => node.pools).flatMap(runsOf);
  const distinct = [...new Map(runs.map((run) => [run.title, run])).values()];
  distinct.sort((a, b) => Number(!a.color) - Number(!b.color) || a.title.localeCompare(b.title));
  const entries = distinct.map((run) =>
    h("span", {}, run.color ? swatch(run.color) : h("i.swatch", { class: run.class }), run.title),
  );
  return h("div.legend", {}, entries);
}
