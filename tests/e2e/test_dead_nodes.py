"""A node stops answering, and its pods stay Terminating for ever."""

import secrets
from contextlib import suppress

import pytest

from harness import GPU, ApiError, eventually, job, queue_file, role, stays, tfjob
from harness.disruptions import (
    NO_RETRIES,
    TOLERANT,
    annotated,
    before_its_end,
    complete,
    delete_node,
    end_toleration,
    ending,
    kill_node,
    kill_node_unnoticed,
    members,
    node_of,
    record,
    revive_node,
    runs_on,
    take_out_of_service,
    wait_interrupted,
    wait_members,
    wait_queued,
    wait_unusable,
)
from harness.manifests import template
from harness.workloads import batch_job, bound, jobs_shown, used, wait_bound

# For a test of what does not wait for it.
PATIENT_MUSTER = ["--replace-timeout=1h"]
IMPATIENT_MUSTER = ["--replace-timeout=1s"]

fencing = pytest.mark.parametrize("fence", [delete_node, take_out_of_service])


def gang_of_two(restart="OnFailure", **options):
    return tfjob("a", 2, gpus=1, queue="root.team", restart=restart, spec=TOLERANT, **options)


def charged(muster):
    return used(muster, "root.team", GPU)


def lose(cluster, muster, name):
    """Kills the pod's node. Returns the pod once Kubernetes has marked it for deletion."""
    node = node_of(cluster, name)
    kill_node(cluster, node)
    # The default toleration leaves muster five minutes for this.
    wait_unusable(muster, node)
    end_toleration(cluster, name)
    return wait_marked(cluster, name)


def wait_marked(cluster, name):
    def marked():
        pod = cluster.get("Pod", name)
        assert pod, f"{name} was deleted by force"
        return "deletionTimestamp" in pod["metadata"] and pod

    return eventually(marked, f"{name} to be marked for deletion")


def is_still_there(cluster, stuck):
    """And so was not deleted by force."""
    metadata = (cluster.get("Pod", stuck["metadata"]["name"]) or {}).get("metadata", {})
    is_same = metadata.get("uid") == stuck["metadata"]["uid"]
    return is_same and metadata["deletionGracePeriodSeconds"] > 0


@pytest.mark.parametrize("policy", ["Never", "ExitCode"])
def test_peers_that_exit_before_a_dead_node_is_noticed_have_not_failed(cluster, muster, policy):
    cluster.add_nodes(3, gpus=1)
    muster.start(queue_file(team={}))
    gang = cluster.submit(gang_of_two(policy, run_policy=NO_RETRIES))
    before = wait_members(gang, 2)
    node = node_of(cluster, "a-worker-1")
    kill_node_unnoticed(cluster, node)
    cluster.script_pod("a-worker-0", exit_code=1)
    stays(lambda: not ending(gang), "the job has not ended", seconds=2)
    muster.restart()
    stays(lambda: not ending(gang), "the job has not ended after a restart")

    kill_node(cluster, node)
    wait_members(gang, 2, without=before.values())
    wait_interrupted(gang, "a-worker-1", node)
    assert "retries" not in record(gang)
    gang.finish()


def test_a_member_runs_again_elsewhere_under_its_old_host_name(cluster, muster, watcher):
    cluster.add_nodes(3, gpus=1)
    # With no quota to spare, the replacement must take over the old pod's.
    muster.start(queue_file(team={"resources": {"max": {GPU: 2}}}), PATIENT_MUSTER)
    gang = cluster.submit(gang_of_two(run_policy=NO_RETRIES))
    before = wait_members(gang, 2)
    stuck = lose(cluster, muster, "a-worker-1")
    node = stuck["spec"]["nodeName"]

    after = wait_members(gang, 2, without=[before["a-worker-1"]])
    assert after.keys() == {"a-worker-0", "a-worker-1-r1"}
    assert after["a-worker-0"] == before["a-worker-0"]
    replacement = cluster.get("Pod", "a-worker-1-r1")
    assert replacement["spec"]["hostname"] == "a-worker-1"
    assert replacement["metadata"]["labels"] == stuck["metadata"]["labels"]
    selector = cluster.get("Service", "a-worker-1")["spec"]["selector"]
    assert selector.items() <= replacement["metadata"]["labels"].items()
    wait_interrupted(gang, "a-worker-1", node, "may still run")
    assert charged(muster) == 2

    muster.restart()
    runs_on(gang, after)
    assert charged(muster) == 2
    assert is_still_there(cluster, stuck)

    revive_node(cluster, node)
    eventually(lambda: not cluster.get("Pod", "a-worker-1"))
    runs_on(gang, after)
    assert charged(muster) == 2
    assert "retries" not in record(gang)
    gang.finish()
    assert len(watcher.pods_ever(gang)) == 3
    eventually(lambda: charged(muster) == 0)


