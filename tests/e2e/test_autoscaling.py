"""Gangs ask a scripted node autoscaler for room. long/test_autoscalers.py has real ones."""

from contextlib import closing

import pytest

from harness import GPU, devices, eventually, storage, tfjob
from harness.autoscaler import (
    DO_NOT_DISRUPT,
    HOME,
    PLACEHOLDERS,
    REQUESTS,
    SAFE_TO_EVICT,
    SCALE_UP,
    WAYS,
    ScriptedAutoscaler,
    buying_queues,
    made,
    uids_made,
    wait_kept,
    wait_nothing_left,
    wait_stored,
)
from harness.storage import HOST, ZONE
from harness.workloads import batch_job, live_pods, wait_bound, wait_event

TEAM = "root.team"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TOLERATION = {"key": "example.test/pool", "operator": "Equal", "value": "gpu"}
in_both_ways = pytest.mark.parametrize("way", WAYS)


@pytest.fixture
def autoscaler(way, cluster, muster):
    with closing(ScriptedAutoscaler(cluster, muster)) as autoscaler:
        autoscaler.install(way)
        yield autoscaler


def gang_of(name, members, **options):
    return tfjob(name, members, gpus=8, queue=TEAM, **options)


@in_both_ways
def test_a_gang_buys_its_nodes_and_a_job_over_quota_none(autoscaler, cluster, muster, watcher):
    cluster.add_quota("exact", {f"requests.{GPU}": "32", "pods": "4"})
    muster.start(buying_queues())
    too_large = cluster.submit(gang_of("too-large", 5))
    too_large.wait("Queued")
    gang = cluster.submit(gang_of("gang", 4))
    autoscaler.wait_demand(4)
    over = cluster.submit(gang_of("over-quota", 1))
    over.wait("Queued")
    assert autoscaler.buy() == 4
    autoscaler.promise("four are coming")
    gang.wait("Queued", saying="four are coming")
    wait_kept(cluster, autoscaler.deliver(3))
    assert not cluster.list("Pod")
    assert autoscaler.buy() == 0

    autoscaler.deliver(1)
    gang.wait_pods(4)
    assert autoscaler.buy() == 0
    wait_nothing_left(cluster)
    assert [len(watcher.pods_ever(each)) for each in (gang, too_large, over)] == [4, 0, 0]


@in_both_ways
def test_a_refusal_or_a_stock_out_frees_the_quota(autoscaler, cluster, muster, proxy):
    muster.start(buying_queues(), via=proxy)
    refused = cluster.submit(gang_of("refused", 4))
    autoscaler.wait_demand(4)
    first = uids_made(cluster)
    unlucky = cluster.submit(gang_of("unlucky", 3))
    unlucky.wait("Queued")
    autoscaler.refuse("the pool is too small")
    wait_event(cluster, "ScaleUpFailed", "the pool is too small", "refused")
    refused.wait("Queued", saying="the pool is too small")

    eventually(lambda: not first & uids_made(cluster), "the first demand to be withdrawn")
    autoscaler.wait_demand(3)
    assert autoscaler.buy() == 3
    wait_kept(cluster, autoscaler.deliver(1))
    wait_stored(refused, "scaleUpFailure")
    wait_stored(unlucky)
    muster.kill()
    autoscaler.run_out("the zone has no more")
    # The answer could now be seen before the placeholder that it is about.
    proxy.delay(r"GET /api/v1/pods\?(?!.*watch=)", 0.5)
    muster.restart()
    unlucky.wait("Queued", saying="the zone has no more")
    wait_nothing_left(cluster)


