"""One test's view of a control plane: its own namespace and nodes, all removed afterwards."""

import json
import secrets
from contextlib import suppress
from functools import cache
from urllib.parse import urlencode

import pytest

from harness.manifests import KINDS, script_annotations
from harness.submitted import Job
from harness.waiting import eventually
from sandbox import devices
from sandbox.api import MERGE_PATCH, ApiError
from sandbox.nodes import node

# Emptied after a test, owners first, along with every custom kind.
_PURGED = [
    "CronJob",
    "Job",
    "Deployment",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
    "DaemonSet",
    "HorizontalPodAutoscaler",
    "Pod",
    "Service",
    "PodDisruptionBudget",
    "ResourceQuota",
    "LimitRange",
    "PersistentVolumeClaim",
    "CSIStorageCapacity",
    "ConfigMap",
    "Secret",
    "Role",
    "RoleBinding",
    "Event",
]
_DEVICE_KINDS = ("ResourceClaim", "ResourceClaimTemplate", "DeviceTaintRule", "ResourceSlice")
# A job's failure is final only once its nodes have renewed their Leases, so in a cluster of up to
# this many they do so every second.
_MOST_QUICK_NODES = 20
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@cache
def _discover(api):
    """Maps each kind to its group version, its plural and whether it is namespaced."""
    kinds = {}
    # A group lists its preferred version first.
    groups = [each["groupVersion"] for g in api.get("/apis")["groups"] for each in g["versions"]]
    for version in ["v1", *groups]:
        for resource in (api.find(_prefix(version)) or {}).get("resources", []):
            if "/" not in resource["name"]:
                entry = (version, resource["name"], resource["namespaced"])
                kinds.setdefault(resource["kind"], entry)
    return kinds


def _prefix(version):
    return f"/apis/{version}" if "/" in version else f"/api/{version}"


