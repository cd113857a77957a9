"""The stand-in kubelets, on which every other test relies."""

import itertools

import pytest

from harness import eventually, pod, stays
from harness.conformance import KubeletCases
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
    # The kubelets have seen that once they refuse a pod.
    names = (f"probe-{i}" for i in itertools.count())

    def is_refused():
        name = cluster.create(pod(next(names), exit_code=0))["metadata"]["name"]
        eventually(lambda: cluster.get("Pod", name)["status"]["phase"] in ("Succeeded", "Failed"))
        return cluster.get("Pod", name)["status"].get("reason") == "UnexpectedAdmissionError"

    eventually(is_refused)


def test_init_containers_and_sidecars_count_toward_a_pods_room(cluster):
    def init(name, cpu, **fields):
        return {"name": name, "image": "i", "resources": {"requests": {"cpu": cpu}}, **fields}

    sidecar = init("sidecar", "6", restartPolicy="Always")
    large = [sidecar, init("setup", "10001m")]
    cluster.create(pod("large", node="a", cpu=1, spec={"initContainers": large}))
    assert "requested: 16001, used: 0" in cluster.wait_pod("large", "Failed")["status"]["message"]
    cluster.run_pod(pod("fits", node="a", cpu=10, spec={"initContainers": large[::-1]}))
