"""What counts as a job's own failure, and ends that Kubernetes gets in the way of."""

import re

import pytest

from harness import eventually, job, role, stays, tfjob
from harness.disruptions import (
    annotated,
    before_its_end,
    catch_up,
    ending,
    members,
    node_of,
    record,
    runs_on,
    wait_lease_age,
    wait_members,
)

INIT = {"initContainers": [{"name": "init", "image": "example.test/init:1"}]}


@pytest.fixture(autouse=True)
def started(cluster, muster):
    cluster.add_nodes(2, gpus=1)
    muster.start()


def test_a_failure_is_final_once_every_members_node_has_been_heard_from(cluster):
    gang = cluster.submit(tfjob("a", 2, gpus=1))
    wait_members(gang, 2)
    quiet = node_of(cluster, "a-worker-1")
    cluster.script_node(quiet, heartbeat_seconds=3600)
    wait_lease_age(cluster, quiet, 2)
    cluster.script_pod("a-worker-0", exit_code=3)
    stays(lambda: not ending(gang), "the job has not ended", seconds=2)
    cluster.script_node(quiet, heartbeat_seconds=1)
    assert re.search("a-worker-0 .* code 3", gang.wait("Failed")["message"])


def test_a_sidecars_restart_does_not_restart_the_gang(cluster, watcher):
    logs = {"name": "logs", "image": "example.test/logs:1", "restartPolicy": "Always"}
    manifest = tfjob("a", 2, gpus=1, restart="OnFailure", spec={"initContainers": [logs]})
    gang = cluster.submit(annotated(manifest, {"muster/restart": "gang"}))
    before = wait_members(gang, 2)
    cluster.script_pod("a-worker-1", containers="logs", exit_code="1,never")

    def has_restarted():
        statuses = (pod["status"] for pod in watcher.pods_ever(gang))
        return any(c["restartCount"] for s in statuses for c in s.get("initContainerStatuses", []))

    eventually(has_restarted)
    catch_up(cluster)
    runs_on(gang, before, seconds=2)
    assert "retries" not in record(gang)


def test_an_init_container_that_fails_once_is_retried_under_exit_code(cluster):
    retried = cluster.submit(tfjob("a", restart="ExitCode", spec=INIT, containers="init"))
    eventually(retried.placement)
    first = retried.pods()[0]["metadata"]["uid"]
    cluster.script_pod("a-worker-0", exit_code=1)

    def is_replaced():
        return any(pod["metadata"]["uid"] != first for pod in retried.pods())

    before_its_end(retried, is_replaced, "a second pod")
    cluster.script_pod("a-worker-0", exit_code=0)
    retried.wait("Running")
    assert record(retried)["retries"] == 1
    cluster.script_pod("a-worker-0", containers=None)
    retried.wait("Succeeded")


def test_an_init_container_that_always_fails_uses_up_the_retries(cluster, watcher):
    script = {"containers": "init", "exit_code": 1}
    manifest = tfjob("a", restart="ExitCode", spec=INIT, run_policy={"backoffLimit": 1}, **script)
    failing = cluster.submit(manifest)
    failing.wait("Failed", saying="backoff limit of 1")
    assert len(watcher.pods_ever(failing)) == 2


def test_a_parameter_server_stops_though_a_quota_refuses_it_a_deadline(cluster):
    spec = {"hard": {"pods": "0"}, "scopes": ["Terminating"]}
    cluster.create({"kind": "ResourceQuota", "metadata": {"name": "full"}, "spec": spec})
    eventually(lambda: cluster.get("ResourceQuota", "full")["status"].get("used"))
    training = cluster.submit(job("TFJob", "a", {"PS": role(gpus=1), "Worker": role(gpus=1)}))
    wait_members(training, 2)
    training.end_pods(role="Worker")
    training.wait("Succeeded")
    eventually(lambda: not members(training), "the parameter server to stop")
    cluster.submit(tfjob("next", 2, gpus=1)).wait("Running")


def test_a_tfjob_is_refused_if_no_container_could_be_given_its_tf_config(cluster):
    cluster.submit(tfjob("large", 2500, gpus=1)).wait("Queued")
    too_large = cluster.submit(tfjob("too-large", 5000, gpus=1))
    failed = too_large.wait("Failed", saying="TF_CONFIG")
    assert failed["reason"] == "TFJobFailedValidation"
    assert re.search(r"\d (bytes|KiB)", failed["message"])
