"""The demo manifests of two DRA drivers, through muster's webhook, on nodes with suitable devices.

Each driver's tests are skipped unless a variable names a checkout of it:

    MUSTER_NVIDIA_DRA   kubernetes-sigs/dra-driver-nvidia-gpu, written against commit 2240711
    MUSTER_EXAMPLE_DRA  kubernetes-sigs/dra-example-driver, written against commit 31914ce

Manifests are applied unchanged, but for MENDED. Those in NOT_RUN cannot be.
"""

import os
from pathlib import Path

import pytest
import yaml

from harness import devices as build
from harness import eventually
from harness.devices import EXAMPLE_DRIVER, add_device_node
from harness.workloads import add_crd, queues
from sandbox.devices import CHANNEL_CLASS, GPU_DRIVER, device, device_class, of_type

FOLDERS = {"MUSTER_NVIDIA_DRA": "demo/specs", "MUSTER_EXAMPLE_DRA": "demo/examples"}
A100 = "NVIDIA A100-SXM4-40GB"
TAINTS = "device-taints-tolerations/device-taint-"

NOT_RUN = {
    "mig+mps/*": "written for resource.k8s.io/v1alpha2, which Kubernetes 1.31 removed",
    "selectors/*": "written for resource.k8s.io/v1alpha2, which Kubernetes 1.31 removed",
    "v1beta1/gpu-test-vfiopci.yaml": "its template is v1alpha3, which Kubernetes 1.34 removed",
    "quickstart/mig-parted-config.yaml": "a file for nvidia-mig-parted, not a manifest",
    "podgroup-resourceclaimtemplate/*": "needs Kubernetes 1.36's PodGroups and their claims",
}
# By file, a text and what replaces it.
MENDED = {
    # Its pod is in a namespace that the file does not make, away from its template.
    "gpu-test-vfio-config.yaml": ("namespace: gpu-test-vfiopci", "namespace: gpu-test-vfio"),
    # It lacks an apiVersion.
    "4-pod-not-scheduled.yaml": ("kind: Pod", "apiVersion: v1\nkind: Pod"),
    # Kubernetes 1.34 has DeviceTaintRules only as v1alpha3.
    "*-device-taint-rule.yaml": ("resource.k8s.io/v1beta2", "resource.k8s.io/v1alpha3"),
    # kube-scheduler 1.34 does not serve a class's implicit resource name.
    "extended-resource-request.yaml": (
        "deviceclass.resource.kubernetes.io/gpu.example.com:",
        "example.com/gpu:",
    ),
}


def h100s(cluster):
    """The launchers of the MPI jobs ask for a control-plane node."""
    cluster.add_nodes(4, dra_gpus=4)
    cluster.add_node("control", labels={"node-role.kubernetes.io/control-plane": ""})


def a100_partitions(cluster):
    layout = ["3g.20gb", "2g.10gb", "1g.5gb", "1g.5gb"]
    parts = [part for i in range(4) for part in build.static_mig("a", i, layout, product=A100)]
    add_device_node(cluster, "a", parts)


def small_partitions(cluster):
    add_device_node(cluster, "a", build.static_mig("a", 0, ["1g.12gb"] * 7))


def indexed_a100s(cluster):
    """The demo selects by `index`, which the driver no longer publishes."""
    gpus = build.gpus("a", 8, product=A100, memory="40Gi")
    for index, each in enumerate(gpus):
        each["attributes"]["index"] = {"int": index}
    add_device_node(cluster, "a", gpus)


def vfio(cluster):
    attributes = {"type": "vfio", "productName": A100}
    add_device_node(cluster, "a", [device("gpu-vfio-0", attributes, {"addressableMemory": "64Gi"})])
    cluster.create(device_class("vfio.gpu.nvidia.com", of_type(GPU_DRIVER, "vfio")))


def imex_channels(cluster):
    """The demo needs a class and network-attached channels that the driver no longer has."""
    cluster.add_nodes(2, dra_gpus=4)
    cluster.create(device_class("imex.nvidia.com", of_type(GPU_DRIVER, "imex-channel")))
    channels = [device(f"imex-channel-{i}", {"type": "imex-channel"}, {}) for i in range(8)]
    cluster.create(build.attached_slice("domain", channels, GPU_DRIVER))


