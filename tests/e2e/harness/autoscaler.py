"""A node autoscaler that acts only when a test tells it to, and what muster makes for one."""

import json
from collections import Counter

from harness.manifests import queue_file
from harness.waiting import eventually
from harness.watcher import requests
from harness.workloads import add_crd
from sandbox.nodes import GPU

REQUESTS, PLACEHOLDERS = WAYS = ("requests", "placeholders")
HOME = "muster-system"
NODE_GPUS = 8
SCALE_UP = "muster/scale-up"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
NODE_GUARDS = {"cluster-autoscaler.kubernetes.io/scale-down-disabled", DO_NOT_DISRUPT}

_GROUP = "autoscaling.x-k8s.io"
_STATUS = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
_MADE = {
    "ProvisioningRequest": (f"/apis/{_GROUP}/v1", "provisioningrequests"),
    "PodTemplate": ("/api/v1", "podtemplates"),
    "Pod": ("/api/v1", "pods"),
    "ResourceClaimTemplate": ("/apis/resource.k8s.io/v1", "resourceclaimtemplates"),
}


def buying_queues(most_gpus=32, **others):
    """root.team asks for nodes at once."""
    team = {"resources": {"max": {GPU: most_gpus}}, "properties": {"autoscale.delay": "0s"}}
    return queue_file(team=team, **others)


def made(cluster, kind):
    """The objects of that kind that muster has made for scale-ups, in any namespace."""
    prefix, plural = _MADE[kind]
    return (cluster.api.find(f"{prefix}/{plural}?labelSelector={SCALE_UP}") or {}).get("items", [])


def _path(kind, item):
    (prefix, plural), metadata = _MADE[kind], item["metadata"]
    return f"{prefix}/namespaces/{metadata['namespace']}/{plural}/{metadata['name']}"


def uids_made(cluster):
    return {item["metadata"]["uid"] for kind in _MADE for item in made(cluster, kind)}


def remove_made(cluster):
    for kind in _MADE:
        for item in made(cluster, kind):
            cluster.api.delete(_path(kind, item))


def kept_nodes(cluster):
    """The names of those that neither autoscaler would remove."""
    nodes = (node["metadata"] for node in cluster.list("Node"))
    return {node["name"] for node in nodes if node.get("annotations", {}).keys() >= NODE_GUARDS}


def wait_kept(cluster, names):
    __tracebackhide__ = True
    eventually(lambda: kept_nodes(cluster) == set(names), f"only {names} to be kept")


def _has_marks(node):
    keys = {*node["metadata"].get("annotations", {}), *node["metadata"].get("labels", {})}
    return any(k in (*NODE_GUARDS, "muster/kept") or k.startswith("full.muster/") for k in keys)


def wait_nothing_left(cluster):
    __tracebackhide__ = True
    eventually(lambda: not uids_made(cluster), "the objects of scale-ups to go")
    eventually(lambda: not any(map(_has_marks, cluster.list("Node"))), "the nodes' marks to go")


def wait_stored(job, field="scaleUpAt"):
    """Until a restart would find that in the job's record."""

    def state():
        return json.loads(job.get()["metadata"].get("annotations", {}).get("muster/state", "{}"))

    eventually(lambda: state().get(field), f"the {field} of {job} to be stored")


def _is_unschedulable(pod):
    return any(
        each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", [])
    )


class ScriptedAutoscaler:
    """Passes for a Cluster Autoscaler with one pool. It counts nothing but GPUs."""

    def __init__(self, cluster, muster):
        self.bought = 0
        self._coming = 0
        self._events = 0
        self._cluster = cluster
        self._muster = muster
        self._way = None

    def install(self, way):
        """Before muster starts, which looks for an autoscaler only once a minute."""
        self._way = way
        self._cluster.create({"kind": "ConfigMap", "metadata": _STATUS})
        if way == REQUESTS:
            add_crd(self._cluster, _GROUP, "v1", "ProvisioningRequest")

    def demand(self):
        """A pod for each that it is asked to make room for."""
        pods = [pod for pod in made(self._cluster, "Pod") if _is_unschedulable(pod)]
        for request in made(self._cluster, "ProvisioningRequest"):
            for each in request["spec"]["podSets"]:
                name, namespace = each["podTemplateRef"]["name"], request["metadata"]["namespace"]
                template = self._cluster.get("PodTemplate", name, namespace)
                pods += [template["template"]] * each["count"] if template else []
        return pods

    def wait_demand(self, count):
        __tracebackhide__ = True

        def counted():
            pods = self.demand()
            return len(pods) == count and pods

        pods = eventually(counted, f"a demand for {count} pods")
        assert bool(made(self._cluster, "ProvisioningRequest")) == (self._way == REQUESTS)
        return pods

    def buy(self):
        """Orders nodes for the pods that fit on none that is there or coming. Returns how many."""
        room, before = self._free_gpus() + [NODE_GPUS] * self._coming, self.bought
        for gpus in (requests(pod)[GPU] for pod in self.demand()):
            if max(room, default=0) < gpus:
                room.append(NODE_GPUS)
                self._coming += 1
                self.bought += 1
            room[room.index(max(room))] -= gpus
        return self.bought - before

    def deliver(self, count, **shape):
        """Nodes that were bought join the cluster. Returns their names."""
        assert count <= self._coming
        self._coming -= count
        return self._cluster.add_nodes(count, gpus=NODE_GPUS, **shape)

    def promise(self, message):
        self._answer("Provisioned", "True", "TriggeredScaleUp", message)

    def refuse(self, message):
        self._answer("Provisioned", "False", "NotTriggerScaleUp", message)

    def run_out(self, message):
        """The nodes that are still to come never will."""
        self._coming = 0
        self._answer("Failed", "True", "NotTriggerScaleUp", message)

    def set_condition(self, name, status, message, **fields):
        """On the one ProvisioningRequest, which is also accepted."""
        (request,) = made(self._cluster, "ProvisioningRequest")
        condition = {"type": name, "status": status, "reason": "Scripted", "message": message}
        fields["conditions"] = [{"type": "Accepted", "status": "True"}, condition]
        self._cluster.api.patch(
            f"{_path('ProvisioningRequest', request)}/status", {"status": fields}
        )

    def _answer(self, condition, status, reason, message):
        if self._way == REQUESTS:
            self.set_condition(condition, status, message)
            return
        pod = made(self._cluster, "Pod")[-1]["metadata"]
        self._events += 1
        about = {"kind": "Pod"} | {key: pod[key] for key in ("namespace", "name", "uid")}
        event = {"kind": "Event", "involvedObject": about, "reason": reason, "message": message}
        event["metadata"] = {"namespace": HOME, "name": f"{pod['name']}.{self._events}"}
        self._cluster.create(event)

    def _free_gpus(self):
        used = Counter()
        for pod in self._cluster.list("Pod", "*", fields="status.phase!=Succeeded"):
            used[pod["spec"].get("nodeName")] += requests(pod)[GPU]
        nodes = self._cluster.list("Node")
        return [int(n["status"]["allocatable"][GPU]) - used[n["metadata"]["name"]] for n in nodes]

    def close(self):
        """muster stops first, or it would make its objects again. The cluster's own cleaning takes
        the status and the Events."""
        try:
            self._muster.stop()
        finally:
            remove_made(self._cluster)
            if self._way == REQUESTS:
                self._cluster.remove_crd(_GROUP, "v1", "provisioningrequests")
