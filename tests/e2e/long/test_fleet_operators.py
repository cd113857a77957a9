"""TrainJobs, RayJobs and SparkApplications in a fleet, with stand-ins for their controllers on the
members and none on the hub."""

import json
from contextlib import ExitStack, closing

import pytest

from harness import GPU, eventually, queue_file, stays, tfjob
from harness.devices import claim_template, claiming
from harness.fleet import FOR_THE_HUB
from harness.operator_jobs import JOBS, TEAM, ray_cluster, ray_job, runtime, train_job
from harness.operators import Controllers, add_crds
from harness.workloads import bound, end_pods, live_pods, wait_bound

ENDS = {
    "TrainJob": {"conditions": [{"type": "Complete", "status": "True"}]},
    "RayJob": {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"},
    "SparkApplication": {"applicationState": {"state": "COMPLETED"}},
}


@pytest.fixture(autouse=True)
def controllers(fleet):
    for cluster in (fleet.cluster, *fleet.members):
        add_crds(cluster)
    with ExitStack() as stack:
        found = {}
        for member in fleet.members:
            api = fleet.add_webhook(member, queue_file(team={})).api_of("operator")
            found[member] = stack.enter_context(closing(Controllers(member, api)))
        yield found


def send(fleet, manifest):
    if manifest["kind"] != "SparkApplication":
        manifest["spec"] |= FOR_THE_HUB
    return fleet.submit(manifest)


@pytest.mark.parametrize("kind", ENDS)
def test_a_job_is_placed_charged_shown_paused_and_ended(fleet, controllers, kind):
    make, size = JOBS[kind]
    fleet.a.add_nodes(1, gpus=2)
    fleet.b.add_nodes(3, gpus=2)
    for member in fleet.members:
        member.create(runtime())
    fleet.cluster.add_quota("cap", {f"requests.{GPU}": "3"})
    fleet.start("--dispatch-all=SparkApplication")
    work, reference = send(fleet, make("work")), f"{kind.lower()}/work"
    work.wait_event("Queued", "with 0 in use across the fleet, and the job needs 4")
    assert "the job needs 4" in " ".join(fleet.cli("why", reference).stdout.split())

    fleet.cluster.patch("ResourceQuota", "cap", {"spec": {"hard": {f"requests.{GPU}": "4"}}})
    pods = wait_bound(fleet.b, size)
    assert fleet.wait_shown(work, "Running", fleet.b)["replicas"] == size
    eventually(lambda: {"Running", f"{size}/{size}"} <= set(fleet.cli("jobs").stdout.split()))
    listing = fleet.cli("pods", reference).stdout.splitlines()
    assert sorted(line.split()[0] for line in listing[2:]) == pods
    fleet.b.wait_pod(pods[0], "Running")
    log = fleet.cli("logs", pods[0], "-j", reference).stdout
    assert log == "Run on ManagedCluster b\n" + fleet.b.kubectl("logs", pods[0])

    work.patch({"metadata": {"labels": {"edited": "yes"}}})
    eventually(lambda: "edited" in fleet.b.get(kind, "work")["metadata"]["labels"])
    stays(lambda: bound(fleet.b) == pods)
    work.patch({"spec": {"suspend": True}})
    eventually(lambda: not live_pods(fleet.b))
    work.patch({"spec": {"suspend": False}})
    wait_bound(fleet.b, size)

    fleet.hub.restart()
    late = fleet.submit(tfjob("late", gpus=1, queue=TEAM))
    late.wait_pending("with 4 in use")
    controllers[fleet.b].close()
    end_pods(fleet.b)
    fleet.b.patch(kind, "work", {"status": ENDS[kind]}, subresource="status")
    fleet.wait_shown(work, "Succeeded", fleet.b)
    assert ENDS[kind].items() <= work.status().items()
    late.wait("Running")
    work.delete()
    eventually(lambda: work.get() is None and fleet.b.copy_of(work) is None)


@pytest.mark.parametrize("kind", ENDS)
def test_a_job_whose_copy_is_deleted_fails_in_its_own_terms(fleet, kind):
    make, size = JOBS[kind]
    fleet.a.add_nodes(2, gpus=2)
    fleet.a.create(runtime())
    fleet.start("--dispatch-all=SparkApplication", members=[fleet.a])
    work = send(fleet, make("work"))
    wait_bound(fleet.a, size)
    fleet.a.copy_of(work).delete()
    fleet.wait_shown(work, "Failed", fleet.a)
    assert "It is not run again" in json.dumps(work.status())


def test_a_train_job_costs_what_its_members_runtime_asks(fleet):
    fleet.a.require(34, "dynamic resource allocation")
    fleet.a.add_node("dra", dra_gpus=8)
    fleet.b.add_nodes(1, gpus=8)
    fleet.cluster.add_quota("cap", {f"requests.{GPU}": "4"})
    fleet.start()
    manifest = train_job("work")
    manifest["spec"]["trainer"]["resourcesPerNode"] = {}
    work = send(fleet, manifest)
    work.wait_event("Queued", '"plain" not found')
    claims = runtime()
    (step,) = claims["spec"]["template"]["spec"]["replicatedJobs"]
    step["template"]["spec"]["template"]["spec"] |= claiming("one-gpu")
    fleet.a.create(claim_template("one-gpu"))
    fleet.a.create(claims)
    wait_bound(fleet.a, 4)

    fleet.hub.stop()
    record = work.record()
    prices = record.pop("claims")
    work.patch({"metadata": {"annotations": {"muster/dispatch": json.dumps(record)}}})
    fleet.hub.restart()
    eventually(lambda: work.record().get("claims") == prices)
    fleet.hub.stop()
    fleet.edit_secret("a", {"stringData": {"kubeconfig": "{clusters: ["}})
    fleet.hub.restart()
    fleet.submit(tfjob("late", gpus=1, queue=TEAM)).wait_pending("with 4 in use")


def test_what_has_no_end_stays_on_the_hub_and_counts_on_a_member(fleet):
    fleet.a.add_nodes(1, gpus=8)
    fleet.a.muster.write_queues(queue_file(team={"resources": {"max": {GPU: 6}}}))
    fleet.a.create(ray_cluster("own"))
    wait_bound(fleet.a, 5)
    fleet.start(members=[fleet.a])
    endless = send(fleet, ray_cluster("endless"))
    send(fleet, ray_job("work")).wait_event("Queued", "QueueFull")
    borrower = send(fleet, ray_job("borrower", clusterSelector={"ray.io/cluster": "own"}))
    borrower.wait_event("Queued", "cannot wait as a whole")
    assert (endless.member(), endless.events()) == (None, [])
