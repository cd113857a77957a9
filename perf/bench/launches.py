"""The measures that submit jobs. Each returns one sample."""

import os
import time

from bench import meters, workload
from bench.systems import System
from bench.testbed import Testbed
from bench.trial import trial
from bench.workload import SCARCE_NODES, Job
from sandbox.api import Json
from sandbox.errors import SandboxError

LATENCY_GANG = 8
_WARM_UP_SECONDS = 180
_PARTIAL_WAIT_SECONDS = 3


def warm_up(bed: Testbed, system: System) -> None:
    jobs = workload.make_jobs(2 * LATENCY_GANG, LATENCY_GANG, seed=0)
    with trial(bed, system) as run:
        run.submit(jobs)
        if not run.bindings.wait(jobs, time.monotonic() + _WARM_UP_SECONDS):
            raise SandboxError(f"{system.name} has not bound two small gangs: is it running?")


def throughput(
    bed: Testbed,
    system: System,
    jobs: list[Job],
    *,
    namespaces: int,
    most_seconds: float,
    settle_seconds: float,
) -> Json:
    """The clock stops at the last binding. CPU time and writes count until the cluster is quiet,
    so that work which is put off is still paid for."""
    processes = system.processes | bed.pids("kube-apiserver", "etcd", "kubelets")
    processes["driver"] = os.getpid()
    with trial(bed, system, min(namespaces, len(jobs))) as run:
        writes_before = meters.count_writes(bed.api)
        cpu_before = meters.cpu_of(processes)
        began = time.monotonic()
        run.submit(jobs)
        complete = run.bindings.wait(jobs, began + most_seconds)
        times = [run.bindings.times(job) for job in jobs]
        seconds = max(map(max, times)) - began if complete else most_seconds
        settled = complete and bed.settle(1.2, settle_seconds)
        cpu = meters.cpu_of(processes)
        writes = meters.count_writes(bed.api) - writes_before
    return {
        "gang": jobs[0].size,
        "namespaces": len(run.namespaces),
        "pods": sum(job.size for job in jobs),
        "bound": sum(map(len, times)),
        "seconds": seconds,
        "complete": complete,
        "settled": settled,
        "cpu_seconds": {name: round(cpu[name] - cpu_before[name], 2) for name in cpu},
        "writes_per_job": {name: count / len(jobs) for name, count in sorted(writes.items())},
    }


def latency(
    bed: Testbed, system: System, launches: int, namespaces: int, most_seconds: float
) -> Json:
    """One gang at a time. Earlier ones keep running. A launch that has begun is waited for."""
    seconds = []
    with trial(bed, system, min(namespaces, launches)) as run:
        deadline = time.monotonic() + most_seconds
        for number, pause in enumerate(workload.make_pauses(launches, seed=1)):
            time.sleep(pause)
            job = Job(f"job-{number}", LATENCY_GANG)
            began = time.monotonic()
            run.submit([job])
            if not run.bindings.wait([job], began + _WARM_UP_SECONDS):
                raise SandboxError(f"{system.name} has not bound launch {number + 1}")
            seconds.append(round(max(run.bindings.times(job)) - began, 4))
            if time.monotonic() > deadline:
                break
    return {"namespaces": len(run.namespaces), "seconds": seconds}


def wholeness(bed: Testbed, system: System) -> Json:
    """Offers a gang with one member too many for its nodes, though they have GPUs enough in sum.
    The same gang without that member shows that the system would have had time to bind it."""
    fitting = Job("fitting", SCARCE_NODES, gpus=5, scarce=True)
    too_large = Job("too-large", SCARCE_NODES + 1, gpus=5, scarce=True)
    with trial(bed, system) as run:
        began = time.monotonic()
        run.submit([fitting])
        if not run.bindings.wait([fitting], began + _WARM_UP_SECONDS):
            raise SandboxError(f"{system.name} has not bound a gang that fits")
        patience = _PARTIAL_WAIT_SECONDS + 2 * (time.monotonic() - began)
    with trial(bed, system) as run:
        run.submit([too_large])
        run.bindings.wait([too_large], time.monotonic() + patience)
        return {"members": too_large.size, "bound": len(run.bindings.times(too_large))}
