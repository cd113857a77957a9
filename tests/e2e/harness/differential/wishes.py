"""Soft wishes. They point at any node, and must never change whether something fits."""

from harness.differential.case import PREFERRED, merge
from harness.storage import HOST


def _prefer_node(case, target):
    expression = {"key": HOST, "operator": "In", "values": [case.pick(*case.nodes)]}
    term = {"weight": case.rng.randint(1, 100), "preference": {"matchExpressions": [expression]}}
    target.add(affinity={"nodeAffinity": {PREFERRED: [term]}})


def _some_pods(case, target):
    """A term that selects a resident, and perhaps the members."""
    labels = {case.unique("wish"): "a"}
    case.add_resident(case.pick(*case.usable), labels=labels)
    if case.chance():
        target.label(labels)
    return {"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}


def _prefer_pods(case, target):
    term = {"weight": case.rng.randint(1, 100), "podAffinityTerm": _some_pods(case, target)}
    target.add(affinity={case.pick("podAffinity", "podAntiAffinity"): {PREFERRED: [term]}})


def _prefer_spread(case, target):
    rule = _some_pods(case, target) | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
    rule["topologyKey"] = case.pick(HOST, "example.test/on-no-node")
    target.add(topologySpreadConstraints=[rule])


def _reluctant_node(case, _target):
    taint = {"key": case.unique("taint"), "effect": "PreferNoSchedule"}
    merge(case.nodes[case.pick(*case.usable)], {"spec": {"taints": [taint]}})


WISHES = {
    "preferred node affinity": _prefer_node,
    "preferred pod affinity": _prefer_pods,
    "ScheduleAnyway": _prefer_spread,
    "PreferNoSchedule": _reluctant_node,
}
