"""Watches nodes and bound pods, and keeps the status of each in step with its life."""

import itertools
import math
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sandbox import devices
from sandbox.api import STRATEGIC_PATCH, Api, ApiError, Informer, Json
from sandbox.kubelet import admission, claims
from sandbox.kubelet.clock import timestamp
from sandbox.kubelet.container import Container
from sandbox.kubelet.node import Health, NodeLife, health_of, is_stopped
from sandbox.kubelet.pod import ENDED, PodLife
from sandbox.kubelet.runtime import POD_NETWORK, Runtime
from sandbox.kubelet.scripted import ScriptedRuntime, annotation, as_run_on
from sandbox.kubelet.server import KubeletServer
from sandbox.kubelet.workqueue import WorkQueue
from sandbox.layout import Layout, Settings
from sandbox.real.runtime import ProcessRuntime

# In a larger sandbox the heartbeats would be most of the API server's work.
MOST_NODES_WITH_LEASES = 100


@dataclass
class _Entry:
    pod: Json
    gone: bool = False
    life: PodLife | None = None
    requests: Counter[str] = field(default_factory=Counter)  # once it is admitted
    written: Json = field(default_factory=dict)

    def holds_room(self) -> bool:
        phases = (self.pod["status"]["phase"], self.life and self.life.phase)
        return not self.gone and not any(phase in ENDED for phase in phases)


