"""Notes when each job's pods are bound, at little cost: it asks for metadata and parses none."""

import re
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from bench.workload import Job
from sandbox.api import NETWORK_ERRORS, Api, ApiError
from sandbox.errors import SandboxError

_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_MEMBER = re.compile(rb'"metadata":\{"name":"([\w-]+)-worker-(\d+)"[^{}]*?"namespace":"([\w-]+)"')


class Bindings:
    """No two jobs in the namespaces may have the same name."""

    def __init__(self, api: Api, namespaces: Sequence[str]) -> None:
        self._api = api
        self._namespaces = {name.encode() for name in namespaces}
        scope = f"/namespaces/{namespaces[0]}" if len(namespaces) == 1 else ""
        # The label leaves out placeholders.
        self._path = (
            f"/api/v1{scope}/pods?watch=1&resourceVersion=0"
            "&fieldSelector=spec.nodeName!=&labelSelector=training.kubeflow.org/job-name"
        )
        self._changed = threading.Condition()
        self._times: dict[str, dict[int, float]] = defaultdict(dict)
        self._total = 0
        self._awaited = 0
        self._socket: socket.socket | None = None
        self._closed = False
        self._problem: Exception | None = None
        opened = threading.Event()
        threading.Thread(target=self._follow, args=[opened], daemon=True).start()
        opened.wait()

    def close(self) -> None:
        self._closed = True
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def times(self, job: Job) -> list[float]:
        """When each of its bound members was first seen so, by time.monotonic()."""
        with self._changed:
            return list(self._times[job.name].values())

    def wait(self, jobs: Sequence[Job], deadline: float) -> bool:
        """Whether all their pods were bound in time."""
        with self._changed:
            while missing := sum(job.size - len(self._times[job.name]) for job in jobs):
                if self._problem:
                    raise SandboxError(f"cannot watch pods: {self._problem}")
                if time.monotonic() >= deadline:
                    return False
                self._awaited = self._total + missing
                self._changed.wait(min(deadline - time.monotonic(), 1))
        return True

    def _follow(self, opened: threading.Event) -> None:
        try:
            # The server ends a watch that falls behind. A new one starts with all that is bound.
            while not self._closed:
                self._watch(opened)
        except (ApiError, *NETWORK_ERRORS) as error:
            self._problem = error
        opened.set()

    def _watch(self, opened: threading.Event) -> None:
        connection = self._api.connect(timeout=None)
        connection.request("GET", self._path, headers=self._api.headers | {"Accept": _METADATA})
        self._socket = connection.sock
        reply = connection.getresponse()
        if reply.status != 200:
            raise ApiError(reply.status, f"GET {self._path}", reply.read())
        opened.set()
        rest = b""
        while piece := reply.read1(1 << 20):
            lines, _, rest = (rest + piece).rpartition(b"\n")
            self._note(_MEMBER.findall(lines))
        connection.close()

    def _note(self, members: list[tuple[bytes, bytes, bytes]]) -> None:
        now = time.monotonic()
        with self._changed:
            for job, index, namespace in members:
                if namespace not in self._namespaces:
                    continue
                times = self._times[job.decode()]
                self._total += int(index) not in times
                times.setdefault(int(index), now)
            if self._total >= self._awaited:
                self._changed.notify()
