"""`muster simulate --trace`, on traces small enough to work out on paper."""

import json
from itertools import permutations

import pytest
import yaml

from harness import GPU, queue_file, run_muster
from harness.manifests import EXAMPLES

# On two nodes of 8 GPUs: `big` needs both, and `short` and `long` arrive behind it.
BLOCKED = """\
name,queue,submit,duration,pods,gpus
first,a,0,1000,1,8
big,a,10,100,2,8
short,a,400,500,1,1
long,a,500,2000,1,2
"""


@pytest.fixture
def simulate(tmp_path):
    def run(trace, *flags, nodes="2x8", queues=None):
        if queues:
            (tmp_path / "queues.yaml").write_text(yaml.safe_dump(queues))
            flags += ("--queues", tmp_path / "queues.yaml")
        arguments = ["simulate", "--trace", "-", "--nodes", nodes, "-o", "json", *flags]
        result = run_muster(*arguments, input=trace)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout)

    return run


@pytest.mark.parametrize(
    ("flags", "short", "long", "big"),
    [
        (["--strict-order"], 700, 600, 990),
        (["--reservation-delay", "off"], 0, 0, 2490),
        (["--runtimes", "exact"], 0, 600, 990),
        (["--runtimes", "none"], 700, 600, 990),
        (["--evictable"], 0, 100, 990),
    ],
)
def test_who_passes_a_blocked_gang(simulate, flags, short, long, big):
    sizes = simulate(BLOCKED, *flags)["sizes"]
    assert [size["waitSeconds"]["max"] for size in sizes] == [short, long, big]


def test_gpus_that_idle_under_a_reservation_are_counted(simulate):
    from_short_until_big = 1000 - 400
    idle = simulate(BLOCKED)["reservedIdleGpuHours"]
    assert idle == pytest.approx(8 * from_short_until_big / 3600, abs=1e-3)


@pytest.mark.parametrize("flags", [[], ["--evictable"]])
def test_a_gang_gets_the_first_nodes_to_free_although_no_end_is_declared(simulate, flags):
    for durations in permutations([2000, 3000, 90000]):
        rows = [f"0,{seconds},1,8" for seconds in (1000, *durations)]
        rows += ["10,100,3,8", *["20,50000,1,8"] * 3]
        report = simulate("\n".join(["submit,duration,pods,gpus", *rows]), *flags, nodes="4x8")
        assert report["sizes"][2]["waitSeconds"]["max"] == pytest.approx(2990, abs=1)


def test_utilisation_and_shares(simulate):
    trace = "namespace,submit,duration,gpus\na,0,1h,8\nb,0,1h,4\nb,0,1h,4\n"
    report = simulate(trace, nodes="1x12")
    assert report["spanSeconds"] == 7200
    assert report["utilisation"] == pytest.approx(16 / 24, abs=1e-4)
    assert report["all"]["gpuHours"] == 16
    assert {q["name"]: q["share"] for q in report["queues"]} == {"root.a": 0.5, "root.b": 0.5}


def test_an_evicted_job_starts_over(simulate):
    queues = queue_file(owner={"resources": {"guaranteed": {GPU: 8}}}, guest={})
    trace = "namespace,submit,duration,gpus\nguest,0,1h,8\nowner,1770,100,8\n"
    guest, owner = simulate(trace, nodes="1x8", queues=queues)["queues"]
    assert owner["waitSeconds"]["max"] == 30
    assert (guest["evictions"], guest["lostGpuHours"], guest["waitSeconds"]["max"]) == (1, 4, 100)


def test_jobs_that_can_never_start_are_reported(simulate):
    trace = "name,queue,submit,duration,gpus\nhuge,a,0,1,9\nlost,b,0,1,1\nfine,a,0,1,1\n"
    report = simulate(trace, queues=queue_file(a={}))
    assert report["unfinished"] == {"NeverFits": 1, "NoQueue": 1}
    assert report["firstUnfinished"].startswith("huge: ")
    assert report["all"]["finished"] == 1


def test_the_example_prints_tables():
    files = ["--trace", EXAMPLES / "trace.csv", "--queues", EXAMPLES / "queues.yaml"]
    result = run_muster("simulate", "--nodes", "4x8", *files)
    assert result.stderr == ""
    assert "\nroot.research " in result.stdout
    assert "Never finished" not in result.stdout


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--nodes", "80"], 1, "not nodes times GPUs"),
        (["--nodes", "2x8", "-o", "xml"], 2, "table or json"),
        (["--nodes", "2x8", "--reservation-delay", "5"], 2, "not a duration"),
    ],
)
def test_bad_flags(flags, status, cause):
    result = run_muster("simulate", "--trace", "-", *flags, input=BLOCKED)
    assert result.returncode == status
    assert cause in result.stderr


def test_limits_windows_and_dependencies(simulate):
    trace = """\
name,submit,duration,gpus,after,start_after
first,2027-03-01 08:00,1h,8,,
second,2027-03-01 08:00,2h,8,first,
capped,2027-03-01 08:00,9h,8,second,2027-03-01 15:00
orphan,2027-03-01 08:00,1h,8,capped,
"""
    queues = queue_file(default={"properties": {"runtime.max": "3h"}})
    times = {"start": "2027-03-01T11:00:00Z", "end": "2027-03-01T12:00:00Z"}
    queues["partitions"][0]["windows"] = [{"name": "daily", "every": "24h", **times}]
    report = simulate(trace, queues=queues)
    # second waits for the window to pass, and capped runs from 15:00 until 18:00.
    assert report["all"]["waitSeconds"]["p50"] == 4 * 3600
    assert report["spanSeconds"] == 10 * 3600
    assert (report["all"]["outOfTime"], report["all"]["gpuHours"]) == (1, 8 * 6)
    assert "job/capped, which has failed" in report["firstUnfinished"]

    del queues["partitions"][0]["queues"][0]["queues"][0]["properties"]
    endless = simulate("submit,duration,gpus\n2027-03-01 08:00,30h,8\n", queues=queues)
    assert endless["unfinished"] == {"Window": 1}
