"""The run policy: deadlines, suspension, minimums, and what is left when a job ends."""

from datetime import datetime

import pytest

from harness import GPU, eventually, job, queue_file, role, stays, tfjob
from harness.kinds import uids

KUEUE_QUEUE = {"kueue.x-k8s.io/queue-name": "team"}


def suspend(submitted, value=True):
    submitted.patch({"spec": {"runPolicy": {"suspend": value}}})


def is_suspended(submitted):
    return submitted.get()["spec"]["runPolicy"]["suspend"]


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def one_gpu(cluster, muster):
    cluster.add_node("node", gpus=1)
    muster.start()


def test_a_job_that_runs_straight_through_costs_few_writes(cluster, muster, proxy):
    cluster.add_nodes(1)
    muster.start(via=proxy)
    for name in ("a", "b"):
        cluster.submit(tfjob(name, 3)).finish()
    assert len(proxy.seen("POST .*/pods.*dryRun")) == 1
    assert len(proxy.seen("POST .*/pods$")) == len(proxy.seen("POST .*/services$")) == 6
    for name in ("a", "b"):
        assert len(proxy.seen(f"PATCH .*/tfjobs/{name}$")) <= 2


def test_a_waiting_job_is_not_rewritten_while_its_reason_stays(cluster, muster, proxy):
    cluster.add_node("node", gpus=4)
    muster.start(via=proxy)
    running = [cluster.submit(tfjob(name, gpus=1)) for name in "abc"]
    for each in running:
        each.wait("Running")
    cluster.submit(tfjob("large", 4, gpus=1)).wait("Queued")
    running[0].finish()
    running[1].finish()
    assert len(proxy.seen("PATCH .*/tfjobs/large/status")) == 1


def test_jobs_submitted_together_keep_their_order_across_a_restart(cluster, muster, one_gpu):
    first = cluster.submit(tfjob("first", gpus=1))
    first.wait("Running")
    line = [cluster.submit(tfjob(name, gpus=1)) for name in "dcba"]
    for each in line:
        each.wait("Queued")
    muster.restart()
    for each in [first, *line]:
        each.finish()


def test_priority_comes_from_kueues_label_then_the_policy_then_the_pods(cluster, one_gpu):
    for name, value in {"low": 1, "middle": 2, "high": 3}.items():
        cluster.create({"kind": "PriorityClass", "metadata": {"name": name}, "value": value})
    first = cluster.submit(tfjob("first", gpus=1))
    first.wait("Running")
    by_pods = tfjob("pods", gpus=1, spec={"priorityClassName": "low"})
    policy = {"schedulingPolicy": {"priorityClass": "middle"}}
    by_policy = tfjob("policy", gpus=1, run_policy=policy, spec={"priorityClassName": "low"})
    by_label = tfjob("label", gpus=1, run_policy=policy)
    by_label["metadata"]["labels"] = {"kueue.x-k8s.io/priority-class": "high"}
    line = [cluster.submit(m) for m in (tfjob("none", gpus=1), by_pods, by_policy, by_label)]
    for each in line:
        each.wait("Queued", saying=GPU)
    for each in [first, *reversed(line)]:
        each.finish()


def test_time_in_the_queue_does_not_count_against_the_deadline(cluster, one_gpu):
    first = cluster.submit(tfjob("first", gpus=1))
    first.wait("Running")
    late = cluster.submit(tfjob("late", gpus=1, run_policy={"activeDeadlineSeconds": 2}))
    late.wait("Queued")
    stays(lambda: late.state() == "Queued", seconds=2.5)
    first.finish()
    late.wait("Failed", saying="deadline of 2 s")
    status = late.status()
    assert seconds(status["completionTime"]) - seconds(status["startTime"]) >= 2


