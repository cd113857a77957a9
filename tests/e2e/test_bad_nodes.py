"""Nodes that refuse pods, or on which every pod fails."""

import itertools

import pytest

from harness import eventually, stays, tfjob
from harness.disruptions import ending, record, versions, wait_queued
from harness.submitted import true_condition

QUARANTINED = "muster/quarantined"
REFUSAL = "UnexpectedAdmissionError"


class Jobs:
    """Submits jobs of one GPU. Each has a template of its own, unless it is given a `program`."""

    def __init__(self, cluster, watcher):
        self._cluster = cluster
        self._watcher = watcher
        self._names = (f"job-{i}" for i in itertools.count())

    def submit(self, on=None, namespace=None, program=None, exit_code=0):
        name = next(self._names)
        spec = {"nodeSelector": {"kubernetes.io/hostname": on}} if on else {}
        image = {"image": f"example.test/{program or name}:1"}
        script = {} if exit_code is None else {"exit_code": exit_code}
        manifest = tfjob(name, gpus=1, spec=spec, container=image, **script)
        manifest["metadata"]["namespace"] = namespace or self._cluster.namespace
        return self._cluster.submit(manifest)

    def run(self, **options):
        """Returns how the job ended, and on which node."""
        submitted = self.submit(**options)
        end = eventually(lambda: ending(submitted), f"{submitted} to end")
        return end["type"], self._watcher.pods_ever(submitted)[-1]["spec"]["nodeName"]

    def break_favourite(self):
        """Every pod fails on the node that new jobs go to. Returns that node."""
        _, node = self.run()
        self._cluster.script_node(node, exit_code=1)
        return node

    def fail_for_two_users(self, nodes):
        """Without the webhook, a namespace stands for a user."""
        users = [self._cluster.namespace, f"{self._cluster.namespace}-other"]
        self._cluster.add_namespace(users[1])
        for node in nodes:
            self._cluster.script_node(node, exit_code=1)
        for each in [self.submit(node, user, exit_code=None) for node in nodes for user in users]:
            each.wait("Failed")


@pytest.fixture
def jobs(cluster, watcher):
    return Jobs(cluster, watcher)


def quarantined(cluster):
    return [node["metadata"]["name"] for node in cluster.list("Node", labels=QUARANTINED)]


def ever_quarantined(watcher):
    nodes = (item["metadata"] for kind, _, item in watcher.history() if kind == "Node")
    return {node["name"] for node in nodes if QUARANTINED in node["labels"]}


def gauge(api):
    series = api.metrics().items()
    return [value for name, value in series if name.startswith("muster_nodes_quarantined")]


def label(cluster, node, value):
    cluster.patch("Node", node, {"metadata": {"labels": {QUARANTINED: value}}})


def wait_quarantine(cluster, api, node):
    eventually(lambda: quarantined(cluster) == [node], f"{node} to be quarantined")
    fields = f"reason=Quarantined,involvedObject.kind=Node,involvedObject.name={node}"
    events = eventually(lambda: cluster.list("Event", "default", fields=fields))
    assert events[0]["type"] == "Warning"
    eventually(lambda: gauge(api) == [1])


def test_a_job_whose_only_node_refuses_it_backs_off(cluster, muster, watcher, jobs):
    cluster.add_node("refuser", gpus=1)
    cluster.script_node("refuser", refuse=REFUSAL)
    muster.start()
    refused = jobs.submit()

    def backs_off():
        assert len(watcher.pods_ever(refused)) < 10, "pods are made without a pause"
        states = (item.get("status", {}) for item in versions(watcher, refused))
        queued = (true_condition(status.get("conditions") or [], "Queued") for status in states)
        return next((c for c in queued if c and c["reason"] == "BackOff"), None)

    assert "refuser" in eventually(backs_off, "the job to back off")["message"]
    # The back-off may be over by now, so count the pods of the first attempt.
    attempts = [p["metadata"]["annotations"]["muster/attempt"] for p in watcher.pods_ever(refused)]
    assert attempts.count(attempts[0]) <= 2
    stays(lambda: len(watcher.pods_ever(refused)) <= 6, "few pods are made", seconds=2)
    wait_queued(refused, "BackOff", saying="refuser")

    cluster.add_node("willing", gpus=1)
    refused.wait("Succeeded")
    assert "retries" not in record(refused)


