"""Short ways to write the objects of dynamic resource allocation. All return plain dicts."""

import uuid

from sandbox.devices import (
    GPU_CLASS,
    GPU_DRIVER,
    H100,
    VERSION,
    device,
    device_class,
    gpu,
    gpu_attributes,
    nvidia_classes,
    resource_slice,
)

EXAMPLE_DRIVER = "gpu.example.com"
# By compute slices, a MIG profile's memory slices and where among the GPU's eight it may start.
_MIG_PLACEMENTS = {1: (1, range(7)), 2: (2, (0, 2, 4)), 3: (4, (0, 4)), 4: (4, (0,)), 7: (8, (0,))}
_MULTIPROCESSORS_PER_SLICE = 16


def gpus(node, count, **options):
    """Whole NVIDIA GPUs. `options` are product and memory."""
    return [gpu(node, index, **options) for index in range(count)]


def example_gpus(count):
    """As kubernetes-sigs/dra-example-driver publishes them."""
    same = {"model": "LATEST-GPU-MODEL", "driverVersion": {"version": "1.0.0"}}
    capacity = {"memory": "80Gi", "compute": "100"}
    return [device(f"gpu-{i}", same | {"index": i}, capacity) for i in range(count)]


def _mig_size(profile):
    compute, memory = profile.removesuffix("gb").split("g.")
    return int(compute), int(memory)


def mig(node, index, profile, start, product=H100):
    """A partition of GPU `index`, such as "3g.40gb", from memory slice `start` on."""
    compute, memory = _mig_size(profile)
    name = f"gpu-{index}-mig-{profile.replace('.', '')}-{start}"
    attributes = gpu_attributes(node, index, product)
    attributes |= {"type": "mig", "profile": profile, "parentUUID": attributes["uuid"]}
    attributes["uuid"] = f"MIG-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{name}.{node}')}"
    multiprocessors = str(compute * _MULTIPROCESSORS_PER_SLICE)
    return device(name, attributes, {"memory": f"{memory}Gi", "multiprocessors": multiprocessors})


def static_mig(node, index, profiles, **options):
    """The partitions that an administrator has made of one GPU, side by side."""
    partitions, start = [], 0
    for profile in profiles:
        partitions.append(mig(node, index, profile, start, **options))
        start += _MIG_PLACEMENTS[_mig_size(profile)[0]][0]
    return partitions


def dynamic_mig(node, index, profiles=("1g.10gb", "2g.20gb", "3g.40gb", "7g.80gb")):
    """A slice with one GPU and every placement of each profile, which all share its counters."""
    name = f"gpu-{index}-counter-set"

    def counters(each, memory_slices):
        amounts = {key: capacity["value"] for key, capacity in each["capacity"].items()}
        return amounts | {f"memory-slice-{i}": "1" for i in memory_slices}

    whole = gpu(node, index)
    whole["capacity"]["multiprocessors"] = {"value": str(7 * _MULTIPROCESSORS_PER_SLICE)}
    devices = [consuming(whole, name, counters(whole, range(8)))]
    for profile in profiles:
        width, starts = _MIG_PLACEMENTS[_mig_size(profile)[0]]
        for start in starts:
            part = mig(node, index, profile, start)
            devices.append(consuming(part, name, counters(part, range(start, start + width))))
    shared = [counter_set(name, counters(whole, range(8)))]
    return local_slice(node, devices, sharedCounters=shared)


def counter_set(name, amounts):
    return {"name": name, "counters": {key: {"value": str(n)} for key, n in amounts.items()}}


def consuming(each, name, amounts):
    consumed = {"counterSet": name, "counters": counter_set(name, amounts)["counters"]}
    return each | {"consumesCounters": [consumed]}


def shareable(each, **policies):
    """A device with consumable capacity: shareable(d, memory={"default": "1Gi", ...})."""
    capacity = {
        name: amount | ({"requestPolicy": policies[name]} if policies.get(name) else {})
        for name, amount in each["capacity"].items()
    }
    return each | {"allowMultipleAllocations": True, "capacity": capacity}


def tainted(each, key, effect="NoSchedule", value=""):
    return each | {"taints": [{"key": key, "value": value, "effect": effect}]}


