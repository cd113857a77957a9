"""Stand-ins for the controllers of JobSet, Trainer, KubeRay and Spark, and for a Spark driver. They
make the objects that the real ones make, with the same owners and labels, and nothing else."""

import copy
import hashlib
import threading
from collections import defaultdict
from contextlib import suppress

from harness.manifests import GPU
from harness.operator_jobs import EXCLUSIVE, STEP
from harness.submitted import true_condition
from harness.tenants import owned_by
from harness.workloads import add_crd
from sandbox.api import ApiError, Informer

CRDS = {
    "JobSet": ("jobset.x-k8s.io", "v1alpha2"),
    "TrainJob": ("trainer.kubeflow.org", "v1alpha1"),
    "TrainingRuntime": ("trainer.kubeflow.org", "v1alpha1"),
    "RayJob": ("ray.io", "v1"),
    "RayCluster": ("ray.io", "v1"),
    "RayService": ("ray.io", "v1"),
    "SparkApplication": ("sparkoperator.k8s.io", "v1beta2"),
}
_VERSIONS = {kind: "/".join(each) for kind, each in CRDS.items()} | {"Job": "batch/v1", "Pod": "v1"}
POD_UID = "Impersonate-Extra-authentication.kubernetes.io%2fpod-uid"


def add_crds(cluster):
    for kind, (group, version) in CRDS.items():
        add_crd(cluster, group, version, kind)


def child(owner, kind, name, body, labels=None):
    made = copy.deepcopy(body) | {"apiVersion": _VERSIONS[kind], "kind": kind}
    given = made.get("metadata", {})
    made["metadata"] = {"name": name, "labels": given.get("labels", {}) | (labels or {})}
    made["metadata"]["annotations"] = given.get("annotations", {})
    return owned_by(owner, made)


def spark_pod(app, role, owner, name):
    """Spark adds a tenth to the memory, and at least 384 MiB."""
    spec = app["spec"][role]
    labels = app["metadata"].get("labels", {}) | {"spark-role": role}
    labels["sparkoperator.k8s.io/app-name"] = app["metadata"]["name"]
    pod = child(owner, "Pod", name, spec["template"], labels)
    mib = int(spec["memory"][:-1]) * (1024 if spec["memory"].endswith("g") else 1)
    requests = {"cpu": str(spec.get("cores", 1)), "memory": f"{mib + max(mib // 10, 384)}Mi"}
    resources = {"requests": requests, "limits": {GPU: "1"} if "gpu" in spec else {}}
    pod["spec"]["containers"][0] |= {"image": app["spec"]["image"], "resources": resources}
    pod["spec"]["restartPolicy"] = "Never"
    return pod


def _name(item):
    return item["metadata"]["name"]


def _owner_uid(item):
    return next((each["uid"] for each in item["metadata"].get("ownerReferences", [])), None)


def _has(item, condition):
    return true_condition(item.get("status", {}).get("conditions", []), condition)


def _holding(condition):
    return {"conditions": [{"type": condition, "status": "True"}]}


