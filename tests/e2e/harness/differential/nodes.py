"""Features for NodeUnschedulable, TaintToleration, NodeAffinity and NodePorts."""

from harness.differential.case import REQUIRED, Feature, Target, merge

_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def _others(case, target):
    """They must tolerate what keeps the target out, as its bad nodes may be their homes."""
    return Target([role for role in case.roles if role not in target.roles])


def cordons(case, target, bad):
    toleration = _CORDON | {"operator": "Exists"}
    closed = bad or [name for name in target.homes if case.chance()]
    for name in closed:
        case.nodes[name]["spec"]["unschedulable"] = True
    if not bad:
        target.add(tolerations=[toleration])
    elif case.chance():
        target.add(tolerations=[toleration | {"effect": "NoExecute"}])
    _others(case, target).add(tolerations=[toleration])


def taints(case, target, bad):
    effect, other_effect = case.rng.sample(["NoSchedule", "NoExecute"], 2)
    key, other_key = case.unique("taint"), case.unique("taint")
    tolerated = {"key": key, "value": "v", "effect": effect}
    toleration, misses = dict(tolerated), [{"key": other_key}]
    if case.chance():
        misses.append({"value": "w"})
    else:
        toleration = {"key": key, "operator": "Exists", "effect": effect}
    if case.chance():
        misses.append({"effect": other_effect})
    else:
        del toleration["effect"]
    target.add(tolerations=[toleration])
    for name in case.usable:
        taint = tolerated | case.pick(*misses) if name in bad else tolerated
        merge(case.nodes[name], {"spec": {"taints": [taint]}})
    everything = [{"key": each, "operator": "Exists"} for each in (key, other_key)]
    _others(case, target).add(tolerations=everything)


def _label_nodes(case, bad, passing, failing):
    """Returns a new key. A value of None leaves the label off."""
    key = f"example.test/{case.unique('label')}"
    for name in case.usable:
        if (value := case.pick(*(failing if name in bad else passing))) is not None:
            case.labels(name)[key] = value
    return key


def node_selector(case, target, bad):
    wanted = case.pick("yes", "")
    target.add(nodeSelector={_label_nodes(case, bad, [wanted], ["no", None]): wanted})


# An operator, its values, the labels that pass and those that fail.
_EXPRESSIONS = [
    ("In", ["a", "b"], ["a", "b"], ["c", "", None]),
    ("NotIn", ["a", "b"], ["c", "", None], ["a", "b"]),
    ("Exists", [], ["a", ""], [None]),
    ("DoesNotExist", [], [None], ["a", ""]),
    ("Gt", ["8"], ["9", "16", "010"], ["8", "large", "9.5", None]),
    ("Lt", ["16"], ["15", "4"], ["16", "100", "small", None]),
]


def _term(case, bad):
    """Each bad node fails one of the term's requirements."""
    if bad and case.chance(0.2):
        fields = [{"key": "metadata.name", "operator": "NotIn", "values": [name]} for name in bad]
        return {"matchFields": fields}
    chosen = case.rng.sample(_EXPRESSIONS, case.pick(1, 2))
    expressions = []
    for i, (operator, values, passing, failing) in enumerate(chosen):
        key = _label_nodes(case, bad[i :: len(chosen)], passing, failing)
        expressions.append({"key": key, "operator": operator, "values": values})
    return {"matchExpressions": expressions}


def node_affinity(case, target, bad):
    """With two terms, a home may meet only one of them. An empty term matches no node."""
    count = case.pick(1, 2)
    through = {name: case.rng.randrange(count) for name in target.homes}
    terms = [_term(case, bad + [n for n in through if through[n] != i]) for i in range(count)]
    terms += [{}] if case.chance(0.2) else []
    target.add(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})


def _open_port(case, target, port):
    way = case.pick("container", "sidecar", "host network")
    if way == "sidecar":
        sidecar = {"name": "proxy", "image": "example.test/proxy:1", "restartPolicy": "Always"}
        target.add(initContainers=[sidecar | {"ports": [port]}])
    elif way == "host network":
        target.add(hostNetwork=True)
        target.add_to_container(ports=[{k: v for k, v in port.items() if k != "hostPort"}])
    else:
        target.add_to_container(ports=[port])


def host_ports(case, target, bad):
    protocol, other_protocol = case.rng.sample(["TCP", "UDP", "SCTP"], 2)
    port = {"containerPort": 8080, "hostPort": 8080, "protocol": protocol}
    address = case.pick("", "0.0.0.0", "192.0.2.1")
    _open_port(case, target, port | {"hostIP": address})
    clashes = [{}, {"hostIP": "0.0.0.0"}, {"hostIP": "192.0.2.1"}]
    misses = [{"protocol": other_protocol}, {"hostPort": 8081}]
    misses += [{"hostIP": "192.0.2.2"}] if address == "192.0.2.1" else []
    for name in case.usable:
        ended = name not in bad and case.chance(0.2)
        change = case.pick(*(clashes if name in bad or ended else misses))
        case.add_resident(name, ended=ended, container={"ports": [port | change]})


FEATURES = [
    Feature("cordons", cordons),
    Feature("taints", taints),
    Feature("node selector", node_selector),
    Feature("node affinity", node_affinity),
    Feature("host ports", host_ports, apart=True, competing=True),
]
