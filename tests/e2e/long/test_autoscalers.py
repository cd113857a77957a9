"""Runs muster beside the real Cluster Autoscaler and the real Karpenter, on their kwok providers.

MUSTER_CLUSTER_AUTOSCALER names that program, built with `-tags kwok`, and
MUSTER_CLUSTER_AUTOSCALER_SOURCE the folder cluster-autoscaler/ of its source. MUSTER_KARPENTER
names the program in Karpenter's kwok/, and MUSTER_KARPENTER_SOURCE its repository. The tests of one
that is not named are skipped. Karpenter listens on every address, so it needs a network namespace.
"""

import time
from contextlib import closing

import pytest

from harness import eventually, job, pod, role, stays, tfjob
from harness.autoscaler import (
    buying_queues,
    made,
    uids_made,
    wait_kept,
    wait_nothing_left,
    wait_stored,
)
from harness.control_plane import control_plane
from harness.real_autoscalers import ZONES, ClusterAutoscaler, Karpenter, crds
from harness.storage import ZONE
from harness.workloads import batch_job, end_pods, wait_bound, wait_event
from sandbox.layout import DEPLOY

TEAM = "root.team"
# Longer than either takes to remove an idle node, as it is set up here.
SCALE_DOWN_SECONDS = {ClusterAutoscaler: 15, Karpenter: 45}
PATIENCE = 180


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    files = [DEPLOY / "crds", *crds()]
    with control_plane(tmp_path_factory.mktemp("sandbox"), crds=files) as sandbox:
        yield sandbox


@pytest.fixture(params=["requests", "placeholders", "karpenter"])
def way(request):
    return request.param


@pytest.fixture
def autoscaler(way, cluster, muster, tmp_path):
    """Not yet started."""
    if way == "karpenter":
        program = Karpenter(cluster, tmp_path)
    else:
        program = ClusterAutoscaler(cluster, tmp_path, reads_requests=way == "requests")
    with closing(program):
        yield program
        muster.stop()


@pytest.fixture
def flags(way):
    """The CRD is served, so by default muster would first wait two minutes for an answer."""
    return ["--autoscaler=placeholders"] if way == "placeholders" else []


def nodes_ever(watcher):
    return {item["metadata"]["name"] for kind, _, item in watcher.history() if kind == "Node"}


def placeholders_ever(watcher):
    pods = (item["metadata"] for kind, _, item in watcher.history() if kind == "Pod")
    return {each["uid"] for each in pods if "muster/scale-up" in each.get("labels", {})}


def wait_nodes(cluster, count):
    __tracebackhide__ = True
    eventually(lambda: len(cluster.list("Node")) == count, f"{count} nodes", PATIENCE)


def pod_uids(submitted):
    return {each["metadata"]["uid"] for each in submitted.pods(phase="Running")}


def test_a_gang_buys_its_nodes_and_gives_them_back(
    way, autoscaler, flags, cluster, muster, watcher
):
    autoscaler.start()
    muster.start(buying_queues(), flags)
    cluster.submit(tfjob("too-large", 5, gpus=8, queue=TEAM)).wait("Queued")
    gang = cluster.submit(tfjob("gang", 4, gpus=8, queue=TEAM))
    gang.wait_pods(4)
    over = cluster.submit(tfjob("over-quota", 1, gpus=8, queue=TEAM))
    over.wait("Queued")
    wait_nothing_left(cluster)
    stays(lambda: not uids_made(cluster), seconds=10)
    over.delete()
    gang.finish()
    wait_nodes(cluster, 0)
    assert len(nodes_ever(watcher)) == 4
    assert len(watcher.pods_ever(gang)) == 4
    assert len(placeholders_ever(watcher)) == (0 if way == "requests" else 4)


