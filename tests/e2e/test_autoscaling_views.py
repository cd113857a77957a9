"""What people see of a scale-up, and what a hand-back removes. No autoscaler runs here."""

import json
import os
import subprocess

import pytest

from harness import eventually, queue_file, run_muster, tfjob
from harness.api import job_path
from harness.manifests import pod
from harness.workloads import why
from sandbox.layout import DEPLOY

GUARD = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
KARPENTERS_GUARD = "karpenter.sh/do-not-disrupt"


def placeholders(cluster):
    return cluster.list("Pod", "muster-system", labels="muster/scale-up")


@pytest.fixture
def asking(cluster, muster):
    """A job that has asked for nodes through placeholders."""
    queues = queue_file(team={"properties": {"autoscale.delay": "0s"}})
    muster.start(queues, flags=["--autoscaler=placeholders"])
    job = cluster.submit(tfjob("train", 2, gpus=8, queue="root.team"))
    try:
        yield job
    finally:
        job.delete()
        eventually(lambda: not placeholders(cluster), "the placeholders to go")


def doctors_finding(cluster):
    flags = ("--kubeconfig", cluster.kubeconfig, "--probe-timeout=0", "-ojson")
    findings = json.loads(run_muster("doctor", *flags).stdout)
    (message,) = [each["message"] for each in findings if each["check"] == "autoscaler"]
    return message


def test_a_scale_up_is_shown_everywhere(cluster, muster, api, asking):
    api.job(asking, reason="Provisioning")
    eventually(lambda: "answer" in api.get(job_path(asking))["scaleUp"], "its progress")
    (listed,) = api.get("jobs?reason=Provisioning")["items"]
    asked = listed["scaleUp"]
    assert asked.items() >= {"state": "Asking", "members": 2, "gpus": 16, "newNodes": 0}.items()
    labels = {each["metadata"]["labels"]["muster/scale-up"] for each in placeholders(cluster)}
    assert labels == {asked["name"]}

    said = why(cluster, muster, "tfjob/train")
    assert all(each in said for each in (asked["name"], asked["answer"], asked["deadline"]))
    assert api.get("overview")["autoscaler"]["way"] == "placeholders"
    assert api.metrics().items() >= {
        ('muster_autoscaler{way="placeholders"}', 1),
        ('muster_scale_up_gpus{queue="root.team"}', 16),
    }
    eventually(lambda: "through placeholder pods" in doctors_finding(cluster))

    cluster.add_node("going")
    cluster.kubectl("taint", "node", "going", "ToBeDeletedByClusterAutoscaler:NoSchedule")
    eventually(lambda: api.names("nodes?state=Leaving") == ["going"])


def test_handing_back_removes_only_what_muster_left(cluster):
    guards = {GUARD: "true", KARPENTERS_GUARD: "true"}
    for name, kept in (("both", ",".join(guards)), ("one", GUARD), ("none", "")):
        cluster.add_node(name, labels={"full.muster/muster-0": "true"})
        cluster.patch("Node", name, {"metadata": {"annotations": guards | {"muster/kept": kept}}})
    consumed, waiting = "muster-" + 16 * "a", "muster-" + 16 * "b"
    consumer = pod("consumer", scheduler="none")
    consumer["metadata"]["annotations"] = {
        "autoscaling.x-k8s.io/consume-provisioning-request": consumed
    }
    placeholder = pod("placeholder", scheduler="none")
    placeholder["metadata"]["labels"] = {"muster/scale-up": waiting}
    for each in (consumer, placeholder):
        cluster.create(each)
    for name in (consumed, waiting):
        metadata = {"name": name, "labels": {"muster/scale-up": name}}
        template = {"spec": consumer["spec"]}
        cluster.create({"kind": "PodTemplate", "metadata": metadata, "template": template})

    variables = {"PATH": f"{cluster.sandbox.layout.bin}:{os.environ['PATH']}"}
    variables |= {"KUBECONFIG": cluster.kubeconfig, "HOME": cluster.kubeconfig.parent}
    eventually(lambda: subprocess.call([DEPLOY / "hand-back.sh"], env=variables) == 0)

    def marks(name):
        metadata = cluster.get("Node", name)["metadata"]
        keys = metadata["annotations"].keys() | metadata["labels"].keys()
        return keys & {*guards, "muster/kept", "full.muster/muster-0"}

    assert [marks(name) for name in ("both", "one", "none")] == [
        set(),
        {KARPENTERS_GUARD},
        {*guards},
    ]
    left = [*cluster.list("Pod"), *cluster.list("PodTemplate")]
    assert [each["metadata"]["name"] for each in left] == ["consumer", consumed]