def test_a_failed_job_is_deleted_after_its_time_to_live(cluster, watcher, one_gpu):
    policy = {"ttlSecondsAfterFinished": 2}
    failing = cluster.submit(tfjob("a", restart="ExitCode", exit_code=1, run_policy=policy))
    eventually(lambda: failing.get() is None)
    gone_at = datetime.now().timestamp()
    status = eventually(
        lambda: [
            item for kind, how, item in watcher.history() if (kind, how) == ("TFJob", "DELETED")
        ]
    )[0]["status"]
    assert status["conditions"][-1]["type"] == "Failed"
    assert "exited with code 1" in status["conditions"][-1]["message"]
    assert gone_at >= seconds(status["completionTime"]) + 2


def test_a_suspended_job_gives_its_room_back_outlives_its_ttl_and_resumes(cluster, one_gpu):
    paused = cluster.submit(tfjob("paused", gpus=1, run_policy={"ttlSecondsAfterFinished": 1}))
    paused.wait("Running")
    other = cluster.submit(tfjob("other", gpus=1))
    suspend(paused)
    paused.wait("Suspended")
    other.finish()
    eventually(lambda: paused.pods() + paused.services() == [])
    stays(lambda: paused.state() == "Suspended", seconds=1.5)
    assert "startTime" not in paused.status()

    suspend(paused, False)
    paused.wait("Running")
    resumed = next(c for c in paused.conditions() if c["type"] == "Suspended")
    assert (resumed["status"], resumed["reason"]) == ("False", "TFJobResumed")
    assert paused.state() == "Running"


def test_kueues_handshake_unsuspends_on_admission_and_only_then(cluster, muster, watcher, one_gpu):
    first = cluster.submit(tfjob("first", gpus=1))
    first.wait("Running")
    roles = {"Worker": role(gpus=1)}
    held = cluster.submit(
        job("TFJob", "a", roles, labels=KUEUE_QUEUE, run_policy={"suspend": True})
    )
    unlabelled = cluster.submit(tfjob("unlabelled", run_policy={"suspend": True}))
    held.wait("Queued")
    held.patch({"spec": {"runPolicy": {"backoffLimit": 3}}})
    eventually(lambda: "heldGeneration" in str(held.get()["metadata"].get("annotations")))
    muster.restart()
    assert is_suspended(held)
    first.finish()
    held.wait("Running")
    assert not is_suspended(held)

    suspend(held)
    held.wait("Suspended")
    muster.restart()
    held.wait_pods(0, phase=None)
    stays(lambda: is_suspended(held) and held.state() == "Suspended")
    assert unlabelled.state() == "Suspended"
    assert watcher.pods_ever(unlabelled) == []


def test_a_preempted_job_is_told_by_whom_loses_no_retry_and_runs_again(cluster, muster):
    cluster.add_node("node", gpus=2)
    owed = {"resources": {"guaranteed": {GPU: 2}}, "properties": {"preemption.delay": "1s"}}
    muster.start(queue_file(owed=owed, other={}))
    policy = {"backoffLimit": 0, "activeDeadlineSeconds": 3600}
    victim = cluster.submit(tfjob("victim", 2, gpus=1, queue="root.other", run_policy=policy))
    victim.wait("Running")
    claimant = cluster.submit(tfjob("claimant", gpus=1, queue="root.owed"))
    claimant.wait("Running")
    victim.wait("Queued", saying="claimant")
    victim.wait_pods(0, phase=None)
    assert "startTime" not in victim.status()
    eventually(lambda: "activeMillis" in str(victim.get()["metadata"].get("annotations")))
    muster.restart()
    claimant.finish()
    victim.finish()


def test_a_job_that_another_controller_manages_is_left_alone(cluster, one_gpu):
    policy = {"managedBy": "kueue.x-k8s.io/multikueue"}
    theirs = cluster.submit(job("JAXJob", "theirs", {"Worker": role(gpus=1)}, run_policy=policy))
    policy = {"managedBy": "kubeflow.org/training-operator"}
    cluster.submit(job("JAXJob", "ours", {"Worker": role(gpus=1)}, run_policy=policy)).finish()
    assert (theirs.status(), theirs.pods()) == ({}, [])


