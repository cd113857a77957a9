"""The watcher really catches a broken promise, and the proxy really injects its faults."""

import json
import ssl
import threading
from urllib.parse import urlsplit

import pytest

from harness import GPU, ApiError, eventually, pod, tfjob
from harness.devices import allocation, claim, claim_template, claiming
from sandbox.api import NETWORK_ERRORS, Api, Informer


def create_member(cluster, job, index, node, gpus=1, claims=None):
    """Plays a faulty muster. None is running, so the pod stays unbound."""
    pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pin]}}
    spec = {"affinity": {"nodeAffinity": required}} | (claims or {})
    member = pod(f"{job.name}-{index}", scheduler="muster", gpus=gpus, spec=spec)
    owner = {"apiVersion": "kubeflow.org/v1", "kind": job.kind, "name": job.name, "uid": job.uid}
    member["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    cluster.create(member)


def bind(cluster, name, node):
    binding = {"metadata": {"name": name}, "target": {"name": node}}
    cluster.api.post(f"{cluster.path('Pod', name)}/binding", binding)


def test_the_watcher_sees_an_early_binding_and_a_pod_with_no_room(cluster, watcher):
    watcher.excuse()
    cluster.add_node("a", gpus=1)
    job = cluster.submit(tfjob("j", 2, gpus=1))
    create_member(cluster, job, 0, "a")
    assert watcher.violations() == []
    bind(cluster, "j-0", "a")
    create_member(cluster, job, 1, "a")
    assert watcher.violations() == [
        "pod j-0 was bound with 1 of 2 members present",
        f"pod j-1 was created though a has too little {GPU}",
    ]
    assert (watcher.peak(GPU), watcher.bind_order()) == (2, ["j-0"])


def test_the_watcher_counts_no_room_for_a_pod_that_is_deleted_unbound(cluster, watcher):
    watcher.excuse()
    cluster.add_node("a", gpus=1)
    for name in ("given-up", "next"):
        create_member(cluster, cluster.submit(tfjob(name, gpus=1)), 0, "a")
    assert watcher.violations() == [f"pod next-0 was created though a has too little {GPU}"]
    cluster.delete("Pod", "given-up-0")
    eventually(lambda: (watcher.violations(), watcher.peak(GPU)) == ([], 1))


def test_the_watcher_sees_a_binding_while_another_member_has_lost_its_room(cluster, watcher):
    watcher.excuse()
    nodes = cluster.add_nodes(2, gpus=1)
    job = cluster.submit(tfjob("j", 2, gpus=1))
    for index, node in enumerate(nodes):
        create_member(cluster, job, index, node)
    cluster.create(pod("rival", node="node-1", gpus=1))
    bind(cluster, "j-0", "node-0")
    assert watcher.violations() == [
        f"pod j-0 was bound though node-1 has too little {GPU} for its gang"
    ]


def test_the_watcher_counts_claimed_and_class_served_gpus(cluster, watcher):
    cluster.require(34, "dynamic resource allocation")
    watcher.excuse()
    cluster.add_node("a", dra_gpus=3)
    for each in (claim_template("own"), claim("common"), claim("rival")):
        cluster.create(each)
    job = cluster.submit(tfjob("j", 4))
    create_member(cluster, job, 0, "a", gpus=0, claims=claiming("own", shared=["common"]))
    create_member(cluster, job, 1, "a", claims=claiming(shared=["common"]))
    assert watcher.violations() == []
    create_member(cluster, job, 2, "a")
    assert watcher.violations() == ["pod j-2 was created though a has too little GPUs to claim"]
    (holder,) = cluster.list("ResourceSlice", fields="spec.driver=gpu.nvidia.com")
    for name in ("common", "rival"):
        status = {"status": allocation(holder, ["gpu-0"])}
        cluster.patch("ResourceClaim", name, status, subresource="status")
    assert watcher.violations()[1:] == ["device gpu.nvidia.com/a/gpu-0 was allocated to two claims"]


@pytest.fixture
def as_muster(sandbox, proxy):
    token = json.loads(proxy.kubeconfig.read_text())["users"][0]["user"]["token"]
    tls = ssl.create_default_context(cafile=sandbox.layout.pki.certificate("ca"))
    return Api(urlsplit(proxy.url).port, tls, token)


def test_musters_account_has_only_its_own_rights(as_muster):
    assert as_muster.items("/api/v1/nodes") == []
    with pytest.raises(ApiError, match=r"403.*muster-system:muster"):
        as_muster.post("/api/v1/nodes", {"metadata": {"name": "a"}})


def test_a_read_is_repeated_while_the_server_is_busy(proxy, as_muster):
    busy = proxy.fail("GET /api/v1/nodes", 429, times=2)
    assert as_muster.items("/api/v1/nodes") == []
    assert busy.hits == 2


def test_the_proxy_fails_holds_and_loses_requests(cluster, proxy, as_muster):
    pods = cluster.path("Pod")
    proxy.fail("POST .*/pods", 429, skip=1, times=1)
    as_muster.post(pods, pod("first"))
    with pytest.raises(ApiError, match="429: injected"):
        as_muster.post(pods, pod("refused"))

    proxy.lose_reply("POST", body="unanswered")
    with pytest.raises(NETWORK_ERRORS):
        as_muster.post(pods, pod("unanswered"))

    held = proxy.hold("POST", body="held")
    threading.Thread(target=as_muster.post, args=(pods, pod("held"))).start()
    held.wait_hits()
    assert [p["metadata"]["name"] for p in cluster.list("Pod")] == ["first", "unanswered"]
    held.lift()
    eventually(lambda: cluster.get("Pod", "held"))


def test_the_proxy_streams_watches_and_cuts_them(cluster, proxy, as_muster):
    names = set()
    informer = Informer(as_muster, "/api/v1/nodes", lambda _, n: names.add(n["metadata"]["name"]))
    eventually(lambda: proxy.seen("watch="))
    cluster.add_node("a")
    eventually(lambda: names == {"a"})
    proxy.cut_watches()
    eventually(lambda: len(proxy.seen("watch=")) == 2)
    proxy.down()
    cluster.add_node("b")
    with pytest.raises(ConnectionRefusedError):
        as_muster.get("/version")
    proxy.up()
    eventually(lambda: names == {"a", "b"})
    informer.stop()
