"""One node's life: its registration, its heartbeat, and what is made of it when that stops.

This also plays the node lifecycle controller, which would need a heartbeat from every node of a
sandbox, and there may be 20,000. The real taint eviction controller does the rest.
"""

import math
from enum import Enum

from sandbox.api import STRATEGIC_PATCH, Api, Json
from sandbox.kubelet.clock import micro_timestamp, timestamp
from sandbox.kubelet.scripted import annotation, seconds
from sandbox.nodes import kubelet_status

HEARTBEAT_SECONDS = 10
FASTEST_HEARTBEAT_SECONDS = 0.1
LEASE_SECONDS = 40
GRACE_SECONDS = 50  # for which Kubernetes lets a node be silent
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"


class Health(Enum):
    """The status, reason and message of the condition Ready, and the taint that goes with it."""

    READY = ("True", "KubeletReady", "kubelet is posting ready status", "")
    SHUTTING_DOWN = ("False", "KubeletNotReady", "node is shutting down", "not-ready")
    SILENT = ("Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.", "unreachable")

    def __init__(self, status: str, reason: str, message: str, taint: str) -> None:
        self.condition = {"type": "Ready", "status": status, "reason": reason, "message": message}
        self.taint = taint and f"node.kubernetes.io/{taint}"


def health_of(node: Json) -> Health:
    """A condition that somebody else wrote counts as ready, and so is left alone."""
    messages = [each.get("message") for each in node["status"].get("conditions", [])]
    return next((each for each in Health if each.condition["message"] in messages), Health.READY)


def is_stopped(node: Json) -> bool:
    return annotation(node, "kubelet") == "stopped"


class NodeLife:
    def __init__(self, api: Api, port: int, node: Json, has_lease: bool) -> None:
        self.uid: str = node["metadata"]["uid"]
        self._api = api
        self._port = port
        self._path = f"/api/v1/nodes/{node['metadata']['name']}"
        self._health = health_of(node)
        self._stopped_at: float | None = None
        self._has_lease = has_lease
        self._renewed_at = -math.inf

    def advance(self, node: Json, now: float) -> float:
        """Does what is due. Returns when to call again if the node does not change."""
        self._register(node, now)
        if is_stopped(node):
            return self._stay_silent(node, now)
        self._stopped_at = None
        shuts_down = annotation(node, "kubelet") == "shutdown"
        self._show(Health.SHUTTING_DOWN if shuts_down else Health.READY, now)
        return self._beat(node, now) if self._has_lease else math.inf

    def _beat(self, node: Json, now: float) -> float:
        wanted = seconds(node, "heartbeat-seconds")
        interval = HEARTBEAT_SECONDS if wanted is None else max(wanted, FASTEST_HEARTBEAT_SECONDS)
        if now - self._renewed_at >= interval:
            self._renew_lease(node, now)
            self._renewed_at = now
        return self._renewed_at + interval

    def _register(self, node: Json, now: float) -> None:
        if node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"] != self._port:
            status = kubelet_status(self._port, timestamp(now))
            if "conditions" in node["status"]:
                del status["conditions"]
            self._api.patch(f"{self._path}/status", {"status": status})

    def _stay_silent(self, node: Json, now: float) -> float:
        self._stopped_at = self._stopped_at or now
        grace = seconds(node, "grace-seconds")
        noticed_at = self._stopped_at + (GRACE_SECONDS if grace is None else grace)
        if now < noticed_at:
            return noticed_at
        self._show(Health.SILENT, now)
        return math.inf

    def _show(self, health: Health, now: float) -> None:
        if health is self._health:
            return
        condition = health.condition | {"lastTransitionTime": timestamp(now)}
        # The UID keeps a late write off a new node of the same name, which nobody would mend.
        patch = {"metadata": {"uid": self.uid}, "status": {"conditions": [condition]}}
        node = self._api.patch(f"{self._path}/status", patch, STRATEGIC_PATCH)
        ours = {each.taint for each in Health}
        taints = [taint for taint in node["spec"].get("taints", []) if taint["key"] not in ours]
        for effect in ("NoSchedule", "NoExecute") if health.taint else ():
            taints.append({"key": health.taint, "effect": effect, "timeAdded": timestamp(now)})
        version = {"resourceVersion": node["metadata"]["resourceVersion"]}
        self._api.patch(self._path, {"metadata": version, "spec": {"taints": taints}})
        self._health = health

    def _renew_lease(self, node: Json, now: float) -> None:
        name = node["metadata"]["name"]
        owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": self.uid}
        lease = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": name, "ownerReferences": [owner]},
            "spec": {
                "holderIdentity": name,
                "leaseDurationSeconds": LEASE_SECONDS,
                "renewTime": micro_timestamp(now),
            },
        }
        path = f"{_LEASES}/{name}?fieldManager=kubelet&force=true"
        self._api.patch(path, lease, "application/apply-patch+yaml")
