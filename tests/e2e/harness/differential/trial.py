"""Plays a batch of cases side by side on one control plane, and records what each side did."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from harness.differential import referee
from harness.differential.case import CASE_LABEL, NAMESPACE, OTHER_NAMESPACE, Case, Kind
from harness.differential.generate import canary, has_devices
from harness.manifests import queue_file
from harness.provisioner import Provisioner
from harness.submitted import LABEL, true_condition
from harness.waiting import DEADLINE_SECONDS, eventually
from harness.watcher import planned_node
from sandbox.api import Informer

# In the order in which they are removed.
_KINDS = (
    "TFJob",
    "Pod",
    "ResourceClaim",
    "ResourceClaimTemplate",
    "DeviceTaintRule",
    "ResourceSlice",
    "DeviceClass",
    "PersistentVolumeClaim",
    "VolumeAttachment",
    "PersistentVolume",
    "CSIStorageCapacity",
    "StorageClass",
    "CSIDriver",
    "CSINode",
    "RuntimeClass",
    "Node",
)
_WATCHED = ("TFJob", "Pod", "PersistentVolumeClaim", "PersistentVolume")


@dataclass
class Outcome:
    case: Case
    allowed: set | None = None  # for one pod, the nodes that kube-scheduler allows
    answer: str = ""  # and its words
    pins: dict = field(default_factory=dict)  # by uid, the node of every pod that muster made
    bound: dict = field(default_factory=dict)  # by uid, where they were bound
    refusals: set = field(default_factory=set)  # what kube-scheduler said of them on the way
    queued: str = ""  # muster's reason and message, if the job waits
    witnessed: bool = True  # false if kube-scheduler would not bind the witness either

    @property
    def runs(self):
        return len(self.bound) >= self.case.size

    @property
    def waits(self):
        return bool(self.queued) and not self.pins


def play(cluster, muster, batches):
    """Yields the outcome of each case in `batches`."""
    for namespace in (NAMESPACE, OTHER_NAMESPACE):
        cluster.add_namespace(namespace)
    # A case that waits must not hold room, or a place in line, against the others.
    file = queue_file(all={"properties": {"reservation.delay": "off"}})
    file["partitions"][0]["placementrules"] = [{"name": "fixed", "value": "root.all"}]
    with referee.refereeing(cluster.sandbox):
        muster.start(file)
        for cases in batches:
            with closing(Trial(cluster, cases)) as trial:
                outcomes = trial.run()
            yield from outcomes


def _patiently(done):
    """Like `eventually`, but gives up quietly: the case that is stuck is reported with its seed."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    eventually(lambda: done() or time.monotonic() > deadline, seconds=2 * DEADLINE_SECONDS)


