"""Public manifests, unchanged: the guides, Kubeflow's examples, and what people have written."""

import re

import pytest
import yaml

from harness import ApiError, data_path, eventually
from harness.manifests import KINDS
from harness.submitted import LABEL

# Every manifest that does not run, with its cause.
NOT_SERVED = {
    "mpijob-awsml-v1alpha1.yaml": "MPIJob v1alpha1 has no roles, and no operator serves it now",
    "mpijob-doeks-v1alpha2.yaml": "MPIJob v1alpha2 is not served",
    "pytorchjob-awsml-v1beta2.yaml": "PyTorchJob v1beta2 is not served",
}
KEPT_WAITING = {
    # Only NVIDIA's DRA driver would make this template.
    "mpijob-aws-v2beta1-dra.yaml": "ResourceClaimTemplate eks-nccl-test-compute-domain-channel",
}


@pytest.fixture
def suitable_nodes(cluster):
    labels = {"topology.kubernetes.io/zone": "a", "nvidia.com/gpu.clique": "a"}
    for name in cluster.add_nodes(12, cpu=64, memory="1Ti", gpus=8, labels=labels):
        extra = {"vpc.amazonaws.com/efa": "8", "hugepages-2Mi": "16Gi"}
        status = {"status": {"capacity": extra, "allocatable": extra}}
        cluster.patch("Node", name, status, subresource="status")


def add_claim(cluster, namespace, name):
    """A claim that is bound already."""
    if cluster.get("PersistentVolumeClaim", name, namespace):
        return
    volume = f"{cluster.namespace}-{name}"
    common = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    spec = common | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    cluster.create({"kind": "PersistentVolume", "metadata": {"name": volume}, "spec": spec})
    spec = common | {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": volume}
    metadata = {"name": name, "namespace": namespace}
    cluster.create({"kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec})


def submit_file(cluster, file):
    text = file.read_text()
    (manifest,) = [item for item in yaml.safe_load_all(text) if item and item["kind"] in KINDS]
    namespace = manifest["metadata"].get("namespace", cluster.namespace)
    if namespace not in cluster.namespaces:
        cluster.add_namespace(namespace)
    for name in re.findall(r"claimName: *\"?([\w-]+)", text):
        add_claim(cluster, namespace, name)
    return cluster.submit(manifest)


def replicas(submitted):
    roles = submitted.get()["spec"][KINDS[submitted.kind][0]]
    return sum(each.get("replicas", 1) for each in roles.values())


def in_rounds(files):
    """Several manifests share a name, so those run one after another."""
    rounds = []
    for file in files:
        name = re.search(r"^\s*(?:name|generateName): *\"?([\w-]+)", file.read_text(), re.M)[1]
        free = next((each for each in rounds if name not in each), None)
        if free is None:
            rounds.append(free := {})
        free[name] = file
    return [list(each.values()) for each in rounds]


@pytest.mark.parametrize("folder", ["jobs", "wild"])
def test_every_public_manifest_runs_but_for_the_exceptions(cluster, muster, suitable_nodes, folder):
    muster.start()
    files = sorted(data_path(f"kubeflow/{folder}").glob("*.yaml"))
    assert len(files) >= 20
    for file in (file for file in files if file.name in NOT_SERVED):
        with pytest.raises(ApiError, match=r"404|not find"):
            submit_file(cluster, file)
    for batch in in_rounds(file for file in files if file.name not in NOT_SERVED | KEPT_WAITING):
        jobs = [submit_file(cluster, file) for file in batch]
        for submitted in jobs:
            submitted.wait("Running")
            submitted.wait_pods(replicas(submitted))
        for submitted in jobs:
            submitted.delete()
            labels = f"{LABEL}job-name={submitted.name}"
            for kind in ("Pod", "Service"):
                path = cluster.path(kind, namespace=submitted.namespace)
                cluster.api.delete(f"{path}?labelSelector={labels}", gracePeriodSeconds=0)


def test_a_manifest_that_is_kept_waiting_says_why(cluster, muster, suitable_nodes):
    cluster.require(34, "a pod's resourceClaims")
    muster.start()
    for name, cause in KEPT_WAITING.items():
        waiting = submit_file(cluster, data_path(f"kubeflow/wild/{name}"))
        waiting.wait("Queued", saying=cause)
        assert waiting.pods() == []


def test_the_other_guides_run_through_kubectl(cluster, muster, suitable_nodes):
    """test_guides.py has the three TFJobs of version v1."""
    muster.start()
    cluster.add_namespace("kubeflow")
    names = ("jaxjob-simple", "mxjob-kueue", "tfjob-v1beta1")
    jobs = [cluster.apply(data_path(f"guides/{name}.yaml"))[0] for name in names]
    for submitted in jobs:
        submitted.wait_pods(replicas(submitted))
        submitted.finish()

    jax = jobs[0]
    common = {"job-name": "jaxjob-simple", "operator-name": "jaxjob-controller"}
    common["replica-type"] = "worker"
    expected = [{"replica-index": "0", "job-role": "master"}, {"replica-index": "1"}]
    assert [pod["metadata"]["labels"] for pod in jax.pods()] == [
        {LABEL + key: value for key, value in (common | own).items()} for own in expected
    ]
    status = jax.status()
    assert [(c["type"], c["status"], c["reason"]) for c in status["conditions"]] == [
        ("Created", "True", "JAXJobCreated"),
        ("Admitted", "True", "JAXJobAdmitted"),
        ("Running", "False", "JAXJobRunning"),
        ("Succeeded", "True", "JAXJobSucceeded"),
    ]
    assert all(c["lastUpdateTime"] and c["lastTransitionTime"] for c in status["conditions"])
    selector = ",".join(f"{LABEL}{key}={value}" for key, value in common.items())
    assert status["replicaStatuses"] == {"Worker": {"succeeded": 2, "selector": selector}}
    assert status["startTime"] <= status["completionTime"]
    reasons = {"SuccessfulCreatePod", "SuccessfulCreateService", "JAXJobSucceeded"}
    eventually(lambda: reasons <= {event["reason"] for event in jax.events()})
