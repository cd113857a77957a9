"""Checks muster's promises from outside, with nothing but watches on the API server.

It records every change to pods, nodes, jobs and devices, and replays them in the order of their
resource versions, which the sandbox's single etcd makes comparable across kinds.
"""

import time
from collections import Counter, defaultdict
from functools import partial

from harness import device_room
from harness.manifests import KINDS
from harness.submitted import owner_uid, true_condition
from harness.waiting import eventually
from sandbox.api import Informer
from sandbox.nodes import GPU
from sandbox.quantity import parse_amounts

_KUBEFLOW = "/apis/kubeflow.org/v1"


class Watcher:
    def __init__(self, cluster):
        self.excused = False
        self.ended_jobs = set()
        self._api = cluster.api
        self._arrivals = {}
        self._changes = []
        self._seen = {}
        paths = {kind: cluster.path(kind, namespace="*") for kind in ("Pod", "Node")}
        served = {r["kind"] for r in (self._api.find(_KUBEFLOW) or {}).get("resources", [])}
        paths |= {kind: cluster.path(kind, namespace="*") for kind in KINDS.keys() & served}
        self._paths, self._informers = [], []
        # Of these only the classes are watched, until there is one.
        self._device_paths = {}
        if cluster.serves_devices():
            self._device_paths = {k: cluster.path(k, namespace="*") for k in device_room.KINDS}
            paths["DeviceClass"] = self._device_paths.pop("DeviceClass")
        self._watch(paths)
        eventually(lambda: all(informer.synced.is_set() for informer in self._informers))

    def excuse(self):
        """For a test that itself overfills a node, or removes members in mid-launch."""
        self.excused = True

    def pods_ever(self, job):
        """The last state of every pod that the job has had, deleted ones too."""
        pods = (item for kind, _, item in self.history() if kind == "Pod")
        return list({_uid(pod): pod for pod in pods if owner_uid(pod) == job.uid}.values())

    def bind_order(self):
        """The names of all pods that were bound, earliest first."""
        pods = (item for kind, _, item in self.history() if kind == "Pod")
        return list({_uid(p): p["metadata"]["name"] for p in pods if _bound(p)}.values())

    def wait_bound(self, job, count, seconds):
        """Unlike Job.wait_pods, puts no load on the API server."""

        def bound():
            pods = (item for kind, _, item in list(self._changes) if kind == "Pod")
            return {_uid(pod) for pod in pods if _bound(pod) and owner_uid(pod) == job.uid}

        eventually(lambda: len(bound()) >= count, f"{count} pods of {job} to be bound", seconds)

    def peak(self, resource):
        """The most of a resource (or of "pods") that jobs' live pods ever asked for together."""
        return self._replay().peak[resource]

    def violations(self):
        return self._replay().violations

    def history(self):
        """Every change up to now, in order: the kind, ADDED, MODIFIED or DELETED, the object."""
        for path in self._paths:
            items = (self._api.find(path) or {}).get("items", [])
            eventually(partial(self._has_seen, items), f"the watch on {path} to catch up")
        return sorted(self._changes, key=lambda change: _version(change[2]))

    def arrival(self, item):
        """When this version of an object was seen, by time.monotonic."""
        return self._arrivals[_version(item)]

    def stop(self):
        for informer in self._informers:
            informer.stop()

    def _watch(self, paths):
        for kind, path in paths.items():
            self._informers.append(Informer(self._api, path, partial(self._record, kind)))
            self._paths.append(path)

    def _record(self, kind, change, item):
        if kind == "DeviceClass":
            self._watch(self._device_paths)
            self._device_paths = {}
        item["metadata"].pop("managedFields", None)
        self._arrivals[_version(item)] = time.monotonic()
        self._changes.append((kind, change, item))
        if kind in KINDS and any(_has_condition(item, end) for end in ("Succeeded", "Failed")):
            self.ended_jobs.add(_uid(item))
        self._seen[_uid(item)] = _version(item)

    def _has_seen(self, items):
        return all(self._seen.get(_uid(item), 0) >= _version(item) for item in items)

    def _replay(self):
        history = self.history()
        replay = Replay(_withdrawn(history))
        for change in history:
            replay.apply(*change)
        return replay