def taint_rule(name, taint, **selector):
    """It has no apiVersion, as that differs between releases. Select by driver, pool or device."""
    spec = {"deviceSelector": selector, "taint": taint}
    return {"kind": "DeviceTaintRule", "metadata": {"name": name}, "spec": spec}


def local_slice(node, devices, driver=GPU_DRIVER, **spec):
    return resource_slice(driver, node, devices, nodeName=node, **spec)


def nodes_with(key, *values):
    expression = {"key": key, "operator": "In", "values": list(values)}
    return {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}


def attached_slice(pool, devices, driver, nodes=None):
    """Network-attached devices, for the nodes of a selector or else for all."""
    reach = {"nodeSelector": nodes} if nodes else {"allNodes": True}
    return resource_slice(driver, pool, devices, **reach)


def one_pool(slices, generation=1, missing=0):
    """Makes slices of one pool count each other, and `missing` more."""
    for each in slices:
        count = len(slices) + missing
        each["spec"]["pool"] |= {"generation": generation, "resourceSliceCount": count}
    return slices


def driver_class(driver, serves=None):
    """All of a driver's devices, under its name."""
    return device_class(driver, f"device.driver == '{driver}'", serves)


def request(of=GPU_CLASS, count=1, where=(), capacity=None, name="gpu", **fields):
    """`count` may be "All". `where` is one CEL expression or several."""
    body = {"deviceClassName": of, **fields}
    body |= {"allocationMode": "All"} if count == "All" else {"count": count}
    expressions = [where] if isinstance(where, str) else where
    body["selectors"] = [{"cel": {"expression": each}} for each in expressions]
    body |= {"capacity": {"requests": capacity}} if capacity else {}
    return {"name": name, "exactly": body}


def first_available(*requests, name="gpu"):
    options = [{"name": f"option-{i}", **each["exactly"]} for i, each in enumerate(requests)]
    return {"name": name, "firstAvailable": options}


def claim(name, *requests, constraints=()):
    """With no requests, it is for one whole NVIDIA GPU."""
    spec = {"devices": {"requests": list(requests or [request()]), "constraints": [*constraints]}}
    head = {"apiVersion": VERSION, "kind": "ResourceClaim"}
    return head | {"metadata": {"name": name}, "spec": spec}


def claim_template(name, *requests, **options):
    body = claim(name, *requests, **options)
    return body | {"kind": "ResourceClaimTemplate", "spec": {"spec": body["spec"]}}


def allocation(holder, names, **fields):
    """A claim's status, once its request "gpu" has the named devices of the slice `holder`."""
    spec = holder["spec"]
    source = {"request": "gpu", "driver": spec["driver"], "pool": spec["pool"]["name"]}
    allocated = {"devices": {"results": [source | {"device": name} | fields for name in names]}}
    if "nodeName" in spec:
        field = {"key": "metadata.name", "operator": "In", "values": [spec["nodeName"]]}
        allocated["nodeSelector"] = {"nodeSelectorTerms": [{"matchFields": [field]}]}
    elif "nodeSelector" in spec:
        allocated["nodeSelector"] = spec["nodeSelector"]
    return {"allocation": allocated}


def claiming(*templates, shared=()):
    """For a pod's spec: tfjob("j", spec=claiming("one-gpu", shared=["fabric"]))."""
    claims = [{"name": name, "resourceClaimTemplateName": name} for name in templates]
    return {"resourceClaims": claims + [{"name": n, "resourceClaimName": n} for n in shared]}


def add_device_node(cluster, name, devices, driver=GPU_DRIVER, **shape):
    """A node with one slice, and the driver's classes if they are missing."""
    cluster.add_node(name, **shape)
    for each in nvidia_classes() if driver == GPU_DRIVER else [driver_class(driver)]:
        if not cluster.get("DeviceClass", each["metadata"]["name"]):
            cluster.create(each)
    return cluster.create(local_slice(name, devices, driver))


def allocated(cluster, namespace=None):
    """By the name of each claim that is allocated, its devices as "pool/device"."""
    found = {}
    for each in cluster.list("ResourceClaim", namespace):
        if results := each["status"].get("allocation", {}).get("devices", {}).get("results"):
            found[each["metadata"]["name"]] = [f"{r['pool']}/{r['device']}" for r in results]
    return found
