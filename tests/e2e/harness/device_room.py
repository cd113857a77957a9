"""The watcher's account of devices.

It evaluates no CEL. So it counts only whole NVIDIA GPUs, by their class, and takes every selector
to match: what it calls too little is too little for any allocator.
"""

from collections import defaultdict

from sandbox.devices import GPU_CLASS, GPU_DRIVER

KINDS = ("DeviceClass", "ResourceSlice", "ResourceClaim", "ResourceClaimTemplate")
_IMPLICIT = "deviceclass.resource.kubernetes.io"


class DeviceRoom:
    def __init__(self):
        self._objects = defaultdict(dict)
        self._slices_on = defaultdict(dict)

    def apply(self, kind, change, item):
        """Returns the devices that this change gave to a second claim."""
        metadata = item["metadata"]
        key = metadata.get("namespace"), metadata["name"]
        is_slice = kind == "ResourceSlice"
        table = self._slices_on[item["spec"].get("nodeName")] if is_slice else self._objects[kind]
        before = table.pop(key, {})
        if change == "DELETED":
            return set()
        gained = _held(item) - _held(before)
        twice = gained and gained & set().union(*map(_held, table.values()))
        table[key] = item
        return twice

    def serves(self, resource):
        """Whether a class stands in for an extended resource."""
        return any(
            resource in (each["spec"].get("extendedResourceName"), f"{_IMPLICIT}/{name}")
            for (_, name), each in self._objects["DeviceClass"].items()
        )

    def lacks_gpus(self, node, pods, served):
        """`served` is how many GPUs the pods ask of the class through their containers."""
        claims = {key: spec for pod in pods for key, spec in self._claims(pod)}
        wanted = sum(map(_whole_gpus, claims.values())) + served
        if not wanted or any(map(_gpus, self._slices_on[None].values())):
            return False
        gpus = [gpu for each in self._slices_on[node].values() for gpu in _gpus(each)]
        return wanted > len(gpus) and not any(gpu.get("allowMultipleAllocations") for gpu in gpus)

    def _claims(self, pod):
        """Each with a key that is the same for all who share it."""
        namespace = pod["metadata"]["namespace"]
        statuses = pod["status"].get("resourceClaimStatuses", [])
        made = {status["name"]: status.get("resourceClaimName") for status in statuses}
        for each in pod["spec"].get("resourceClaims", []):
            key = namespace, each.get("resourceClaimName") or made.get(each["name"])
            source = namespace, each.get("resourceClaimTemplateName")
            if claim := self._objects["ResourceClaim"].get(key):
                yield key, claim["spec"]
            elif template := self._objects["ResourceClaimTemplate"].get(source):
                yield (pod["metadata"]["uid"], each["name"]), template["spec"]["spec"]


def _gpus(resource_slice):
    spec = resource_slice["spec"]
    devices = spec.get("devices") or [] if spec["driver"] == GPU_DRIVER else []
    return [d for d in devices if d.get("attributes", {}).get("type") == {"string": "gpu"}]


def _whole_gpus(spec):
    requests = (each.get("exactly", {}) for each in spec["devices"].get("requests") or [])
    return sum(
        each.get("count", 1)
        for each in requests
        if each.get("deviceClassName") == GPU_CLASS and not each.get("adminAccess")
    )


def _held(claim):
    """The devices that a claim has to itself."""
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])
    alone = (r for r in results if not r.get("adminAccess") and "shareID" not in r)
    return {f"{r['driver']}/{r['pool']}/{r['device']}" for r in alone}
