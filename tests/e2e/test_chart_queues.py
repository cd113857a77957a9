"""How the chart's `queues` value and people's edits share the ConfigMap muster-config."""

import pytest
import yaml

from harness import GPU, ApiError, eventually, queue_file, tfjob

HOME = "muster-system"
CONFIG, CHART = "muster-config", "muster-chart-queues"


def capped(gpus):
    return yaml.safe_dump(queue_file(team={"resources": {"max": {GPU: gpus}}}))


class Queues:
    def __init__(self, cluster, api):
        self._cluster = cluster
        self._api = api

    def write(self, name, text, manager="helm", **annotations):
        """Replaces the whole ConfigMap, and with it any annotation of muster's."""
        path = self._cluster.path("ConfigMap", None, HOME)
        body = {
            "metadata": {"name": name, "annotations": annotations},
            "data": {"queues.yaml": text},
        }
        exists = self._cluster.get("ConfigMap", name, HOME)
        method, path = ("PUT", f"{path}/{name}") if exists else ("POST", path)
        self._cluster.api.send(method, f"{path}?fieldManager={manager}", body)

    def edit(self, text):
        """As the UI does."""

        def stored():
            body = {"text": text, "version": self._api.get("queue-file")["version"]}
            return self._api.send("PUT", "queue-file", body).status == 200

        eventually(stored)
        self.wait_in_force(text)

    def stored(self):
        return self._cluster.get("ConfigMap", CONFIG, HOME) or {"metadata": {}}

    def wait_in_force(self, text):
        eventually(lambda: self._api.get("queue-file")["text"] == text)

    def settle(self, text, replaced=None):
        """Waits until muster has written all that it will."""
        data = {"queues.yaml": text} | ({"replaced.yaml": replaced} if replaced else {})
        eventually(
            lambda: "muster/chart-queues" in self.stored()["metadata"].get("annotations", {})
        )
        eventually(lambda: self.stored()["data"] == data, f"{CONFIG} to hold {data}")
        self.wait_in_force(text)

    def wait_until_later_than(self, name):
        """Times of writing are in whole seconds."""
        written = self._cluster.get("ConfigMap", name, HOME)["metadata"]["managedFields"]
        probe = {"metadata": {"name": "clock"}}
        path = f"{self._cluster.path('ConfigMap')}?dryRun=All"
        latest = max(each["time"] for each in written)
        eventually(
            lambda: self._cluster.api.post(path, probe)["metadata"]["creationTimestamp"] > latest
        )


@pytest.fixture
def queues(cluster, muster, api):
    yield Queues(cluster, api)
    muster.stop()
    for name in (CHART, CONFIG):
        cluster.delete("ConfigMap", name, HOME)


def test_an_edit_lasts_until_the_value_changes_and_is_then_saved(cluster, muster, queues):
    queues.write(CHART, capped(1))
    muster.start()
    queues.settle(capped(1))
    queues.write(CHART, capped(2))
    queues.settle(capped(2))

    queues.edit(capped(3))
    queues.write(CHART, capped(2), upgraded="again")
    muster.restart()
    queues.settle(capped(3))

    queues.write(CHART, capped(4))
    queues.settle(capped(4), replaced=capped(3))
    assert eventually(lambda: cluster.list("Event", HOME, fields="reason=QueuesReplaced"))
    queues.write(CHART, capped(5))
    queues.settle(capped(5), replaced=capped(3))

    cluster.delete("ConfigMap", CHART, HOME)
    muster.restart()
    queues.settle(capped(5), replaced=capped(3))


def test_the_value_limits_the_first_job_though_it_cannot_be_stored(cluster, muster, proxy, queues):
    cluster.add_node("a", gpus=4)
    job = cluster.submit(tfjob("large", 2, gpus=1, queue="root.team"))
    queues.write(CHART, capped(1))
    fault = proxy.fail(f"POST /api/v1/namespaces/{HOME}/configmaps")
    muster.start(via=proxy)
    job.wait("Queued", saying="root.team")
    assert (job.pods(), queues.stored().get("data")) == ([], None)
    fault.lift()
    queues.settle(capped(1))


def test_an_observer_uses_the_value_and_stores_nothing(muster, queues):
    queues.write(CHART, capped(1))
    muster.start(flags=["--observe"])
    queues.wait_in_force(capped(1))
    muster.stop()
    assert queues.stored().get("data") is None


def test_a_bad_value_replaces_nothing(muster, api, queues):
    queues.write(CHART, capped(1))
    muster.start()
    queues.settle(capped(1))
    queues.write(CHART, capped("lots"))
    assert CHART in eventually(lambda: api.get("queue-file").get("problem"))
    queues.edit(capped(2))
    queues.settle(capped(2))


def test_the_webhook_refuses_a_bad_value(admission):
    admission.start()
    # A dry run, since a value that was stored before the webhook took effect would be no change.
    bad = {"kind": "ConfigMap", "metadata": {"name": CHART, "namespace": HOME}}
    bad["data"] = {"queues.yaml": capped("lots")}

    def refusal():
        try:
            admission.dry_run(bad)
        except ApiError as error:
            return str(error)
        return None

    assert "lots" in eventually(refusal)


def test_a_file_that_was_made_by_hand_gives_way_only_to_a_later_value(muster, queues):
    queues.write(CONFIG, capped(1), manager="kubectl")
    muster.start()
    queues.write(CHART, capped(2))
    queues.settle(capped(2), replaced=capped(1))

    queues.wait_until_later_than(CHART)
    queues.write(CONFIG, capped(3), manager="kubectl")
    queues.settle(capped(3))


@pytest.mark.parametrize(("edit", "expected"), [(None, capped(2)), (capped(3), capped(3))])
def test_the_first_charts_configmap_keeps_an_edit(muster, queues, edit, expected):
    queues.write(CONFIG, capped(1), **{"helm.sh/resource-policy": "keep"})
    muster.start()
    if edit:
        queues.edit(edit)
    queues.write(CHART, capped(2))
    queues.settle(expected)
