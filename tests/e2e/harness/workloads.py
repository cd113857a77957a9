"""Other controllers' workloads, and the webhook that hands them to muster."""

from contextlib import suppress

import yaml

from harness.manifests import data_path, pod, queue_file, template
from harness.muster import run_muster
from harness.waiting import eventually
from sandbox.api import ApiError
from sandbox.layout import DEPLOY

GATE = {"name": "muster/admission"}


def batch_job(name, pods=1, *, queue="root.team", spec=None, annotations=None, **options):
    body = template(spec={"restartPolicy": "Never"}, **options)
    labels = {"muster/queue": queue} if queue else {}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels, "annotations": annotations or {}},
        "spec": {"parallelism": pods, "completions": pods, "template": body} | (spec or {}),
    }


def queues(**leaves):
    """Like queue_file, and what names no queue goes to its namespace's."""
    file = queue_file(**leaves)
    by_namespace = {"name": "tag", "value": "namespace", "create": True}
    file["partitions"][0]["placementrules"] = [{"name": "provided"}, by_namespace]
    return file


def example(relative):
    """The manifests of a file of the public data, for the test's own namespace."""
    manifests = [m for m in yaml.safe_load_all(data_path(relative).read_text()) if m]
    for manifest in manifests:
        manifest.get("metadata", {}).pop("namespace", None)
    return manifests


def add_crd(cluster, group, version, kind):
    """A CRD that keeps any field, in place of a peer's own. It stays for later tests."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [served | {"subresources": {"status": {}}}]
    # Spark's group ends with k8s.io, which needs this.
    metadata = {"name": f"{plural}.{group}"}
    metadata["annotations"] = {"api-approved.kubernetes.io": "unapproved, for tests"}
    if not cluster.api.find(f"/apis/{group}/{version}/{plural}"):
        crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        cluster.api.post(crds, {"metadata": metadata, "spec": spec})
        eventually(lambda: cluster.api.find(f"/apis/{group}/{version}/{plural}"))
    eventually(lambda: f"{group}/{version}" in str(cluster.api.get("/apis")))
    eventually(lambda: kind in str(cluster.api.find(f"/apis/{group}/{version}")))
    return f"/apis/{group}/{version}/namespaces/{cluster.namespace}/{plural}"


def add_jobset_crd(cluster):
    add_crd(cluster, "jobset.x-k8s.io", "v1alpha2", "JobSet")


def add_one_of_each_kind(cluster):
    """A Job, a JobSet, a pod group and a lone pod, for root.team and with one GPU a pod. Returns
    their kinds by name. Call add_jobset_crd() before muster starts."""
    labels = {"muster/queue": "root.team"}
    cluster.create(batch_job("batch", 2, gpus=1))
    step = {"name": "step", "template": {"spec": batch_job("", 2, gpus=1)["spec"]}}
    head = {"kind": "JobSet", "metadata": {"name": "set", "labels": labels}}
    cluster.create(
        head | {"apiVersion": "jobset.x-k8s.io/v1alpha2", "spec": {"replicatedJobs": [step]}}
    )
    cluster.create(pod("lone", gpus=1, labels=labels))
    for name in ("left", "right"):
        member = pod(name, gpus=1, labels=labels | {"kueue.x-k8s.io/pod-group-name": "pair"})
        member["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] = "2"
        cluster.create(member)
    return {"batch": "Job", "set": "JobSet", "pair": "PodGroup", "lone": "Pod"}


def refuse_pods(cluster, unless, refused):
    """Adds a policy named after the test's namespace, and waits until it refuses that pod."""
    name = {"name": cluster.namespace}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    constraints = {"resourceRules": [rule | {"operations": ["CREATE"]}]}
    constraints["namespaceSelector"] = {
        "matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}
    }
    spec = {"matchConstraints": constraints, "validations": [{"expression": unless}]}
    cluster.create({"kind": "ValidatingAdmissionPolicy", "metadata": name, "spec": spec})
    spec = {"policyName": cluster.namespace, "validationActions": ["Deny"]}
    cluster.create({"kind": "ValidatingAdmissionPolicyBinding", "metadata": name, "spec": spec})

    def is_in_force():
        try:
            cluster.api.post(cluster.path("Pod") + "?dryRun=All", refused)
        except ApiError as error:
            return f"ValidatingAdmissionPolicy '{cluster.namespace}'" in str(error)
        return False

    eventually(is_in_force)


def live_pods(cluster, labels=""):
    pods = cluster.list("Pod", labels=labels)
    ended = ("Succeeded", "Failed")
    return [
        p
        for p in pods
        if p["status"]["phase"] not in ended and "deletionTimestamp" not in p["metadata"]
    ]


