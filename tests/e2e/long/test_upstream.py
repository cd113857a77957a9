"""Compares muster with Kubeflow's own operators, and adopts the jobs that they started.

Name their programs in MUSTER_TRAINING_OPERATOR (1.9), MUSTER_MX_OPERATOR (1.8, the last with
MXJob) and MUSTER_MPI_OPERATOR, and mpi-operator's CRD in MUSTER_MPI_CRD. A test without its
program is skipped. The operators listen on every address and keep certificates under /tmp, so run
this in network and mount namespaces of its own.
"""

import copy
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import GPU, data_path, eventually, job, queue_file, role, stays, tfjob
from harness.control_plane import control_plane
from harness.kinds import ROLES, sample, uids
from harness.submitted import LABEL

CERTIFICATES = Path("/tmp/k8s-webhook-server/serving-certs")
SSH = "MPIJob-v2beta1"
EXTRAS = ["Service", "ConfigMap", "Secret", "ServiceAccount", "Role", "RoleBinding"]
EXTRAS += ["HorizontalPodAutoscaler"]


def variants(flavour):
    """Further jobs of a kind, which take the other branches of its rules."""
    port = {"ports": [{"name": "pytorchjob-port", "containerPort": 7}]}
    target = {"type": "Utilization", "averageUtilization": 80}
    elastic = {"minReplicas": 2, "maxReplicas": 3, "maxRestarts": 1, "rdzvId": "r"}
    elastic["rdzvConf"] = [{"key": "a", "value": "b"}]
    elastic["metrics"] = [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]
    tuners = ("TunerTracker", "TunerServer", "Tuner")
    manifests = [
        job("TFJob", "dynamic", {"PS": role(2), "Worker": role(2)}, enableDynamicWorker=True),
        job("TFJob", "evaluated", {"Master": role(), "Evaluator": role(restart="ExitCode")}),
        job("TFJob", "alone", {"Worker": role()}),
        job("PyTorchJob", "ports", {"Master": role(container=port)}, nprocPerNode="2"),
        job("PyTorchJob", "elastic", {"Worker": role(2)}, elasticPolicy=elastic),
        job("PaddleJob", "served", {"Master": role(2), "Worker": role()}),
        job("XGBoostJob", "single", {"Master": role()}),
        job("MXJob", "tuning", {name: role() for name in tuners}, jobMode="MXTune"),
        job("MPIJob", "gpu", {"Launcher": role(gpus=1), "Worker": role()}, slotsPerWorker=2),
    ]
    if flavour == SSH:
        intel = sample(SSH)
        intel["metadata"]["name"] = "intel"
        intel["spec"] |= {"mpiImplementation": "Intel", "runLauncherAsWorker": True}
        return [intel]
    return [manifest for manifest in manifests if manifest["kind"] == flavour]


def from_environment(name):
    return os.environ.get(name) or pytest.skip(f"{name} is not set")


@pytest.fixture(scope="module")
def training_sandbox(tmp_path_factory):
    from_environment("MUSTER_TRAINING_OPERATOR")
    crds = [data_path("kubeflow/crds")]
    with control_plane(tmp_path_factory.mktemp("training"), crds=crds) as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(request, flavour, tmp_path):
    if flavour != SSH:
        yield request.getfixturevalue("training_sandbox")
        return
    crds = [
        Path(from_environment("MUSTER_MPI_CRD")),
        data_path("kubeflow/crds/kubeflow.org_tfjobs.yaml"),
    ]
    with control_plane(tmp_path / "sandbox", crds=crds) as sandbox:
        yield sandbox


def operator_command(cluster, flavour):
    if flavour == SSH:
        program = from_environment("MUSTER_MPI_OPERATOR")
        return [
            program,
            f"-kubeConfig={cluster.kubeconfig}",
            f"-lock-namespace={cluster.namespace}",
        ]
    # It starts its controllers once it has certificates for a webhook, which is left empty here.
    pki = cluster.sandbox.layout.pki
    CERTIFICATES.mkdir(parents=True, exist_ok=True)
    shutil.copy(pki.certificate("server"), CERTIFICATES / "tls.crt")
    shutil.copy(pki.key("server"), CERTIFICATES / "tls.key")
    cluster.create({"kind": "Secret", "metadata": {"name": "training-operator-webhook-cert"}})
    webhooks = {"name": "validator.training-operator.kubeflow.org"}
    cluster.create({"kind": "ValidatingWebhookConfiguration", "metadata": webhooks})
    name = "MUSTER_MX_OPERATOR" if flavour == "MXJob" else "MUSTER_TRAINING_OPERATOR"
    return [
        from_environment(name),
        f"-kubeconfig={cluster.kubeconfig}",
        f"-enable-scheme={flavour}",
        "-metrics-bind-address=0",
        "-health-probe-bind-address=0",
    ]


