"""muster as a client of the API server: broken watches, throttling and credentials."""

import json
import re
import sys
from types import SimpleNamespace

import pytest

from harness import BINDINGS, CREATIONS, eventually, pod, stays, tfjob
from sandbox.pki import Pki

POD_WATCH = r"GET /api/v1/pods\?.*watch="
POD_LIST = r"GET /api/v1/pods\?limit="
WHOLE_NODE_LIST = r"GET /api/v1/nodes\?.*NotOlderThan"


def interrupt_pod_watch(proxy):
    """Ends the watch, and keeps the next from starting until the returned rule is lifted."""
    eventually(lambda: proxy.seen(POD_WATCH))
    gap = proxy.fail(POD_WATCH, 503)
    eventually(lambda: proxy.cut_watches() or gap.hits)
    return gap


@pytest.mark.parametrize("expired", [False, True], ids=["resumed", "listed again after a 410"])
def test_a_pod_deleted_while_the_watch_is_down_frees_its_room(cluster, muster, proxy, expired):
    cluster.add_node("a", gpus=1)
    cluster.run_pod(pod("rival", node="a", gpus=1))
    muster.start(via=proxy)
    job = cluster.submit(tfjob("j", gpus=1))
    job.wait("Queued")
    gap = interrupt_pod_watch(proxy)
    cluster.delete("Pod", "rival", gracePeriodSeconds=0)
    if expired:
        proxy.fail(POD_WATCH, 410, reason="Expired", times=1)
    gap.lift()
    job.wait("Running")
    assert len(proxy.seen(POD_LIST)) == (2 if expired else 1)


def test_a_member_that_came_and_went_unseen_is_made_again(cluster, muster, proxy, watcher):
    watcher.excuse()
    cluster.add_node("a")
    muster.start(via=proxy)
    gap = interrupt_pod_watch(proxy)
    job = cluster.submit(tfjob("j", restart="OnFailure"))
    (first,) = job.wait_pods(1)
    cluster.delete("Pod", "j-worker-0", gracePeriodSeconds=0)
    proxy.fail(POD_WATCH, 410, reason="Expired", times=1)
    gap.lift()
    (second,) = job.wait_pods(1)
    assert first["metadata"]["uid"] != second["metadata"]["uid"]


def test_members_are_not_looked_up_while_the_watch_is_only_behind(cluster, muster, proxy):
    cluster.add_node("a")
    muster.start(via=proxy)
    gap = interrupt_pod_watch(proxy)
    job = cluster.submit(tfjob("j"))
    job.wait_pods(1)
    # One that a list may have skipped is looked up after 10 s.
    stays(lambda: not proxy.seen("GET .*/pods/j-worker-0"), seconds=11)
    gap.lift()
    job.wait("Running")


