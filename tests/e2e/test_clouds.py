"""Nodes as their clouds label them, and accelerators that are not GPUs."""

import pytest

from harness import GPU, eventually, pod, queue_file, run_muster, tfjob
from harness.tenants import Tenant, namespace_queue, wait_decided
from harness.workloads import queued_reason

GKE = "cloud.google.com/gke-"
TPU = "google.com/tpu"
NEURON = "aws.amazon.com/neuron"
CORE = "aws.amazon.com/neuroncore"
GAUDI = "habana.ai/gaudi"

SHARED_T4 = {
    f"{GKE}accelerator": "nvidia-tesla-t4",
    f"{GKE}gpu-sharing-strategy": "time-sharing",
    f"{GKE}max-shared-clients-per-gpu": "8",
}
TRAINIUM = {
    "devices": {NEURON: 16, CORE: 32},
    "labels": {"karpenter.k8s.aws/instance-accelerator-name": "trainium"},
}


def asking(resource, count):
    return {"container": {"resources": {"limits": {resource: str(count)}}}}


def at_most(limits):
    return {"resources": {"max": limits}}


def listed(muster, node):
    """The words of the node's row in `muster nodes`, from GPUS on."""
    result = run_muster("nodes", f"--server=http://127.0.0.1:{muster.port}", node)
    return result.stdout.splitlines()[1].split()[4:]


def assert_waits(cluster, name, reason, saying):
    eventually(lambda: queued_reason(cluster, name).startswith(reason), f"{name} to say {reason}")
    assert saying in queued_reason(cluster, name)


def test_a_gke_gpu_with_eight_clients_is_one_gpu_sliced_eight_ways(cluster, muster, api):
    cluster.add_node("gke", devices={GPU: 8}, labels=SHARED_T4)
    muster.start(queue_file(team=at_most({"muster/gpu.nvidia-tesla-t4": "500m"})))
    (node,) = api.get("nodes")["items"]
    (pool,) = node["pools"]
    assert (node["gpus"], pool["devices"], pool["slicesPerDevice"]) == (1, 1, 8)
    assert (pool["sharing"], node.get("warning")) == ("time-slicing", None)

    cluster.submit(tfjob("half", 4, gpus=1, queue="root.team")).wait("Running")
    fifth = cluster.submit(tfjob("fifth", gpus=1, queue="root.team"))
    fifth.wait("Queued", saying="muster/gpu.nvidia-tesla-t4")
    assert listed(muster, "gke") == ["0.5/1", "4/8", "nvidia-tesla-t4", "root.team=4"]


def test_gke_is_never_asked_for_two_slices_in_a_container(cluster, muster):
    cluster.add_node("gke", devices={GPU: 8}, labels=SHARED_T4)
    muster.start()
    cluster.submit(tfjob("two", gpus=2)).wait("Queued", saying="only one GPU slice")


def test_gpu_memory_is_read_from_the_clouds_labels(cluster, muster):
    for name, mebibytes in {"t4": 16384, "l40s": 45776}.items():
        facts = {"name": name, "count": "1", "memory": str(mebibytes)}
        labels = {f"eks.amazonaws.com/instance-gpu-{key}": value for key, value in facts.items()}
        cluster.add_node(name, devices={GPU: 1}, labels=labels)
    muster.start()
    manifest = tfjob("large", gpus=1)
    manifest["metadata"]["annotations"]["muster/gpu-memory"] = "40Gi"
    job = cluster.submit(manifest)
    job.wait_pods(1)
    assert list(job.placement().values()) == ["l40s"]


@pytest.mark.parametrize(
    ("resource", "label", "product"),
    [(TPU, f"{GKE}tpu-accelerator", "tpu-v5p-slice"), (GAUDI, "habana.ai/device.type", "GAUDI2")],
)
def test_an_accelerator_is_routed_capped_and_shown(
    cluster, muster, admission, api, resource, label, product
):
    cluster.add_node("a", devices={resource: 8}, labels={label: product})
    admission.start(namespace_queue(cluster, **at_most({"muster/gpu": 4})))
    ada = Tenant(cluster, "ada")
    ada.create(pod("first", **asking(resource, 4)))
    assert cluster.wait_pod("first", "Running")["spec"]["schedulerName"] == "muster"
    ada.create(pod("second", node="a", **asking(resource, 1)))
    assert_waits(cluster, "second", "QueueFull", "muster/gpu")

    assert listed(muster, "a") == ["4/8", "-", product, f"root.{cluster.namespace}=4"]
    assert api.metrics()[f'muster_gpus_used{{product="{product}"}}'] == 4
    cluster.script_pod("first", exit_code=0)
    cluster.wait_pod("second", "Running")


def test_tpus_are_packed(cluster, muster):
    for name in ("a", "b"):
        cluster.add_node(name, devices={TPU: 4})
    cluster.run_pod(pod("one-chip", node="b", **asking(TPU, 1)))
    cluster.run_pod(pod("many-cpus", node="a", cpu=12))
    muster.start()
    for name, chips, node in (("small", 1, "b"), ("large", 4, "a")):
        job = cluster.submit(tfjob(name, **asking(TPU, chips)))
        job.wait_pods(1)
        assert list(job.placement().values()) == [node]


def test_neuron_devices_and_cores_are_one_stock(cluster, muster, admission, api):
    cluster.add_node("trn", **TRAINIUM)
    admission.start(namespace_queue(cluster, **at_most({"muster/gpu": 3})))
    ada = Tenant(cluster, "ada")
    ada.create(pod("devices", **asking(NEURON, 2)))
    ada.create(pod("core", **asking(CORE, 1)))
    wait_decided(cluster, 2)
    ada.create(pod("two-cores", **asking(CORE, 2)))
    assert_waits(cluster, "two-cores", "QueueFull", "muster/gpu")

    assert listed(muster, "trn") == ["2.5/16", "5/32", "trainium", f"root.{cluster.namespace}=5"]
    assert api.get("nodes/trn")["pools"][0]["unit"] == "Neuron core"
    assert api.metrics()['muster_gpus_idle{product="trainium"}'] == 13.5
    ada.create(pod("last-core", **asking(CORE, 1)))
    cluster.wait_pod("last-core", "Running")


def test_a_neuron_node_is_not_given_out_under_both_names(cluster, muster):
    cluster.add_node("trn", **TRAINIUM)
    muster.start(queue_file(team={}))
    devices = cluster.submit(tfjob("devices", queue="root.team", **asking(NEURON, 15)))
    devices.wait("Running")
    cluster.submit(tfjob("last-device", queue="root.team", **asking(CORE, 2))).wait("Running")
    late = cluster.submit(tfjob("late", queue="root.team", **asking(CORE, 1)))
    assert late.wait("Queued")["reason"] == "Shortage"
    devices.finish()
    late.wait("Running")


@pytest.mark.parametrize(("capped", "cap", "other"), [(NEURON, 2, CORE), (CORE, 8, NEURON)])
def test_neurons_other_name_is_no_way_round_a_cap(cluster, muster, capped, cap, other):
    cluster.add_node("trn", **TRAINIUM)
    muster.start(queue_file(team=at_most({capped: cap})))
    first = cluster.submit(tfjob("first", queue="root.team", **asking(capped, cap)))
    first.wait("Running")
    second = cluster.submit(tfjob("second", queue="root.team", **asking(other, 1)))
    assert second.wait("Queued", saying=f"maximum {capped} of")["reason"] == "QueueFull"
    first.finish()
    second.wait("Running")
