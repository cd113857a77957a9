"""The stand-in kubelets, on which every other test relies."""

import math
import time
from datetime import datetime

import pytest

from harness import eventually, pod, stays
from harness.conformance import KubeletCases
from harness.devices import add_device_node, allocated, allocation, claim, claiming, gpus
from sandbox.kubelet.node import HEARTBEAT_SECONDS
from sandbox.nodes import GPU, node


@pytest.fixture(autouse=True)
def one_node(cluster):
    cluster.add_node("a")


class StandIn:
    def __init__(self, cluster):
        self.name = cluster.add_node("gpu", gpus=4, taints=[{"key": GPU, "effect": "NoSchedule"}])
        self._cluster = cluster
        eventually(lambda: cluster.get("Lease", self.name, "kube-node-lease"))

    def shut_down(self):
        self._cluster.script_node(self.name, kubelet="shutdown")

    def disconnect(self):
        self._cluster.script_node(self.name, kubelet="stopped", grace_seconds=0.5)

    def boot(self):
        self._cluster.script_node(self.name, kubelet=None)

    reconnect = boot


class TestLikeARealKubelet(KubeletCases):
    """`./run test node` runs the same cases on a real one."""

    @pytest.fixture
    def machine(self, cluster):
        return StandIn(cluster)


def container_status(pod):
    return pod["status"]["containerStatuses"][0]


@pytest.mark.parametrize(("code", "phase"), [(0, "Succeeded"), (3, "Failed")])
def test_a_pod_ends_as_its_annotations_say_and_keeps_its_log(cluster, code, phase):
    cluster.create(pod("p", command=["train", "--fast"], run_seconds=0.1, exit_code=code))
    ended = cluster.wait_pod("p", phase)
    assert container_status(ended)["state"]["terminated"]["exitCode"] == code
    assert "command: train --fast" in cluster.kubectl("logs", "p")


def test_on_failure_restarts_the_container_in_place(cluster):
    cluster.create(pod("p", exit_code="1,0", spec={"restartPolicy": "OnFailure"}))
    assert container_status(cluster.wait_pod("p", "Succeeded"))["restartCount"] == 1
    assert "exit code 1" in cluster.kubectl("logs", "--previous", "p")


def test_a_deadline_stops_a_pod_but_keeps_it(cluster):
    cluster.run_pod(pod("p"))
    cluster.patch("Pod", "p", {"spec": {"activeDeadlineSeconds": 1}})
    assert cluster.wait_pod("p", "Failed")["status"]["reason"] == "DeadlineExceeded"


def test_a_pod_can_fail_with_no_exit_code(cluster):
    cluster.run_pod(pod("p"))
    cluster.script_pod("p", fail="Evicted")
    status = cluster.wait_pod("p", "Failed")["status"]
    assert status["reason"] == "Evicted"
    assert "containerStatuses" not in status


def test_a_pod_can_be_evicted_for_its_nodes_sake_or_for_its_own_limit(cluster):
    for name in ("pressed", "limited"):
        cluster.run_pod(pod(name))
    cluster.script_pod("pressed", evict="The node is low")
    cluster.script_pod("limited", fail="Evicted", fail_message="It exceeds its limit")

    def ending(name):
        status = cluster.wait_pod(name, "Failed")["status"]
        marks = [c for c in status["conditions"] if c["type"] == "DisruptionTarget"]
        return status["reason"], status["message"], [(c["reason"], c["message"]) for c in marks]

    mark = ("TerminationByKubelet", "The node is low")
    assert ending("pressed") == ("Evicted", "The node is low", [mark])
    assert ending("limited") == ("Evicted", "It exceeds its limit", [])


def test_a_node_can_make_every_pod_exit(cluster):
    cluster.run_pod(pod("early", run_seconds=3600))
    cluster.script_node("a", exit_code=7)
    cluster.wait_pod("early", "Failed")
    cluster.create(pod("late", exit_code=0))
    for name in ("early", "late"):
        ended = cluster.wait_pod(name, "Failed")
        assert container_status(ended)["state"]["terminated"]["exitCode"] == 7


def test_a_nodes_heartbeat_has_the_pace_that_it_is_given(cluster):
    def renewal():
        lease = cluster.get("Lease", "a", "kube-node-lease")
        return lease and datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp()

    cluster.script_node("a", heartbeat_seconds=3600)
    eventually(lambda: time.time() - (renewal() or math.inf) > 2)
    last = renewal()
    cluster.script_node("a", heartbeat_seconds=0.2)
    eventually(lambda: renewal() > last)
    resumed = renewal()
    eventually(lambda: renewal() > resumed)
    assert renewal() - resumed < HEARTBEAT_SECONDS


def test_a_pod_waits_for_its_image_until_told_otherwise(cluster):
    cluster.create(pod("p", waiting="ImagePullBackOff"))
    eventually(lambda: "ImagePullBackOff" in cluster.kubectl("get", "pod", "p"))
    cluster.script_pod("p", waiting=None)
    cluster.wait_pod("p", "Running")


def test_a_deletion_finishes_only_while_the_kubelet_runs(cluster):
    silent = node("b")
    silent["metadata"]["annotations"] = {"muster/sandbox-kubelet": "stopped"}
    cluster.create(silent)
    cluster.create(pod("p", node="b"))
    cluster.delete("Pod", "p")
    stays(lambda: cluster.get("Pod", "p"))
    cluster.patch("Node", "b", {"metadata": {"annotations": None}})
    eventually(lambda: not cluster.get("Pod", "p"))


def test_a_node_can_refuse_every_pod(cluster):
    cluster.script_node("a", refuse="UnexpectedAdmissionError")
    cluster.create(pod("p"))
    assert cluster.wait_pod("p", "Failed")["status"]["reason"] == "UnexpectedAdmissionError"


def test_init_containers_and_sidecars_count_toward_a_pods_room(cluster):
    def init(name, cpu, **fields):
        return {"name": name, "image": "i", "resources": {"requests": {"cpu": cpu}}, **fields}

    sidecar = init("sidecar", "6", restartPolicy="Always")
    large = [sidecar, init("setup", "10001m")]
    cluster.create(pod("large", node="a", cpu=1, spec={"initContainers": large}))
    assert "requested: 16001, used: 0" in cluster.wait_pod("large", "Failed")["status"]["message"]
    cluster.run_pod(pod("fits", node="a", cpu=10, spec={"initContainers": large[::-1]}))


def test_a_pod_starts_only_once_its_claim_is_reserved_for_it(cluster):
    cluster.require(34, "dynamic resource allocation")
    holder = add_device_node(cluster, "b", gpus("b", 1))
    cluster.create(claim("gpu"))
    cluster.create(pod("p", node="b", spec=claiming(shared=["gpu"])))
    eventually(lambda: "ContainerCreating" in str(cluster.get("Pod", "p")["status"]))
    # Kubernetes reserves an allocated claim for a pod that is already bound.
    status = {"status": allocation(holder, ["gpu-0"])}
    cluster.patch("ResourceClaim", "gpu", status, subresource="status")
    cluster.wait_pod("p", "Running")


def test_a_dra_node_runs_plain_gpu_pods_and_takes_its_slices_with_it(cluster):
    cluster.require(34, "dynamic resource allocation")
    cluster.add_node("b", dra_gpus=2)
    assert GPU not in cluster.get("Node", "b")["status"]["allocatable"]
    cluster.run_pod(pod("p", gpus=2))
    assert list(allocated(cluster).values()) == [["b/gpu-0", "b/gpu-1"]]
    cluster.delete("Node", "b")
    eventually(lambda: not cluster.list("ResourceSlice"))
