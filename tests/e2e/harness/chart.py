"""Helm, and a muster that it has installed."""

import json
import subprocess

import pytest
import yaml

from harness.muster import run_muster
from sandbox.layout import DEPLOY
from sandbox.programs import cached, conda_environment

CHART = DEPLOY / "chart"
# Helm 3 merges an upgrade itself, and Helm 4 has the API server apply it.
HELM_VERSIONS = {3: "3.19", 4: "4.2"}


def helm_program(major=4):
    version = HELM_VERSIONS[major]

    def install(prefix):
        if not conda_environment(prefix, [f"kubernetes-helm={version}"]):
            pytest.skip("this needs micromamba, mamba or conda, to install helm")

    return cached(f"helm-{version}", install) / "bin/helm"


class Helm:
    def __init__(self, namespace, kubeconfig="/dev/null", major=4):
        self._command = [helm_program(major), f"--kubeconfig={kubeconfig}", f"-n={namespace}"]

    def __call__(self, *arguments, **values):
        """Returns what it printed. Keywords are the chart's values."""
        command = [*self._command, *arguments, *(["--values=-"] if values else [])]
        result = subprocess.run(
            command, input=json.dumps(values), capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def render(self, *flags, **values):
        """The chart's objects, by kind and name."""
        objects = yaml.safe_load_all(self("template", "muster", CHART, *flags, **values))
        return {(each["kind"], each["metadata"]["name"]): each for each in objects if each}


class Installation:
    def __init__(self, cluster, namespace):
        self.namespace = namespace
        self._cluster = cluster

    def pods(self):
        return self._cluster.list("Pod", self.namespace, "app.kubernetes.io/name=muster")

    def holder(self, lease):
        """The pod that has the Lease."""
        spec = (self._cluster.get("Lease", lease, self.namespace) or {}).get("spec", {})
        return (spec.get("holderIdentity") or "").partition("_")[0]

    def serving(self):
        """The leader's pod, once the Service leads there and nowhere else."""
        labels = "kubernetes.io/service-name=muster"
        slices = self._cluster.list("EndpointSlice", self.namespace, labels)
        pods = [each["targetRef"]["name"] for s in slices for each in s.get("endpoints") or []]
        return pods == [self.holder("muster-controller")] and pods[0]

    def doctor(self):
        arguments = ["--kubeconfig", self._cluster.kubeconfig, "-n", self.namespace]
        result = run_muster("doctor", *arguments, seconds=300)
        print(result.stdout)
        return result

    def queue_files(self):
        """What the ConfigMap muster-config holds, by key."""
        stored = self._cluster.get("ConfigMap", "muster-config", self.namespace) or {}
        return {key: yaml.safe_load(text) for key, text in stored.get("data", {}).items()}

    def edit_queues(self, queues, scheme="https:"):
        """As the UI does."""
        sandbox = self._cluster.sandbox
        api = sandbox.layout.api(sandbox.settings.ports["kube-apiserver"])
        api.headers["X-Muster-Token"] = sandbox.layout.pki.admin_token()
        service = f"/api/v1/namespaces/{self.namespace}/services/{scheme}muster:9080"
        path = f"{service}/proxy/api/v1/queue-file"
        api.send("PUT", path, {"text": yaml.safe_dump(queues), "version": api.get(path)["version"]})


def user_kubeconfig(cluster):
    """Of an account that may edit the test's namespace, and no other."""
    if not cluster.get("RoleBinding", "user"):
        account = f"--serviceaccount={cluster.namespace}:default"
        cluster.kubectl("create", "rolebinding", "user", "--clusterrole=edit", account)
    config = json.loads(cluster.kubeconfig.read_text())
    config["clusters"][0]["cluster"].pop("extensions", None)
    config["users"][0]["user"] = {"token": cluster.kubectl("create", "token", "default").strip()}
    file = cluster.kubeconfig.with_name("user.kubeconfig")
    file.write_text(json.dumps(config))
    return file