def test_with_no_spare_node_a_gang_gives_its_gpus_back(cluster, muster):
    cluster.add_nodes(2, gpus=1)
    muster.start(queue_file(team={}, other={}), IMPATIENT_MUSTER)
    gang = cluster.submit(gang_of_two())
    before = wait_members(gang, 2)
    stuck = lose(cluster, muster, "a-worker-1")
    gang.wait("Queued")
    cluster.submit(tfjob("rival", gpus=1, queue="root.other")).finish()
    assert jobs_shown(muster)["a"]["state"] == "Waiting"

    cluster.add_nodes(1, gpus=1)
    wait_members(gang, 2, without=before.values())
    assert charged(muster) == 2
    assert is_still_there(cluster, stuck)
    gang.finish()


def check_waits_without_its_room(cluster, muster, gang, stuck):
    wait_queued(gang, "Stopping", saying=stuck["spec"]["nodeName"])
    eventually(lambda: not members(gang), "the other member to be told to stop")
    eventually(lambda: charged(muster) <= 1, "the other member's quota to return")
    muster.restart()
    stays(lambda: not ending(gang) and not members(gang), "the job waits", seconds=2)
    wait_queued(gang, "Stopping", saying=stuck["spec"]["nodeName"])
    assert is_still_there(cluster, stuck)
    cluster.submit(tfjob("rival", 2, gpus=1, queue="root.other")).finish()


@fencing
def test_a_job_that_must_not_run_twice_fails_once_its_node_is_fenced(
    cluster, muster, watcher, fence
):
    cluster.add_nodes(3, gpus=1)
    muster.start(queue_file(team={}, other={}), IMPATIENT_MUSTER)
    gang = cluster.submit(annotated(gang_of_two(), {"muster/on-disruption": "fail"}))
    wait_members(gang, 2)
    stuck = lose(cluster, muster, "a-worker-1")
    check_waits_without_its_room(cluster, muster, gang, stuck)

    fence(cluster, stuck["spec"]["nodeName"])
    message = gang.wait("Failed")["message"]
    assert "a-worker-1" in message
    assert stuck["spec"]["nodeName"] in message
    assert len(watcher.pods_ever(gang)) == 2
    eventually(lambda: charged(muster) == 0)


