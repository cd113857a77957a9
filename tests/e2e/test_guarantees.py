"""With default settings, no priority, grace period or budget defeats a guarantee."""

import json

import pytest

from harness import GPU, ApiError, eventually, pod, queue_file, tfjob
from harness.disruptions import NO_RETRIES, annotated, complete, runs_on, wait_members
from harness.tenants import Tenant
from harness.workloads import batch_job, refuse_pods, used, wait_event
from sandbox.errors import SandboxError

DAY = {"terminationGracePeriodSeconds": 86400}
IGNORES_SIGTERM = {"stop_seconds": 86400}


def owed(gpus, **properties):
    return {"resources": {"guaranteed": {GPU: gpus}}} | {
        "properties": {"preemption.delay": "1s"} | properties
    }


def lender(max_grace):
    return {"properties": {"preemption.max-grace": max_grace}}


def with_class(manifest, name):
    manifest["spec"]["runPolicy"] = {"schedulingPolicy": {"priorityClass": name}}
    return manifest


@pytest.fixture
def high(cluster):
    name = f"high-{cluster.namespace}"
    body = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1000}
    cluster.create(body | {"metadata": {"name": name}})
    yield name
    cluster.delete("PriorityClass", name)


def priority_of(api, cluster, name):
    jobs = api.get(f"/api/v1/jobs?namespace={cluster.namespace}")["items"]
    return next((job["priority"] for job in jobs if job["name"] == name), None)


def protect(cluster, labels):
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    spec = {"minAvailable": 9, "selector": {"matchLabels": labels}}
    cluster.create(budget | {"metadata": {"name": "all"}, "spec": spec})
    # No controller keeps budgets here.
    status = {"observedGeneration": 1, "desiredHealthy": 9, "currentHealthy": 1}
    status |= {"expectedPods": 1, "disruptionsAllowed": 0}
    cluster.patch("PodDisruptionBudget", "all", {"status": status}, subresource="status")


def manifest_of(kind, name, **options):
    if kind == "TFJob":
        return tfjob(name, gpus=1, queue="root.team", **options)
    spec = options.pop("spec", {})
    manifest = batch_job(name, gpus=1, spec=NO_RETRIES, **options)
    manifest["spec"]["template"]["spec"] |= spec
    return manifest


def test_a_guarantee_reclaims_from_a_higher_priority(cluster, muster, high):
    cluster.add_node("node", gpus=8)
    muster.start(queue_file(a=owed(4), b=owed(4)))
    for name in ("first", "second"):
        cluster.submit(with_class(tfjob(name, gpus=4, queue="root.a"), high)).wait("Running")
    cluster.submit(tfjob("owner", gpus=4, queue="root.b")).wait("Running")
    assert used(muster, "root.a", GPU) == 4


def test_which_priorities_count(cluster, muster, api, high):
    muster.start(queue_file(team={}, capped={"properties": {"priority.max": "10"}}))
    asked = {"system": "system-node-critical", "plain": high, "capped": high}
    for name, priority_class in asked.items():
        queue = "root.capped" if name == "capped" else "root.team"
        cluster.submit(with_class(tfjob(name, gpus=1, queue=queue), priority_class)).wait("Queued")
    assert [priority_of(api, cluster, name) for name in asked] == [0, 1000, 10]

    scope = {"scopeName": "PriorityClass", "operator": "In", "values": [high]}
    spec = {"hard": {"pods": "0"}, "scopeSelector": {"matchExpressions": [scope]}}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "forbids"}}
    cluster.create(quota | {"spec": spec})
    eventually(lambda: priority_of(api, cluster, "plain") == 0, "the forbidden class to count as 0")


def labelled(manifest, name):
    manifest["metadata"]["labels"]["kueue.x-k8s.io/priority-class"] = name
    return manifest


def test_a_class_counts_only_for_pods_that_a_policy_allows_it(
    cluster, muster, admission, api, high
):
    rule = f"object.spec.?priorityClassName.orValue('') != '{high}'"
    rule += " || 'approved' in object.metadata.?labels.orValue({})"
    refuse_pods(cluster, rule, pod("example", spec={"priorityClassName": high}))
    admission.start(queue_file(team={}))
    expected = {}
    for prefix, marks, priority in (("refused", {}, 0), ("approved", {"approved": "yes"}, 1000)):
        queued = marks | {"muster/queue": "root.team"}
        for manifest in (
            with_class(manifest_of("TFJob", f"{prefix}-own", labels=marks), high),
            labelled(manifest_of("Job", f"{prefix}-batch", labels=marks), high),
            labelled(pod(f"{prefix}-pod", gpus=1, labels=queued), high),
        ):
            expected[cluster.create(manifest)["metadata"]["name"]] = priority
    for name in ("refused-own", "refused-batch", "refused-pod"):
        wait_event(cluster, "PriorityRefused", "ValidatingAdmissionPolicy", name)

    def priorities():
        return {name: priority_of(api, cluster, name) for name in expected}

    eventually(lambda: priorities() == expected)
    muster.restart()
    assert priorities() == expected
    cluster.delete("ValidatingAdmissionPolicyBinding", cluster.namespace)
    eventually(lambda: set(priorities().values()) == {1000})


