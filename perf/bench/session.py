"""Takes the measures that were asked for, and keeps their samples."""

import json
import sys
import time
from argparse import Namespace
from contextlib import AbstractContextManager

from bench import launches, loaded, report, systems, workload
from bench.flags import ON_EMPTY
from bench.systems import System
from bench.template import Template
from bench.testbed import Testbed
from sandbox.api import Json


def say(text: str) -> None:
    print(f"{time.strftime('%T')} {text}", file=sys.stderr, flush=True)


class Session:
    def __init__(self, bed: Testbed, flags: Namespace) -> None:
        self.samples: list[Json] = []
        self._bed = bed
        self._flags = flags

    def check_room(self, nodes: int) -> None:
        flags = self._flags
        if "throughput" in flags.measures:
            workload.check_room(nodes, max(flags.pods, *flags.gangs))
        if "latency" in flags.measures:
            workload.check_room(nodes, flags.launches * launches.LATENCY_GANG)

    def measure(self) -> None:
        """The systems take turns, so that any drift of the machine falls on all alike."""
        flags = self._flags
        filled = loaded.is_filled(self._bed)
        if not filled:
            self.check_room(self._bed.nodes)
        for run in range(flags.runs):
            for name in [flags.template.stem] if flags.template else flags.systems:
                if filled:
                    self._measure_filled(name)
                else:
                    self._measure_empty(name, run)

    def _running(self, name: str) -> AbstractContextManager[System]:
        flags = self._flags
        if flags.template:
            peer = System(name, dict(flags.process), Template.load(flags.template))
            return systems.joined(self._bed, peer, flags.nodes_to_score)
        return systems.started(self._bed, name, flags.nodes_to_score)

    def _measure_empty(self, name: str, run: int) -> None:
        bed, flags = self._bed, self._flags
        wanted = set(flags.measures) & set(ON_EMPTY if run == 0 else ["throughput", "latency"])
        if not wanted:
            return
        say(f"{name}: run {run + 1} of {flags.runs}")
        with self._running(name) as system:
            launches.warm_up(bed, system)
            if "wholeness" in wanted and system.pods != "pinned":
                sample = launches.wholeness(bed, system)
                self._keep(name, "wholeness", sample, "{bound} of {members} bound".format(**sample))
            for gang in flags.gangs if "throughput" in wanted else []:
                jobs = workload.make_jobs(flags.pods, gang, flags.seed + run)
                sample = launches.throughput(
                    bed,
                    system,
                    jobs,
                    namespaces=flags.namespaces,
                    most_seconds=flags.time_limit,
                    settle_seconds=flags.settle,
                )
                summary = "gangs of {gang}, {bound} of {pods} pods in {seconds:.1f} s"
                self._keep(name, "throughput", sample, summary.format(**sample))
            if "latency" in wanted:
                sample = launches.latency(
                    bed, system, flags.launches, flags.namespaces, flags.time_limit
                )
                self._keep(name, "latency", sample, f"{report.spread(sample['seconds'])} s")

    def _measure_filled(self, name: str) -> None:
        bed, flags = self._bed, self._flags
        if "memory" in flags.measures and name != "ceiling":
            with self._running(name) as system:
                sample = loaded.memory(bed, system, flags.memory_wait)
            self._keep(name, "memory", sample, f"{sum(sample['megabytes'].values()):.0f} MB")
        if "restart" in flags.measures and name in ("muster", "muster-glibc"):
            sample = loaded.restart(bed, name)
            self._keep(name, "restart", sample, f"{sample['seconds']:.2f} s")

    def _keep(self, system: str, measure: str, values: Json, summary: str) -> None:
        sample = {"system": system, "measure": measure, "nodes": self._bed.nodes}
        sample |= {"nodes_to_score": self._flags.nodes_to_score} | values
        self.samples.append(sample)
        say(f"{system}: {measure}: {summary}")
        if self._flags.json:
            with self._flags.json.open("a") as file:
                print(json.dumps(sample), file=file)
