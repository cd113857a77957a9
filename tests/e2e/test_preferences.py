"""Soft wishes rank nodes ahead of packing, and never keep a job waiting.

Each wish is tried for a busy node and for an idle one. Packing alone would choose only one of them.
"""

import pytest

from harness import pod, tfjob

HOST = "kubernetes.io/hostname"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
FREE_GPUS = {"busy": 4, "idle": 8}
RELUCTANT = {"spec": {"taints": [{"key": "spot", "effect": "PreferNoSchedule"}]}}
EITHER_WAY = pytest.mark.parametrize(("wanted", "other"), [("busy", "idle"), ("idle", "busy")])


def prefer_nodes(weights):
    def term(node):
        return {"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]}

    terms = [{"weight": weight, "preference": term(node)} for node, weight in weights.items()]
    return {"affinity": {"nodeAffinity": {PREFERRED: terms}}}


def prefer_pods(kind, app):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {kind: {PREFERRED: [{"weight": 1, "podAffinityTerm": term}]}}}


def spread(app):
    rule = {"topologyKey": HOST, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
    return {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"app": app}}}]}


WISHES = {
    "node affinity": lambda wanted, _: prefer_nodes({wanted: 1}),
    "the heavier node affinity": lambda wanted, other: prefer_nodes({other: 10, wanted: 20}),
    "pod affinity": lambda wanted, _: prefer_pods("podAffinity", wanted),
    "pod anti-affinity": lambda _, other: prefer_pods("podAntiAffinity", other),
    "spread": lambda _, other: spread(other),
}


@pytest.fixture
def two_nodes(cluster):
    """Each has a pod whose `app` is the node's name."""
    for node, free in FREE_GPUS.items():
        cluster.add_node(node, gpus=8)
        cluster.run_pod(pod(f"on-{node}", node=node, gpus=8 - free, labels={"app": node}))


@pytest.fixture
def check_wish(muster, first_try):
    def check_wish(spec, wanted, other):
        muster.start()
        assert first_try(tfjob("met", gpus=1, spec=spec), 1) == {"met-worker-0": wanted}
        on_wanted = {"nodeSelector": {HOST: wanted}}
        first_try(tfjob("filler", gpus=FREE_GPUS[wanted] - 1, spec=on_wanted), 1)
        assert first_try(tfjob("unmet", gpus=1, spec=spec), 1) == {"unmet-worker-0": other}

    return check_wish


@EITHER_WAY
@pytest.mark.parametrize("wish", WISHES)
@pytest.mark.usefixtures("two_nodes")
def test_a_wish_comes_before_packing_and_yields_when_it_must(check_wish, wish, wanted, other):
    check_wish(WISHES[wish](wanted, other), wanted, other)


@EITHER_WAY
@pytest.mark.usefixtures("two_nodes")
def test_a_node_that_prefers_no_pods_is_the_last_choice(cluster, check_wish, wanted, other):
    cluster.patch("Node", other, RELUCTANT)
    check_wish({}, wanted, other)


@EITHER_WAY
@pytest.mark.usefixtures("two_nodes")
def test_a_tolerated_taint_does_not_count(cluster, check_wish, wanted, other):
    cluster.patch("Node", other, RELUCTANT)
    tolerated = {"key": "old", "effect": "PreferNoSchedule"}
    cluster.patch("Node", wanted, {"spec": {"taints": [tolerated]}})
    check_wish({"tolerations": [tolerated | {"operator": "Exists"}]}, wanted, other)


@pytest.mark.usefixtures("two_nodes")
def test_a_gang_takes_what_it_can_of_the_node_it_prefers(muster, first_try):
    muster.start()
    placement = first_try(tfjob("j", 3, gpus=2, spec=prefer_nodes({"busy": 1})), 3)
    assert sorted(placement.values()) == ["busy", "busy", "idle"]


@pytest.mark.parametrize(
    "spec", [prefer_pods("podAntiAffinity", "j"), spread("j")], ids=["anti-affinity", "spread"]
)
def test_members_that_prefer_to_be_apart_use_every_node(cluster, muster, first_try, spec):
    nodes = cluster.add_nodes(3, gpus=8)
    muster.start()
    placement = first_try(tfjob("j", 4, gpus=1, labels={"app": "j"}, spec=spec), 4)
    assert set(placement.values()) == set(nodes)
