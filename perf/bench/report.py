"""Samples as Markdown tables. A cell is the median of its runs, and their range."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import median

from sandbox.api import Json

Table = list[list[str]]


def number(value: float) -> str:
    """About three significant digits."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def spread(values: Iterable[float]) -> str:
    low, *others = ordered = sorted(values)
    extent = f" ({number(low)}\N{EN DASH}{number(ordered[-1])})" if others else ""
    return number(median(ordered)) + extent


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def rate(sample: Json) -> float:
    return float(sample["bound"] / sample["seconds"])


def by_system(samples: Iterable[Json], measure: str) -> dict[str, list[Json]]:
    groups = defaultdict(list)
    for sample in samples:
        if sample["measure"] == measure:
            groups[sample["system"]].append(sample)
    return groups


def _load(run: Json) -> tuple[int, int]:
    return run["gang"], run["pods"]


def _by_load(samples: list[Json], cell: Callable[[list[Json]], str]) -> Table:
    groups = by_system(samples, "throughput")
    loads = sorted({_load(run) for runs in groups.values() for run in runs})
    table = [["System", *(f"{pods:,} pods in gangs of {gang:,}" for gang, pods in loads)]]
    for system, runs in groups.items():
        cells = ([run for run in runs if _load(run) == load] for load in loads)
        table.append([system, *(cell(runs) if runs else "" for runs in cells)])
    return table


def _rates(runs: list[Json]) -> str:
    return spread(map(rate, runs)) + ("" if all(run["complete"] for run in runs) else " *")


def _against_muster(samples: list[Json]) -> Table:
    """Each run is set against muster's of the same number, which was taken beside it."""
    ours = by_system(samples, "throughput").get("muster", [])

    def ratios(runs: list[Json]) -> str:
        alike = [run for run in ours if _load(run) == _load(runs[0])]
        pairs = zip(alike, runs, strict=False)
        found = [rate(a) / rate(b) for a, b in pairs if a["complete"] and b["complete"]]
        return spread(found) if found and runs[0]["system"] != "muster" else ""

    return _by_load(samples, ratios)


def _unsettled(runs: list[Json]) -> str:
    return "" if all(run["settled"] for run in runs) else " +"


def _cpu_share(runs: list[Json]) -> str:
    cpus = [run["cpu_seconds"] for run in runs]
    if "muster" not in cpus[0]:
        return ""
    shares = (100 * cpu["muster"] / max(cpu["kube-apiserver"], 0.01) for cpu in cpus)
    return spread(shares) + _unsettled(runs)


def _writes(runs: list[Json]) -> str:
    return spread(sum(run["writes_per_job"].values()) for run in runs) + _unsettled(runs)


def _latency(samples: list[Json]) -> Table:
    table = [["System", "Launches", "Median", "99th percentile"]]
    for system, runs in by_system(samples, "latency").items():
        times = [run["seconds"] for run in runs]
        medians = (1000 * median(each) for each in times)
        tails = (1000 * percentile(each, 0.99) for each in times)
        table.append([system, str(sum(map(len, times))), spread(medians), spread(tails)])
    return table


def _wholeness(samples: list[Json]) -> Table:
    return [["System", "Bound"]] + [
        [system, f"{max(run['bound'] for run in runs)} of {runs[0]['members']}"]
        for system, runs in by_system(samples, "wholeness").items()
    ]


def _memory(samples: list[Json]) -> Table:
    table = [["System", "Total", "By process"]]
    for system, runs in by_system(samples, "memory").items():
        sizes = [run["megabytes"] for run in runs]
        parts = (f"{name} {number(median(size[name] for size in sizes))}" for name in sizes[0])
        table.append([system, spread(sum(size.values()) for size in sizes), ", ".join(parts)])
    return table


def _restart(samples: list[Json]) -> Table:
    table = [["System", "To ready", "Its CPU time", "Download", "Ratio"]]
    for system, runs in by_system(samples, "restart").items():
        keys = ("seconds", "cpu_seconds", "download_seconds")
        ratios = (run["seconds"] / run["download_seconds"] for run in runs)
        table.append([system, *(spread(run[key] for run in runs) for key in keys), spread(ratios)])
    return table


def render(samples: list[Json]) -> str:
    tables = {
        "Pods bound per second (* stopped at the time limit: the rate so far)": _by_load(
            samples, _rates
        ),
        "muster's rate, as a multiple of each other system's": _against_muster(samples),
        "muster's CPU time, % of the API server's (+ still busy when counted)": _by_load(
            samples, _cpu_share
        ),
        "Writes per job, by all clients (+ still busy when counted)": _by_load(samples, _writes),
        "One gang of 8, submitted to bound, ms": _latency(samples),
        "A gang that cannot fit": _wholeness(samples),
        "Resident memory, MB": _memory(samples),
        "Restart, seconds": _restart(samples),
    }
    lines = []
    for title, (header, *rows) in tables.items():
        if filled := [row for row in rows if any(row[1:])]:
            lines += [title, "", f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
            lines += [*(f"| {' | '.join(row)} |" for row in filled), ""]
    return "\n".join(lines)