@in_both_ways
def test_a_kill_buys_nothing_twice_and_cancelling_leaves_nothing(
    autoscaler, cluster, muster, proxy
):
    muster.start(buying_queues(), via=proxy)
    gang = cluster.submit(gang_of("gang", 4))
    autoscaler.wait_demand(4)
    assert autoscaler.buy() == 4
    nodes = autoscaler.deliver(1)
    wait_kept(cluster, nodes)
    wait_stored(gang)
    before = uids_made(cluster)

    muster.kill()
    nodes += autoscaler.deliver(1)
    # Until muster has this list, it cannot know that it has asked.
    proxy.fail(r"GET .*/provisioningrequests\?", times=2)
    muster.restart()
    wait_kept(cluster, nodes)
    assert uids_made(cluster) == before
    assert autoscaler.buy() == 0

    gang.delete()
    wait_nothing_left(cluster)


@in_both_ways
def test_room_that_frees_up_is_used(autoscaler, cluster, muster):
    cluster.add_nodes(1, gpus=8)
    muster.start(buying_queues())
    first = cluster.submit(gang_of("first", 1))
    first.wait_pods(1)
    second = cluster.submit(gang_of("second", 1))
    autoscaler.wait_demand(1)
    first.delete()
    second.wait_pods(1)
    assert autoscaler.buy() == 0
    wait_nothing_left(cluster)


@pytest.mark.parametrize("way", [REQUESTS])
def test_a_request_is_made_anew_if_another_gangs_room_looked_free(autoscaler, cluster, muster):
    muster.start(buying_queues())
    first = cluster.submit(gang_of("first", 1))
    autoscaler.wait_demand(1)
    cluster.submit(gang_of("second", 1))
    autoscaler.wait_demand(2)
    cluster.add_nodes(1, gpus=8)
    first.wait_pods(1)
    before = uids_made(cluster)
    autoscaler.promise("it fits on node-0")
    eventually(lambda: uids_made(cluster) - before, "a new request")
    assert autoscaler.buy() == 1


