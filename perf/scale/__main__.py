"""./run bench scale"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from scale import inputs

TRACE_JOBS_MAX = 2_000_000
ADDRESS_SPACE = 1 << 30


@dataclass(frozen=True)
class Bench:
    build: Path
    scratch: Path
    shrink: int

    def size(self, full: int) -> int:
        return max(full // self.shrink, 1)

    def write(self, name: str, lines: Iterable[str]) -> Path:
        path = self.scratch / name
        with path.open("w") as file:
            file.writelines(f"{line}\n" for line in lines)
        return path

    def count(self, program: str, *arguments: object) -> int:
        """The instructions of the whole process."""
        counts = self.scratch / "counts"
        tool = [
            "valgrind",
            "--tool=cachegrind",
            "--cache-sim=no",
            f"--cachegrind-out-file={counts}",
        ]
        command = [*tool, str(self.build / program), *map(str, arguments)]
        subprocess.run(command, check=True, capture_output=True, text=True)
        return int(counts.read_text().rpartition("summary:")[2])

    def replay(self, trace: Iterable[str], nodes: int, *flags: object) -> int:
        path = self.write("trace.csv", trace)
        return self.count("muster", "simulate", "--trace", path, "--nodes", f"{nodes}x8", *flags)


def compare(unit: str, sizes: tuple[int, int], count: Callable[[int], int]) -> str:
    small, large = counts = [count(size) for size in sizes]
    cells = (f"{size:,} {unit}: {n / 1e9:.3f} G" for size, n in zip(sizes, counts, strict=True))
    return f"{', '.join(cells)} instructions, {large / small:.1f} times"


def jobs(bench: Bench) -> str:
    fewer = bench.size(1000)
    return compare("jobs", (fewer, 10 * fewer), lambda n: bench.replay(inputs.backlog(n), 100))


def shapes(bench: Bench) -> str:
    def count(size: int) -> int:
        return bench.replay(inputs.backlog(size, distinct=True), 100)

    fewer = bench.size(1000)
    return compare("shapes", (fewer, 10 * fewer), count)


def queues(bench: Bench) -> str:
    nodes = bench.size(1000)

    def count(size: int) -> int:
        file = bench.write("queues.yaml", inputs.even_queues(size, 8 * nodes))
        return bench.replay(inputs.backlog(20 * nodes, queues=size), nodes, "--queues", file)

    return compare("queues", (1, bench.size(200)), count)


def names(bench: Bench) -> str:
    def count(size: int) -> int:
        cluster = ("--nodes", 2, "--jobs", 4, "--queues", 2)
        return bench.count("api-bench", *cluster, "--resource-names", size)

    fewer = bench.size(500)
    return compare("names", (fewer, 10 * fewer), count)


def reload(bench: Bench) -> str:
    def count(size: int) -> int:
        file = bench.write("queues.yaml", inputs.team_queues(size))
        once, twice = (bench.count("reload-bench", "--queues", file, "--loads", n) for n in (1, 2))
        return twice - once

    fewer = bench.size(999)
    return compare("queues", (fewer, 10 * fewer), count)


def memory(bench: Bench) -> str:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))

    trace = bench.write("trace.csv", inputs.stream(bench.size(TRACE_JOBS_MAX)))
    flags = ["--trace", str(trace), "--nodes", "100x8", "--output", "json"]
    command = [str(bench.build / "muster"), "simulate", *flags]
    # There is only one thread, so code may run between the fork and the exec.
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=cap) as child:  # noqa: PLW1509
        report = child.stdout.read() if child.stdout else b""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        return "the replay fails within 1 GiB of address space"
    finished = json.loads(report)["all"]["finished"]
    return f"{finished:,} jobs in 1 GiB of address space, {usage.ru_maxrss >> 10} MiB resident"


CASES = {case.__name__: case for case in (jobs, shapes, queues, names, reload, memory)}


def main() -> None:
    parser = argparse.ArgumentParser("./run bench scale")
    add = parser.add_argument
    add("--only", nargs="+", choices=CASES, default=list(CASES), help="the cases to run")
    add("--build", type=Path, default=Path("build"), help="the folder with the programs")
    add("--shrink", type=int, choices=(1, 2, 4, 10), default=1, help="divide the sizes by this")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(flags.build.resolve(), Path(scratch), flags.shrink)
        for name in flags.only:
            print(f"{name}: {CASES[name](bench)}", flush=True)


try:
    main()
except subprocess.CalledProcessError as failure:
    sys.exit(f"./run bench scale: {' '.join(failure.cmd)} failed:\n{failure.stderr}")
except OSError as failure:
    sys.exit(f"./run bench scale: {failure}")
except KeyboardInterrupt:
    sys.exit(130)
