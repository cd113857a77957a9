"""Drains, shutdowns, deletions and evictions interrupt a job. They neither end it nor cost it."""

import pytest

from harness import eventually, queue_file, tfjob
from harness.disruptions import (
    NO_RETRIES,
    OWED,
    annotated,
    before_its_end,
    catch_up,
    cordon,
    drain,
    node_of,
    record,
    runs_on,
    shut_down,
    versions,
    wait_interrupted,
    wait_members,
    wait_unusable,
)
from harness.kinds import uids

LOW_ON_MEMORY = "The node was low on resource: memory. Threshold quantity: 100Mi, available: 9Mi. "
OWN_USE = "Container tensorflow was using 9Gi, request is 1Gi, has larger consumption of memory. "
OVER_LIMIT = "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "


@pytest.fixture
def start(cluster, muster):
    """Runs a gang of two beside a spare node. Gives the job, its members and worker 0's node."""

    def start(annotations=None, run_policy=NO_RETRIES, **options):
        cluster.add_nodes(3, gpus=1)
        muster.start()
        manifest = tfjob("a", 2, gpus=1, run_policy=run_policy, **options)
        gang = cluster.submit(annotated(manifest, annotations or {}))
        before = wait_members(gang, 2)
        gang.wait("Running")
        return gang, before, node_of(cluster, "a-worker-0")

    return start


def check_told_and_not_charged(gang, watcher, node):
    wait_interrupted(gang, "a-worker-0", node)

    def is_in_a_condition():
        states = (item.get("status", {}) for item in versions(watcher, gang))
        conditions = (c for status in states for c in status.get("conditions") or [])
        said = (c["message"] for c in conditions if c["type"] == "Restarting")
        return any("a-worker-0" in message and node in message for message in said)

    eventually(is_in_a_condition, "the condition Restarting to name the pod and the node")
    assert "retries" not in record(gang)


def test_a_member_that_saves_and_exits_0_at_a_shutdown_has_not_finished(cluster, watcher, start):
    gang, before, node = start(stop_code=0)
    shut_down(cluster, node)
    wait_members(gang, 2, without=before.values())
    check_told_and_not_charged(gang, watcher, node)
    gang.finish()


def test_a_member_that_exits_1_at_a_shutdown_has_not_failed(cluster, watcher, start):
    gang, before, node = start(restart="ExitCode", stop_code=1)
    shut_down(cluster, node)
    after = wait_members(gang, 2, without=[before["a-worker-0"]])
    assert after["a-worker-1"] == before["a-worker-1"]
    check_told_and_not_charged(gang, watcher, node)
    gang.finish()


def test_a_shutdown_while_muster_is_down_is_an_interruption_too(cluster, muster, start):
    gang, before, node = start(stop_code=0)
    muster.kill()
    shut_down(cluster, node)
    cluster.wait_pod("a-worker-0", "Succeeded")
    muster.restart()
    wait_members(gang, 2, without=before.values())
    assert "retries" not in record(gang)
    gang.finish()


def test_a_drained_job_keeps_its_place_in_line(cluster, muster, watcher):
    cluster.add_nodes(2, gpus=1)
    muster.start(flags=["--replace-timeout=1s"])
    gang = cluster.submit(tfjob("a", 2, gpus=1, restart="Never", run_policy=NO_RETRIES))
    before = wait_members(gang, 2)
    rival = cluster.submit(tfjob("rival", 2, gpus=1))
    rival.wait("Queued")
    node = node_of(cluster, "a-worker-0")
    # A launch on the cordoned node would fail, and the rival would pass during the back-off.
    cordon(cluster, node)
    wait_unusable(muster, node)
    drain(cluster, node)
    gang.wait("Queued")
    gang.wait_pods(0, phase=None)

    cordon(cluster, node, False)
    wait_members(gang, 2, without=before.values())
    assert watcher.pods_ever(rival) == []
    wait_interrupted(gang, "a-worker-0", node)
    assert "retries" not in record(gang)
    gang.finish()
    rival.wait("Running")


@pytest.mark.parametrize(
    ("policy", "restart", "is_whole"),
    [
        ("Never", "member", True),
        ("OnFailure", "gang", True),
        ("OnFailure", "member", False),
        ("Always", "member", False),
        ("ExitCode", "member", False),
    ],
)
def test_what_a_deleted_pod_restarts(cluster, watcher, start, policy, restart, is_whole):
    gang, before, node = start({"muster/restart": restart}, run_policy={}, restart=policy)
    cluster.delete("Pod", "a-worker-0")
    after = wait_members(gang, 2, without=before.values() if is_whole else [before["a-worker-0"]])
    check_told_and_not_charged(gang, watcher, node)
    runs_on(gang, after if is_whole else before | {"a-worker-0": after["a-worker-0"]}, seconds=0.3)