def test_a_class_evicts_nobody_until_the_api_server_has_allowed_it(cluster, muster, proxy, high):
    cluster.add_node("node", gpus=1)
    properties = {"preemption.delay": "1s", "preemption.within-queue": "lower-priority"}
    muster.start(queue_file(team={"properties": properties}), via=proxy)
    outage = proxy.fail("POST .*/pods", 503, "no answer", body=f'"{high}"')
    low = cluster.submit(manifest_of("TFJob", "low"))
    members = wait_members(low, 1)
    urgent = cluster.submit(with_class(manifest_of("TFJob", "urgent"), high))
    urgent.wait("Queued", saying=f"its PriorityClass {high} is being checked")
    runs_on(low, members, seconds=2)
    outage.lift()
    urgent.wait("Running")


@pytest.mark.parametrize("kind", ["TFJob", "Job"])
def test_a_grace_period_of_a_day_is_cut_short(cluster, admission, kind):
    cluster.add_node("node", gpus=1)
    admission.start(queue_file(owner=owed(1), team=lender("2s")))
    victim = cluster.submit(manifest_of(kind, "victim", spec=DAY, **IGNORES_SIGTERM))
    wait_members(victim, 1)
    if kind == "TFJob":
        wait_event(cluster, "GraceCapped", "lowered to 2, the preemption.max-grace of root.team")
    cluster.submit(tfjob("owner", gpus=1, queue="root.owner")).finish()
    wait_members(victim, 1)
    assert not victim.status().get("failed")


def grace_of(item):
    spec = item["spec"]
    return spec.get("template", item)["spec"]["terminationGracePeriodSeconds"]


def test_a_grace_period_is_capped_as_a_pod_or_its_job_is_created(cluster, admission):
    safe = {"properties": {"preemption.policy": "disabled"}}
    admission.start(queue_file(owner=owed(1), team=lender("90s"), safe=safe))
    for queue, expected in (("root.team", 90), ("root.safe", 86400), (None, 86400)):
        manifest = pod(f"p{expected}{bool(queue):d}", gpus=1, spec=DAY)
        manifest["metadata"]["labels"] = {"muster/queue": queue} if queue else {}
        assert grace_of(cluster.create(manifest)) == expected

    apply = ["apply", f"--namespace={cluster.namespace}", "--filename=-"]
    text = json.dumps(manifest_of("Job", "a", spec=DAY))
    with pytest.raises(SandboxError, match=r"to 90, the preemption\.max-grace of root\.team"):
        cluster.kubectl(*apply, "--warnings-as-errors", stdin=text)
    cluster.kubectl(*apply, stdin=text)
    assert grace_of(cluster.get("Job", "a")) == 90


def test_a_submitter_cannot_ask_for_longer_while_deleting(cluster, admission):
    cluster.add_node("node", gpus=1)
    admission.start(queue_file(owner=owed(1), team=lender("90s")))
    (name,) = wait_members(cluster.submit(manifest_of("TFJob", "a")), 1)
    ada, path = Tenant(cluster, "ada"), cluster.path("Pod", name)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    with pytest.raises(ApiError, match="give at most 90"):
        ada.api.post(f"{path}/eviction", eviction | {"deleteOptions": {"gracePeriodSeconds": 91}})
    with pytest.raises(ApiError, match="give at most 90"):
        ada.api.delete(path, gracePeriodSeconds=91)
    ada.api.delete(path, gracePeriodSeconds=90)


def test_a_pod_that_is_not_musters_may_be_evicted_slowly(cluster, admission):
    cluster.add_node("node")
    admission.start(queue_file(owner=owed(1), team=lender("90s")))
    cluster.run_pod(pod("web"))
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "web"}}
    slowly = eviction | {"deleteOptions": {"gracePeriodSeconds": 3600}}
    answer = Tenant(cluster, "ada").api.post(f"{cluster.path('Pod', 'web')}/eviction", slowly)
    assert answer["status"] == "Success"


