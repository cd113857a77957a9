"""The Philly trace. With reservations large jobs stop starving, and the rest lose little. With
guarantees, evictions lose little work."""

import csv
import json
from collections import Counter
from functools import cache

import pytest

from harness import GPU, data_path, queue_file, run_muster


@cache
def replay(*flags):
    trace = data_path("gpu/philly/philly.csv")
    setup = ["--trace", trace, "--nodes", "80x8", "--queue", "all", "-o", "json"]
    report = json.loads(run_muster("simulate", *setup, *flags, seconds=600).stdout)
    assert report["unfinished"] == {}
    return report


def tail_of_large_jobs(report):
    return report["sizes"][-1]["waitSeconds"]["p99"]


def mean_wait(report):
    return report["all"]["waitSeconds"]["mean"]


@pytest.mark.parametrize("jobs", ["--runtimes=exact", "--runtimes=none", "--evictable"])
def test_reservations_shorten_the_tail_and_beat_strict_order(jobs):
    unreserved = replay("--reservation-delay=off")
    assert tail_of_large_jobs(replay(jobs)) <= tail_of_large_jobs(unreserved) / 4
    assert mean_wait(replay(jobs)) < mean_wait(replay("--strict-order"))


def replay_with_guarantees(directory, part, nodes, *flags):
    """Each virtual cluster is guaranteed its share of that part's GPU-hours, rounded down."""
    with open(data_path("gpu/philly/philly.csv")) as file:
        jobs = sorted(csv.DictReader(file), key=lambda job: job["timestamp"])
    half = len(jobs) // 2
    jobs = {"whole": jobs, "first": jobs[:half], "second": jobs[half:]}[part]
    trace, queues = directory / "trace.csv", directory / "queues.yaml"
    with trace.open("w") as file:
        writer = csv.DictWriter(file, jobs[0].keys())
        writer.writeheader()
        writer.writerows(jobs)
    work = Counter()
    for job in jobs:
        work[job["cluster"]] += float(job["gpu_time"])
    shares = {name: int(8 * nodes * work[name] / work.total()) for name in sorted(work)}
    leaves = {
        name: {"resources": {"guaranteed": {GPU: gpus}}} if gpus else {}
        for name, gpus in shares.items()
    }
    queues.write_text(json.dumps(queue_file(**leaves)))
    setup = ["--trace", trace, "--nodes", f"{nodes}x8", "--queues", queues, "-o", "json"]
    report = json.loads(run_muster("simulate", *setup, *flags, seconds=600).stdout)
    assert report["unfinished"] == {}
    return report


# The last two are what choosing victims by count and size gives: GPU-hours lost, and hours waited.
@pytest.mark.parametrize(
    ("part", "nodes", "lost_by_size", "wait_by_size"),
    [
        ("first", 80, 55_334, 20.17),
        ("second", 80, 23_044, 0.26),
        ("whole", 80, 146_132, 11.55),
        ("whole", 96, 75_801, 0.82),
    ],
)
def test_evictions_lose_little_work(tmp_path, part, nodes, lost_by_size, wait_by_size):
    plain = replay_with_guarantees(tmp_path, part, nodes)
    saving = replay_with_guarantees(tmp_path, part, nodes, "--checkpoint-every=1h")["all"]
    lost, wait = plain["all"]["lostGpuHours"], mean_wait(plain) / 3600
    covered = plain["withinGuarantee"]["waitSeconds"]["mean"]
    share = saving["lostGpuHours"] / saving["gpuHours"]
    print(f"\n{lost:,.0f} GPU-hours lost, waits {wait:.2f} h and {covered:.1f} s; {share:.3%}")
    assert lost <= lost_by_size / 2
    # A replay is chaotic: any change of order moves a mean wait by a few percent.
    assert wait <= 1.1 * wait_by_size
    assert share < 0.0025