def test_an_outage_in_mid_run_is_logged_once_and_so_is_its_end(cluster, muster, proxy):
    cluster.add_node("a")
    muster.start(via=proxy)
    proxy.down()
    eventually(lambda: "cannot reach" in muster.log())
    assert muster.ready()
    proxy.up()
    cluster.submit(tfjob("j")).wait("Running")
    # A reply that was on its way when the outage began ends it for a moment.
    told = re.findall(r"Z (ERROR cannot reach|INFO reached|WARN|ERROR)", muster.log())
    assert told == ["ERROR cannot reach", "INFO reached"] * (len(told) // 2)
    assert len(told) < len(proxy.seen("watch=")) / 2


def test_nothing_is_admitted_until_every_list_is_in(cluster, muster, proxy):
    cluster.add_node("a", gpus=1)
    cluster.run_pod(pod("rival", node="a", gpus=1))
    job = cluster.submit(tfjob("j", gpus=1))
    refused = proxy.fail(POD_LIST, 403, "pods is forbidden", "Forbidden")
    muster.start(via=proxy, wait=False)
    refused.wait_hits(2)
    assert "pods is forbidden" in muster.get("/readyz").text
    assert "loading" in muster.call_extender("filter", {}).json()["Error"]
    refused.lift()
    job.wait("Queued")
    assert job.pods() == []
    assert muster.log().count("pods is forbidden") == 1


@pytest.mark.parametrize("whole", [True, False], ids=["whole", "in pages"])
def test_a_long_list_is_read_to_its_end(cluster, muster, api, proxy, whole):
    cluster.add_nodes(520)
    asked = proxy.hold(WHOLE_NODE_LIST) if whole else proxy.fail(WHOLE_NODE_LIST, 504)
    muster.start(via=proxy, wait=False)
    asked.wait_hits()
    if whole:
        # With an old etcd, only a change to a node brings the server's cache of nodes up to date.
        cluster.patch("Node", "node-0", {"metadata": {"labels": {"touched": "yes"}}})
        asked.lift()
    muster.wait_ready()
    assert api.get("nodes")["total"] == 520
    assert bool(proxy.seen("/nodes.*continue=")) != whole


def test_throttled_writes_wait_as_long_as_they_are_told(cluster, muster, proxy):
    cluster.add_node("a")
    for pattern in (CREATIONS, BINDINGS):
        proxy.fail(pattern, 429, headers={"Retry-After": "1"}, times=1)
    muster.start(via=proxy)
    cluster.submit(tfjob("j")).wait("Running")
    for pattern in (CREATIONS, BINDINGS):
        first, second = proxy.seen(pattern)
        # muster's timers count whole milliseconds.
        assert second.time - first.time >= 0.999


def test_a_kind_is_picked_up_when_its_crd_appears(cluster, muster, proxy):
    cluster.add_node("a")
    job = cluster.submit(tfjob("j"))
    absent = proxy.fail(r"GET /apis/kubeflow.org/v1/tfjobs\?", 404)
    muster.start(via=proxy)
    stays(lambda: not job.conditions(), seconds=0.3)
    absent.lift()
    job.wait("Running")


def login(cluster, directory, user, **server):
    """A `via` for muster.start: its usual kubeconfig, with another user."""
    config = json.loads(cluster.sandbox.layout.kubeconfig_of("muster").read_text())
    token = config["users"][0]["user"]["token"]
    config["users"][0]["user"] = user
    config["clusters"][0]["cluster"] |= server
    (directory / "login.kubeconfig").write_text(json.dumps(config))
    return SimpleNamespace(kubeconfig=directory / "login.kubeconfig", token=token)


PLUGIN = """
import json, os, pathlib, sys
info = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
assert info["spec"]["cluster"]["server"].startswith("https://")
print(json.dumps(info | {"status": json.loads(pathlib.Path(os.environ["STATUS"]).read_text())}))
"""


def plugin_login(cluster, directory):
    """The plugin prints the status in directory/status, and fails while there is none."""
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": ["-c", PLUGIN],
        "env": [{"name": "STATUS", "value": str(directory / "status")}],
        "provideClusterInfo": True,
    }
    return login(cluster, directory, {"exec": plugin})


def test_an_exec_plugin_is_run_until_it_gives_a_good_token(cluster, muster, tmp_path):
    cluster.add_node("a")
    via = plugin_login(cluster, tmp_path)
    muster.start(via=via, wait=False)
    eventually(lambda: "failed: it exited with status 1" in muster.log())
    (tmp_path / "status").write_text(json.dumps({"token": "revoked"}))
    eventually(lambda: "401 Unauthorized" in muster.get("/readyz").text)
    (tmp_path / "status").write_text(json.dumps({"token": via.token}))
    cluster.submit(tfjob("j")).wait("Running")
    assert via.token not in muster.log()


def test_an_exec_plugin_may_give_a_certificate(cluster, muster, tmp_path):
    pki = cluster.sandbox.layout.pki
    status = {
        "clientCertificateData": pki.certificate("admin").read_text(),
        "clientKeyData": pki.key("admin").read_text(),
    }
    (tmp_path / "status").write_text(json.dumps(status))
    muster.start(via=plugin_login(cluster, tmp_path))
    assert "ERROR" not in muster.log()


def test_a_token_file_is_read_again_after_a_401(cluster, muster, tmp_path):
    (tmp_path / "token").write_text("revoked\n")
    via = login(cluster, tmp_path, {"tokenFile": "token"}, **{"tls-server-name": "localhost"})
    muster.start(via=via, wait=False)
    eventually(lambda: "401 Unauthorized" in muster.log())
    (tmp_path / "token").write_text(via.token)
    muster.wait_ready()


def test_a_server_with_another_name_or_authority_is_refused(cluster, muster, tmp_path):
    stranger = Pki(tmp_path / "stranger")
    stranger.create()
    other_ca = {"certificate-authority-data": "", "certificate-authority": "stranger/ca.crt"}
    for server, cause in (
        ({"tls-server-name": "other.test"}, "target host name 'other.test'"),
        (other_ca, "SSL certificate problem"),
    ):
        muster.start(via=login(cluster, tmp_path, {"token": "t"}, **server), wait=False)
        eventually(lambda cause=cause: cause in muster.log())
        assert not muster.ready()
