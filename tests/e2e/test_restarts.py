"""Members that fail, are lost, or never get ready."""

import json

from harness import GPU, eventually, job, queue_file, role, stays, tfjob
from harness.kinds import uids


def retries(submitted):
    text = submitted.get()["metadata"].get("annotations", {}).get("muster/state", "{}")
    return json.loads(text).get("retries", 0)


def replaced(submitted, before, count):
    """Waits until `count` pods have been replaced and all run. Returns their names."""

    def changed():
        now = uids(submitted.pods(phase="Running"))
        names = {name for name in now if now[name] != before[name]}
        return now.keys() == before.keys() and len(names) == count and names

    return eventually(changed, f"{count} pods of {submitted} to be replaced")


def test_the_retry_count_survives_a_restart_of_muster(cluster, muster, watcher):
    cluster.add_nodes(1)
    muster.start()
    failing = cluster.submit(tfjob("a", restart="ExitCode", run_policy={"backoffLimit": 2}))
    for _ in range(2):
        before = uids(failing.wait_pods(1))
        failing.end_pods(137)
        replaced(failing, before, 1)
        muster.restart()
    failing.end_pods(137)
    failing.wait("Failed", saying="backoff limit of 2")
    assert len(watcher.pods_ever(failing)) == 3
    states = [item for kind, _, item in watcher.history() if kind == "TFJob" and "status" in item]
    assert "Restarting" in {item["status"]["conditions"][-1]["type"] for item in states}


def test_a_failure_is_counted_once_if_muster_dies_before_replacing_the_pod(cluster, muster, proxy):
    cluster.add_nodes(1)
    muster.start(via=proxy)
    failing = cluster.submit(tfjob("a", restart="ExitCode", run_policy={"backoffLimit": 1}))
    before = uids(failing.wait_pods(1))
    deletion = proxy.hold("DELETE .*/pods/a-worker-0")
    failing.end_pods(137)
    deletion.wait_hits()
    muster.kill()
    deletion.lift()
    muster.restart()
    replaced(failing, before, 1)
    failing.wait("Running")
    assert retries(failing) == 1


def test_restarts_by_the_kubelet_count_against_the_limit(cluster, muster):
    cluster.add_nodes(1)
    muster.start()
    for policy in ("OnFailure", "Always"):
        manifest = tfjob(
            policy.lower(), restart=policy, exit_code=1, run_policy={"backoffLimit": 1}
        )
        cluster.submit(manifest).wait("Failed", saying="backoff limit of 1")


def test_under_never_a_failed_pod_fails_the_job(cluster, muster):
    cluster.add_nodes(1)
    muster.start()
    crashed = cluster.submit(tfjob("crashed", 2))
    crashed.wait_pods(2)
    crashed.wait("Running")
    cluster.script_pod("crashed-worker-1", exit_code=3)
    crashed.wait("Failed", saying="pod crashed-worker-1 on node-0 exited with code 3")
    assert crashed.status()["replicaStatuses"] == {"Worker": {"failed": 1}}


def test_a_pod_that_its_kubelet_rejects_costs_no_retry(cluster, muster):
    cluster.add_nodes(2)
    muster.start()
    manifest = tfjob("a", waiting="ContainerCreating", run_policy={"backoffLimit": 0})
    rejected = cluster.submit(manifest)
    first_node = eventually(rejected.placement)["a-worker-0"]
    cluster.script_pod("a-worker-0", fail="OutOfcpu")
    eventually(lambda: rejected.placement().get("a-worker-0", first_node) != first_node)
    cluster.script_pod("a-worker-0", waiting=None)
    rejected.finish()


def test_a_replaced_member_keeps_its_claim_against_a_waiting_job(cluster, muster, watcher):
    cluster.add_node("node", gpus=4)
    muster.start(queue_file(team={"resources": {"max": {GPU: 2}}}))
    running = cluster.submit(tfjob("a", 2, gpus=1, restart="ExitCode", queue="root.team"))
    before = uids(running.wait_pods(2))
    rival = cluster.submit(tfjob("rival", gpus=1, queue="root.team"))
    rival.wait("Queued")
    cluster.script_pod("a-worker-1", exit_code=137)
    assert replaced(running, before, 1) == {"a-worker-1"}
    assert watcher.pods_ever(rival) == []


def test_a_member_of_a_lost_node_moves_or_the_job_goes_back_to_the_queue(cluster, muster):
    cluster.add_nodes(3, gpus=1)
    muster.start(flags=["--replace-timeout", "1s"])
    running = cluster.submit(tfjob("a", 2, gpus=1, restart="OnFailure"))
    before = uids(running.wait_pods(2))
    running.wait("Running")
    cluster.delete("Node", running.placement()["a-worker-1"])
    assert replaced(running, before, 1) == {"a-worker-1"}

    cluster.delete("Node", running.placement()["a-worker-1"])
    running.wait("Queued")
    running.wait_pods(0, phase=None)
    cluster.add_nodes(1, gpus=1)
    running.wait("Running")
    assert retries(running) == 0


