// Asks whether a pasted manifest would start.

import { asApiError, call } from "../api.js";
import { ensureSignedIn } from "../dialogs.js";
import { h, inputValue, redraw } from "../dom.js";
import { editor } from "../editor.js";
import { plural, words } from "../format.js";
import {
  button,
  card,
  empty,
  heading,
  jobLink,
  nodeLink,
  notice,
  queueLink,
  table,
} from "../widgets.js";

const NODES_SHOWN = 100;

/** @param {string} queue */
const example = (queue) => `apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: example
  labels: {muster/queue: ${queue}}
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch
              resources:
                limits: {nvidia.com/gpu: 4}
`;

const OUTLOOKS = {
  Starts: ["good", "It would start now"],
  Preempts: ["busy", "It would start by preempting"],
  Waits: ["wait", "It would wait"],
};

let manifest = "";
let namespace = "default";
let asking = false;
/** @type {{manifest: string, answer?: Api.WhatIf, problem?: import("../api.js").ApiError} | undefined} */
let result;

/** @param {string} text */
function edit(text) {
  manifest = text;
  redraw();
}

async function useExample() {
  /** @type {Api.QueueList | undefined} */
  const queues = await call(["queues"]).catch(() => undefined);
  const leaf = queues?.items.find((queue) => queue.leaf && queue.depth > 0);
  edit(example(leaf?.path ?? "root.default"));
}

async function ask() {
  if (asking || !manifest.trim() || !(await ensureSignedIn())) return;
  const body = manifest;
  asking = true;
  redraw();
  try {
    result = { manifest: body, answer: await call(["what-if"], { query: { namespace }, body }) };
  } catch (error) {
    result = { manifest: body, problem: asApiError(error) };
  }
  asking = false;
  redraw();
}

/** @param {Api.WhatIf["placements"]} placements */
function placementCard(placements) {
  const nodes = [...Map.groupBy(placements, (member) => member.node)];
  const rows = table(nodes.slice(0, NODES_SHOWN), ([node]) => node, [
    { title: "Node", cell: ([node]) => nodeLink(node) },
    {
      title: "Members",
      cell: ([, members]) => members.map(({ role, index }) => `${role}-${index}`).join(", "),
    },
  ]);
  const more = nodes.length - NODES_SHOWN;
  return card(
    "Where",
    null,
    rows,
    more > 0 && h("p.muted", {}, `and ${plural(more, "more node")}`),
  );
}

/** @param {Api.WhatIf} answer */
function victimCard({ victims, hiddenVictims }) {
  if (victims.length === 0 && !hiddenVictims) return null;
  const rows = table(victims, (job) => job.uid, [
    { title: "Job", cell: jobLink },
    { title: "Queue", cell: (job) => queueLink(job.queue) },
    { title: "Members lost", cell: (job) => job.members ?? "all", class: "number" },
  ]);
  return card(
    "Whom it would displace",
    null,
    victims.length > 0 && rows,
    hiddenVictims && h("p.muted", {}, `${plural(hiddenVictims, "job")} that you may not list`),
  );
}

/** @param {Api.WhatIf} answer */
function answerCards(answer) {
  const [tone, verdict] = OUTLOOKS[answer.outlook];
  const points = [
    `${answer.kind} ${answer.name}`,
    plural(answer.members, "member"),
    plural(answer.gpus, "GPU"),
    answer.queue && queueLink(answer.queue),
  ];
  return [
    notice(
      `${tone} large`,
      answer.outlook === "Waits" && answer.reason ? `${verdict}: ${words(answer.reason)}` : verdict,
      answer.reason && h("p", {}, answer.message),
      h(
        "ul.points",
        {},
        points.filter(Boolean).map((point) => h("li", {}, point)),
      ),
    ),
    answer.warnings.map((warning) => notice("wait", "Warning", h("p", {}, warning))),
    victimCard(answer),
    answer.placements.length > 0 && placementCard(answer.placements),
  ];
}

function outcome() {
  if (result?.answer) return answerCards(result.answer);
  if (result?.problem) {
    const { status, message } = result.problem;
    const isVerdict = status === 403 || status === 422;
    return notice("bad", isVerdict ? "It would not be queued" : "No answer", h("p", {}, message));
  }
  const help = "You will see whether it would start now, where, and whom it would displace.";
  return h("div.card", {}, empty("Paste a job's manifest", help));
}

/** @type {Page<undefined>} */
export const tryPage = {
  title: () => "Try a job",
  load: async () => undefined,

  view() {
    const namespaceInput = h("input.short", {
      value: namespace,
      /** @param {Event} event */
      oninput(event) {
        namespace = inputValue(event);
      },
    });
    const placeholder = "Paste YAML or JSON, or drop a file here.";
    const outdated = asking || (result && result.manifest !== manifest);
    return [
      heading(
        "Try a job",
        "Nothing is submitted, and nothing changes.",
        !manifest && button("Use an example", useExample),
        h("label", {}, "Namespace", namespaceInput),
        button("Would it start?", ask, { class: "primary", disabled: !manifest.trim() }),
      ),
      h(
        "div.halves",
        {},
        editor({ label: "Manifest", text: manifest, onEdit: edit, onSubmit: ask, placeholder }),
        h("div.stack", { class: outdated && "outdated" }, outcome()),
      ),
    ];
  },
};