def test_peers_that_exit_after_an_interruption_restart_the_gang_for_free(cluster, start):
    gang, before, node = start(restart="ExitCode")
    drain(cluster, node)
    wait_members(gang, 2, without=[before["a-worker-0"]])
    cluster.script_pod("a-worker-1", exit_code=1)
    wait_members(gang, 2, without=before.values())
    assert "retries" not in record(gang)
    gang.finish()


@pytest.mark.parametrize("disturb", [drain, shut_down])
def test_a_chief_that_saves_and_exits_0_with_a_peer_has_not_succeeded(cluster, muster, disturb):
    cluster.add_nodes(3, gpus=1)
    muster.start()
    gang = cluster.submit(tfjob("a", 2, gpus=1, restart="OnFailure", run_policy=NO_RETRIES))
    before = wait_members(gang, 2)
    cluster.script_pod("a-worker-1", stop_seconds=3600)
    node = node_of(cluster, "a-worker-1")
    disturb(cluster, node)
    # A real chief takes a while to save.
    wait_unusable(muster, node)
    cluster.script_pod("a-worker-0", exit_code=0)
    chief = before["a-worker-0"]
    before_its_end(gang, lambda: chief not in uids(gang.pods()).values(), "a restart")
    cluster.script_pod("a-worker-1", stop_seconds=0)
    wait_members(gang, 2, without=before.values())
    assert "retries" not in record(gang)
    gang.finish()


def test_a_replacement_that_cannot_join_its_peers_restarts_the_gang_once(cluster, start):
    gang, before, node = start(restart="ExitCode")
    drain(cluster, node)
    mixed = wait_members(gang, 2, without=[before["a-worker-0"]])
    cluster.script_pod("a-worker-0", exit_code=1)
    wait_members(gang, 2, without=mixed.values())
    assert "retries" not in record(gang)
    cluster.script_pod("a-worker-0", exit_code=1)
    gang.wait("Failed")


def test_peers_containers_restart_for_free_after_an_interruption(cluster, muster, start):
    gang, before, node = start(restart="OnFailure", run_policy={"backoffLimit": 1})
    drain(cluster, node)
    cluster.script_pod("a-worker-1", exit_code="1,never")

    def has_restarted():
        return cluster.get("Pod", "a-worker-1")["status"]["containerStatuses"][0]["restartCount"]

    before_its_end(gang, has_restarted, "the peer's container to restart")
    after = wait_members(gang, 2, without=[before["a-worker-0"]])
    catch_up(cluster)
    muster.restart()
    runs_on(gang, after, seconds=2)
    assert "retries" not in record(gang)
    gang.finish()


def test_a_job_that_must_not_run_twice_fails_when_it_is_drained(cluster, watcher, start):
    gang, _, node = start({"muster/on-disruption": "fail"}, run_policy={}, restart="OnFailure")
    drain(cluster, node)
    message = gang.wait("Failed")["message"]
    assert "a-worker-0" in message
    assert node in message
    assert len(watcher.pods_ever(gang)) == 2


def test_a_job_that_must_not_run_twice_fails_when_it_is_preempted(cluster, muster, watcher):
    cluster.add_node("node", gpus=1)
    muster.start(queue_file(owner=OWED, team={}))
    manifest = tfjob("a", gpus=1, queue="root.team", stop_code=0)
    once = cluster.submit(annotated(manifest, {"muster/on-disruption": "fail"}))
    once.wait("Running")
    cluster.submit(tfjob("claimant", gpus=1, queue="root.owner")).finish()
    once.wait("Failed")
    assert len(watcher.pods_ever(once)) == 1


def evict_and_wait(cluster, gang, before, **script):
    cluster.script_pod("a-worker-0", **script)
    return wait_members(gang, 2, without=[before["a-worker-0"]])


@pytest.mark.parametrize(
    "script",
    # A kubelet sets DisruptionTarget only when the node is short, and not for a pod's own limit.
    [{"evict": LOW_ON_MEMORY + OWN_USE}, {"fail": "Evicted", "fail_message": OVER_LIMIT}],
    ids=["memory", "disk"],
)
def test_the_third_eviction_for_a_jobs_own_use_fails_it(cluster, muster, start, script):
    gang, running, _ = start(restart="OnFailure", run_policy={})
    for _ in range(2):
        running = evict_and_wait(cluster, gang, running, **script)
    muster.restart()
    cluster.script_pod("a-worker-0", **script)
    gang.wait("Failed", saying="a-worker-0")


def test_evictions_for_which_a_job_is_not_to_blame_never_fail_it(cluster, start):
    gang, running, _ = start(restart="OnFailure")
    for _ in range(4):
        running = evict_and_wait(cluster, gang, running, evict=LOW_ON_MEMORY)
    assert "retries" not in record(gang)
    gang.finish()
