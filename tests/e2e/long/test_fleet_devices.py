"""Claimed devices in a fleet, beyond the one case in the default run."""

import json

import pytest

from harness import GPU, eventually, stays, tfjob
from harness.devices import (
    add_device_node,
    claim,
    claim_template,
    claiming,
    gpus,
    request,
    shareable,
    static_mig,
)
from sandbox.devices import GPU_CLASS, MIG_CLASS

ONE_GPU = claiming("one-gpu")


@pytest.fixture(autouse=True)
def one_gpu_template(fleet):
    fleet.a.require(34, "dynamic resource allocation")
    for member in fleet.members:
        member.create(claim_template("one-gpu"))


def test_each_sort_of_claim_counts_under_its_own_name(fleet):
    fleet.a.add_node("whole", dra_gpus=4)
    add_device_node(fleet.a, "mig", static_mig("mig", 0, ["3g.40gb", "3g.40gb"]))
    add_device_node(fleet.b, "share", [shareable(*gpus("share", 1))])
    fleet.a.create(claim_template("all", request(count="All")))
    fleet.a.create(claim_template("mig", request(MIG_CLASS, count=2)))
    fleet.b.create(claim_template("share", request(capacity={"memory": "20Gi"})))
    by_class = tfjob("class")
    main = by_class["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]
    main["resources"] = {"limits": {f"deviceclass.resource.kubernetes.io/{GPU_CLASS}": 3}}
    cases = [
        (tfjob("all", spec=claiming("all")), f"requests.{GPU}", 4),
        (tfjob("mig", spec=claiming("mig")), "requests.nvidia.com/mig-3g.40gb", 2),
        (tfjob("share", 3, spec=claiming("share")), f"requests.{GPU}.shared", 3),
        (by_class, f"requests.{GPU}", 3),
        (tfjob("devices", 2, spec=ONE_GPU), f"{GPU_CLASS}.deviceclass.resource.k8s.io/devices", 2),
        (tfjob("claims", 3, spec=ONE_GPU), "count/resourceclaims.resource.k8s.io", 3),
    ]
    fleet.start()
    for manifest, key, needed in cases:
        fleet.hub.stop()
        fleet.cluster.add_quota("cap", {key: "1"})
        fleet.hub.restart()
        waiting = fleet.submit(manifest)
        name = key.removeprefix("count/")
        waiting.wait_pending(
            f"limits {name} to 1, with 0 in use across the fleet, and the job needs {needed}"
        )
        waiting.delete()
        fleet.cluster.delete("ResourceQuota", "cap")


def test_a_shared_claim_counts_once_until_its_last_job_ends(fleet):
    fleet.a.add_node("dra", dra_gpus=4)
    fleet.a.create(claim("pair", request(count=2)))
    fleet.cluster.add_quota("cap", {f"requests.{GPU}": "2"})
    fleet.start()
    sharers = [fleet.submit(tfjob(name, 2, spec=claiming(shared=["pair"]))) for name in "xy"]
    for each in sharers:
        each.wait_on(fleet.a)
    plain = fleet.submit(tfjob("plain", gpus=1))
    plain.wait_pending("with 2 in use")
    fleet.a.copy_of(sharers[0]).finish()
    sharers[0].wait("Succeeded")
    stays(lambda: plain.member() is None)
    fleet.a.copy_of(sharers[1]).finish()
    plain.wait_on(fleet.a)


def test_claims_stay_charged_through_forgery_restarts_and_an_outage(fleet):
    fleet.a.add_node("dra", dra_gpus=4)
    fleet.b.add_nodes(1, gpus=4)
    fleet.cluster.add_quota("cap", {f"requests.{GPU}": "2"})
    fleet.start()
    claimed = fleet.submit(tfjob("claimed", 2, spec=ONE_GPU))
    claimed.wait_on(fleet.a)
    claimed.patch({"spec": {"tfReplicaSpecs": {"Worker": {"replicas": 3}}}})
    assert "the job needs 3" in claimed.wait_event("EditHeld")
    claimed.patch({"spec": {"tfReplicaSpecs": {"Worker": {"replicas": 2}}}})

    # This is also the record as the first release wrote it.
    fleet.hub.stop()
    record = claimed.record()
    prices = record.pop("claims")
    claimed.patch({"metadata": {"annotations": {"muster/dispatch": json.dumps(record)}}})
    fleet.hub.restart()
    eventually(lambda: claimed.record().get("claims") == prices)

    fleet.hub.stop()
    fleet.edit_secret("a", {"stringData": {"kubeconfig": "{clusters: ["}})
    fleet.hub.restart()
    fleet.submit(tfjob("plain", gpus=1)).wait_pending("with 2 in use")


def test_devices_are_held_for_jobs_on_their_way(fleet):
    fleet.a.add_node("dra", dra_gpus=4)
    fleet.b.add_node("dra", dra_gpus=2)
    fleet.start()
    for member in fleet.members:
        member.muster.stop()
    burst = [fleet.submit(tfjob(f"burst-{i}", 2, spec=ONE_GPU)) for i in range(4)]
    burst[3].wait_pending("[a] ", "[b] ")
    eventually(lambda: [each.member() for each in burst] == ["b", "a", "a", None])
    for member in fleet.members:
        member.muster.restart()
    for each in burst[:3]:
        each.wait("Running")
    assert burst[3].member() is None
    fleet.b.copy_of(burst[0]).finish()
    burst[3].wait_on(fleet.b)