class Kubelets:
    def __init__(self, api: Api, port: int, runtime: Runtime, serves_claims: bool) -> None:
        self._api = api
        self._port = port
        self._runtime = runtime
        self._serves_claims = serves_claims
        self._lock = threading.Lock()
        self._nodes: dict[str, Json] = {}
        self._node_version = 0
        self._node_lives: dict[str, NodeLife] = {}
        self._pods: dict[str, _Entry] = {}
        self._pods_on: dict[str, set[str]] = defaultdict(set)
        self._serial = itertools.count()
        self._synced = threading.Event()
        self._node_work = WorkQueue(self._sync_node, threads=4)
        self._pod_work = WorkQueue(self._sync_pod, threads=8)
        Informer(api, "/api/v1/nodes", self._on_node).synced.wait()
        Informer(api, "/api/v1/pods?fieldSelector=spec.nodeName!=", self._on_pod).synced.wait()
        with self._lock:
            self._inherited = {entry.pod["status"].get("podIP") for entry in self._pods.values()}
        self._synced.set()

    def find_container(self, namespace: str, pod_name: str, name: str) -> Container | None:
        with self._lock:
            entries = list(self._pods.values())
        for entry in entries:
            metadata = entry.pod["metadata"]
            if (metadata["namespace"], metadata["name"]) == (namespace, pod_name):
                for container in entry.life.init + entry.life.main if entry.life else []:
                    if container.name == name and not entry.gone:
                        return container
        return None

    def node_version(self) -> int:
        """The resource version up to which changes to nodes have been seen."""
        with self._lock:
            return self._node_version

    def _on_node(self, change: str, node: Json) -> None:
        name = node["metadata"]["name"]
        with self._lock:
            self._node_version = max(self._node_version, int(node["metadata"]["resourceVersion"]))
            if change == "DELETED":
                self._nodes.pop(name, None)
            else:
                self._nodes[name] = node
                for uid in self._pods_on.get(name, ()):
                    self._pod_work.add(uid)
        self._node_work.add(name)

    def _on_pod(self, change: str, pod: Json) -> None:
        uid = pod["metadata"]["uid"]
        with self._lock:
            entry = self._pods.setdefault(uid, _Entry(pod))
            entry.pod, entry.gone = pod, change == "DELETED"
            # An earlier run of the kubelets may have admitted it.
            if "startTime" in pod["status"] and not entry.requests:
                entry.requests = admission.requests(pod)
            self._pods_on[pod["spec"]["nodeName"]].add(uid)
        self._pod_work.add(uid)

    def _sync_node(self, name: str) -> float:
        self._synced.wait()
        node, life = self._nodes.get(name), self._node_lives.get(name)
        if node is None:
            self._node_lives.pop(name, None)
            return math.inf
        if life is None or life.uid != node["metadata"]["uid"]:
            has_lease = len(self._nodes) <= MOST_NODES_WITH_LEASES
            life = self._node_lives[name] = NodeLife(self._api, self._port, node, has_lease)
        return life.advance(node, time.time())

    def _sync_pod(self, uid: str) -> float:
        self._synced.wait()
        entry = self._pods.get(uid)
        if entry is None:
            return math.inf
        pod, now = entry.pod, time.time()
        if entry.gone:
            self._forget(entry, now)
            return math.inf
        node = self._nodes.get(pod["spec"]["nodeName"])
        if node is None:
            return math.inf
        if is_stopped(node):
            if health_of(node) is Health.SILENT:
                self._mark_unready(entry, pod, now)
            return math.inf
        life = entry.life = entry.life or self._take_on(entry, node, now)
        shuts_down = annotation(node, "kubelet") == "shutdown"
        if life.awaits_claims and life.phase not in ENDED:
            life.awaits_claims = not claims.are_reserved(self._api, pod)
        due = life.advance(as_run_on(pod, node), now, node_shuts_down=shuts_down)
        if self._write_status(entry, pod, life.status(pod, now)) and life.phase in ENDED:
            self._finish_deletion(pod)
        return due

    def _take_on(self, entry: _Entry, node: Json, now: float) -> PodLife:
        life = PodLife(entry.pod, self._new_address(), self._runtime, now)
        life.awaits_claims = self._serves_claims
        if not entry.requests and self._admit(entry, node):
            # The watch of nodes may be behind that of pods.
            fresh = self._api.find(f"/api/v1/nodes/{node['metadata']['name']}")
            if refusal := self._admit(entry, fresh or node):
                life.refuse(refusal)
        return life

    def _admit(self, entry: _Entry, node: Json) -> Json | None:
        """Gives the pod its room, or returns why not."""
        with self._lock:
            others = (self._pods[uid] for uid in self._pods_on[node["metadata"]["name"]])
            held = (other.requests for other in others if other.holds_room())
            refusal = admission.refusal(entry.pod, node, held)
            if not refusal:
                entry.requests = admission.requests(entry.pod)
        return refusal

    def _new_address(self) -> str:
        while True:
            address = str(POD_NETWORK[2 + next(self._serial) % (POD_NETWORK.num_addresses - 3)])
            if address not in self._inherited:
                return address
            self._inherited.discard(address)

    def _mark_unready(self, entry: _Entry, pod: Json, now: float) -> None:
        """As the node lifecycle controller does. The containers' last status stays."""
        conditions = pod["status"].get("conditions", [])
        if any((each["type"], each["status"]) == ("Ready", "True") for each in conditions):
            unready = {"type": "Ready", "status": "False", "lastTransitionTime": timestamp(now)}
            self._write_status(entry, pod, {"conditions": [unready]})

    def _write_status(self, entry: _Entry, pod: Json, status: Json) -> bool:
        """False if the pod has changed or gone meanwhile, which the watch is about to say."""
        if status == entry.written or pod["status"]["phase"] in ENDED:
            return True
        version = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        patch = {"metadata": version, "status": status}
        try:
            self._api.patch(f"{_path(pod)}/status", patch, STRATEGIC_PATCH)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            return False
        entry.written = status
        return True

    def _finish_deletion(self, pod: Json) -> None:
        metadata = pod["metadata"]
        try:
            if metadata.get("deletionGracePeriodSeconds"):
                same_pod = {"uid": metadata["uid"]}
                self._api.delete(_path(pod), gracePeriodSeconds=0, preconditions=same_pod)
        except ApiError as error:
            if error.status != 409:  # Another pod has its name by now.
                raise

    def _forget(self, entry: _Entry, now: float) -> None:
        pod = entry.pod
        for container in entry.life.init + entry.life.main if entry.life else []:
            container.stop(pod, now, kill=True)
            container.done = True
        self._runtime.release(pod)
        with self._lock:
            del self._pods[pod["metadata"]["uid"]]
            self._pods_on[pod["spec"]["nodeName"]].discard(pod["metadata"]["uid"])


def _path(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def run_kubelets(layout: Layout, settings: Settings) -> None:
    """Runs until the process is ended."""
    port = settings.ports["kubelets"]
    api = layout.api(settings.ports["kube-apiserver"])
    runtime = ProcessRuntime(api, layout, settings) if settings.real_pods else ScriptedRuntime()
    kubelets = Kubelets(api, port, runtime, settings.minor >= devices.FIRST_MINOR)
    tls = layout.pki.server_tls()
    KubeletServer(port, tls, kubelets.find_container, kubelets.node_version).serve_forever()
