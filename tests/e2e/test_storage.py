"""Plans take volumes into account, so a job with claims binds at the first try or says why not.

Each test makes its storage before muster starts, so that no plan can race with a watch.
"""

from collections import Counter

import pytest

from harness import job, pod, role, tfjob
from harness.storage import (
    DRIVER,
    HOST,
    ZONE,
    add_bound_claim,
    add_volume,
    attachment,
    claim,
    claimed,
    csi_node,
    ephemeral,
    node_driver,
    storage_class,
    volume,
)
from harness.workloads import why


def mounting(*volumes):
    return {"volumes": list(volumes)}


def add_zone(cluster, zone, *names, **shape):
    for name in names:
        cluster.add_node(name, labels={ZONE: zone}, **shape)
        cluster.create(csi_node(name, node_driver(DRIVER, keys=[ZONE])))


def add_local_volumes(cluster, **counts):
    for node, count in counts.items():
        for i in range(count):
            add_volume(cluster, f"{node}-{i}", "local", at={HOST: [node]})


@pytest.fixture
def local_disks(cluster):
    """Nodes a, b and c, and a class whose volumes are made by hand."""
    for name in "abc":
        cluster.add_node(name)
    cluster.create(storage_class("local"))


@pytest.mark.usefixtures("local_disks")
def test_a_claim_leads_to_the_node_of_its_only_volume(cluster, muster, first_try):
    add_local_volumes(cluster, b=1)
    cluster.create(claim("data", "local"))
    muster.start()
    assert first_try(tfjob("j", spec=mounting(claimed("data"))), 1) == {"j-worker-0": "b"}


@pytest.mark.usefixtures("provisioner")
def test_a_class_that_allows_one_zone_leads_there(cluster, muster, first_try):
    for zone in "abc":
        add_zone(cluster, zone, zone)
    cluster.create(storage_class("zonal", DRIVER, allowed={ZONE: ["b"]}))
    cluster.create(claim("data", "zonal"))
    muster.start()
    assert first_try(tfjob("j", spec=mounting(claimed("data"))), 1) == {"j-worker-0": "b"}


@pytest.mark.usefixtures("provisioner")
def test_members_that_share_an_unbound_claim_go_to_one_zone(cluster, muster, first_try):
    add_zone(cluster, "small", "a", "c", cpu=1)
    add_zone(cluster, "large", "b", "d", "e", cpu=1)
    cluster.create(storage_class("zonal", DRIVER))
    cluster.create(claim("data", "zonal"))
    muster.start()
    placement = first_try(tfjob("j", 3, cpu=1, spec=mounting(claimed("data"))), 3)
    assert sorted(placement.values()) == ["b", "d", "e"]


@pytest.mark.usefixtures("local_disks")
def test_members_compete_for_local_volumes(cluster, muster, watcher, first_try):
    add_local_volumes(cluster, a=1, c=2)
    scratch = mounting(ephemeral("scratch", "local"))
    muster.start()
    too_large = cluster.submit(tfjob("too-large", 4, spec=scratch))
    too_large.wait("Queued", saying="scratch")
    assert Counter(first_try(tfjob("j", 3, spec=scratch), 3).values()) == {"a": 1, "c": 2}
    assert watcher.pods_ever(too_large) == []


@pytest.mark.usefixtures("provisioner")
def test_an_ephemeral_claim_of_an_immediate_class_does_not_hold_a_job(cluster, muster, first_try):
    """Its claim is unbound at first, but cannot exist until the pod does."""
    cluster.add_node("a")
    cluster.create(storage_class("eager", DRIVER, immediate=True))
    muster.start()
    first_try(tfjob("j", 2, spec=mounting(ephemeral("scratch", "eager"))), 2)


def test_a_read_write_once_pod_claim_serves_one_pod_at_a_time(cluster, muster, watcher):
    cluster.add_nodes(2)
    add_bound_claim(cluster, "data", modes=["ReadWriteOncePod"], driver=DRIVER)
    data = mounting(claimed("data"))
    cluster.run_pod(pod("holder", spec=data))
    muster.start()
    pair = cluster.submit(tfjob("pair", 2, spec=data))
    single = cluster.submit(tfjob("single", spec=data))
    pair.wait("Queued", saying="data")
    single.wait("Queued", saying="data")
    assert watcher.pods_ever(single) == []

    cluster.script_pod("holder", exit_code=0)
    single.wait("Running")
    assert len(watcher.pods_ever(single)) == 1
    assert watcher.pods_ever(pair) == []


@pytest.mark.usefixtures("provisioner")
def test_attach_limits_count_pods_attachments_and_other_members(cluster, muster, first_try):
    for name in "abc":
        cluster.add_node(name)
        cluster.create(csi_node(name, node_driver(DRIVER, limit=2)))
    add_bound_claim(cluster, "in-use", driver=DRIVER)
    cluster.run_pod(pod("resident", node="a", spec=mounting(claimed("in-use"))))
    add_volume(cluster, "left-behind", driver=DRIVER)
    cluster.create(attachment("left-behind", DRIVER, "b"))
    cluster.create(storage_class("disk", DRIVER))
    scratch = mounting(ephemeral("scratch", "disk"))
    muster.start()
    assert Counter(first_try(tfjob("j", 4, spec=scratch), 4).values()) == {"a": 1, "b": 1, "c": 2}
    cluster.submit(tfjob("one-more", spec=scratch)).wait("Queued", saying="attach")


@pytest.mark.usefixtures("local_disks")
def test_a_job_names_the_claim_it_waits_for_and_starts_with_a_volume(cluster, muster, watcher):
    cluster.create(claim("checkpoints", "local"))
    muster.start()
    waiting = cluster.submit(tfjob("j", spec=mounting(claimed("checkpoints"))))
    waiting.wait("Queued", saying="checkpoints")
    assert "checkpoints" in why(cluster, muster, "tfjob/j")
    assert watcher.pods_ever(waiting) == []

    cluster.create(volume("late", "local", at={HOST: ["c"]}))
    waiting.wait("Running")
    assert waiting.placement() == {"j-worker-0": "c"}
    assert len(watcher.pods_ever(waiting)) == 1


def test_a_job_on_the_host_network_names_the_port_it_lacks(cluster, muster):
    cluster.add_nodes(2)
    muster.start()
    on_host = {"hostNetwork": True}
    roles = {"Master": role(spec=on_host), "Worker": role(2, spec=on_host)}
    cluster.submit(job("PyTorchJob", "j", roles)).wait("Queued", saying="23456")


def test_a_member_follows_an_ephemeral_claim_that_binds_at_once(cluster, muster):
    cluster.add_node("a", gpus=1)
    cluster.add_node("b", gpus=8)
    cluster.create(storage_class("eager", immediate=True))
    for name in ("first", "second"):
        add_volume(cluster, name, "eager", at={HOST: ["b"]})
    muster.start()
    submitted = cluster.submit(tfjob("j", gpus=1, spec=mounting(ephemeral("scratch", "eager"))))
    submitted.wait("Running")
    assert list(submitted.placement().values()) == ["b"]