def scatter(cluster, annotations):
    """Runs a job on two nodes, though it would fit on one. A third node is left idle."""
    filler = cluster.submit(tfjob("filler", 3, gpus=6, queue=TEAM))
    filler.wait_pods(3)
    manifest = tfjob("scattered", 2, gpus=2, queue=TEAM)
    manifest["metadata"]["annotations"] = annotations
    scattered = cluster.submit(manifest)
    scattered.wait_pods(2)
    filler.delete()
    return scattered


def test_a_running_job_keeps_its_nodes(autoscaler, flags, cluster, muster):
    autoscaler.start()
    muster.start(buying_queues(), flags)
    scattered = scatter(cluster, {})
    first = pod_uids(scattered)
    wait_nodes(cluster, 2)
    stays(lambda: pod_uids(scattered) == first, seconds=SCALE_DOWN_SECONDS[type(autoscaler)])
    assert len(cluster.list("Node")) == 2


# The Cluster Autoscaler finds no other place for a pod that is pinned. Karpenter ignores the pin.
@pytest.mark.parametrize("way", ["karpenter"])
def test_a_movable_job_is_consolidated(autoscaler, cluster, muster, watcher):
    autoscaler.start()
    muster.start(buying_queues())
    scattered = scatter(cluster, {"muster/movable": "true"})
    wait_nodes(cluster, 1)
    scattered.wait_pods(2)
    assert len(nodes_ever(watcher)) == 3


def test_a_pool_that_is_too_small_frees_the_quota(way, autoscaler, flags, cluster, muster, watcher):
    autoscaler.start(most_nodes=3)
    muster.start(buying_queues(), flags)
    large = cluster.submit(tfjob("large", 4, gpus=8, queue=TEAM))
    print(wait_event(cluster, "ScaleUpFailed", name="large")["message"])
    large.wait("Queued", saying="was withdrawn")
    wait_nothing_left(cluster)
    # Only a request is for all or nothing.
    assert len(nodes_ever(watcher)) <= (0 if way == "requests" else 3)
    wait_nodes(cluster, 0)
    cluster.submit(tfjob("small", 2, gpus=8, queue=TEAM)).wait_pods(2)
    assert not watcher.pods_ever(large)


def test_room_that_only_looks_free_does_not_stop_it(autoscaler, flags, cluster, muster, watcher):
    autoscaler.start()
    fixed = {"properties": {"autoscale.delay": "off", "reservation.delay": "0s"}}
    muster.start(buying_queues(fixed=fixed), flags)
    cluster.add_node("quarantined", gpus=8, labels={"muster/quarantined": "true"})
    old = cluster.add_nodes(2, gpus=8)
    cluster.submit(tfjob("long", 1, gpus=8, queue="root.fixed")).wait_pods(1)
    waiting = cluster.submit(tfjob("waiting", 2, gpus=8, queue="root.fixed"))
    waiting.wait("Queued")
    # The free node is reserved for that job as soon as this one could take it.
    gang = cluster.submit(tfjob("gang", 2, gpus=8, queue=TEAM))
    gang.wait_pods(2)
    assert not {"quarantined", *old} & {*gang.placement().values()}
    waiting.delete()
    wait_nothing_left(cluster)
    assert len(nodes_ever(watcher)) == 3 + 2


def test_a_kill_while_nodes_boot_buys_nothing_twice(autoscaler, flags, cluster, muster, watcher):
    autoscaler.start(boots_slowly=True)
    muster.start(buying_queues(), flags)
    gang = cluster.submit(tfjob("gang", 4, gpus=8, queue=TEAM))
    wait_stored(gang)
    eventually(lambda: uids_made(cluster))
    muster.restart()
    wait_nodes(cluster, 4)
    wait_kept(cluster, nodes_ever(watcher))
    before = uids_made(cluster)
    muster.kill()
    stays(lambda: len(cluster.list("Node")) == 4, seconds=5)
    muster.restart()
    stays(lambda: uids_made(cluster) == before, seconds=SCALE_DOWN_SECONDS[type(autoscaler)])
    autoscaler.finish_booting(4)
    gang.wait_pods(4)
    wait_nothing_left(cluster)
    assert len(nodes_ever(watcher)) == 4


