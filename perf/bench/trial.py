"""One run's jobs, submitted to one system in new namespaces."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager

from bench.bare import BareClient
from bench.bindings import Bindings
from bench.systems import System
from bench.testbed import Testbed
from bench.workload import Job, gpu_node_names

_SUBMITTERS = 8
_WRITERS = 32  # as many connections as muster has


class Trial:
    def __init__(self, bed: Testbed, system: System, namespaces: list[str]) -> None:
        self.bindings = Bindings(bed.api, namespaces)
        self._api = bed.api
        self._system = system
        self.namespaces = namespaces
        self._turns = itertools.cycle(namespaces)
        pins = gpu_node_names(bed.nodes) if system.pods == "pinned" else []
        self._bare = BareClient(bed.api, pins)
        self._submitters = ThreadPoolExecutor(_SUBMITTERS)
        self._writers = ThreadPoolExecutor(_WRITERS)
        self._requests: list[Future[object]] = []

    def submit(self, jobs: Sequence[Job]) -> None:
        """Returns at once. The namespaces take turns."""
        for job in jobs:
            self._requests.append(self._submitters.submit(self._create, job, next(self._turns)))

    def close(self) -> None:
        """Raises the error of any request that failed."""
        self._submitters.shutdown(cancel_futures=True)
        self._writers.shutdown(cancel_futures=True)
        self.bindings.close()
        for request in self._requests:
            if not request.cancelled():
                request.result()

    def _create(self, job: Job, namespace: str) -> object:
        path = f"/apis/kubeflow.org/v1/namespaces/{namespace}/tfjobs"
        created = self._api.post(path, self._system.template.mark(job, namespace))
        if self._system.pods != "its own":
            for write in self._bare.writes(job, namespace, created["metadata"]["uid"]):
                self._requests.append(self._writers.submit(write))
        return None


@contextmanager
def trial(bed: Testbed, system: System, namespaces: int = 1) -> Iterator[Trial]:
    with bed.namespaces(namespaces) as names:
        for name in names:
            for path, body in system.template.objects_in(name).items():
                bed.api.post(path, body)
        # Taking in many namespaces and their queues is no part of what is measured.
        if namespaces > 1:
            bed.settle(0.4)
        with closing(Trial(bed, system, names)) as opened:
            yield opened
