"""A kubelet's check that a pod may use its ResourceClaims."""

from sandbox import devices
from sandbox.api import Api, Json


def are_reserved(api: Api, pod: Json) -> bool:
    """Whether each of the pod's claims exists and is reserved for it."""
    metadata = pod["metadata"]
    path = f"/apis/{devices.VERSION}/namespaces/{metadata['namespace']}/resourceclaims"

    def is_reserved(name: str | None) -> bool:
        claim = (api.find(f"{path}/{name}") if name else None) or {}
        consumers = claim.get("status", {}).get("reservedFor", [])
        return any(consumer["uid"] == metadata["uid"] for consumer in consumers)

    return all(map(is_reserved, _names(pod)))


def _names(pod: Json) -> list[str | None]:
    """None stands for a claim that has yet to be made from its template."""
    status = pod["status"]
    made = {s["name"]: s.get("resourceClaimName") for s in status.get("resourceClaimStatuses", [])}
    names = [
        each.get("resourceClaimName") or made.get(each["name"])
        for each in pod["spec"].get("resourceClaims", [])
    ]
    if extended := status.get("extendedResourceClaimStatus"):
        names.append(extended["resourceClaimName"])
    return names