class Cluster:
    """Kinds are spelled as in manifests ("Pod"). `namespace` defaults to the test's own."""

    def __init__(self, sandbox, directory, namespace=None):
        self.sandbox = sandbox
        self.api = sandbox.api
        self.namespaces = []
        self.namespace = self.add_namespace(namespace or f"test-{secrets.token_hex(3)}")
        self._created = []
        self._node_count = 0
        self._registered = 0
        config = json.loads(sandbox.layout.kubeconfig.read_text())
        config["contexts"][0]["context"]["namespace"] = self.namespace
        self.kubeconfig = directory / "kubeconfig"
        self.kubeconfig.write_text(json.dumps(config))

    def add_namespace(self, name):
        """Namespaces are slow to delete, so after the test this one is only emptied."""
        if not self.api.find(f"/api/v1/namespaces/{name}"):
            self.api.post("/api/v1/namespaces", {"metadata": {"name": name}})
        eventually(lambda: self.get("ServiceAccount", "default", name))
        self.namespaces.append(name)
        return name

    def require(self, minor, what):
        """Skips the test on a Kubernetes older than 1.`minor`."""
        if int(self.api.get("/version")["gitVersion"].split(".")[1]) < minor:
            pytest.skip(f"{what} needs Kubernetes 1.{minor}")

    def serves_devices(self):
        return self.sandbox.settings.minor >= devices.FIRST_MINOR

    def add_node(self, name, **shape):
        """`shape` is cpu, gpus, slices, dra_gpus, labels and so on; see sandbox.nodes.node."""
        self._register([name], shape)
        return name

    def add_nodes(self, count, **shape):
        """Returns their names: node-0, node-1 and so on."""
        names = [f"node-{self._node_count + i}" for i in range(count)]
        self._node_count += count
        self._register(names, shape)
        return names

    def _register(self, names, shape):
        nodes = [node(name, **shape) for name in names]
        self._registered += len(nodes)
        if self._registered <= _MOST_QUICK_NODES:
            for each in nodes:
                each["metadata"]["annotations"] |= script_annotations(heartbeat_seconds=1)
        self.sandbox.add_nodes(nodes)
        if names and self._registered <= _MOST_QUICK_NODES:
            # Until then they may hold the last test's node of that name, and its script.
            self._wait_for_kubelets(self.get("Node", names[-1]))

    def _wait_for_kubelets(self, changed_node):
        """The stand-ins watch nodes and pods apart, and could see a later pod first."""
        if self.sandbox.daemon("kubelets").pid():
            kubelets = self.sandbox.layout.api(self.sandbox.settings.ports["kubelets"])
            version = int(changed_node["metadata"]["resourceVersion"])
            eventually(
                lambda: int(kubelets.send("GET", "/nodeVersion")) >= version,
                f"the kubelets to see node {changed_node['metadata']['name']}",
            )

    def path(self, kind, name=None, namespace=None, version=None):
        """The URL path of an object or a collection. The namespace "*" means all of them."""
        if kind not in _discover(self.api):
            _discover.cache_clear()
        preferred, plural, namespaced = _discover(self.api)[kind]
        namespace = namespace or self.namespace
        scope = f"/namespaces/{namespace}" if namespaced and namespace != "*" else ""
        return f"{_prefix(version or preferred)}{scope}/{plural}" + (f"/{name}" if name else "")

    def get(self, kind, name, namespace=None):
        """None if there is no such object."""
        return self.api.find(self.path(kind, name, namespace))

    def list(self, kind, namespace=None, labels="", fields=""):
        query = urlencode({"labelSelector": labels, "fieldSelector": fields})
        return self.api.items(f"{self.path(kind, namespace=namespace)}?{query}")

    def create(self, manifest):
        namespace = manifest["metadata"].get("namespace")
        path = self.path(manifest["kind"], None, namespace, manifest.get("apiVersion"))
        return self._remember(self.api.post(path, manifest))

    def patch(self, kind, name, patch, namespace=None, subresource="", content_type=MERGE_PATCH):
        path = f"{self.path(kind, name, namespace)}/{subresource}".rstrip("/")
        return self.api.patch(path, patch, content_type)

    def delete(self, kind, name, namespace=None, **options):
        self.api.delete(self.path(kind, name, namespace), **options)

    def kubectl(self, *arguments, stdin=""):
        """Returns what it printed. Raises SandboxError with its message if it fails."""
        return self.sandbox.kubectl(f"--kubeconfig={self.kubeconfig}", *arguments, stdin=stdin)

    def apply(self, file):
        """Applies a file, unchanged, with kubectl. Returns the jobs in it."""
        reply = json.loads(self.kubectl("apply", "--output=json", f"--filename={file}"))
        items = [self._remember(item) for item in reply.get("items", [reply])]
        return [Job(self, item) for item in items if item["kind"] in KINDS]

    def submit(self, manifest):
        return Job(self, self.create(manifest))

    def run_pod(self, manifest):
        """Creates a pod, and returns it once it runs."""
        metadata = self.create(manifest)["metadata"]
        return self.wait_pod(metadata["name"], "Running", metadata["namespace"])

    def wait_pod(self, name, phase, namespace=None):
        __tracebackhide__ = True

        def in_phase():
            pod = self.get("Pod", name, namespace)
            return pod and pod["status"]["phase"] == phase and pod

        return eventually(in_phase, f"pod {name} to be {phase}")

    def script_pod(self, name, namespace=None, **script):
        """Tells the kubelet what a pod does next: script_pod("p", exit_code=1), fail="Evicted"."""
        patch = {"metadata": {"annotations": script_annotations(**script)}}
        self.patch("Pod", name, patch, namespace)

    def script_node(self, name, **script):
        """Tells the stand-ins what becomes of a node: script_node("a", kubelet="shutdown").
        Returns once they have seen that."""
        patch = {"metadata": {"annotations": script_annotations(**script)}}
        self._wait_for_kubelets(self.patch("Node", name, patch))

    def add_quota(self, name, hard):
        """A ResourceQuota. Returns once the API server enforces it."""
        self.create({"kind": "ResourceQuota", "metadata": {"name": name}, "spec": {"hard": hard}})
        eventually(lambda: self.get("ResourceQuota", name)["status"].get("used"))

    def remove_crd(self, group, version, plural):
        """The only one of its group. Returns once it is neither stored nor served."""
        served = f"/apis/{group}/{version}"
        paths = [f"{_CRDS}/{plural}.{group}", served, f"{served}/{plural}"]
        self.api.delete(paths[0])
        eventually(lambda: not any(map(self.api.find, paths)), f"{plural} to go")
        _discover.cache_clear()

    def describe(self):
        """For the report of a failed test."""
        lines = []
        for namespace in self.namespaces:
            for kind in self._custom_kinds():
                for item in self.list(kind, namespace)[:20]:
                    lines.append(f"{kind} {item['metadata']['name']}")
                    lines += [
                        f"    {c['type']}={c['status']} {c.get('reason')}: {c.get('message')}"
                        for c in item.get("status", {}).get("conditions") or []
                    ]
            shown = self.kubectl("get", "pods,events", "--output=wide", f"--namespace={namespace}")
            lines += shown.splitlines()[:80]
        return "\n".join(lines)

    def clean(self):
        kinds = [*self._custom_kinds(), *_PURGED]
        for namespace in self.namespaces:
            for kind in kinds:
                self._purge(kind, namespace)
        for item in reversed(self._created):
            metadata = item["metadata"]
            path = self.path(item["kind"], metadata["name"], metadata.get("namespace"))
            self._remove(path, self.api.find(path))
        if not self.sandbox.settings.real_nodes:
            self._clean_beyond_namespaces()

    def forget_usage(self):
        self.api.delete(
            f"{self.path('ConfigMap', None, 'muster-system')}?labelSelector=muster/usage"
        )

    def _clean_beyond_namespaces(self):
        """Real nodes, and the muster that is installed on them, stay for the next test."""
        self._purge("Node", "*")
        # A later node of the same name would take one over, and then lose it to the collector.
        self._purge("Lease", "kube-node-lease")
        # Otherwise the next muster would start with this test's queues and Lease.
        for name in ("muster-last-good-queues", "muster-replicas", "muster-successes"):
            self.delete("ConfigMap", name, "muster-system")
        self.delete("Lease", "muster-controller", "muster-system")
        self.forget_usage()
        for name in ("muster-api", "muster-extender"):
            self.delete("Secret", name, "muster-system")
        # Events about nodes and queue files, which the next test could take for its own.
        for namespace in ("default", "muster-system"):
            self._purge("Event", namespace)
        # A write that muster or a controller sent earlier may have landed since.
        self._purge("Pod", "*")
        self._clean_devices()

    def _clean_devices(self):
        """Without a class nothing was allocated or published, and `_created` has the rest."""
        if self.serves_devices() and self.list("DeviceClass"):
            for kind in (*_DEVICE_KINDS, "DeviceClass"):
                is_namespaced = kind.startswith("ResourceClaim")
                for namespace in self.namespaces if is_namespaced else ["*"]:
                    self._purge(kind, namespace)

    def _remember(self, item):
        namespace = item["metadata"].get("namespace")
        if item["kind"] == "Namespace":
            self.namespaces.append(item["metadata"]["name"])
        elif namespace not in self.namespaces or item["kind"] in ("ServiceAccount", *_DEVICE_KINDS):
            self._created.append(item)
        return item

    def _custom_kinds(self):
        """Taken from discovery, as the CRDs themselves can be megabytes."""
        builtin = ("apps", "batch", "autoscaling", "policy", "v1")
        groups = {kind: entry[0].split("/")[0] for kind, entry in _discover(self.api).items()}
        own = {g for g in groups.values() if g.endswith(".k8s.io")} - {"sparkoperator.k8s.io"}
        return [k for k, g in groups.items() if g not in builtin and g not in own]

    def _purge(self, kind, namespace):
        path = self.path(kind, namespace=namespace)
        items = (self.api.find(path) or {}).get("items")
        if items and (kind != "Pod" or namespace != "*"):
            self.api.delete(path, gracePeriodSeconds=0, propagationPolicy="Background")
            items = self.api.items(path)
        for item in items or []:
            metadata = item["metadata"]
            self._remove(self.path(kind, metadata["name"], metadata.get("namespace")), item)

    def _remove(self, path, item):
        self.api.delete(path, gracePeriodSeconds=0, propagationPolicy="Background")
        if item and item["metadata"].get("finalizers") and not path.startswith(_CRDS):
            with suppress(ApiError):
                self.api.patch(path, {"metadata": {"finalizers": None}})