def test_a_node_may_be_seen_to_go_before_its_pod_is_seen_bound(cluster, muster, api, proxy):
    cluster.add_nodes(2)
    late = proxy.hold(r"GET /api/v1/pods\?.*watch=")
    proxy.fail("DELETE .*/pods/", times=1)
    muster.start(via=proxy)
    running = cluster.submit(tfjob("a", restart="OnFailure"))
    before = uids(running.wait_pods(1))
    cluster.delete("Node", running.placement()["a-worker-0"])
    eventually(lambda: api.get("nodes")["total"] == 1)
    late.lift()
    replaced(running, before, 1)
    eventually(lambda: any("lost with its node" in e["message"] for e in running.events()))


def test_a_pod_on_a_silent_node_is_forced_out_only_once_that_is_out_of_service(cluster, muster):
    cluster.add_nodes(2, gpus=1)
    muster.start()
    running = cluster.submit(tfjob("a", gpus=1, restart="OnFailure"))
    before = uids(running.wait_pods(1))
    node = running.placement()["a-worker-0"]
    cluster.script_node(node, kubelet="stopped")
    running.wait("Running")
    cluster.delete("Pod", "a-worker-0")
    running.wait("Restarting")
    stays(lambda: uids(running.pods()) == before)
    # For this effect Kubernetes evicts by name, so the replacement may have to be replaced too.
    taint = {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}
    cluster.patch("Node", node, {"spec": {"taints": [taint]}})
    replaced(running, before, 1)


def test_a_gang_that_is_not_ready_in_time_is_requeued_and_avoids_the_node(cluster, muster, watcher):
    cluster.add_nodes(3, gpus=1)
    muster.start(flags=["--ready-timeout", "6s"])
    roles = {"PS": role(), "Worker": role(gpus=1, waiting="ImagePullBackOff")}
    stuck = cluster.submit(job("TFJob", "a", roles))
    node = eventually(lambda: stuck.placement().get("a-worker-0"))
    fixed = {"metadata": {"annotations": {"muster/sandbox-waiting": None}}}
    stuck.patch({"spec": {"tfReplicaSpecs": {"Worker": {"template": fixed}}}})
    stuck.wait("Running")
    assert stuck.placement()["a-worker-0"] != node
    jobs = [item for kind, _, item in watcher.history() if kind == "TFJob" and "status" in item]
    last = [item["status"]["conditions"][-1] for item in jobs]
    said = next(c["message"] for c in last if c["type"] == "Queued")
    assert (
        f"not ready within 6s: pod a-worker-0 on {node} has not started (ImagePullBackOff" in said
    )


def test_a_whole_gang_restarts_counts_once_and_keeps_its_room(cluster, muster, watcher):
    cluster.add_node("node", gpus=3)
    muster.start()
    roles, whole = {"Worker": role(3, gpus=1, restart="OnFailure")}, {"muster/restart": "gang"}
    gang = cluster.submit(
        job("JAXJob", "a", roles, annotations=whole, run_policy={"backoffLimit": 1})
    )
    before = uids(gang.wait_pods(3))
    rival = cluster.submit(tfjob("rival", gpus=1))
    rival.wait("Queued")
    muster.kill()
    for name in ("a-worker-1", "a-worker-2"):
        cluster.script_pod(name, exit_code=1)
        cluster.wait_pod(name, "Failed")
    muster.restart()
    replaced(gang, before, 3)
    gang.wait("Running")
    assert retries(gang) == 1
    assert watcher.pods_ever(rival) == []

    cluster.script_pod("a-worker-0", exit_code=1)
    gang.wait("Failed", saying="backoff limit of 1")
    rival.wait("Running")


def test_workers_wait_for_a_late_master_without_failing(cluster, muster):
    cluster.add_nodes(1)
    muster.start()
    roles = {
        "Master": role(restart="Never", waiting="ContainerCreating"),
        "Worker": role(restart="Never"),
    }
    late = cluster.submit(job("PyTorchJob", "a", roles, run_policy={"backoffLimit": 0}))
    eventually(lambda: len(late.placement()) == 2)
    (waiter,) = late.pods("Worker")[0]["spec"]["initContainers"]
    assert waiter["command"][-1].startswith("until getent hosts a-master-0 ")
    late.wait("Admitted")
    assert late.state() == "Admitted"
    cluster.script_pod("a-master-0", waiting=None)
    late.finish()
