"""GPUs that are claimed through dynamic resource allocation: quota, plans and what is shown.

Each test makes its devices before muster starts, so that no plan can race with a watch.
"""

import pytest

from harness import (
    BINDINGS,
    CREATIONS,
    EXAMPLES,
    GPU,
    eventually,
    job,
    pod,
    queue_file,
    role,
    run_muster,
    tfjob,
)
from harness.devices import (
    EXAMPLE_DRIVER,
    add_device_node,
    allocated,
    claim,
    claim_template,
    claiming,
    example_gpus,
    gpus,
    request,
    shareable,
    static_mig,
)
from harness.workloads import GATE, queued_reason, queues, wait_bound, why
from sandbox.devices import CHANNEL_CLASS, GPU_DRIVER, MIG_CLASS
from sandbox.nodes import CLIQUE, parse_nodes

H100 = "muster/gpu.NVIDIA-H100-80GB-HBM3"
ATTRIBUTES = f"device.attributes['{GPU_DRIVER}']"
ONE_GPU = claiming("one-gpu")


@pytest.fixture(autouse=True)
def one_gpu_template(cluster):
    cluster.require(34, "dynamic resource allocation")
    cluster.create(claim_template("one-gpu"))


def capped(resource, most):
    return {"resources": {"max": {resource: most}}}


def gpus_used(api, queue):
    used = api.get(f"queues/root.{queue}")["used"]
    return {name: n for name, n in used.items() if n and ("gpu" in name or "mig" in name)}


def test_a_class_serves_plain_gpus_beside_a_device_plugin(cluster, muster, api, first_try):
    cluster.add_node("dra", dra_gpus=2)
    cluster.add_node("plugin", gpus=1)
    muster.start(queue_file(team={}))
    placement = first_try(tfjob("j", 3, gpus=1, queue="root.team"), 3)
    assert sorted(placement.values()) == ["dra", "dra", "plugin"]
    used = gpus_used(api, "team")
    assert (used[GPU], used["muster/gpu"], used[H100]) == (3, 3, 2)
    assert cluster.submit(tfjob("more", gpus=1, queue="root.team")).wait("Queued")


@pytest.mark.parametrize("resource", ["muster/gpu", GPU])
def test_a_queues_maximum_holds_for_claims(cluster, muster, watcher, resource):
    cluster.add_node("a", dra_gpus=8)
    muster.start(queue_file(team=capped(resource, 2)))
    jobs = [cluster.submit(tfjob(name, queue="root.team", spec=ONE_GPU)) for name in "abcd"]
    for running in jobs[:2]:
        running.wait("Running")
    for waiting in jobs[2:]:
        assert waiting.wait("Queued", saying=resource)["reason"] == "QueueFull"
        assert watcher.pods_ever(waiting) == []
    jobs[0].finish()
    jobs[2].wait("Running")


def test_each_kind_of_claim_costs_what_its_twin_does_also_after_a_restart(cluster, muster, api):
    cluster.add_node("whole", dra_gpus=4)
    add_device_node(cluster, "mig", static_mig("mig", 0, ["3g.40gb", "3g.40gb"]))
    add_device_node(cluster, "share", [shareable(*gpus("share", 1))])
    add_device_node(cluster, "other", example_gpus(1), EXAMPLE_DRIVER)
    cluster.create(claim_template("mig", request(MIG_CLASS)))
    cluster.create(claim_template("share", request(capacity={"memory": "20Gi"})))
    cluster.create(claim_template("other", request(EXAMPLE_DRIVER)))
    cluster.create(claim("common"))
    whole = {GPU: 1, "muster/gpu": 1, H100: 1}
    # By queue: the job's node, its size, its claims and its cost.
    cases = {
        "whole": ("whole", 1, ONE_GPU, whole),
        "common": ("whole", 3, claiming(shared=["common"]), whole),
        "mig": (
            "mig",
            1,
            claiming("mig"),
            {"nvidia.com/mig-3g.40gb": 1, "muster/gpu": 3 / 7, H100: 3 / 7},
        ),
        "share": (
            "share",
            1,
            claiming("share"),
            {f"{GPU}.shared": 1, "muster/gpu": 1 / 4, H100: 1 / 4},
        ),
        "other": ("other", 1, claiming("other"), {"muster/gpu": 1}),
    }
    muster.start(queue_file(**{name: {} for name in cases}))
    for name, (node, size, claims, _) in cases.items():
        spec = claims | {"nodeSelector": {"kubernetes.io/hostname": node}}
        cluster.submit(tfjob(name, size, queue=f"root.{name}", spec=spec))
    wait_bound(cluster, 7)

    before = {name: gpus_used(api, name) for name in cases}
    for name, (*_, cost) in cases.items():
        counted = {key: n for key, n in before[name].items() if name != "other" or key in cost}
        assert counted == pytest.approx(cost, abs=0.001), name
    shares = api.get("nodes/whole")["pools"][0]["shares"]
    assert shares == [{"queue": "root.common", "units": 1}, {"queue": "root.whole", "units": 1}]
    muster.restart()
    assert {name: gpus_used(api, name) for name in cases} == before


