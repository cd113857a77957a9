"""A kubelet's own check that a pod which is bound to it belongs there and fits."""

import math
from collections import Counter
from collections.abc import Iterable

from sandbox.api import Json
from sandbox.kubelet.scripted import annotation
from sandbox.quantity import parse_amounts

# A kubelet names the first that is short, in this order. Any others follow.
_BUILT_IN = ("pods", "cpu", "memory", "ephemeral-storage")
_NOT_HERE = "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector"


def requests(pod: Json) -> Counter[str]:
    """What it takes from its node: CPU in thousandths, and the rest in whole units."""
    spec = pod["spec"]
    sidecars, at_start = Counter[str](), Counter[str]()
    for container in spec.get("initContainers", []):
        at_start |= sidecars + _requests_of(container)
        if container.get("restartPolicy") == "Always":
            sidecars += _requests_of(container)
    total = at_start | sum(map(_requests_of, spec["containers"]), sidecars)
    whole_pod = Counter(dict(total) | dict(_requests_of(spec)))
    return whole_pod + _counted(spec.get("overhead", {})) + Counter(pods=1)


def _requests_of(holder: Json) -> Counter[str]:
    return _counted(holder.get("resources", {}).get("requests", {}))


def _counted(quantities: dict[str, str]) -> Counter[str]:
    amounts = parse_amounts(quantities).items()
    return Counter({name: math.ceil(n * 1000 if name == "cpu" else n) for name, n in amounts})


def refusal(pod: Json, node: Json, others: Iterable[Counter[str]]) -> Json | None:
    """The reason and message with which the pod fails, or None. `others` are the requests of the
    node's pods that have been admitted and have not ended."""
    if annotation(node, "kubelet") == "shutdown":
        return _refused("NodeShutdown", "Pod was rejected as the node is shutting down.")
    if reason := annotation(node, "refuse"):
        return _refused(reason, "The sandbox was told to refuse this node's pods")
    if shortage := _shortage(requests(pod), sum(others, Counter()), node):
        return shortage
    return None if _belongs(pod["spec"], node["metadata"]) else _refused("NodeAffinity", _NOT_HERE)


def _refused(reason: str, message: str) -> Json:
    return {"reason": reason, "message": f"Pod was rejected: {message}"}


def _shortage(wanted: Counter[str], used: Counter[str], node: Json) -> Json | None:
    room = _counted(node["status"].get("allocatable", {}))
    # A kubelet leaves an extended resource that its node lacks altogether to the scheduler.
    for name in (*_BUILT_IN, *sorted(room.keys() - _BUILT_IN)):
        if wanted[name] and wanted[name] + used[name] > room[name]:
            return _refused(
                f"OutOf{name}",
                f"Node didn't have enough resource: {name}, requested: {wanted[name]},"
                f" used: {used[name]}, capacity: {room[name]}",
            )
    return None


def _belongs(spec: Json, node_metadata: Json) -> bool:
    labels, fields = node_metadata.get("labels", {}), {"metadata.name": node_metadata["name"]}
    affinity = spec.get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")

    def matches(term: Json) -> bool:
        verdicts = [_holds(each, labels) for each in term.get("matchExpressions", [])]
        verdicts += [_holds(each, fields) for each in term.get("matchFields", [])]
        return bool(verdicts) and all(verdicts)

    selected = spec.get("nodeSelector", {}).items() <= labels.items()
    return selected and (not required or any(map(matches, required["nodeSelectorTerms"])))


def _holds(requirement: Json, labels: dict[str, str]) -> bool:
    value, values = labels.get(requirement["key"]), requirement.get("values", [])
    match requirement["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case operator:
            try:
                excess = int(value or "") - int(values[0])
            except ValueError:
                return False
            return excess > 0 if operator == "Gt" else excess < 0
