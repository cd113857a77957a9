"""A batch Job, whose own controller counts its failures, is disrupted or preempted."""

import pytest

from harness import GPU, eventually, queue_file, tfjob
from harness.disruptions import (
    NO_RETRIES,
    OWED,
    complete,
    drain,
    ending,
    node_of,
    record,
    runs_on,
    wait_members,
)
from harness.workloads import batch_job, used

INDEXED = {"completionMode": "Indexed"}
IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}


def rules(stored):
    return stored["spec"].get("podFailurePolicy", {}).get("rules", [])


def test_the_webhook_has_the_controller_ignore_disruptions_where_it_can(admission):
    admission.start()
    assert rules(admission.dry_run(batch_job("plain"))) == [IGNORE]

    own = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}
    stored = admission.dry_run(batch_job("own", spec={"podFailurePolicy": {"rules": [own]}}))
    assert own in rules(stored)
    assert IGNORE in rules(stored)

    # Kubernetes allows such a policy only under Never.
    in_place = batch_job("in-place")
    in_place["spec"]["template"]["spec"]["restartPolicy"] = "OnFailure"
    assert rules(admission.dry_run(in_place)) == []


def test_a_drain_does_not_fail_a_job_that_has_no_retries(cluster, admission):
    cluster.add_nodes(3, gpus=1)
    admission.start(queue_file(team={}))
    batch = cluster.submit(batch_job("a", 2, gpus=1, spec=NO_RETRIES | INDEXED))
    before = wait_members(batch, 2)
    drained = min(before)
    drain(cluster, node_of(cluster, drained))
    wait_members(batch, 2, without=[before[drained]])
    complete(batch)
    assert not batch.status().get("failed")


@pytest.mark.parametrize("way", ["drained", "deleted", "deleted-unseen"])
def test_a_job_that_must_not_run_twice_gets_no_second_pod(cluster, muster, admission, watcher, way):
    cluster.add_nodes(2, gpus=1)
    admission.start(queue_file(team={}))
    batch = cluster.submit(batch_job("a", gpus=1, annotations={"muster/on-disruption": "fail"}))
    (name,) = wait_members(batch, 1)
    eventually(lambda: record(batch).get("running"))
    if way == "deleted-unseen":
        muster.kill()
    if way == "drained":
        drain(cluster, node_of(cluster, name))
    else:
        cluster.delete("Pod", name)
    if way == "deleted-unseen":
        eventually(lambda: not cluster.get("Pod", name))
        muster.restart()
    assert eventually(lambda: ending(batch))["type"] == "Failed"
    bound = [pod for pod in watcher.pods_ever(batch) if "nodeName" in pod["spec"]]
    assert [pod["metadata"]["name"] for pod in bound] == [name]


def test_a_job_that_keeps_using_too_much_memory_fails(cluster, admission):
    cluster.add_node("node", gpus=3)
    admission.start(queue_file(team={}))
    batch = cluster.submit(batch_job("a", 3, gpus=1))
    message = "The node was low on resource: memory. Container c was using 9Gi, request is 1Gi."
    for name in wait_members(batch, 3):
        cluster.script_pod(name, evict=message)
    assert eventually(lambda: ending(batch))["type"] == "Failed"
    assert "own use of memory" in record(batch)["doom"]


@pytest.mark.parametrize("stop_code", [0, 143])
@pytest.mark.parametrize("has_rule", [False, True], ids=["plain", "rule"])
def test_a_preempted_spare_member_spends_no_retry_and_completes_no_index(
    cluster, admission, has_rule, stop_code
):
    cluster.add_node("node", gpus=3)
    admission.start(queue_file(owner=OWED, team={}))
    spec = NO_RETRIES | INDEXED | ({"podFailurePolicy": {"rules": [IGNORE]}} if has_rule else {})
    minimum = {"kueue.x-k8s.io/job-min-parallelism": "2"}
    manifest = batch_job("a", 3, gpus=1, spec=spec, annotations=minimum, stop_code=stop_code)
    batch = cluster.submit(manifest)
    before = wait_members(batch, 3)
    claimant = cluster.submit(tfjob("claimant", gpus=1, queue="root.owner"))
    claimant.wait("Running")
    kept = wait_members(batch, 2)
    (spare,) = before.keys() - kept.keys()
    eventually(lambda: not cluster.get("Pod", spare), "the Job controller to let the pod go")

    def counted():
        status = batch.status()
        fields = ("failed", "succeeded", "completedIndexes", "uncountedTerminatedPods")
        return {field: status[field] for field in fields if status.get(field)}

    assert counted() == {}
    runs_on(batch, kept)
    assert counted() == {}
    claimant.finish()
    assert wait_members(batch, 3).items() >= kept.items()
    complete(batch)
    assert counted() == {"succeeded": 3, "completedIndexes": "0-2"}


def test_a_failed_index_gives_its_quota_and_room_back(cluster, muster, admission):
    cluster.add_node("node", gpus=4)
    admission.start(queue_file(team={"resources": {"max": {GPU: 4}}}), ["--replace-timeout=1h"])
    batch = cluster.submit(batch_job("a", 4, gpus=1, spec=INDEXED | {"backoffLimitPerIndex": 0}))
    before = wait_members(batch, 4)
    rival = cluster.submit(tfjob("rival", gpus=1, queue="root.team"))
    rival.wait("Queued")
    cluster.script_pod(min(before), exit_code=1)
    eventually(lambda: batch.status().get("failedIndexes") == "0")
    rival.finish()
    others = wait_members(batch, 3)
    eventually(lambda: used(muster, "root.team", GPU) == 3)

    muster.restart()
    runs_on(batch, others)
    assert used(muster, "root.team", GPU) == 3
    for name in others:
        cluster.script_pod(name, exit_code=0)
    assert eventually(lambda: ending(batch))["reason"] == "FailedIndexes"
    eventually(lambda: used(muster, "root.team", GPU) == 0)