class Replay:
    """The cluster after each change, and the promises that were broken on the way."""

    def __init__(self, withdrawn):
        self.violations = []
        self.peak = Counter()
        self._withdrawn = withdrawn
        self._allocatable = {}
        self._devices = device_room.DeviceRoom()
        self._jobs = {}
        self._deleted = set()
        self._launched = set()
        self._members = defaultdict(dict)
        self._live_on = defaultdict(dict)
        self._in_use = Counter()

    def apply(self, kind, change, item):
        if kind == "Node":
            room = item["status"].get("allocatable", {})
            self._allocatable[item["metadata"]["name"]] = _amounts(room)
        elif kind == "Pod":
            self._apply_pod(change, item)
        elif kind in device_room.KINDS:
            for name in self._devices.apply(kind, change, item):
                self.violations.append(f"device {name} was allocated to two claims")
        else:
            self._jobs[_uid(item)] = item
            if change == "DELETED":
                self._deleted.add(_uid(item))
            if _has_condition(item, "Queued"):
                self._launched.discard(_uid(item))

    def _apply_pod(self, change, pod):
        job = self._jobs.get(owner_uid(pod)) if pod["spec"]["schedulerName"] == "muster" else None
        members = self._members[owner_uid(pod)]
        before = members.pop(_uid(pod), None)
        was_live = before and self._live_on[planned_node(before)].pop(_uid(pod), None)
        if was_live and job and _uid(pod) not in self._withdrawn:
            self._in_use -= requests(before)
        if change == "DELETED":
            return
        members[_uid(pod)] = pod
        if pod["status"]["phase"] not in ("Succeeded", "Failed"):
            self._live_on[planned_node(pod)][_uid(pod)] = pod
            if job and _uid(pod) not in self._withdrawn:
                self._in_use += requests(pod)
                self.peak |= self._in_use
        if job and not before and not _bound(pod):
            self._check_creation(pod)
        if job and before and _bound(pod) and not _bound(before):
            self._check_binding(job, pod)

    def _check_creation(self, pod):
        """Admission gives a member room before its pod exists. Held room is only advisory against
        other schedulers' pods, so those are left out."""
        if not planned_node(pod):
            self._broke(pod, "was created with no planned node")
        elif self._has_room(pod) and (lacking := self._lacking(planned_node(pod), self._has_room)):
            self._broke(pod, f"was created though {planned_node(pod)} has too little {lacking}")

    def _has_room(self, pod):
        """A creation that was under way when its job was deleted gives a pod that never binds."""
        dropped = owner_uid(pod) in self._deleted or _uid(pod) in self._withdrawn
        return owner_uid(pod) in self._jobs and (_bound(pod) or not dropped)

    def _check_binding(self, job, pod):
        if _uid(job) in self._launched:
            return
        self._launched.add(_uid(job))
        members = self._members[_uid(job)].values()
        present = [p for p in members if "deletionTimestamp" not in p["metadata"]]
        if len(present) < _minimum(job):
            self._broke(pod, f"was bound with {len(present)} of {_minimum(job)} members present")
        for node in {planned_node(member) for member in present}:
            if lacking := self._lacking(node, lambda p: _bound(p) or owner_uid(p) == _uid(job)):
                self._broke(pod, f"was bound though {node} has too little {lacking} for its gang")

    def _lacking(self, node, counts):
        pods = [pod for pod in self._live_on[node].values() if counts(pod)]
        used, room = sum(map(requests, pods), Counter()), self._allocatable.get(node, Counter())
        served = {name for name in used if self._devices.serves(name) and not room[name]}
        lacking = [name for name in used - room if name not in served]
        if self._devices.lacks_gpus(node, pods, used[GPU] if GPU in served else 0):
            lacking.append("GPUs to claim")
        return ", ".join(lacking)

    def _broke(self, pod, how):
        self.violations.append(f"pod {pod['metadata']['name']} {how}")


def _withdrawn(history):
    """The pods that were deleted unbound. muster frees such a pod's room when it decides never to
    bind it, which no watch shows, so another pod may be created there before this one is gone."""
    deleted = (item for kind, change, item in history if (kind, change) == ("Pod", "DELETED"))
    return {_uid(pod) for pod in deleted if not _bound(pod)}


def requests(pod):
    """Of the main containers: never more than the pod's effective request."""
    containers = pod["spec"]["containers"]
    amounts = (_amounts(c.get("resources", {}).get("requests", {})) for c in containers)
    return sum(amounts, Counter(pods=1))


def _amounts(quantities):
    return Counter(parse_amounts(quantities))


def _minimum(job):
    spec = job["spec"]
    roles = {name.lower(): role for name, role in spec[KINDS[job["kind"]][0]].items()}
    if job["kind"] == "MPIJob":
        # The launcher may start after the workers.
        return roles.get("worker", {}).get("replicas", 0)
    counts = {name: role.get("replicas", 1) for name, role in roles.items() if role}
    elastic = spec.get("elasticPolicy") or {}
    if "minReplicas" in elastic:
        counts["worker"] = min(counts["worker"], elastic["minReplicas"])
    policy = (spec.get("runPolicy") or {}).get("schedulingPolicy") or spec.get("schedulingPolicy")
    return min(sum(counts.values()), (policy or {}).get("minAvailable") or sum(counts.values()))


def planned_node(pod):
    """Where it is bound, or else pinned."""
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {})
    fields = [f for t in required.get("nodeSelectorTerms", []) for f in t.get("matchFields", [])]
    pins = [field["values"][0] for field in fields if field["operator"] == "In"]
    return pod["spec"].get("nodeName") or (pins[-1] if pins else None)


def _has_condition(job, name):
    return true_condition(job.get("status", {}).get("conditions") or [], name)


def _bound(pod):
    return "nodeName" in pod["spec"]


def _uid(item):
    return item["metadata"]["uid"]


def _version(item):
    return int(item["metadata"]["resourceVersion"])
