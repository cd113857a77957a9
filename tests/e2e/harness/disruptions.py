"""Things that happen to nodes and pods, and ways to see what muster made of them."""

import json
import re
import secrets
import time
from datetime import datetime

import pytest

from harness.conformance import evict
from harness.kinds import uids
from harness.manifests import tfjob
from harness.submitted import owner_uid, true_condition
from harness.waiting import eventually, stays
from harness.workloads import live_pods

UNREACHABLE = "node.kubernetes.io/unreachable"
# For a pod's spec. On a silent node, Kubernetes leaves the pod alone until end_toleration().
TOLERANT = {"tolerations": [{"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute"}]}
# Spending even one retry fails such a job.
NO_RETRIES = {"backoffLimit": 0}
# A queue that takes one GPU back at once.
OWED = {
    "resources": {"guaranteed": {"nvidia.com/gpu": 1}},
    "properties": {"preemption.delay": "0s"},
}


def annotated(manifest, annotations):
    manifest["metadata"]["annotations"] |= annotations
    return manifest


def cordon(cluster, node, value=True):
    cluster.patch("Node", node, {"spec": {"unschedulable": value}})


def drain(cluster, node):
    """As `kubectl drain` does, but without waiting for the pods to go."""
    cordon(cluster, node)
    for pod in live_pods(cluster):
        if pod["spec"].get("nodeName") == node:
            evict(cluster, pod["metadata"]["name"])


def shut_down(cluster, node):
    """Gracefully, as on a spot reclaim. Returns once its kubelet has said so."""
    cluster.script_node(node, kubelet="shutdown")
    eventually(lambda: _readiness(cluster, node) == "False", f"{node} to be shutting down")


def kill_node(cluster, node):
    """Returns once Kubernetes has noticed that it is silent."""
    cluster.script_node(node, kubelet="stopped", grace_seconds=0)
    eventually(lambda: _readiness(cluster, node) == "Unknown", f"{node} to be found silent")


def kill_node_unnoticed(cluster, node):
    """Returns after two seconds of silence. The node looks ready until kill_node()."""
    wait_lease_age(cluster, node, 0)
    cluster.script_node(node, kubelet="stopped", grace_seconds=3600)
    wait_lease_age(cluster, node, 2)


def wait_unusable(muster, node):
    """Until muster no longer has it as Ready. It watches nodes and pods apart, in no order."""

    def ready_nodes():
        return [each["name"] for each in muster.get("/api/v1/nodes?state=Ready").json()["items"]]

    eventually(lambda: node not in ready_nodes(), f"muster to see that {node} is unusable")


def end_toleration(cluster, pod_name):
    """Has Kubernetes mark a TOLERANT pod for deletion, now that its node is silent."""
    tolerations = cluster.get("Pod", pod_name)["spec"]["tolerations"]
    for each in tolerations:
        if each["key"] == UNREACHABLE:
            each["tolerationSeconds"] = 0
    cluster.patch("Pod", pod_name, {"spec": {"tolerations": tolerations}})


def revive_node(cluster, node):
    cluster.script_node(node, kubelet=None)
    eventually(lambda: _readiness(cluster, node) == "True", f"{node} to be ready")


def take_out_of_service(cluster, node):
    """With NoExecute, Kubernetes would evict the node's pods once more. It does that by name, and
    so may strike the new pod that has taken the name of one that was deleted by force."""
    taint = {"key": "node.kubernetes.io/out-of-service", "effect": "NoSchedule"}
    patch = [{"op": "add", "path": "/spec/taints/-", "value": taint}]
    cluster.patch("Node", node, patch, content_type="application/json-patch+json")


def delete_node(cluster, node):
    cluster.delete("Node", node)


def wait_lease_age(cluster, node, seconds):
    def is_old():
        lease = cluster.get("Lease", node, "kube-node-lease")
        return lease and age(lease["spec"]["renewTime"]) >= seconds

    eventually(is_old, f"the Lease of {node} to be {seconds} s old")


def age(timestamp):
    return time.time() - datetime.fromisoformat(timestamp).timestamp()


def _readiness(cluster, node):
    conditions = cluster.get("Node", node)["status"]["conditions"]
    return next(each["status"] for each in conditions if each["type"] == "Ready")


def catch_up(cluster):
    """Runs a job with no GPU through root.team. By its end muster has seen what came before."""
    marker = tfjob(f"marker-{secrets.token_hex(3)}", queue="root.team", exit_code=0)
    cluster.submit(marker).wait("Succeeded")


def record(job):
    """The annotation muster/state."""
    return json.loads(job.get()["metadata"].get("annotations", {}).get("muster/state", "{}"))


def job_records(muster, job):
    """The job's records in the log of all of muster's runs."""
    lines = re.findall(r"job record: (.*)\n", muster.log())
    return [each for each in map(json.loads, lines) if each["uid"] == job.uid]


# The rest take a Kubeflow job or a batch Job, as Cluster.submit returns it.


def members(job):
    """Its pods that run and have not been told to stop."""
    pods = live_pods(job.cluster)
    return [p for p in pods if owner_uid(p) == job.uid and p["status"]["phase"] == "Running"]


def ending(job):
    """The condition with which it has ended, or None."""
    conditions = job.conditions()
    found = (true_condition(conditions, name) for name in ("Failed", "Succeeded", "Complete"))
    return next(filter(None, found), None)


def before_its_end(job, condition, what):
    """Like eventually, but fails at once if the job ends."""
    __tracebackhide__ = True

    def reached():
        if end := ending(job):
            pytest.fail(f"{job} is {end['type']} ({end.get('message')}); expected {what}")
        return condition()

    return eventually(reached, what)


def wait_members(job, count, without=()):
    """Returns the members' UIDs by name, once `count` run and none has a UID in `without`."""
    __tracebackhide__ = True

    def running():
        now = uids(members(job))
        return len(now) == count and set(without).isdisjoint(now.values()) and now

    return before_its_end(job, running, f"{job} to run with {count} members, {len(without)} new")


def runs_on(job, before, seconds=1):
    """Fails if the job ends, or its members are not those of `before`."""
    __tracebackhide__ = True

    def undisturbed():
        assert not ending(job), f"{job} has ended: {ending(job)}"
        assert uids(members(job)) == before, f"{job} has other members"
        return True

    stays(undisturbed, seconds=seconds)


def complete(job):
    """Makes the members that run succeed, and waits for the job to."""
    __tracebackhide__ = True
    if job.kind != "Job":
        job.finish()
        return
    for name in uids(members(job)):
        job.cluster.script_pod(name, exit_code=0)
    assert eventually(lambda: ending(job), f"{job} to end")["type"] == "Complete"


def node_of(cluster, pod_name):
    return cluster.get("Pod", pod_name)["spec"]["nodeName"]


def wait_queued(job, reason, saying=""):
    __tracebackhide__ = True

    def queued():
        found = job.condition("Queued")
        return found and found["reason"] == reason and saying in found["message"] and found

    return before_its_end(job, queued, f"{job} to be Queued for {reason}, saying {saying}")


def wait_interrupted(job, *words):
    """Returns the event Interrupted whose message has all the words."""
    __tracebackhide__ = True

    def found():
        events = (event for event in job.events() if event["reason"] == "Interrupted")
        return next((e for e in events if all(word in e["message"] for word in words)), None)

    event = eventually(found, f"the event Interrupted, naming {words}")
    assert event["type"] == "Warning"
    return event


def versions(watcher, job):
    """Every state that the watcher saw a Kubeflow job in."""
    return [item for _, _, item in watcher.history() if item["metadata"]["uid"] == job.uid]
