"""What a kubelet needs of whatever runs containers."""

import ipaddress
import subprocess
from typing import Protocol

from sandbox.api import Json

POD_NETWORK = ipaddress.ip_network("10.244.0.0/16")
GATEWAY = str(POD_NETWORK[1])


class Run(Protocol):
    """One run of one container, from its start to its exit."""

    def poll(self, pod: Json, now: float) -> int | None:
        """The exit code, or None while it runs."""

    def next_poll(self, pod: Json, now: float) -> float:
        """When to poll again if the pod does not change; infinity for never."""

    def stop(self, now: float, kill: bool) -> None:
        """As SIGTERM, or as SIGKILL. May be repeated."""

    def output(self, offset: int) -> bytes:
        """What it has printed, from `offset` on."""

    def execute(self, command: list[str]) -> subprocess.Popen[bytes] | None:
        """Starts a command beside it, with three pipes. None if nothing really runs."""


class NotReadyError(Exception):
    """A container cannot start yet; the kubelet tries again soon."""

    def __init__(self, reason: str, message: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class Runtime(Protocol):
    def start(self, pod: Json, container: Json, address: str, restarts: int) -> Run:
        """Starts a container in a pod whose IP address is `address`. May raise NotReadyError."""

    def update(self, pod: Json) -> None:
        """Shows a pod's containers what may have changed in it."""

    def release(self, pod: Json) -> None:
        """Frees all that is left of a deleted pod."""