def add_claim(cluster, mode):
    """Bound to a volume that every node can reach. Returns the pod's fields that mount it."""
    name, size = cluster.namespace, {"storage": "1Gi"}
    shared = {"accessModes": [mode], "storageClassName": ""}
    volume = shared | {"capacity": size, "csi": {"driver": "example.test", "volumeHandle": name}}
    cluster.create({"kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume})
    claim = shared | {"resources": {"requests": size}, "volumeName": name}
    cluster.create({"kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim})

    def is_bound():
        """After a conflict the controller tries again only on a change, or 15 s later."""
        nudge = {"metadata": {"annotations": {"nudge": secrets.token_hex(4)}}}
        cluster.patch("PersistentVolume", name, nudge)
        return cluster.patch("PersistentVolumeClaim", "data", nudge)["status"]["phase"] == "Bound"

    eventually(is_bound)
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def start_with_claim(cluster, muster, mode):
    cluster.add_nodes(3, gpus=1)
    muster.start(queue_file(team={}, other={}), IMPATIENT_MUSTER)
    roles = {
        "Chief": role(gpus=1, restart="OnFailure", spec=TOLERANT | add_claim(cluster, mode)),
        "Worker": role(gpus=1, restart="OnFailure"),
    }
    gang = cluster.submit(job("TFJob", "a", roles, queue="root.team", run_policy=NO_RETRIES))
    return gang, wait_members(gang, 2)


@fencing
def test_a_member_whose_claim_only_one_node_may_mount_waits_for_the_fence(cluster, muster, fence):
    gang, before = start_with_claim(cluster, muster, "ReadWriteOnce")
    stuck = lose(cluster, muster, "a-chief-0")
    check_waits_without_its_room(cluster, muster, gang, stuck)

    fence(cluster, stuck["spec"]["nodeName"])
    wait_members(gang, 2, without=before.values())
    assert "retries" not in record(gang)
    gang.finish()


def test_a_member_whose_claim_many_nodes_may_mount_does_not_wait(cluster, muster):
    gang, before = start_with_claim(cluster, muster, "ReadWriteMany")
    stuck = lose(cluster, muster, "a-chief-0")
    assert "a-chief-0-r1" in wait_members(gang, 2, without=[before["a-chief-0"]])
    assert is_still_there(cluster, stuck)


def test_a_statefulsets_gang_gives_its_room_back_and_waits_for_the_fence(cluster, muster):
    cluster.add_nodes(3, gpus=1)
    muster.start(queue_file(team={}, other={}), IMPATIENT_MUSTER)
    body = template(gpus=1, labels={"app": "set"}, spec=TOLERANT | {"schedulerName": "muster"})
    body["metadata"]["annotations"] = {
        "scheduling.volcano.sh/group-min-member": "2",
        "scheduling.volcano.sh/queue-name": "team",
    }
    spec = {"replicas": 2, "podManagementPolicy": "Parallel", "serviceName": "set"}
    spec |= {"selector": {"matchLabels": {"app": "set"}}, "template": body}
    cluster.create({"kind": "StatefulSet", "metadata": {"name": "set"}, "spec": spec})
    for name in wait_bound(cluster, 2):
        cluster.wait_pod(name, "Running")
    assert [each["kind"] for each in jobs_shown(muster).values()] == ["StatefulSet"]
    assert charged(muster) == 2

    stuck = lose(cluster, muster, "set-1")
    wait_bound(cluster, 0, "app=set")
    cluster.submit(tfjob("rival", 2, gpus=1, queue="root.other")).finish()
    stays(lambda: not bound(cluster, "app=set"))
    assert is_still_there(cluster, stuck)

    take_out_of_service(cluster, stuck["spec"]["nodeName"])
    # As Kubernetes' collector of pods would within 20 s, unless the name has a new pod by now.
    with suppress(ApiError):
        same_pod = {"uid": stuck["metadata"]["uid"]}
        cluster.delete("Pod", "set-1", gracePeriodSeconds=0, preconditions=same_pod)
    wait_bound(cluster, 2, "app=set")
    eventually(lambda: charged(muster) == 2)


def test_a_batch_jobs_stuck_pod_is_marked_failed_so_that_it_is_replaced(cluster, muster, admission):
    cluster.add_nodes(3, gpus=1)
    admission.start(queue_file(team={"resources": {"max": {GPU: 2}}}), PATIENT_MUSTER)
    manifest = batch_job("a", 2, gpus=1, spec=NO_RETRIES | {"completionMode": "Indexed"})
    manifest["spec"]["template"]["spec"] |= TOLERANT
    batch = cluster.submit(manifest)
    lost, kept = sorted(before := wait_members(batch, 2))
    stuck = lose(cluster, muster, lost)

    def is_failed():
        return cluster.get("Pod", lost)["status"]["phase"] == "Failed"

    before_its_end(batch, is_failed, "the stuck pod to be Failed")
    assert wait_members(batch, 2, without=[before[lost]])[kept] == before[kept]
    assert is_still_there(cluster, stuck)
    assert charged(muster) == 2
    complete(batch)
    assert not batch.status().get("failed")


def test_a_deleted_jobs_stuck_pod_is_no_longer_charged(cluster, muster):
    cluster.add_nodes(2, gpus=1)
    muster.start(queue_file(team={}))
    gang = cluster.submit(tfjob("a", 2, gpus=1, queue="root.team", restart="OnFailure"))
    wait_members(gang, 2)
    node = node_of(cluster, "a-worker-1")
    kill_node(cluster, node)
    wait_unusable(muster, node)
    gang.delete()
    stuck = wait_marked(cluster, "a-worker-1")
    eventually(lambda: charged(muster) == 0, "the queue's use to be zero")
    muster.restart()
    stays(lambda: charged(muster) == 0)
    assert is_still_there(cluster, stuck)