def test_a_pod_that_nobody_could_evict_keeps_its_grace_period(cluster, muster):
    cluster.add_node("node", gpus=1)
    muster.start(queue_file(team={}))
    (name,) = wait_members(cluster.submit(manifest_of("TFJob", "a", spec=DAY)), 1)
    assert cluster.get("Pod", name)["spec"]["terminationGracePeriodSeconds"] == 86400


def test_the_victim_that_no_budget_covers_is_evicted(cluster, muster, watcher):
    cluster.add_node("node", gpus=2)
    muster.start(queue_file(owner=owed(1), team={}))
    older = cluster.submit(manifest_of("TFJob", "older"))
    wait_members(older, 1)
    covered = cluster.submit(manifest_of("TFJob", "covered"))
    covered_pods = wait_members(covered, 1)
    protect(cluster, {"training.kubeflow.org/job-name": "covered"})
    cluster.submit(tfjob("owner", gpus=1, queue="root.owner")).wait("Running")
    runs_on(covered, covered_pods, seconds=0.2)
    (pod,) = watcher.pods_ever(older)
    reasons = [condition.get("reason") for condition in pod["status"]["conditions"]]
    assert "EvictionByEvictionAPI" in reasons


@pytest.mark.parametrize("kind", ["TFJob", "Job"])
def test_a_budget_delays_a_guarantee_only_until_the_deadline(cluster, admission, kind):
    cluster.add_node("node", gpus=1)
    admission.start(queue_file(owner=owed(1), team=lender("6s")))
    manifest = manifest_of(kind, "victim", spec={"terminationGracePeriodSeconds": 1})
    victim = cluster.submit(manifest)
    (name,) = wait_members(victim, 1)
    cluster.patch("Pod", name, {"metadata": {"labels": {"app": "db"}}})
    protect(cluster, {"app": "db"})
    owner = cluster.submit(tfjob("owner", gpus=1, queue="root.owner"))
    wait_event(cluster, "EvictionDelayed", "disruption budget")
    owner.finish()
    wait_members(victim, 1)
    assert not victim.status().get("failed")


def array(completions, parallelism):
    spec = {"completions": completions, "completionMode": "Indexed"} | NO_RETRIES
    return batch_job("array", parallelism, gpus=1, spec=spec)


def test_an_array_gives_back_single_pods_and_loses_no_index(cluster, admission):
    cluster.add_node("node", gpus=6)
    admission.start(queue_file(owner=owed(2), team={}))
    batch = cluster.submit(array(8, 6))
    before = wait_members(batch, 6)
    owner = cluster.submit(tfjob("owner", gpus=2, queue="root.owner"))
    owner.wait("Running")
    assert wait_members(batch, 4).items() <= before.items()
    owner.finish()
    members_now = wait_members(batch, 6)
    for name in members_now:
        cluster.script_pod(name, exit_code=0)
    wait_members(batch, 2, without=members_now.values())
    complete(batch)
    assert batch.status()["completedIndexes"] == "0-7"
    assert not batch.status().get("failed")


def test_an_array_runs_as_many_pods_as_its_users_limit_allows(cluster, admission):
    cluster.add_node("node", gpus=8)
    limits = [{"users": ["*"], "maxresources": {GPU: 2}}]
    admission.start(queue_file(team={"limits": limits}))
    batch = cluster.submit(array(500, 6))
    runs_on(batch, wait_members(batch, 2))


def test_a_job_says_whether_its_pods_need_each_other(cluster, admission):
    cluster.add_node("node", gpus=2)
    admission.start(queue_file(team={}))
    cluster.submit(annotated(array(8, 3), {"muster/gang": "true"}))
    wait_event(cluster, "Queued", name="array")
    apart = cluster.submit(batch_job("apart", 3, gpus=1, annotations={"muster/gang": "false"}))
    wait_members(apart, 2)


def test_a_misspelt_queue_gets_a_warning(cluster, muster):
    cluster.add_node("node", gpus=1)
    file = queue_file(research={}, spare={})
    rules = [{"name": "provided"}, {"name": "fixed", "value": "root.spare"}]
    file["partitions"][0]["placementrules"] = rules
    muster.start(file)
    cluster.submit(tfjob("a", gpus=1, queue="root.reserch"))
    assert wait_event(cluster, "OtherQueue")["message"] == (
        "It goes to root.spare, because queue root.reserch does not exist; "
        "did you mean root.research?"
    )