def bound(cluster, labels=""):
    """The names of the live pods that have a node."""
    pods = live_pods(cluster, labels)
    return sorted(p["metadata"]["name"] for p in pods if "nodeName" in p["spec"])


def wait_bound(cluster, count, labels=""):
    __tracebackhide__ = True

    def counted():
        names = bound(cluster, labels)
        return len(names) == count and [names]

    return eventually(counted, f"{count} bound pods {labels}")[0]


def end_pods(cluster, labels="", exit_code=0):
    for name in bound(cluster, labels):
        try:
            cluster.script_pod(name, exit_code=exit_code)
        except ApiError as error:
            if error.status != 404:  # another's end may have had it deleted
                raise


def wait_event(cluster, reason, saying="", name=None):
    __tracebackhide__ = True
    fields = f"reason={reason}" + (f",involvedObject.name={name}" if name else "")

    def found():
        events = cluster.list("Event", fields=fields)
        return next((event for event in events if saying in event["message"]), None)

    return eventually(found, f"the event {reason} {saying}")


def queued_reason(cluster, name):
    """What a waiting pod shows, as "Reason: message"; else ""."""
    conditions = cluster.get("Pod", name)["status"].get("conditions", [])
    shown = (f"{c['reason']}: {c['message']}" for c in conditions if c["type"] == "Queued")
    return next(shown, "")


def jobs_shown(muster):
    """The API's jobs, by name."""
    return {job["name"]: job for job in muster.get("/api/v1/jobs").json()["items"]}


def used(muster, queue, resource):
    """What the API says that a queue uses, or 0."""
    reply = muster.get(f"/ws/v1/partition/default/queue/{queue}").json()
    return reply.get("allocatedResource", {}).get(resource, 0)


def why(cluster, muster, reference):
    server = f"--server=http://127.0.0.1:{muster.port}"
    result = run_muster("why", server, "-n", cluster.namespace, reference)
    return result.stdout + result.stderr


class Admission:
    """Applies deploy/admission.yaml, and removes it afterwards."""

    def __init__(self, cluster, muster):
        self.port = cluster.sandbox.settings.ports["webhook"]
        self._cluster = cluster
        self._muster = muster
        self._forger = self.api_of("forger")
        self._paths = []
        for manifest in yaml.safe_load_all((DEPLOY / "admission.yaml").read_text()):
            cluster.api.post(cluster.path(manifest["kind"]), manifest)
            self._paths.append(cluster.path(manifest["kind"], "muster"))

    def start(self, file=None, flags=(), **options):
        """`options` are those of Muster.start."""
        self._muster.start(file, [f"--webhook-listen=127.0.0.1:{self.port}", *flags], **options)
        eventually(self.answers, "the API server to call the webhook")
        # The API server reloads its policies only once a second.
        eventually(self._refuses_forgery, "the API server to enforce the policy")

    def dry_run(self, manifest):
        path = self._cluster.path(manifest["kind"], None, manifest["metadata"].get("namespace"))
        return self._cluster.api.post(f"{path}?dryRun=All", manifest)

    def answers(self):
        with suppress(ApiError):
            return self.dry_run(batch_job("probe"))["spec"]["suspend"]
        return False

    def _refuses_forgery(self):
        """With no queue, the Job is not sent to the webhook, which would correct its stamp."""
        forged = batch_job("probe", queue=None, annotations={"muster/user": "ada"})
        try:
            self._forger.post(f"{self._cluster.path('Job')}?dryRun=All", forged)
        except ApiError as error:
            return "may name only whoever submits" in str(error)
        return False

    def api_of(self, user, group="users"):
        """Lets `user` do anything in the test's namespace, and gives a client that is that user."""
        cluster = self._cluster
        api = cluster.sandbox.layout.api(cluster.sandbox.settings.ports["kube-apiserver"])
        api.headers |= {"Impersonate-User": user, "Impersonate-Group": group}
        binding = {"kind": "RoleBinding", "metadata": {"name": user}}
        binding["roleRef"] = {"kind": "ClusterRole", "name": "cluster-admin"}
        cluster.create(binding | {"subjects": [{"kind": "User", "name": user}]})

        def is_allowed():
            with suppress(ApiError):
                return api.get(cluster.path("Pod"))
            return None

        eventually(is_allowed)
        return api

    def close(self):
        """Waits until the API server has let go, or the next test's jobs would be refused."""
        self._muster.stop()
        for path in (*self._paths, "/api/v1/namespaces/muster-system/secrets/muster-webhook"):
            self._cluster.api.delete(path)

        def is_gone():
            with suppress(ApiError):
                return self.dry_run(batch_job("probe"))
            return None

        eventually(is_gone, "the API server to forget the webhook")
        eventually(lambda: not self._refuses_forgery(), "the API server to forget the policy")
