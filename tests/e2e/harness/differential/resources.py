"""Features for NodeResourcesFit. Homes are filled exactly, and bad nodes lack a single unit."""

from harness.differential.case import Feature, merge
from sandbox.nodes import GPU

_UNITS = {"cpu": "00m", "memory": "Mi", "ephemeral-storage": "Mi"}
_COUNTED = (GPU, "example.test/widget")


def _amount(case, resource):
    if resource in _COUNTED:
        return str(case.rng.randint(1, 2))
    return f"{case.rng.randint(1, 30)}{_UNITS[resource]}"


def _asking(case, resource):
    amount = {resource: _amount(case, resource)}
    return {"resources": {"requests": amount, **({"limits": amount} if case.chance() else {})}}


def _container(case, resource, **fields):
    named = {"name": case.unique("container"), "image": "example.test/helper:1"}
    return named | _asking(case, resource) | fields


def _limit(case, target, bad, resource):
    """Puts off the sizing, as later features may ask for more of the resource."""
    for name in case.usable:
        if case.chance(0.3) or resource == "pods":
            amount = {} if resource == "pods" else {resource: _amount(case, resource)}
            resources = {"requests": amount, "limits": amount}
            case.add_resident(name, container={"resources": resources})

    def size_nodes():
        least = min(role.requests()[resource] for role in target.roles)
        for name in case.usable:
            spare = least - 1 if name in bad else 0 if name in target.homes else least
            case.leave(name, resource, spare)

    case.last_steps.append(size_nodes)


def plain_requests(case, target, bad):
    resource = case.pick(*_UNITS, *_COUNTED)
    for role in target.roles:
        amount = {resource: _amount(case, resource)}
        main = role.template["spec"]["containers"][0]
        merge(main, {"resources": {"requests": amount, "limits": amount}})
    if resource in _UNITS and case.chance():
        target.add(containers=[_container(case, resource)])
    _limit(case, target, bad, resource)


def init_containers(case, target, bad):
    resource = case.pick("cpu", "memory")
    target.add(containers=[_container(case, resource)])
    target.add(initContainers=[_container(case, resource) for _ in range(case.pick(1, 2, 3))])
    _limit(case, target, bad, resource)


def sidecars(case, target, bad):
    """An init container runs beside the sidecars that come before it, so the order matters."""
    resource = case.pick("cpu", "memory")
    containers = [_container(case, resource) for _ in range(case.pick(0, 1, 2))]
    containers += [
        _container(case, resource, restartPolicy="Always") for _ in range(case.pick(1, 2))
    ]
    case.rng.shuffle(containers)
    target.add(initContainers=containers, containers=[_container(case, resource)])
    _limit(case, target, bad, resource)


def overhead(case, target, bad):
    resource = case.pick("cpu", "memory")
    fixed = {resource: _amount(case, resource)}
    head = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass"}
    body = {"metadata": {"name": case.unique("runtime")}, "handler": "vm"}
    target.add(runtimeClassName=case.add(head | body | {"overhead": {"podFixed": fixed}}))
    for role in target.roles:
        role.overhead = fixed
    _limit(case, target, bad, resource)


def pod_count(case, target, bad):
    _limit(case, target, bad, "pods")


FEATURES = [
    Feature("requests", plain_requests, competing=True),
    Feature("init containers", init_containers),
    Feature("sidecars", sidecars),
    Feature("overhead", overhead),
    Feature("pod count", pod_count, competing=True),
]