class Controllers:
    """Keeps the children of each object of `kinds`, as `api`'s user. "Pod" stands for drivers."""

    def __init__(self, cluster, api, kinds=(*CRDS, "Pod")):
        self._api = api
        self.kinds = kinds
        self._paths = {kind: cluster.path(kind) for kind in _VERSIONS}
        self._known = {kind: {} for kind in _VERSIONS}
        self._made = {}
        self._changed = threading.Event()
        self._is_closed = False
        self._informers = [
            Informer(cluster.api, path, self._noting(kind)) for kind, path in self._paths.items()
        ]
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def close(self):
        self._is_closed = True
        self._changed.set()
        self._thread.join()
        for informer in self._informers:
            informer.stop()

    def _noting(self, kind):
        def note(change, item):
            if change == "DELETED":
                self._known[kind].pop(_name(item), None)
            else:
                self._known[kind][_name(item)] = item | {
                    "kind": kind,
                    "apiVersion": _VERSIONS[kind],
                }
            self._changed.set()

        return note

    def _run(self):
        """A write that was refused, as while muster is down, is tried again soon."""
        while not self._is_closed:
            self._changed.wait(0.5)
            self._changed.clear()
            with suppress(ApiError):
                self._reconcile()

    def _reconcile(self):
        items = [item for known in self._known.values() for item in list(known.values())]
        children = defaultdict(dict)
        for item in items:
            children[_owner_uid(item)][_name(item)] = item
        wanted = {}
        for item in (each for each in items if each["kind"] in self.kinds):
            rule = getattr(self, f"_{item['kind'].lower()}", lambda *_: [])
            for made in rule(item, children[item["metadata"]["uid"]]):
                wanted[made["kind"], _name(made), _owner_uid(made)] = made
        for (kind, name, _), made in wanted.items():
            if name not in self._known[kind]:
                self._create(made)
        for item in items:
            key = (item["kind"], _name(item), _owner_uid(item))
            is_leaving = "deletionTimestamp" in item["metadata"]
            if key in self._made and key not in wanted and not is_leaving:
                self._api.delete(self._path(item), propagationPolicy="Background")

    def _create(self, made):
        owner = made["metadata"]["ownerReferences"][0]
        self._made[made["kind"], _name(made), owner["uid"]] = True
        if owner["kind"] == "Pod":
            self._api.headers[POD_UID] = owner["uid"]
        try:
            with suppress(ApiError):
                self._api.post(self._paths[made["kind"]], made)
        finally:
            self._api.headers.pop(POD_UID, None)

    def _path(self, item):
        return f"{self._paths[item['kind']]}/{_name(item)}"

    def _set(self, item, part, fields):
        if any(item.get(part, {}).get(key) != value for key, value in fields.items()):
            suffix = "/status" if part == "status" else ""
            self._api.patch(self._path(item) + suffix, {part: fields})

    def _trainjob(self, job, children):
        runtime = self._known["TrainingRuntime"].get(job["spec"]["runtimeRef"]["name"])
        if not runtime:
            return
        body = copy.deepcopy(runtime["spec"]["template"])
        for patch in job["spec"].get("runtimePatches", []):
            body["metadata"] = patch["trainingRuntimeSpec"]["template"]["metadata"]
        node = body["spec"]["replicatedJobs"][-1]["template"]["spec"]["template"]["spec"]
        node["containers"][0]["resources"] = job["spec"]["trainer"]["resourcesPerNode"]
        body["spec"]["suspend"] = job["spec"].get("suspend", False)
        yield child(job, "JobSet", _name(job), body)
        for jobset in children.values():
            self._set(jobset, "spec", {"suspend": body["spec"]["suspend"]})
            if _has(jobset, "Completed"):
                self._set(job, "status", _holding("Complete"))

    def _jobset(self, jobset, children):
        done = {name for name, job in children.items() if _has(job, "Complete")}
        for step in [] if jobset["spec"].get("suspend") else jobset["spec"]["replicatedJobs"]:
            if all(f"{_name(jobset)}-{d['name']}-0" in done for d in step.get("dependsOn", [])):
                for index in range(step.get("replicas", 1)):
                    yield self._replicated_job(jobset, step, index, children)
        if len(done) == sum(step.get("replicas", 1) for step in jobset["spec"]["replicatedJobs"]):
            self._set(jobset, "status", _holding("Completed"))

    def _replicated_job(self, jobset, step, index, children):
        """Under exclusive topology a Job has only one pod until that is bound."""
        name = f"{_name(jobset)}-{step['name']}-{index}"
        job = child(jobset, "Job", name, step["template"])
        metadata = job["spec"]["template"]["metadata"]
        key = hashlib.sha1(f"{jobset['metadata']['namespace']}/{name}".encode()).hexdigest()
        metadata["labels"] |= {"jobset.sigs.k8s.io/jobset-name": _name(jobset), STEP: step["name"]}
        metadata["labels"]["jobset.sigs.k8s.io/job-key"] = key
        if topology := jobset["metadata"].get("annotations", {}).get(EXCLUSIVE):
            metadata["annotations"][EXCLUSIVE] = topology
            pods = (p for p in list(self._known["Pod"].values()) if _name(p).startswith(name))
            if name in children and any("nodeName" in pod["spec"] for pod in pods):
                self._set(children[name], "spec", {"parallelism": job["spec"]["parallelism"]})
            job["spec"]["parallelism"] = 1
        return job

    def _raycluster(self, cluster, children):
        spec = cluster["spec"]
        groups = [spec["headGroupSpec"] | {"groupName": "headgroup"}, *spec["workerGroupSpecs"]]
        for group in [] if spec.get("suspend") else groups:
            labels = {"ray.io/cluster": _name(cluster), "ray.io/group": group["groupName"]}
            leaving = group.get("scaleStrategy", {}).get("workersToDelete", [])
            names = [f"{_name(cluster)}-{group['groupName']}-{index}" for index in range(9)]
            names = sorted((n for n in names if n not in leaving), key=lambda n: n not in children)
            for name in names[: group.get("replicas", 1)]:
                yield child(cluster, "Pod", name, group["template"], labels)

    def _rayjob(self, job, children):
        """As KubeRay does, it stops nothing once it has ended."""
        spec, name = job["spec"], _name(job)
        state = job.get("status", {}).get("jobDeploymentStatus")
        if spec.get("suspend") and not spec.get("shutdownAfterJobFinishes"):
            self._set(job, "status", {"jobDeploymentStatus": "ValidationFailed"})
        if state == "ValidationFailed" or (spec.get("suspend") and state != "Failed"):
            return
        yield child(job, "RayCluster", f"{name}-ray", job | {"spec": spec["rayClusterSpec"]})
        head = self._known["Pod"].get(f"{name}-ray-headgroup-0", {"spec": {}})
        if "submitterPodTemplate" in spec and ("nodeName" in head["spec"] or name in children):
            body = {"spec": {"backoffLimit": 0, "template": spec["submitterPodTemplate"]}}
            yield child(job, "Job", name, body)
        has_failed = name in children and _has(children[name], "Failed")
        self._set(job, "status", {"jobDeploymentStatus": "Failed" if has_failed else "Running"})

    def _rayservice(self, service, children):
        """An upgrade never gets as far as removing the old cluster."""
        spec = service["spec"]["rayClusterConfig"]
        name = f"{_name(service)}-{spec.get('rayVersion', '0')[0]}"
        if not service["spec"].get("suspend"):
            yield child(service, "RayCluster", name, service | {"spec": spec})
            yield from children.values()

    def _sparkapplication(self, app, _):
        if not app["spec"].get("suspend"):
            yield spark_pod(app, "driver", app, f"{_name(app)}-driver")

    def _pod(self, pod, children):
        """A driver asks for the next executor only once the last has a node."""
        labels = pod["metadata"].get("labels", {})
        app = self._known["SparkApplication"].get(labels.get("sparkoperator.k8s.io/app-name"))
        if not app or labels["spark-role"] != "driver" or pod["status"]["phase"] != "Running":
            return
        placed = sum("nodeName" in each["spec"] for each in children.values())
        for index in range(min(placed + 1, app["spec"]["executor"].get("instances", 1))):
            yield spark_pod(app, "executor", pod, f"{_name(app)}-exec-{index}")