def example_gpus(cluster):
    """The driver's binding conditions are left out, as their feature gate is off."""
    cluster.create(build.driver_class(EXAMPLE_DRIVER, serves="example.com/gpu"))
    add_device_node(cluster, "a", build.example_gpus(8), EXAMPLE_DRIVER)


def in_steps(each):
    policies = {
        name: {"default": amount["value"], "validRange": {"min": step, "step": step}}
        for (name, amount), step in zip(each["capacity"].items(), ("1Gi", "1"), strict=True)
    }
    return build.shareable(each, **policies)


def shared_gpus(cluster):
    add_device_node(cluster, "a", [in_steps(*build.example_gpus(1))], EXAMPLE_DRIVER)


def partitions(cluster, adapt=lambda each: each):
    whole, quarter = {"memory": "80Gi", "compute": "100"}, {"memory": "20Gi", "compute": "25"}
    sizes = {f"gpu-0-partition-{i}": quarter for i in range(4)} | {"gpu-0-full": whole}
    devices = [
        build.consuming(adapt(device(name, {"model": "LATEST-GPU-MODEL"}, size)), "gpu-0", size)
        for name, size in sizes.items()
    ]
    cluster.add_node("a")
    cluster.create(build.driver_class(EXAMPLE_DRIVER))
    counters = [build.counter_set("gpu-0", whole)]
    cluster.create(build.local_slice("a", devices, EXAMPLE_DRIVER, sharedCounters=counters))


def shared_partitions(cluster):
    partitions(cluster, in_steps)


def nics(cluster):
    rate = {"default": "1G", "validRange": {"min": "100M", "max": "100G", "step": "1M"}}
    nic = device("nic-0", {}, {"vfs": "100", "ingressBandwidth": "100G", "egressBandwidth": "100G"})
    one = {"default": "1", "validValues": ["1"]}
    nic = build.shareable(nic, vfs=one, ingressBandwidth=rate, egressBandwidth=rate)
    add_device_node(cluster, "a", [nic], "net.example.com")


def cpus(cluster):
    numa = device("numa-0", {"numaNodeID": 0}, {"cpu.example.com/cpu": "4"})
    add_device_node(cluster, "a", [build.shareable(numa)], "cpu.example.com")


QUICKSTART = {"gpu-test4": a100_partitions, "gpu-test6": indexed_a100s, "imex-test1": imex_channels}
QUICKSTART |= {"gpu-test-mps": h100s}
QUICKSTART |= {f"gpu-test{n}": h100s for n in (1, 2, 3, 5)}
IMEX = ["channel-injection", "channel-injection-all"]
IMEX += [f"nvbandwidth-test-{end}" for end in ("job", "job-1", "job-2", "no-compute-domain-job")]
NVIDIA = {
    **{
        f"quickstart/{v}/{name}": nodes
        for v in ("v1", "v1beta1")
        for name, nodes in QUICKSTART.items()
    },
    **{f"imex/{name}": h100s for name in IMEX},
    "quickstart/v1/gpu-test-vfio-config": vfio,
    "quickstart/v1/gpu-test-vfiopci": vfio,
    "quickstart/gpu-test7": h100s,
    "quickstart/gpu-test8": h100s,
    "extended-resources/gpu-full": h100s,
    "extended-resources/mig-1g-12gb": small_partitions,
}
EXAMPLE = {
    "admin-access": example_gpus,
    "basic-multiple-requests": example_gpus,
    "basic-resourceclaim-opaque-config": example_gpus,
    "basic-resourceclaimtemplate": example_gpus,
    "basic-shared-claim-across-containers": example_gpus,
    "basic-shared-claim-across-pods": example_gpus,
    "binding-conditions": example_gpus,
    "cel-selector": example_gpus,
    "extended-resource-request": example_gpus,
    "gpu-allow-multiple-allocations": shared_gpus,
    "gpu-allow-multiple-allocations-partitionable": shared_partitions,
    "initcontainer-shared-gpu": example_gpus,
    "native-resource-request": cpus,
    "net-consumable-capacity": nics,
    "partitionable-devices": partitions,
    "prioritized-alternatives": example_gpus,
}
# How many pods run after each file of a folder, and the pod that then waits. Kubernetes 1.34
# leaves tolerations out of an allocation, so it evicts the pods that tolerate NoExecute too.
TAINT_STEPS = {
    "configurable-pod-eviction-time": ([3, 0], None),
    "pod-noexecute": ([0, 1, 0, 0], "pod-no-execute"),
    "pod-noschedule": ([0, 1, 1, 1], "pod-no-schedule"),
    "pod-toleration": ([0, 0], "pod-without-toleration"),
}


def folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} names no checkout")
    return Path(os.environ[variable]) / FOLDERS[variable]


@pytest.fixture
def start(cluster, admission):
    cluster.require(34, "dynamic resource allocation")
    add_crd(cluster, "resource.nvidia.com", "v1beta1", "ComputeDomain")

    def start(add_nodes):
        add_nodes(cluster)
        admission.start(queues())

    return start


@pytest.fixture
def apply(cluster, tmp_path):
    """Applies a file, plays NVIDIA's controller, and returns how many pods the file asks for."""

    def apply(file):
        text = file.read_text()
        for pattern, (old, new) in MENDED.items():
            if file.match(pattern):
                assert old in text, f"{file} no longer needs mending"
                text = text.replace(old, new)
        (tmp_path / file.name).write_text(text)
        cluster.apply(tmp_path / file.name)
        manifests = list(filter(None, yaml.safe_load_all(text)))
        for domain in (each for each in manifests if each["kind"] == "ComputeDomain"):
            name = domain["spec"]["channel"]["resourceClaimTemplate"]["name"]
            cluster.create(build.claim_template(name, build.request(CHANNEL_CLASS, name="channel")))
        return sum(map(pod_count, manifests))

    return apply


def pod_count(manifest):
    if manifest["kind"] == "MPIJob":
        return sum(role["replicas"] for role in manifest["spec"]["mpiReplicaSpecs"].values())
    return (
        manifest["spec"]["replicas"]
        if manifest["kind"] == "Deployment"
        else manifest["kind"] == "Pod"
    )


def wait_running(cluster, count):
    def running():
        return cluster.list("Pod", "*", fields="status.phase=Running")

    eventually(lambda: len(running()) == count, f"{count} pods to run")
    assert {pod["spec"]["schedulerName"] for pod in running()} <= {"muster"}


@pytest.mark.parametrize("name", NVIDIA)
def test_nvidias_demo(cluster, start, apply, name):
    file = folder("MUSTER_NVIDIA_DRA") / f"{name}.yaml"
    start(NVIDIA[name])
    wait_running(cluster, apply(file))


@pytest.mark.parametrize("name", EXAMPLE)
def test_the_example_drivers_demo(cluster, start, apply, name):
    file = folder("MUSTER_EXAMPLE_DRA") / name / f"{name}.yaml"
    start(EXAMPLE[name])
    wait_running(cluster, apply(file))


@pytest.mark.parametrize("name", TAINT_STEPS)
def test_the_example_drivers_taints(cluster, watcher, start, apply, name):
    files = sorted((folder("MUSTER_EXAMPLE_DRA") / f"{TAINTS}{name}").glob("*.yaml"))
    counts, waiting = TAINT_STEPS[name]
    asked = 0
    start(example_gpus)
    for file, count in zip(files, counts, strict=True):
        asked += apply(file)
        wait_running(cluster, count)
    eventually(lambda: len(watcher.bind_order()) == asked - bool(waiting))

    def is_held_back():
        (pod,) = cluster.list("Pod", "*", fields=f"metadata.name={waiting}")
        conditions = pod["status"].get("conditions", [])
        return (
            any(each["type"] == "Queued" for each in conditions) and "nodeName" not in pod["spec"]
        )

    if waiting:
        eventually(is_held_back)


@pytest.mark.parametrize("variable", FOLDERS)
def test_every_demo_is_run_or_excepted(variable):
    patterns = [*NOT_RUN, *(f"{name}.yaml" for name in [*NVIDIA, *EXAMPLE])]
    patterns += [f"{TAINTS}{name}/*" for name in TAINT_STEPS]
    files = folder(variable).rglob("*.yaml")
    assert [file for file in files if not any(map(file.match, patterns))] == []
