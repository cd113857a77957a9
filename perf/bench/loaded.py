"""The measures of a cluster that is full of running pods."""

import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from bench import meters, systems, workload
from bench.systems import System
from bench.testbed import Testbed
from bench.trial import trial
from sandbox.api import ApiError, Json
from sandbox.errors import SandboxError

_NAMESPACE = "loaded"
_PODS_PER_APP = 10
_LOAD_SECONDS = 900


def is_filled(bed: Testbed) -> bool:
    return bed.api.find(f"/api/v1/namespaces/{_NAMESPACE}") is not None


def fill(bed: Testbed, pods: int) -> None:
    """Copies a pod that has really been created and started. Stops the stand-in kubelets."""
    names = [node["metadata"]["name"] for node in workload.make_nodes(bed.nodes)]
    spec = workload.Job("model", 1, cpu=1, memory_gi=2, gpus=0).pod_spec() | {"nodeName": names[0]}
    path = f"/api/v1/namespaces/{_NAMESPACE}/pods"
    bed.add_namespace(_NAMESPACE)
    bed.api.post(path, {"metadata": {"name": "model", "labels": {"app": "model"}}, "spec": spec})
    bed.sandbox.wait_for(
        "kubelets", lambda: bed.api.get(f"{path}/model")["status"]["phase"] == "Running"
    )
    bed.sandbox.stop("kubelets")
    bed.store.put_pods(_copies(bed.api.get(f"{path}/model"), pods - 1, names))
    bed.settle(1, most=600)


def _copies(model: Json, count: int, nodes: list[str]) -> Iterator[Json]:
    for i in range(1, count + 1):
        app = f"app-{i // _PODS_PER_APP}"
        identity = {"name": f"{app}-{i}", "uid": str(uuid.UUID(int=i)), "labels": {"app": app}}
        yield model | {
            "metadata": model["metadata"] | identity | {"resourceVersion": ""},
            "spec": model["spec"] | {"nodeName": nodes[i % len(nodes)]},
        }


def memory(bed: Testbed, system: System, wait_seconds: float) -> Json:
    """Resident memory once the system has loaded the cluster, and has had time to return some."""
    with trial(bed, system) as run:
        run.submit([workload.Job("job", 1)])
        _wait_for_any_binding(bed, system, run.namespaces[0])
        time.sleep(wait_seconds)
        sizes = {name: meters.resident_megabytes(pid) for name, pid in system.processes.items()}
    return {"pods": bed.count("pods"), "megabytes": sizes}


def _wait_for_any_binding(bed: Testbed, system: System, namespace: str) -> None:
    """A placeholder will do, since with the kubelets stopped none can make way for its member."""
    deadline = time.monotonic() + _LOAD_SECONDS
    while not bed.api.items(f"/api/v1/namespaces/{namespace}/pods?fieldSelector=spec.nodeName!="):
        if time.monotonic() > deadline:
            raise SandboxError(f"{system.name} has bound no pod in {_LOAD_SECONDS} s")
        time.sleep(1)


def restart(bed: Testbed, name: str) -> Json:
    """From starting muster to its /readyz, and a download of both lists that keeps nothing."""
    bed.settle(0.4)
    began = time.monotonic()
    with ThreadPoolExecutor() as pool:
        size = sum(pool.map(lambda plural: _download(bed, plural), ("nodes", "pods")))
    download_seconds = time.monotonic() - began
    bed.settle(0.4)
    try:
        began = time.monotonic()
        systems.start_muster(bed, name)
        seconds = time.monotonic() - began
        cpu = meters.cpu_of(bed.pids("muster"))["muster"]
    finally:
        bed.sandbox.stop("muster", grace=0)
    return {
        "pods": bed.count("pods"),
        "seconds": seconds,
        "cpu_seconds": cpu,
        "download_seconds": download_seconds,
        "download_megabytes": size / 1e6,
    }


def _download(bed: Testbed, plural: str) -> int:
    size = 0
    with closing(bed.api.connect(timeout=300)) as connection:
        connection.request("GET", f"/api/v1/{plural}", headers=bed.api.headers)
        reply = connection.getresponse()
        if reply.status != 200:
            raise ApiError(reply.status, f"GET {plural}", reply.read())
        while piece := reply.read(1 << 20):
            size += len(piece)
    return size
