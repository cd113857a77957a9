"""What is measured: the systems that the harness starts itself, and any that already runs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from bench.template import Template
from bench.testbed import Testbed
from sandbox import components
from sandbox.api import NETWORK_ERRORS, ApiError
from sandbox.layout import DEPLOY

BUILT_IN = ("ceiling", "kube-scheduler", "muster", "muster-glibc", "muster-webhook")

# As in deploy/kube-scheduler.yaml. Give a peer's clients the same.
QPS = 1000
BURST = 2000

_HOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/muster"


@dataclass(frozen=True)
class System:
    name: str
    processes: dict[str, int]
    template: Template = field(default_factory=Template)
    # Unless the system makes a job's pods, the bare client does.
    pods: Literal["its own", "pinned", "unpinned"] = "its own"


@contextmanager
def started(bed: Testbed, name: str, nodes_to_score: int) -> Iterator[System]:
    """Runs one of BUILT_IN."""
    try:
        if name.startswith("muster"):
            if name == "muster-webhook":
                bed.sandbox.kubectl("create", f"--filename={DEPLOY / 'admission.yaml'}")
            start_muster(bed, name)
            _start_scheduler(bed, "kube-scheduler", _command(bed, "kube-scheduler"))
            yield System(name, bed.pids("muster", "kube-scheduler"))
        else:
            pid = _start_stock_scheduler(bed, nodes_to_score)
            pods: Literal["pinned", "unpinned"] = "pinned" if name == "ceiling" else "unpinned"
            yield System(name, {"kube-scheduler": pid}, pods=pods)
    finally:
        for component in ("default-scheduler", "kube-scheduler", "muster"):
            bed.sandbox.stop(component, grace=0)
        if name == "muster-webhook":
            bed.sandbox.kubectl("delete", f"--filename={DEPLOY / 'admission.yaml'}")


@contextmanager
def joined(bed: Testbed, peer: System, nodes_to_score: int) -> Iterator[System]:
    """Gives a system that already runs its queues, and the stock kube-scheduler if it needs one."""
    for path, body in peer.template.cluster_objects.items():
        if bed.api.find(f"{path}/{body['metadata']['name']}") is None:
            bed.api.post(path, body)
    if not peer.template.kube_scheduler:
        yield peer
        return
    try:
        pid = _start_stock_scheduler(bed, nodes_to_score)
        yield replace(peer, processes=peer.processes | {"kube-scheduler": pid})
    finally:
        bed.sandbox.stop("default-scheduler", grace=0)


def start_muster(bed: Testbed, name: str) -> None:
    """Returns once it is ready."""
    command = _command(bed, "muster")
    if name != "muster-webhook":
        at = command.index("--webhook-listen")
        del command[at : at + 2]
    if name == "muster-glibc":
        # The first library that has malloc() provides it.
        command = ["/usr/bin/env", "LD_PRELOAD=libc.so.6", *command]
    bed.sandbox.daemon("muster").start(command)
    bed.sandbox.wait_for("muster", lambda: bed.sandbox.healthy("muster"))
    if name == "muster-webhook":
        bed.sandbox.wait_for("muster", lambda: "webhooks" in bed.api.get(_HOOKS))


def _command(bed: Testbed, component: str) -> list[str]:
    return components.command(component, bed.sandbox.layout, bed.sandbox.settings)


def _start_stock_scheduler(bed: Testbed, nodes_to_score: int) -> int:
    """Returns its process ID."""
    config = bed.sandbox.layout.state / "stock-scheduler.json"
    settings = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(bed.kubeconfig), "qps": QPS, "burst": BURST},
        "percentageOfNodesToScore": nodes_to_score,
    }
    config.write_text(json.dumps(settings))
    command = [*_command(bed, "default-scheduler"), f"--config={config}"]
    _start_scheduler(bed, "default-scheduler", command)
    return bed.pids("default-scheduler")["default-scheduler"]


def _start_scheduler(bed: Testbed, component: str, command: list[str]) -> None:
    api = bed.sandbox.layout.api(bed.sandbox.settings.ports[component])

    def has_loaded() -> bool:
        with suppress(ApiError, *NETWORK_ERRORS):
            return api.send("GET", "/readyz") == b"ok"
        return False

    bed.sandbox.daemon(component).start(command)
    bed.sandbox.wait_for(component, has_loaded)
