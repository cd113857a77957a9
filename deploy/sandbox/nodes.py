"""Node objects as a kubelet and NVIDIA's device plugin would register them."""

import re

from sandbox.api import Json
from sandbox.errors import SandboxError

GPU = "nvidia.com/gpu"
CLIQUE = "nvidia.com/gpu.clique"
# On a node, how many GPUs Sandbox.add_nodes publishes for it.
DRA_GPUS = "muster/sandbox-dra-gpus"
DEFAULT_NODES = "cpu=2,gpu=2,sliced=2"
MAX_NODES = 20000
_ONE_CLIQUE = "5a4db0c5-0000-4000-8000-000000000000.0"

_KINDS: dict[str, Json] = {
    "cpu": {"cpu": 16, "memory": "64Gi"},
    "gpu": {"cpu": 64, "memory": "512Gi", "gpus": 8},
    "sliced": {"cpu": 16, "memory": "64Gi", "gpus": 1, "slices": 8},
    "dra": {"cpu": 64, "memory": "512Gi", "dra_gpus": 8},
}


def node(
    name: str,
    *,
    cpu: int | str = 16,
    memory: str = "64Gi",
    pods: int = 110,
    gpus: int = 0,
    slices: int = 1,
    dra_gpus: int = 0,
    devices: dict[str, int] | None = None,
    labels: dict[str, str] | None = None,
    taints: list[Json] | None = None,
) -> Json:
    """A node with `gpus` physical GPUs, each offered `slices` times. `devices` get no labels.
    `dra_gpus` are offered through a ResourceSlice, and not in the node's status."""
    room = {"cpu": str(cpu), "memory": memory, "pods": str(pods), "ephemeral-storage": "500Gi"}
    room |= {resource: str(count) for resource, count in (devices or {}).items()}
    known = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    known["kubernetes.io/arch"] = "amd64"
    if gpus:
        room[GPU] = str(gpus * slices)
        known |= _gpu_labels(gpus, slices)
    known |= {CLIQUE: _ONE_CLIQUE} if dra_gpus else {}
    annotations = {DRA_GPUS: str(dra_gpus)} if dra_gpus else {}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": known | (labels or {}), "annotations": annotations},
        "spec": {"taints": taints or []},
        "status": {"capacity": room, "allocatable": dict(room)},
    }


def _gpu_labels(gpus: int, slices: int) -> dict[str, str]:
    shared = slices > 1
    return {
        f"{GPU}.present": "true",
        f"{GPU}.count": str(gpus),
        f"{GPU}.replicas": str(slices),
        f"{GPU}.product": "Tesla-T4-SHARED" if shared else "NVIDIA-A100-SXM4-80GB",
        f"{GPU}.memory": "15360" if shared else "81920",
        f"{GPU}.sharing-strategy": "time-slicing" if shared else "none",
    }


def parse_nodes(text: str) -> list[Json]:
    """The nodes that a text such as DEFAULT_NODES, or "none", asks for."""
    counts: dict[str, int] = {}
    for part in [] if text == "none" else text.split(","):
        match = re.fullmatch(r"(\w+)=([0-9]{1,9})", part.strip())
        if not match or match[1] not in _KINDS:
            kinds = ", ".join(_KINDS)
            raise SandboxError(f"--nodes: {part!r} is not KIND=COUNT with a kind of {kinds}")
        counts[match[1]] = counts.get(match[1], 0) + int(match[2])
    if sum(counts.values()) > MAX_NODES:
        raise SandboxError(f"--nodes: at most {MAX_NODES} nodes")
    return [node(f"{kind}-{i}", **_KINDS[kind]) for kind, n in counts.items() for i in range(n)]


def kubelet_status(port: int, now: str) -> Json:
    """What a kubelet adds to its node's status. The API server fetches logs from `port`."""
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    return {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        "nodeInfo": {"kubeletVersion": "stand-in", "operatingSystem": "linux"},
        "conditions": [ready | {"lastHeartbeatTime": now, "lastTransitionTime": now}],
    }
