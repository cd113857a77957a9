"""Users who have only Kubernetes' `edit` role, and the workloads that they can make."""

from contextlib import suppress

from harness.manifests import queue_file, template
from harness.waiting import eventually
from harness.workloads import live_pods
from sandbox.api import ApiError
from sandbox.nodes import GPU


class Tenant:
    """`name` may be a service account's, in full."""

    def __init__(self, cluster, name, role="edit"):
        self.name = name
        self._cluster = cluster
        self.api = cluster.sandbox.layout.api(cluster.sandbox.settings.ports["kube-apiserver"])
        self.api.headers |= {"Impersonate-User": name}
        binding = {"kind": "RoleBinding", "metadata": {"generateName": "tenant-"}}
        binding["roleRef"] = {"kind": "ClusterRole", "name": role}
        cluster.create(binding | {"subjects": [{"kind": "User", "name": name}]})
        eventually(self._is_allowed)

    def _is_allowed(self):
        with suppress(ApiError):
            return self.api.get(self._cluster.path("TFJob"))
        return None

    def create(self, manifest):
        return self.api.post(self._cluster.path(manifest["kind"]), manifest)

    def patch(self, kind, name, patch):
        return self.api.patch(self._cluster.path(kind, name), patch)


def namespace_queue(cluster, others=None, **fields):
    """A queue file in which what names no queue goes to the test's namespace's, with `fields`."""
    file = queue_file(**{cluster.namespace: fields}, **(others or {}))
    rules = [{"name": "provided"}, {"name": "tag", "value": "namespace"}]
    file["partitions"][0]["placementrules"] = rules
    return file


def user_limit(gpus, users=("*",)):
    return {"limit": "each", "users": list(users), "maxresources": {GPU: gpus}}


def replicated(kind, name, replicas=1, *, queue=None, **options):
    """A Deployment or the like, whose pods have the label app=NAME. `queue` is on itself only."""
    body = template(**options)
    body["metadata"]["labels"] |= {"app": name}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": body}
    spec |= {} if kind == "DaemonSet" else {"replicas": replicas}
    if kind == "StatefulSet":
        spec |= {"serviceName": name, "podManagementPolicy": "Parallel"}
    if kind == "ReplicationController":
        spec["selector"] = {"app": name}
    labels = {"muster/queue": queue} if queue else {}
    return {"kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec}


def owned_by(owner, manifest):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    manifest["metadata"]["ownerReferences"] = [reference]
    return manifest


def gpus_of(pod):
    limits = (each["resources"].get("limits", {}) for each in pod["spec"]["containers"])
    return sum(int(each.get(GPU, 0)) for each in limits)


def gpus_bound(cluster, labels=""):
    return sum(gpus_of(pod) for pod in live_pods(cluster, labels) if "nodeName" in pod["spec"])


def is_decided(pod):
    """It has a node, or says why it has none."""
    conditions = pod["status"].get("conditions", [])
    return "nodeName" in pod["spec"] or any(each["type"] == "Queued" for each in conditions)


def wait_decided(cluster, count, labels=""):
    __tracebackhide__ = True

    def decided():
        pods = live_pods(cluster, labels)
        return len(pods) == count and all(map(is_decided, pods)) and pods

    return eventually(decided, f"{count} pods {labels} to be bound or queued")