def demanding_gang(**spec):
    """Its members have every kind of rule that a stand-in repeats."""
    labels = {"app": "train"}
    own = {"labelSelector": {"matchLabels": labels}}
    cache = {"labelSelector": {"matchLabels": {"app": "cache"}}, "namespaceSelector": {}}
    kinds = [{"key": "example.test/kind", "operator": "In", "values": ["a", "b"]}]
    generation = [{"key": "example.test/generation", "operator": "Gt", "values": ["2"]}]
    terms = [{"matchExpressions": kinds}, {"matchExpressions": generation}]
    spec["affinity"] = {
        "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}},
        "podAffinity": {REQUIRED: [own | {"topologyKey": ZONE}, cache | {"topologyKey": ZONE}]},
        "podAntiAffinity": {REQUIRED: [own | {"topologyKey": HOST}, {"topologyKey": HOST}]},
    }
    spread = own | {"topologyKey": HOST, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    spec["topologySpreadConstraints"] = [spread]
    spec["nodeSelector"] = {"kubernetes.io/os": "linux", "example.test/flag": ""}
    spec["tolerations"] = [TOLERATION, {"operator": "Exists", "effect": "NoExecute"}]
    spec["volumes"] = [storage.claimed("data")]
    ports = {"ports": [{"containerPort": 29500, "hostPort": 29500}]}
    manifest = gang_of(
        "gang", 2, cpu="1500m", memory="3Gi", labels=labels, spec=spec, container=ports
    )
    template = manifest["spec"]["tfReplicaSpecs"]["Worker"]["template"]
    template["metadata"]["annotations"]["kueue.x-k8s.io/podset-required-topology"] = (
        "example.test/rack"
    )
    return manifest


def keys_of(rules):
    return {rule["topologyKey"] for rule in rules}


@in_both_ways
def test_the_api_server_accepts_stand_ins_with_every_rule(way, autoscaler, cluster, muster):
    storage.add_bound_claim(cluster, "data", at={ZONE: ["east"]})
    # A gang with claims never asks through a request.
    has_claims = way == PLACEHOLDERS and cluster.serves_devices()
    if has_claims:
        cluster.create(devices.driver_class(devices.EXAMPLE_DRIVER))
        cluster.create(devices.claim_template("nic", devices.request(devices.EXAMPLE_DRIVER)))
    muster.start(buying_queues())
    gang = cluster.submit(demanding_gang(**(devices.claiming("nic") if has_claims else {})))
    stand_in = autoscaler.wait_demand(2)[0]

    spec, affinity = stand_in["spec"], stand_in["spec"]["affinity"]
    assert stand_in["metadata"]["labels"].keys() == {SCALE_UP, "muster/pod-set"}
    wanted = {"cpu": "1500m", "memory": "3Gi", GPU: "8"}
    assert spec["containers"][0]["resources"]["requests"] == wanted
    assert spec["nodeSelector"] == {"kubernetes.io/os": "linux", "example.test/flag": ""}
    assert TOLERATION in spec["tolerations"]
    terms = affinity["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    zone = {"key": ZONE, "operator": "In", "values": ["east"]}
    assert [zone in term["matchExpressions"] for term in terms] == [True, True]
    assert keys_of(affinity["podAffinity"][REQUIRED]) == {ZONE, "example.test/rack"}
    assert keys_of(affinity["podAntiAffinity"][REQUIRED]) == {HOST}
    assert keys_of(spec["topologySpreadConstraints"]) == {HOST}
    if has_claims:
        name = spec["resourceClaims"][0]["resourceClaimTemplateName"]
        copy = cluster.get("ResourceClaimTemplate", name, HOME)
        assert copy["spec"]["spec"] == cluster.get("ResourceClaimTemplate", "nic")["spec"]["spec"]
    gang.delete()
    wait_nothing_left(cluster)


@pytest.mark.parametrize("way", [PLACEHOLDERS])
def test_a_batch_job_buys_nodes_and_guards_them(autoscaler, cluster, admission):
    admission.start(buying_queues())
    cluster.create(batch_job("batch", 2, gpus=8))
    for placeholder in autoscaler.wait_demand(2):
        assert "schedulingGates" not in placeholder["spec"]
    assert autoscaler.buy() == 2
    autoscaler.deliver(2)
    wait_bound(cluster, 2)
    for pod in live_pods(cluster):
        annotations = pod["metadata"]["annotations"]
        assert (annotations[SAFE_TO_EVICT], annotations[DO_NOT_DISRUPT]) == ("false", "true")
    wait_nothing_left(cluster)


@pytest.mark.parametrize("way", [REQUESTS])
def test_a_batch_job_consumes_a_queued_request(autoscaler, cluster, admission):
    queued = "queued-provisioning.gke.io"
    admission.start(buying_queues(), [f"--provisioning-class={queued}"])
    manifest = batch_job("batch", 2, gpus=8)
    manifest["spec"]["template"]["spec"]["tolerations"] = [TOLERATION]
    cluster.create(manifest)
    autoscaler.wait_demand(2)
    (request,) = made(cluster, "ProvisioningRequest")
    assert request["spec"]["provisioningClassName"] == queued
    assert autoscaler.buy() == 2
    autoscaler.set_condition("Provisioned", "False", "it is in the queue")
    taint = {"key": "cloud.google.com/gke-queued", "value": "true", "effect": "NoSchedule"}
    labels = {"autoscaling.gke.io/provisioning-request": "resize-1"}
    autoscaler.deliver(2, taints=[taint], labels=labels)
    details = {"ResizeRequestName": "resize-1"}
    autoscaler.set_condition("Provisioned", "True", "ready", provisioningClassDetails=details)

    wait_bound(cluster, 2)
    for pod in live_pods(cluster):
        consumed = pod["metadata"]["annotations"][
            "autoscaling.x-k8s.io/consume-provisioning-request"
        ]
        assert consumed == request["metadata"]["name"]
        assert TOLERATION in pod["spec"]["tolerations"]
    assert request["metadata"]["uid"] in uids_made(cluster)
    cluster.delete("Job", "batch", propagationPolicy="Background")
    wait_nothing_left(cluster)
