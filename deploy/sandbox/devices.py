"""DeviceClasses and ResourceSlices as NVIDIA's DRA driver would publish them."""

import uuid

from sandbox.api import Json

VERSION = "resource.k8s.io/v1"
FIRST_MINOR = 34  # of the Kubernetes releases that serve it
GPU_DRIVER = "gpu.nvidia.com"
CHANNEL_DRIVER = "compute-domain.nvidia.com"
GPU_CLASS = "gpu.nvidia.com"
MIG_CLASS = "mig.nvidia.com"
CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
PCIE_ROOT = "resource.kubernetes.io/pcieRoot"
H100 = "NVIDIA H100 80GB HBM3"

Attribute = bool | int | str | Json


def device(name: str, attributes: dict[str, Attribute], capacity: dict[str, str]) -> Json:
    """An attribute is a plain value, or one that is spelled out, such as {"version": "1.0.0"}."""
    keys = {bool: "bool", int: "int", str: "string"}
    return {
        "name": name,
        "attributes": {
            key: value if isinstance(value, dict) else {keys[type(value)]: value}
            for key, value in attributes.items()
        },
        "capacity": {key: {"value": value} for key, value in capacity.items()},
    }


def gpu_attributes(node: str, index: int, product: str = H100) -> dict[str, Attribute]:
    return {
        "type": "gpu",
        "uuid": f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{index}.{node}')}",
        "productName": product,
        "brand": "Nvidia",
        "architecture": "Hopper",
        "cudaComputeCapability": {"version": "9.0.0"},
        "driverVersion": {"version": "580.82.7"},
        "cudaDriverVersion": {"version": "13.0.0"},
        "resource.kubernetes.io/pciBusID": f"0000:{index + 1:02x}:00.0",
        PCIE_ROOT: f"pci0000:{index // 2:02x}",
    }


def gpu(node: str, index: int, product: str = H100, memory: str = "80Gi") -> Json:
    return device(f"gpu-{index}", gpu_attributes(node, index, product), {"memory": memory})


def resource_slice(driver: str, pool: str, devices: list[Json], **spec: object) -> Json:
    """The only slice of its pool. `spec` must say which nodes reach it."""
    whole = {"name": pool, "generation": 1, "resourceSliceCount": 1}
    return {
        "apiVersion": VERSION,
        "kind": "ResourceSlice",
        "metadata": {"generateName": f"{pool}-{driver}-"},
        "spec": {"driver": driver, "pool": whole, "devices": devices, **spec},
    }


def device_class(name: str, expression: str, serves: str | None = None) -> Json:
    """`serves` is the extended resource that its devices stand in for."""
    spec: Json = {"selectors": [{"cel": {"expression": expression}}]}
    spec |= {"extendedResourceName": serves} if serves else {}
    return {"apiVersion": VERSION, "kind": "DeviceClass", "metadata": {"name": name}, "spec": spec}


def of_type(driver: str, kind: str) -> str:
    return f"device.driver == '{driver}' && device.attributes['{driver}'].type == '{kind}'"


def nvidia_classes() -> list[Json]:
    first = f"device.attributes['{CHANNEL_DRIVER}'].id == 0"
    return [
        device_class(GPU_CLASS, of_type(GPU_DRIVER, "gpu"), serves="nvidia.com/gpu"),
        device_class(MIG_CLASS, of_type(GPU_DRIVER, "mig")),
        device_class(CHANNEL_CLASS, f"{of_type(CHANNEL_DRIVER, 'channel')} && {first}"),
    ]


def nvidia_slices(node: Json, gpus: int) -> list[Json]:
    """The slices of a node that exists. It owns them, so they are deleted with it."""
    name = node["metadata"]["name"]
    channels = [device(f"{t}-0", {"type": t, "id": 0}, {}) for t in ("channel", "daemon")]
    slices = [
        resource_slice(GPU_DRIVER, name, [gpu(name, i) for i in range(gpus)], nodeName=name),
        resource_slice(CHANNEL_DRIVER, name, channels, nodeName=name),
    ]
    owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node["metadata"]["uid"]}
    for each in slices:
        each["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return slices
