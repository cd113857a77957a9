"""kube-scheduler refuses a planned node by a rule that muster cannot see: here, one in its profile.

The launch deadline is far longer than any wait here, so a job that runs has not outwaited it.
"""

import pytest

from harness import eventually, pod, stays, tfjob
from harness.differential.referee import refusal
from harness.schedulers import profile, reconfigured
from harness.watcher import planned_node
from harness.workloads import batch_job, jobs_shown, queues, wait_bound, wait_event, why

REFUSAL = "didn't match scheduler-enforced node affinity"
PROMISED_SECONDS = 5
APPROVED = {"example.test/approved": "true"}
# Each kind's manifest, and its pins after the first plan. A lone pod has none, as muster's
# extender leads it to its node.
KINDS = {
    "tfjob": (tfjob("j", gpus=1, queue="root.team"), ["refused"]),
    "job": (batch_job("j", gpus=1), ["refused"]),
    "pod": (pod("j", gpus=1, labels={"muster/queue": "root.team"}), []),
}


@pytest.fixture(scope="module", autouse=True)
def only_approved_nodes(shared_sandbox):
    term = {"matchExpressions": [{"key": key, "operator": "Exists"} for key in APPROVED]}
    added = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    picky = profile("muster", NodeAffinity={"addedAffinity": added})
    with reconfigured(shared_sandbox, "kube-scheduler", profiles=[picky]):
        yield


@pytest.fixture
def start(cluster, admission):
    """Adds the node "refused", half full so that packing chooses it."""
    cluster.add_node("refused", gpus=8)
    cluster.run_pod(pod("resident", node="refused", gpus=4))
    file = queues(team={})
    file["partitions"][0]["nodesortpolicy"] = {"type": "binpacking"}
    return lambda: admission.start(file, ["--launch-timeout=1h"])


def tried(watcher):
    """The node of each pod that muster has pinned or bound, in order."""
    pods = (item for kind, _, item in watcher.history() if kind == "Pod")
    pins = ((p["metadata"]["uid"], planned_node(p)) for p in pods if is_member(p))
    return [node for _, node in dict.fromkeys(pins) if node]


def seconds_to_bind(watcher):
    """From kube-scheduler's first refusal."""
    pods = [item for kind, _, item in watcher.history() if kind == "Pod" and is_member(item)]
    refused = next(p for p in pods if REFUSAL in refusal(p))
    bound = next(p for p in pods if "nodeName" in p["spec"])
    return watcher.arrival(bound) - watcher.arrival(refused)


def is_waiting(muster):
    return jobs_shown(muster)["j"]["state"] == "Waiting"


def is_member(item):
    return item["spec"]["schedulerName"] == "muster"


@pytest.mark.parametrize("kind", KINDS)
def test_a_refused_pod_runs_on_another_node(cluster, watcher, start, kind):
    manifest, first_pins = KINDS[kind]
    cluster.add_node("approved", gpus=8, labels=APPROVED)
    start()
    cluster.create(manifest)
    wait_bound(cluster, 2)
    assert tried(watcher) == [*first_pins, "approved"]
    assert " on refused: " in wait_event(cluster, "Replanned", REFUSAL, "j")["message"]
    assert seconds_to_bind(watcher) < 2 * PROMISED_SECONDS


def test_a_lone_pod_gets_past_two_nodes_that_refuse_it_alike(cluster, start):
    cluster.add_node("refused-too", gpus=8)
    cluster.run_pod(pod("second-resident", node="refused-too", gpus=3))
    cluster.add_node("approved", gpus=8, labels=APPROVED)
    start()
    cluster.create(KINDS["pod"][0])
    assert cluster.wait_pod("j", "Running")["spec"]["nodeName"] == "approved"


def test_a_gang_with_one_refused_member_is_planned_again(cluster, watcher, start):
    approved = [cluster.add_node(name, gpus=4, labels=APPROVED) for name in ("x", "y")]
    cluster.run_pod(pod("second-resident", node="refused", gpus=1))
    start()
    gang = cluster.submit(tfjob("j", 2, gpus=3, queue="root.team"))
    gang.wait("Running")
    assert sorted(gang.placement().values()) == approved
    assert tried(watcher).count("refused") == 1


@pytest.mark.parametrize("kind", KINDS)
def test_with_no_other_node_it_waits_and_says_why(cluster, muster, watcher, start, kind):
    manifest, first_pins = KINDS[kind]
    start()
    cluster.create(manifest)
    eventually(lambda: REFUSAL in why(cluster, muster, f"{kind}/j") and is_waiting(muster))
    # Longer than the first pause after a failed launch, which is 5 s.
    stays(lambda: tried(watcher) == first_pins and is_waiting(muster), seconds=6)
    assert REFUSAL in why(cluster, muster, f"{kind}/j")

    cluster.add_node("approved", gpus=8, labels=APPROVED)
    wait_bound(cluster, 2)
    assert tried(watcher) == [*first_pins, "approved"]