class Trial:
    def __init__(self, cluster, cases):
        self._cluster = cluster
        self._cases = cases
        self._outcomes = {case.name: Outcome(case) for case in cases}
        self._latest = defaultdict(dict)
        self._stack = ExitStack()
        self._pool = self._stack.enter_context(ThreadPoolExecutor(4))
        self._stack.callback(self._remove_all)
        self._provisioner = self._stack.enter_context(closing(Provisioner(cluster.api)))
        for kind in _WATCHED:
            path = cluster.path(kind, namespace="*")
            self._stack.callback(Informer(cluster.api, path, self._recorder(kind)).stop)

    def close(self):
        self._stack.close()

    def run(self):
        self._set_up(self._cases)
        self._let_watches_catch_up()
        self._ask_kube_scheduler([case for case in self._cases if case.size == 1])
        self._ask_muster()
        self._try_witnesses()
        return list(self._outcomes.values())

    def _recorder(self, kind):
        def record(change, item):
            self._latest[item["metadata"]["name"]][kind] = None if change == "DELETED" else item
            labels = item["metadata"].get("labels", {})
            if kind == "Pod" and (outcome := self._outcomes.get(labels.get(f"{LABEL}job-name"))):
                self._record_member(outcome, item)

        return record

    def _record_member(self, outcome, pod):
        uid = pod["metadata"]["uid"]
        outcome.pins.setdefault(uid, planned_node(pod))
        if "nodeName" in pod["spec"]:
            outcome.bound[uid] = pod["spec"]["nodeName"]
        elif message := referee.refusal(pod):
            outcome.refusals.add(message)
        for claim in outcome.case.slow_claims:
            self._provisioner.release(claim)

    def _seen(self, kind, name):
        return self._latest[name].get(kind) or {"status": {}, "spec": {}}

    def _create(self, manifests):
        def create(manifest):
            path = self._cluster.path(manifest["kind"], None, manifest["metadata"].get("namespace"))
            self._cluster.api.post(path, manifest)
            if manifest["kind"] == "ResourceClaim" and "status" in manifest:
                status = f"{path}/{manifest['metadata']['name']}/status"
                self._cluster.api.patch(status, {"status": manifest["status"]})

        list(self._pool.map(create, manifests))

    def _set_up(self, cases):
        for claim in (claim for case in cases for claim in case.slow_claims):
            self._provisioner.hold(claim)
        self._cluster.sandbox.add_nodes([node for case in cases for node in case.nodes.values()])
        # Several cases may bring NVIDIA's classes.
        named = {(o["kind"], o["metadata"]["name"]): o for case in cases for o in case.objects}
        objects = named.values()
        claims = [each for each in objects if each["kind"] == "PersistentVolumeClaim"]
        self._create(each for each in objects if each["kind"] != "PersistentVolumeClaim")
        self._create(claims)
        self._run_pods([pod for case in cases for pod in case.ended], "Succeeded", "Failed")
        self._run_pods([pod for case in cases for pod in case.residents], "Running")
        self._wait_phases({key: [phase] for case in cases for key, phase in case.phases.items()})

    def _run_pods(self, pods, *phases):
        self._create(pods)
        self._wait_phases({("Pod", pod["metadata"]["name"]): phases for pod in pods})

    def _wait_phases(self, wanted):
        def late():
            phases = {key: self._seen(*key)["status"].get("phase") for key in wanted}
            return {key: phase for key, phase in phases.items() if phase not in wanted[key]}

        _patiently(lambda: not late())
        assert not late(), f"these did not reach their phases: {late()}"

    def _let_watches_catch_up(self):
        """Watches keep their order, so whoever has seen the newest case has seen the others."""
        with_devices = any(has_devices(case.seed) for case in self._cases)
        last = canary(f"{self._cases[0].seed}-canary", with_devices)
        self._set_up([last])
        # In turn, since the two kube-schedulers could otherwise both hand out the same device.
        self._create(referee.witnesses(last))
        eventually(lambda: "nodeName" in self._seen("Pod", f"{last.name}-witness-0")["spec"])
        self._create([last.job()])
        eventually(lambda: "nodeName" in self._seen("Pod", f"{last.name}-worker-0")["spec"])

    def _ask_kube_scheduler(self, cases):
        probes = {case.name: referee.probe(case) for case in cases}
        self._create(probes.values())

        def answered():
            for name, probe in probes.items():
                pod, outcome = self._seen("Pod", probe["metadata"]["name"]), self._outcomes[name]
                outcome.allowed, outcome.answer = referee.allowed_nodes(pod), referee.refusal(pod)
            return all(self._outcomes[name].allowed is not None for name in probes)

        _patiently(answered)
        path = self._cluster.path("Pod", namespace=NAMESPACE)
        names = [probe["metadata"]["name"] for probe in probes.values()]
        list(self._pool.map(lambda name: self._cluster.api.delete(f"{path}/{name}"), names))

    def _ask_muster(self):
        self._create(case.job() for case in self._cases)

        def decided(outcome):
            status = self._seen("TFJob", outcome.case.name).get("status", {})
            queued = true_condition(status.get("conditions") or [], "Queued")
            outcome.queued = f"{queued['reason']}: {queued['message']}" if queued else ""
            made_again = len(outcome.pins) > outcome.case.size
            return outcome.runs or made_again or bool(queued)

        _patiently(lambda: sum(map(decided, self._outcomes.values())) == len(self._outcomes))

    def _try_witnesses(self):
        """A gang counts against muster only if kube-scheduler can bind it."""
        kinds = (Kind.ONE_ROLE, Kind.ROLES)
        waiting_gangs = [o for o in self._outcomes.values() if o.waits and o.case.kind in kinds]
        pods = {outcome.case.name: referee.witnesses(outcome.case) for outcome in waiting_gangs}
        for name, members in pods.items():
            self._cluster.delete("TFJob", name, NAMESPACE)
            for claim in self._outcomes[name].case.slow_claims:
                self._provisioner.release(claim)
            self._create(members)

        def unbound(name):
            seen = [self._seen("Pod", pod["metadata"]["name"]) for pod in pods[name]]
            return [pod for pod in seen if "nodeName" not in pod["spec"]]

        _patiently(lambda: not any(map(unbound, pods)))
        for name in pods:
            self._outcomes[name].witnessed = not unbound(name)
            self._outcomes[name].answer = " ".join(map(referee.refusal, unbound(name)))

    def _remove_all(self):
        api = self._cluster.api
        for kind in _KINDS:
            paths = {self._cluster.path(kind, namespace=n) for n in (NAMESPACE, OTHER_NAMESPACE)}
            for path in paths:
                # Members, and the claims of their ephemeral volumes, have no label of the case.
                query = "" if len(paths) > 1 else f"?labelSelector={CASE_LABEL}"
                api.delete(path + query, gracePeriodSeconds=0, propagationPolicy="Background")
        volumes = self._cluster.path("PersistentVolume")
        eventually(lambda: not api.items(f"{volumes}?limit=1"), "the volumes to be gone")
