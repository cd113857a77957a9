"""Runs the real controllers of JobSet, Trainer, KubeRay and Spark, each with its own webhooks and
with the rights that its project gives it. long/test_operators.py says where they come from."""

import base64
import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from harness.waiting import eventually

_CRDS = [
    "jobset/config/components/crd/bases/jobset*.yaml",
    "trainer/manifests/base/crds/trainer*.yaml",
    "kuberay/config/crd/bases/*.yaml",
    "spark/config/crd/bases/*.yaml",
]


def sources():
    if not os.environ.get("MUSTER_OPERATORS"):
        pytest.skip("MUSTER_OPERATORS is not set")
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        pytest.skip("the operators listen on every address, so they need a network namespace")
    return Path(os.environ["MUSTER_OPERATORS"])


def crds():
    return [file for pattern in _CRDS for file in sorted(sources().glob(pattern))]


def documents(file):
    return [each for each in yaml.safe_load_all(file.read_text()) if each]


def has_spark():
    return bool(os.environ.get("SPARK_HOME")) and (sources() / "bin/spark-operator").exists()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Operators:
    def __init__(self, sandbox, directory):
        self._sandbox, self._directory = sandbox, directory
        self._pki = sandbox.layout.pki
        self._stack = ExitStack()
        self._certificates = certificates = directory / "k8s-webhook-server/serving-certs"
        certificates.mkdir(parents=True)
        shutil.copy(self._pki.certificate("server"), certificates / "tls.crt")
        shutil.copy(self._pki.key("server"), certificates / "tls.key")

    def _create(self, manifest):
        self._sandbox.kubectl("create", "--filename=-", stdin=json.dumps(manifest))

    def _account(self, name, role_file):
        """Returns its kubeconfig."""
        roles = (each for each in documents(sources() / role_file) if each["kind"] == "ClusterRole")
        self._create(next(roles) | {"metadata": {"name": name}})
        kubectl = self._sandbox.kubectl
        kubectl("create", "serviceaccount", name, "--namespace=default")
        holder = f"--serviceaccount=default:{name}"
        kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", holder)
        token = kubectl("create", "token", name, "--namespace=default", "--duration=8h").strip()
        path = self._directory / f"{name}.kubeconfig"
        self._pki.write_kubeconfig(path, self._sandbox.settings.ports, token)
        return path

    def _run(self, name, command, kubeconfig):
        ports = self._sandbox.settings.ports
        variables = {"KUBECONFIG": str(kubeconfig), "TMPDIR": str(self._directory)}
        variables["KUBERNETES_SERVICE_HOST"] = "127.0.0.1"
        variables["KUBERNETES_SERVICE_PORT"] = str(ports["kube-apiserver"])
        variables |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
        variables["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        log = self._stack.enter_context((self._directory / f"{name}.log").open("w"))
        command = [sources() / "bin" / command[0], *command[1:]]
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | variables)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)

    def _config(self, name, version, **fields):
        config = {"apiVersion": version, "kind": "Configuration", **fields}
        config["leaderElection"] = {"leaderElect": False}
        config["health"] = {"healthProbeBindAddress": "0"}
        (self._directory / f"{name}.json").write_text(json.dumps(config))
        return f"-config={self._directory / f'{name}.json'}"

    def _register(self, name, file, port, pod_label=None, authority=None):
        """The names are upstream's, as they decide whether a webhook is called before muster's."""
        eventually(lambda: _listens(port), f"the webhook of {name}")
        bundle = base64.b64encode((authority or self._pki.certificate("ca")).read_bytes()).decode()
        for configuration in documents(sources() / file):
            for hook in configuration["webhooks"]:
                url = f"https://127.0.0.1:{port}{hook['clientConfig']['service']['path']}"
                hook["clientConfig"] = {"url": url, "caBundle": bundle}
                if hook["rules"][0]["resources"] == ["pods"]:
                    has_label = {"key": pod_label, "operator": "Exists"}
                    hook["objectSelector"] = {"matchExpressions": [has_label]}
            self._create(configuration | {"metadata": {"name": name}})

    def start_jobset(self):
        fields = {"internalCertManagement": {"enable": False}}
        fields["webhook"] = {"port": 9444, "certDir": str(self._certificates)}
        fields["featureGates"] = {"RestartJob": True, "InPlaceRestart": True}
        config = self._config("jobset", "config.jobset.x-k8s.io/v1alpha1", **fields)
        account = self._account("jobset", "jobset/config/components/rbac/role.yaml")
        self._run("jobset", ["jobset", config, "-metrics-bind-address=0"], account)
        hooks = "jobset/config/components/webhook/manifests.yaml"
        self._register("jobset", hooks, 9444, "jobset.sigs.k8s.io/jobset-name")

    def start_trainer(self):
        fields = {"certManagement": {"enable": False}, "webhook": {"port": 9445}}
        fields["metrics"] = {"bindAddress": "0", "secureServing": False}
        config = self._config("trainer", "config.trainer.kubeflow.org/v1alpha1", **fields)
        account = self._account("trainer", "trainer/manifests/base/rbac/role.yaml")
        self._run("trainer", ["trainer", config], account)
        hooks = "trainer/manifests/base/webhook/manifests.yaml"
        self._register("defaulter.trainer.kubeflow.org", hooks, 9445)

    def start_kuberay(self):
        flags = ["-enable-leader-election=false", "-metrics-addr=0", "-reconcile-concurrency=8"]
        gates = [
            "RayClusterNetworkPolicy",
            "GCSFaultToleranceEmbeddedStorage",
            "RayClusterHistoryServer",
        ]
        flags.append(f"-feature-gates={','.join(f'{gate}=true' for gate in gates)}")
        account = self._account("kuberay", "kuberay/config/rbac/role.yaml")
        self._run("kuberay", ["kuberay", *flags, "-health-probe-bind-address=0"], account)

    def start_spark(self):
        """Its webhook takes only an RSA key."""
        key, certificate = self._directory / "spark.key", self._directory / "spark.crt"
        subprocess.run(["openssl", "genrsa", "-traditional", "-out", key], check=True)
        request = [
            "openssl",
            "req",
            "-x509",
            "-key",
            key,
            "-out",
            certificate,
            "-subj",
            "/CN=spark",
        ]
        subprocess.run([*request, "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
        files = {"ca.crt": certificate, "tls.crt": certificate, "tls.key": key}
        secret = {"apiVersion": "v1", "kind": "Secret"}
        secret["metadata"] = {"name": "spark", "namespace": "default"}
        self._create(secret | {"stringData": {name: f.read_text() for name, f in files.items()}})
        quiet = "--health-probe-bind-address=0"
        account = self._account("spark", "spark/config/rbac/role.yaml")
        self._run("spark", ["spark-operator", "controller", "start", quiet], account)
        flags = ["--enable-cert-manager", "--webhook-port=9446", "--webhook-secret-name=spark"]
        flags += ["--webhook-secret-namespace=default", f"--webhook-cert-dir={self._directory}"]
        command = ["spark-operator", "webhook", "start", quiet, *flags]
        self._run("spark-webhook", command, self._sandbox.layout.kubeconfig)
        hooks = "spark/config/webhook/manifests.yaml"
        label = "sparkoperator.k8s.io/app-name"
        self._register("spark-operator-webhook", hooks, 9446, label, certificate)


@contextmanager
def real_operators(sandbox, directory):
    operators = Operators(sandbox, directory)
    with operators._stack:
        operators.start_jobset()
        operators.start_trainer()
        operators.start_kuberay()
        if has_spark():
            operators.start_spark()
        yield
