"""The benchmark harness, at a tiny size. Nothing here is timed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


def bench(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "bench", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": f"{ROOT / 'deploy'}:{ROOT / 'perf'}"},
        capture_output=True,
        text=True,
        check=False,
    )


def test_every_measure_of_every_built_in_system(tmp_path):
    sizes = "--nodes 20 --pods 12 --gangs 4 --launches 2 --running-pods 300 --memory-wait 1"
    file = tmp_path / "samples.json"
    result = bench("--dir", tmp_path, "--json", file, "--runs", 1, *sizes.split())
    assert result.returncode == 0, result.stderr
    samples = [json.loads(line) for line in file.read_text().splitlines()]
    taken = {(sample["system"], sample["measure"]): sample for sample in samples}

    assert taken["muster", "wholeness"]["bound"] == 0
    assert taken["kube-scheduler", "wholeness"]["bound"] > 0
    for system in ("ceiling", "kube-scheduler", "muster", "muster-glibc"):
        run = taken[system, "throughput"]
        assert (run["bound"], run["complete"]) == (12, True)
        assert (run["namespaces"], run["nodes_to_score"]) == (3, 1)
        assert run["writes_per_job"]["POST pods"] == 4
        assert len(taken[system, "latency"]["seconds"]) == 2
    assert taken["muster", "memory"]["pods"] == taken["muster", "restart"]["pods"] == 300
    assert bench("report", "--json", file).stdout == result.stdout


def test_a_report_gives_the_median_of_runs_and_pairs_them_in_order(tmp_path):
    def throughput(system, seconds):
        run = {"system": system, "measure": "throughput", "gang": 2, "pods": 12, "bound": 12}
        costs = {"cpu_seconds": {}, "writes_per_job": {}, "settled": True}
        return run | costs | {"seconds": seconds, "complete": True}

    samples = [throughput("muster", seconds) for seconds in (1, 2, 4)]
    samples += [throughput("ceiling", seconds) for seconds in (3, 2, 2)]
    for seconds in ([0.01, 0.02, 0.09], [0.03, 0.04, 0.05]):
        samples.append({"system": "muster", "measure": "latency", "seconds": seconds})
    file = tmp_path / "samples.json"
    file.write_text("\n".join(map(json.dumps, samples)))
    lines = bench("report", "--json", file).stdout.replace("\N{EN DASH}", "-").splitlines()
    assert "| muster | 6.00 (3.00-12.0) |" in lines
    assert "| ceiling | 1.00 (0.50-3.00) |" in lines
    assert "| muster | 6 | 30.0 (20.0-40.0) | 70.0 (50.0-90.0) |" in lines


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--nodes 10 --pods 5000", "10 nodes are sure to hold only 12 pods"),
        ("--runs 0", "'0' is not a whole number above 0"),
        ("--nodes-to-score 101", "'101' is not a whole number from 0 to 100"),
        ("measure --template a.json", "--template and --process go together"),
        ("measure", "there is no sandbox in"),
    ],
)
def test_bad_input_is_named(tmp_path, arguments, cause):
    result = bench(*arguments.split(), "--dir", tmp_path)
    assert result.returncode != 0
    assert cause in result.stderr