def test_a_pod_with_claims_is_routed_and_charged_for_the_claim_it_got(cluster, api, admission):
    cluster.add_node("a", dra_gpus=8)
    cluster.create(claim_template("swapped", request(count=4)))
    file = queue_file(team=capped("muster/gpu", 4))
    file["partitions"][0]["placementrules"] = [{"name": "fixed", "value": "root.team"}]
    admission.start(file)
    first = cluster.create(pod("first", spec=ONE_GPU))["spec"]
    assert (first["schedulerName"], first.get("schedulingGates")) == ("muster", [GATE])
    cluster.wait_pod("first", "Running")

    cluster.create(pod("large", spec=claiming("swapped")))
    eventually(lambda: cluster.get("Pod", "large")["status"].get("resourceClaimStatuses"))
    # Once muster has bound this one, it has seen which claim the large pod got.
    cluster.run_pod(pod("marker", scheduler="muster"))
    cluster.delete("ResourceClaimTemplate", "swapped")
    cluster.create(claim_template("swapped"))
    # Once this one runs, muster has seen the smaller template, which came earlier in the watch.
    cluster.create(claim_template("later"))
    cluster.run_pod(pod("small", spec=claiming("later")))
    eventually(lambda: "QueueFull" in queued_reason(cluster, "large"))
    assert gpus_used(api, "team")["muster/gpu"] == 2
    for name in ("first", "small"):
        cluster.script_pod(name, exit_code=0)
    cluster.wait_pod("large", "Running")
    assert gpus_used(api, "team")["muster/gpu"] == 4


@pytest.fixture
def own_and_shared(cluster):
    cluster.add_node("a", dra_gpus=4)
    cluster.create(claim("common"))
    return claiming("one-gpu", shared=["common"])


def wait_for_release(cluster, claims):
    """The cordon keeps the next launch from allocating them again."""
    eventually(lambda: len(allocated(cluster)) >= claims, "the launch to get its devices")
    cluster.patch("Node", "a", {"spec": {"unschedulable": True}})
    eventually(lambda: allocated(cluster) == {}, "the devices to be released")


def test_a_jobs_abandoned_launch_leaves_nothing_allocated(cluster, muster, proxy, own_and_shared):
    proxy.fail(CREATIONS, body='"j-worker-2"')
    muster.start(via=proxy, flags=["--launch-timeout=4s"])
    cluster.submit(tfjob("j", 3, spec=own_and_shared))
    wait_for_release(cluster, 3)