@contextmanager
def upstream(cluster, flavour, log, flags=()):
    environment = os.environ | {"MY_POD_NAMESPACE": cluster.namespace}
    command = [*operator_command(cluster, flavour), *flags]
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            yield
        finally:
            process.kill()


def pods_of(cluster, submitted):
    return cluster.list("Pod", submitted.namespace, f"{LABEL}job-name={submitted.name}")


def run_all(cluster, manifests, namespace):
    jobs = []
    for manifest in copy.deepcopy(manifests):
        manifest["metadata"]["namespace"] = namespace
        jobs.append(submitted := cluster.submit(manifest))
        (roles,) = [value for key, value in manifest["spec"].items() if key.endswith("Specs")]
        phases = ["Running"] * sum(each["replicas"] for each in roles.values())
        eventually(
            lambda j=submitted, p=phases: [i["status"]["phase"] for i in pods_of(cluster, j)] == p
        )
    return jobs


def flatten(value, path=""):
    """Paths to values. Items of a list go by their names, where they have them."""
    if isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        parts = [(item.get("name", index), item) for index, item in enumerate(value)]
    else:
        return {path: value}
    return {k: v for key, part in parts for k, v in flatten(part, f"{path}/{key}").items()}


def snapshot(cluster, namespace):
    """All that an operator made there, less what the API server makes different each time."""
    made = {}
    for kind in ["Pod", *EXTRAS]:
        for item in cluster.list(kind, namespace):
            metadata = item["metadata"]
            if "ownerReferences" not in metadata:
                continue
            name = metadata.get("generateName", metadata["name"]).rstrip("-")
            item["metadata"] = {key: metadata.get(key, {}) for key in ("labels", "annotations")}
            item["owner"] = metadata["ownerReferences"][0] | {"uid": None}
            item.pop("status", None)
            for container in item.get("spec", {}).get("containers", []):
                # muster gives this to every member without GPUs.
                env = container.pop("env", [])
                container["env"] = [e for e in env if e["name"] != "NVIDIA_VISIBLE_DEVICES"]
                names = [each["name"] for each in container["env"]]
                container["env-order"] = [each for each in names if not each.startswith("PRTE_")]
            made |= flatten(item, f"{kind}/{name}")
    return {
        path: value.replace(namespace, "NS")
        if isinstance(value, str)
        else repr(value).replace(namespace, "NS")
        for path, value in made.items()
        if "kube-api-access" not in path and not path.endswith("/nodeName")
    }


# Every way in which muster's objects may differ, as parts of paths. docs/kinds.md explains each.
ALWAYS = ["/spec/schedulerName", "/spec/affinity/nodeAffinity/", "/annotations/muster/"]
MPI = ["/env/PRTE_MCA_", "/data/discover_hosts.sh"]
DIFFERENCES = {
    "PyTorchJob": ["/init-pytorch/command", "HorizontalPodAutoscaler/elastic/metadata/labels/app"],
    "MPIJob": [*MPI, "/data/kubexec.sh", "-launcher/rules/1/verbs"],
    SSH: [*MPI, "/data/ssh-", "/replica-type", "-launcher/owner/", "-launcher/metadata/labels/"],
}


@pytest.mark.parametrize("flavour", ROLES)
def test_muster_makes_the_same_objects_and_adopts_upstreams(cluster, muster, flavour, tmp_path):
    cluster.add_nodes(2, gpus=8)
    manifests = [sample(flavour, gpus=1), *variants(flavour)]
    manifests[0]["metadata"]["labels"] = {"muster/queue": "root.small"}
    theirs, ours = (cluster.add_namespace(f"{cluster.namespace}-{each}") for each in "ab")
    with upstream(cluster, flavour, tmp_path / "operator.log"):
        adopted = run_all(cluster, manifests, theirs)
        adopted[0].wait("Running")
    expected = snapshot(cluster, theirs)
    before = uids(cluster.list("Pod", theirs))

    queues = queue_file(small={"resources": {"max": {GPU: 1}}}, default={})
    muster.start(queues)
    adopted[0].wait("Admitted", saying="adopted, and charged to root.small")
    blocked = cluster.submit(tfjob("blocked", gpus=1, queue="root.small"))
    blocked.wait("Queued", saying="root.small")

    manifests[0]["metadata"]["labels"] = {}
    run_all(cluster, manifests, ours)
    actual = snapshot(cluster, ours)
    allowed = ALWAYS + DIFFERENCES.get(flavour, [])
    assert {
        path: (expected.get(path), actual.get(path))
        for path in sorted(expected | actual)
        if expected.get(path) != actual.get(path) and not any(part in path for part in allowed)
    } == {}

    stays(lambda: uids(cluster.list("Pod", theirs, fields="status.phase=Running")) == before)
    assert adopted[0].state() == "Running"
    decider = next(iter(ROLES[flavour])).lower()
    for name in before:
        if name.startswith(f"{adopted[0].name}-{decider}"):
            cluster.script_pod(name, theirs, exit_code=0)
    adopted[0].wait("Succeeded")
    blocked.wait("Running")
