// A node's GPUs and their slices, coloured by queue. A device plugin does not say which one a pod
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
 * @param {Api.Node} node
 * @returns {Run[]}
 */
function runsOf(pool, node) {
  const inMaintenance = node.windows?.some(({ open, queues }) => open && queues.length === 0);
  const idle =
    node.state === "Ready" && !inMaintenance
      ? { title: "Free", class: "free" }
      : { title: "Out of service", class: "closed" };
  const runs = [
    ...pool.shares.map(({ queue, units }) => ({
      size: units,
      title: queue ?? "No queue",
      color: queueColor(queue),
    })),
    { size: pool.reserved, title: "Reserved", class: "wanted" },
    { size: pool.units - pool.used - pool.reserved, ...idle },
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

/**
 * @param {Api.GpuPool} pool
 * @param {Run[]} runs
 */
function cells(pool, runs) {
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

/**
 * @param {Api.GpuPool} pool
 * @param {Api.Node} node
 */
export function gpuPool(pool, node) {
  const runs = runsOf(pool, node);
  const unit = pool.unit ?? (pool.slicesPerDevice > 1 ? "slice" : pool.mig ? "instance" : "GPU");
  const summary = runs.map((run) => `${run.title}: ${plural(run.size, unit)}`);
  const name = pool.mig || !pool.product ? pool.resource : pool.product;
  return h(
    "div.pool",
    {},
    h("div.devices", { role: "img", "aria-label": summary.join(", ") }, cells(pool, runs)),
    h(
      "div.figures",
      {},
      h("span", {}, name),
      h("span.limits", {}, `${number(pool.used)} of ${plural(pool.units, unit)}`),
    ),
  );
}

/** @param {Api.Node[]} nodes */
export function deviceLegend(nodes) {
  const runs = nodes.flatMap((node) => node.pools.flatMap((pool) => runsOf(pool, node)));
  const distinct = [...new Map(runs.map((run) => [run.title, run])).values()];
  distinct.sort((a, b) => Number(!a.color) - Number(!b.color) || a.title.localeCompare(b.title));
  const entries = distinct.map((run) =>
    h("span", {}, run.color ? swatch(run.color) : h("i.swatch", { class: run.class }), run.title),
  );
  return h("div.legend", {}, entries);
}