def test_the_minimum_is_the_gang_and_others_join_as_room_allows(cluster, muster):
    cluster.add_node("first")
    muster.start()
    policy = {"schedulingPolicy": {"minAvailable": 2}}
    partial = cluster.submit(tfjob("a", 4, gpus=1, run_policy=policy))
    partial.wait("Queued")
    cluster.add_node("second", gpus=3)
    partial.wait("Running")
    assert list(uids(partial.wait_pods(3))) == ["a-worker-0", "a-worker-1", "a-worker-2"]
    cluster.add_node("third", gpus=1)
    partial.wait_pods(4)


def test_a_job_that_needs_all_its_members_runs_the_rest_in_turn(cluster, watcher, one_gpu):
    policy = {"schedulingPolicy": {"minAvailable": 1}}
    roles = {"Worker": role(3, gpus=1, exit_code=0)}
    serial = cluster.submit(job("JAXJob", "a", roles, run_policy=policy))
    serial.wait("Succeeded")
    assert len(watcher.pods_ever(serial)) == 3


@pytest.mark.parametrize("shrinks", [False, True])
def test_an_elastic_job_succeeds_with_the_members_that_it_has(cluster, muster, shrinks):
    cluster.add_node("node", gpus=3)
    muster.start()
    roles, policy = (
        {"Worker": role(4, gpus=1, restart="Never")},
        {"minReplicas": 2, "maxReplicas": 4},
    )
    elastic = cluster.submit(job("PyTorchJob", "a", roles, elasticPolicy=policy))
    elastic.wait_pods(3)
    if shrinks:
        cluster.script_pod("a-worker-2", stop_seconds=60)
        cluster.kubectl("scale", "pytorchjob/a", "--replicas=2")
        eventually(lambda: cluster.get("Pod", "a-worker-2")["metadata"].get("deletionTimestamp"))
        cluster.script_pod("a-worker-2", exit_code=1)
        elastic.wait_pods(2)
    elastic.finish()


@pytest.mark.parametrize(
    ("policy", "left"),
    [
        (None, {"a-ps-0": "Failed", "a-worker-0": "Succeeded"}),
        ("Running", {"a-worker-0": "Succeeded"}),
        ("All", {}),
        ("None", {"a-ps-0": "Running", "a-worker-0": "Succeeded"}),
    ],
)
def test_what_is_left_of_a_finished_job(cluster, muster, policy, left):
    cluster.add_node("node", gpus=2)
    muster.start(queue_file(team={"resources": {"max": {GPU: 1}}}))
    roles = {"PS": role(gpus=1), "Worker": role()}
    run_policy = {"cleanPodPolicy": policy} if policy else {}
    first = cluster.submit(job("TFJob", "a", roles, queue="root.team", run_policy=run_policy))
    first.wait_pods(2)
    first.end_pods(role="Worker")
    first.wait("Succeeded")
    eventually(lambda: {p["metadata"]["name"]: p["status"]["phase"] for p in first.pods()} == left)
    eventually(lambda: uids(first.services()).keys() == left.keys())

    muster.restart()
    second = cluster.submit(tfjob("second", gpus=1, queue="root.team"))
    if policy == "None":
        second.wait("Queued", saying="root.team")
        cluster.delete("Pod", "a-ps-0")
    second.wait("Running")
    assert first.state() == "Succeeded"
    if policy is None:
        assert first.logs("ps-0")


def test_a_deleted_service_is_made_again(cluster, one_gpu):
    running = cluster.submit(tfjob("a"))
    before = uids(eventually(running.services))
    cluster.delete("Service", "a-worker-0")
    eventually(lambda: uids(running.services()) not in ({}, before))


def test_a_job_of_the_same_name_waits_for_the_old_ones_pods(cluster, one_gpu):
    old = cluster.submit(tfjob("a", stop_seconds=2))
    old.wait("Running")
    old.delete()
    new = cluster.submit(tfjob("a"))
    new.wait("Running")
    eventually(new.services)