def test_a_batch_job_and_a_lone_pod(autoscaler, flags, cluster, admission, watcher):
    autoscaler.start()
    admission.start(buying_queues(), flags)
    cluster.create(batch_job("batch", 3, gpus=8))
    cluster.create(pod("lone", gpus=8, labels={"muster/queue": TEAM}))
    wait_bound(cluster, 4)
    wait_nothing_left(cluster)
    end_pods(cluster)
    wait_nodes(cluster, 0)
    assert len(nodes_ever(watcher)) == 4


def test_a_gang_of_two_roles_gets_one_zone(way, autoscaler, flags, cluster, muster, watcher):
    autoscaler.start(zones=ZONES)
    muster.start(buying_queues(), flags)
    roles = {"Master": role(gpus=8, cpu=2), "Worker": role(3, gpus=8)}
    for each in roles.values():
        each["template"]["metadata"]["annotations"] |= {
            "kueue.x-k8s.io/podset-required-topology": ZONE,
            "kueue.x-k8s.io/podset-group-name": "all",
        }
    gang = cluster.submit(job("PyTorchJob", "gang", roles, queue=TEAM))
    gang.wait_pods(4)
    nodes = [cluster.get("Node", name) for name in gang.placement().values()]
    assert len({each["metadata"]["labels"][ZONE] for each in nodes}) == 1
    # Karpenter may leave the first pod a choice of two zones, and then buys in both.
    assert len(nodes_ever(watcher)) in (range(4, 9) if way == "karpenter" else [4])


def test_a_gang_may_need_two_node_groups(autoscaler, flags, cluster, muster, watcher):
    autoscaler.start(zones=ZONES)
    muster.start(buying_queues(), flags)
    east, west = ({"nodeSelector": {ZONE: zone}} for zone in ZONES)
    roles = {"PS": role(cpu=2, spec=east), "Worker": role(2, gpus=8, spec=west)}
    cluster.submit(job("TFJob", "gang", roles, queue=TEAM)).wait_pods(3)
    wait_nothing_left(cluster)
    assert len(nodes_ever(watcher)) == 3


@pytest.mark.parametrize("way", ["placeholders"])
def test_a_request_that_nobody_reads_gives_way(autoscaler, cluster, muster, watcher):
    autoscaler.start()
    muster.start(buying_queues())
    began = time.monotonic()
    first = cluster.submit(tfjob("first", 2, gpus=8, queue=TEAM))
    eventually(lambda: made(cluster, "ProvisioningRequest"))
    first.wait_pods(2, seconds=PATIENCE)
    # The server rounds a request's time down to a second.
    assert time.monotonic() - began > 119
    cluster.submit(tfjob("second", 2, gpus=8, queue=TEAM)).wait_pods(2)
    wait_nothing_left(cluster)
    assert len(nodes_ever(watcher)) == len(placeholders_ever(watcher)) == 4


@pytest.mark.parametrize("way", ["karpenter"])
def test_of_two_autoscalers_both_must_refuse(autoscaler, cluster, muster, watcher, tmp_path):
    with closing(ClusterAutoscaler(cluster, tmp_path, reads_requests=True)) as other:
        other.start(most_nodes=0)
        autoscaler.start(most_nodes=2, boots_slowly=True)
        muster.start(buying_queues())
        gang = cluster.submit(tfjob("gang", 2, gpus=8, queue=TEAM))
        eventually(lambda: cluster.list("Event", "*", fields="reason=NotTriggerScaleUp"))
        autoscaler.finish_booting(2)
        gang.wait_pods(2)
        cluster.submit(tfjob("more", 1, gpus=8, queue=TEAM))
        wait_event(cluster, "ScaleUpFailed", name="more")
        assert len(nodes_ever(watcher)) == 2