def test_a_node_that_keeps_refusing_pods_is_quarantined(cluster, muster, api, jobs):
    bad, *_ = cluster.add_nodes(4, gpus=4)
    cluster.script_node(bad, refuse=REFUSAL)
    muster.start()
    for _ in range(2):
        jobs.submit(on=bad)
    wait_quarantine(cluster, api, bad)


def test_at_most_two_of_six_jobs_fail_on_a_bad_node(cluster, muster, api, jobs):
    cluster.add_nodes(4, gpus=1)
    muster.start()
    bad = jobs.break_favourite()
    ends = [jobs.run(program="train") for _ in range(6)]
    assert 1 <= ends.count(("Failed", bad)) <= 2
    assert all(outcome == "Succeeded" for outcome, node in ends if node != bad)
    # The same template has now succeeded elsewhere.
    wait_quarantine(cluster, api, bad)


def test_a_job_that_fails_everywhere_quarantines_nothing(cluster, muster, watcher, jobs):
    cluster.add_nodes(4, gpus=1)
    muster.start()
    for _ in range(6):
        assert jobs.run(program="broken", exit_code=1)[0] == "Failed"
    assert jobs.run()[0] == "Succeeded"
    stays(lambda: not ever_quarantined(watcher))


def test_after_two_failures_jobs_go_elsewhere_if_they_can(cluster, muster, watcher, jobs):
    cluster.add_nodes(4, gpus=1)
    muster.start()
    bad = jobs.break_favourite()
    for _ in range(2):
        assert jobs.run(on=bad, exit_code=None) == ("Failed", bad)
    assert jobs.run()[0] == "Succeeded"
    muster.restart()
    assert jobs.run()[0] == "Succeeded"

    # One user's different templates do not show that the node is at fault.
    assert jobs.run(on=bad, exit_code=None) == ("Failed", bad)
    assert not ever_quarantined(watcher)


def test_two_users_failures_quarantine_a_node_until_the_label_goes(cluster, muster, api, jobs):
    bad, *_ = cluster.add_nodes(4, gpus=2)
    muster.start()
    jobs.fail_for_two_users([bad])
    wait_quarantine(cluster, api, bad)
    cluster.script_node(bad, exit_code=None)
    muster.restart()
    waiting = jobs.submit(on=bad)
    waiting.wait("Queued")
    assert (quarantined(cluster), gauge(api)) == ([bad], [1])

    label(cluster, bad, None)
    waiting.wait("Succeeded")
    muster.restart()
    stays(lambda: (quarantined(cluster), gauge(api)) == ([], [0]))


def test_an_administrators_own_quarantine_is_obeyed(cluster, muster, watcher, jobs):
    (node,) = cluster.add_nodes(1, gpus=1)
    label(cluster, node, "true")
    muster.start()
    waiting = jobs.submit()
    eventually(lambda: waiting.condition("Queued") or watcher.pods_ever(waiting))
    stays(lambda: not watcher.pods_ever(waiting), "the job has no pod")
    assert quarantined(cluster) == [node]
    label(cluster, node, None)
    waiting.wait("Succeeded")


@pytest.mark.parametrize(("size", "bad", "most"), [(1, 1, 0), (4, 2, 1), (20, 3, 2)])
def test_only_so_much_of_a_pool_is_quarantined(cluster, muster, watcher, jobs, size, bad, most):
    nodes = cluster.add_nodes(size, gpus=2)
    # Nodes with no GPUs are of another pool, and so raise no limit.
    cluster.add_nodes(20)
    muster.start()
    jobs.fail_for_two_users(nodes[:bad])
    eventually(lambda: len(quarantined(cluster)) >= most, f"{most} quarantined nodes")
    muster.restart()
    stays(lambda: len(ever_quarantined(watcher)) == most, seconds=2)
