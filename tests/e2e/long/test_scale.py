"""A gang of 1,000 on 5,000 nodes, and a burst of 5,000 jobs. Times are printed, and have no
limit."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import GPU, eventually, job, role, tfjob
from harness.cluster import Cluster

MEMBERS = 1000
BURST = 5000
PATIENCE_SECONDS = 900


@pytest.fixture
def cluster(sandbox, tmp_path):
    """Not emptied afterwards: that takes longer than the test, and the sandbox goes anyway."""
    return Cluster(sandbox, tmp_path)


def test_a_gang_of_1000_binds_on_5000_nodes(cluster, muster, watcher):
    cluster.add_nodes(4000)
    gpu_nodes = cluster.add_nodes(MEMBERS, cpu=64, memory="512Gi", gpus=8)
    muster.start()

    started = time.monotonic()
    gang = cluster.submit(job("JAXJob", "large", {"Worker": role(MEMBERS, cpu=8, gpus=8)}))
    watcher.wait_bound(gang, MEMBERS, PATIENCE_SECONDS)
    print(f"\n{MEMBERS} members bound {time.monotonic() - started:.1f} s after submission")
    status = Path(f"/proc/{muster.pid()}/status").read_text()
    print("muster's peak memory:", status.partition("VmHWM:")[2].splitlines()[0].strip())

    gang.wait("Running", seconds=PATIENCE_SECONDS)
    assert sorted(gang.placement().values()) == sorted(gpu_nodes)
    assert len(watcher.pods_ever(gang)) == MEMBERS

    muster.restart()
    cluster.submit(tfjob("no-room", gpus=1)).wait("Queued", saying=GPU)
    assert len(watcher.pods_ever(gang)) == len(gang.pods()) == MEMBERS


def test_every_job_of_a_burst_gets_its_events(cluster, muster):
    """Each tenth is invalid, which is a warning."""
    cluster.add_nodes(50, cpu=128)
    muster.start()

    def submit(number):
        manifest = tfjob(f"burst-{number}", cpu=1)
        if number % 10 == 0:
            manifest["metadata"]["annotations"]["muster/notice"] = "soon"
        cluster.api.post(cluster.path("TFJob"), manifest)
        return manifest["metadata"]["name"]

    def told(fields):
        events = cluster.list("Event", fields=f"involvedObject.kind=TFJob,{fields}")
        return {event["involvedObject"]["name"] for event in events}

    with ThreadPoolExecutor(8) as pool:
        names = list(pool.map(submit, range(BURST)))
    invalid = set(names[::10])
    eventually(lambda: told("type=Warning") == invalid, seconds=PATIENCE_SECONDS)
    eventually(lambda: told("type=Normal") >= set(names) - invalid, seconds=PATIENCE_SECONDS)