def test_a_pod_groups_abandoned_launch_leaves_nothing_allocated(
    cluster, admission, proxy, own_and_shared
):
    refusal = proxy.fail(BINDINGS, 403, "a policy forbids this binding")
    admission.start(queues(team={}), ["--launch-timeout=4s"], via=proxy)
    labels = {"muster/queue": "root.team", "kueue.x-k8s.io/pod-group-name": "pair"}
    for name in ("left", "right"):
        member = pod(name, labels=labels, spec=own_and_shared)
        member["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] = "2"
        cluster.create(member)
    refusal.wait_hits()
    wait_for_release(cluster, 1)


def test_a_role_that_takes_any_gpu_leaves_another_the_one_it_needs(cluster, muster, first_try):
    """Left to itself, kube-scheduler gives the first GPU to whichever pod comes first."""
    devices = gpus("a", 2)
    add_device_node(cluster, "a", devices)
    first = devices[0]["attributes"]["uuid"]["string"]
    cluster.create(claim_template("first-gpu", request(where=f"{ATTRIBUTES}.uuid == '{first}'")))
    muster.start()
    for name, claims in (("j", ("one-gpu", "first-gpu")), ("k", ("first-gpu", "one-gpu"))):
        chief, worker = (role(spec=claiming(each)) for each in claims)
        first_try(job("TFJob", name, {"Chief": chief, "Worker": worker}), 2)
        cluster.delete("TFJob", name)
        eventually(lambda: not cluster.list("ResourceClaim"))


def test_claimed_gpus_are_shown_and_taken_back(cluster, muster, api):
    cluster.add_node("a", dra_gpus=2)
    owed = {"resources": {"guaranteed": {GPU: 2}}, "properties": {"preemption.delay": "0s"}}
    muster.start(queue_file(owner=owed, other={}))
    borrower = cluster.submit(tfjob("borrower", 2, queue="root.other", spec=ONE_GPU))
    borrower.wait_pods(2)

    (node,) = api.get("nodes")["items"]
    assert (node["gpus"], node["usedGpus"]) == (2, 2)
    listed = run_muster("nodes", f"--server=http://127.0.0.1:{muster.port}").stdout
    assert "H100" in listed
    assert "root.other=2" in listed

    cluster.submit(tfjob("owner", 2, queue="root.owner", spec=ONE_GPU)).wait_pods(2)
    borrower.wait("Queued")
    assert [name.split("-")[0] for name in allocated(cluster)] == ["owner", "owner"]


@pytest.mark.parametrize(
    "where", [(), f"{ATTRIBUTES}.brand == 'Other'"], ids=["taken", "unmatched"]
)
def test_why_names_the_claim_that_lacks_devices(cluster, muster, where):
    cluster.add_node("a", dra_gpus=1)
    cluster.create(claim_template("wanted", request(where=where)))
    if not where:
        cluster.run_pod(pod("holder", spec=ONE_GPU))
    muster.start()
    cluster.submit(tfjob("j", spec=claiming("wanted"))).wait("Queued")
    assert "wanted" in why(cluster, muster, "tfjob/j")


def test_try_gives_the_cost_of_the_devices_that_it_plans(cluster, muster, api):
    add_device_node(cluster, "small", static_mig("small", 0, ["1g.10gb"]))
    add_device_node(cluster, "large", static_mig("large", 0, ["3g.40gb"]))
    cluster.create(claim_template("mig", request(MIG_CLASS)))
    muster.start()
    path = f"what-if?namespace={cluster.namespace}"
    answer = api.call("POST", path, tfjob("j", 2, spec=claiming("mig")))
    assert (answer["outlook"], answer["gpus"]) == ("Starts", pytest.approx(4 / 7, abs=0.001))


def test_gpu_memory_picks_the_node(cluster, muster, first_try):
    for name in "ac":
        add_device_node(cluster, name, gpus(name, 1, product="NVIDIA L4", memory="24Gi"))
    add_device_node(cluster, "b", gpus("b", 8))
    muster.start()
    manifest = tfjob("j", spec=ONE_GPU)
    manifest["metadata"]["annotations"]["muster/gpu-memory"] = "40Gi"
    assert first_try(manifest, 1) == {"j-worker-0": "b"}


def test_a_gang_with_a_compute_domain_stays_within_a_clique(cluster, muster, first_try):
    for name, clique in zip("abcde", "xyxyy", strict=True):
        cluster.add_node(name, dra_gpus=1, labels={CLIQUE: clique})
    cluster.create(claim_template("channel", request(CHANNEL_CLASS)))
    spec = claiming("channel")
    muster.start()
    cluster.submit(tfjob("too-large", 4, gpus=1, spec=spec)).wait("Queued", saying=CLIQUE)
    assert sorted(first_try(tfjob("j", 3, gpus=1, spec=spec), 3).values()) == ["b", "d", "e"]


def test_a_selector_beyond_muster_is_left_to_kube_scheduler(cluster, muster):
    cluster.add_node("a", dra_gpus=2)
    where = f"url('https://example.test/' + {ATTRIBUTES}.brand).getEscapedPath() == '/Nvidia'"
    cluster.create(claim_template("odd", request(where=where)))
    muster.start()
    odd = cluster.submit(tfjob("j", spec=claiming("odd")))
    odd.wait("Running")

    def said():
        return " ".join([why(cluster, muster, "tfjob/j"), *(e["message"] for e in odd.events())])

    eventually(lambda: "selector" in said(), "muster to say that it cannot read the selector")


def test_the_example_job_runs(cluster, muster):
    cluster.sandbox.add_nodes(parse_nodes("dra=2"))
    muster.start((EXAMPLES / "queues.yaml").read_text())
    (example,) = cluster.apply(EXAMPLES / "pytorchjob-dra.yaml")
    example.wait_pods(3)
    assert [len(devices) for devices in allocated(cluster).values()] == [2, 2, 2]
    example.finish()
    eventually(lambda: allocated(cluster) == {})
