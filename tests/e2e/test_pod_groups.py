"""Pods that other controllers create: groups in each peer's style, and gangs of one."""

import json
from contextlib import suppress

import pytest

from harness import GPU, ApiError, eventually, pod, stays, tfjob
from harness.manifests import template
from harness.workloads import (
    GATE,
    add_crd,
    bound,
    end_pods,
    example,
    jobs_shown,
    live_pods,
    queued_reason,
    queues,
    refuse_pods,
    used,
    wait_bound,
    wait_event,
    why,
)

YUNIKORN = "yunikorn.apache.org/"
KUEUE = "kueue.x-k8s.io/"
VOLCANO = "scheduling.volcano.sh/"
ALIASES = "--scheduler-aliases=yunikorn,volcano"
GIB = 2**30


@pytest.fixture
def pod_groups(cluster):
    """Gives the path of a peer's PodGroups. Two groups share that kind, so `cluster` cannot."""
    paths = []

    def path_of(group, version):
        paths.append(add_crd(cluster, group, version, "PodGroup"))
        return paths[-1]

    yield path_of
    for path in paths:
        cluster.api.delete(path)


def member(name, *, annotations=None, **options):
    manifest = pod(name, scheduler="muster", **options)
    manifest["metadata"]["annotations"] |= annotations or {}
    return manifest


def task(name, group, groups, parameters="", app="app", **options):
    """`groups` maps each task group to its size and its memory per member."""
    declared = [
        {"name": key, "minMember": count, "minResource": {"memory": memory}}
        for key, (count, memory) in groups.items()
    ]
    annotations = {
        f"{YUNIKORN}task-group-name": group,
        f"{YUNIKORN}task-groups": json.dumps(declared),
        f"{YUNIKORN}schedulingPolicyParameters": parameters,
    }
    labels = {"applicationId": app, "queue": "root.team"}
    return member(name, annotations=annotations, labels=labels, **options)


def kueue_pod(name, total, queue="team", group="g", annotations=None, **options):
    labels = {f"{KUEUE}pod-group-name": group, f"{KUEUE}queue-name": queue}
    annotations = {f"{KUEUE}pod-group-total-count": str(total)} | (annotations or {})
    return member(name, labels=labels, annotations=annotations, **options)


def test_a_lone_pod_waits_for_quota_and_says_why(cluster, muster):
    cluster.add_node("a", gpus=4)
    muster.start(queues(team={"resources": {"max": {GPU: 1}}}))
    labels = {"muster/queue": "root.team"}
    cluster.run_pod(member("first", gpus=1, labels=labels))
    cluster.create(member("second", gpus=1, labels=labels))
    eventually(lambda: queued_reason(cluster, "second").startswith("QueueFull"))
    assert "root.team" in why(cluster, muster, "pod/second")

    muster.restart()
    assert used(muster, "root.team", GPU) == 1
    assert bound(cluster) == ["first"]
    end_pods(cluster)
    cluster.wait_pod("second", "Running")
    eventually(lambda: not queued_reason(cluster, "second"))


def test_pods_larger_than_their_task_group_start_together_or_not_at_all(cluster, muster):
    cluster.add_node("a", memory="4Gi")
    cluster.run_pod(pod("other", node="a", memory="1Gi"))
    muster.start(queues(team={}))
    for name in ("one", "two"):
        cluster.create(task(name, "work", {"work": (2, "1Gi")}, memory="2Gi"))
    eventually(lambda: "memory" in queued_reason(cluster, "two"))
    assert (bound(cluster), used(muster, "root.team", "memory")) == (["other"], 0)
    cluster.delete("Pod", "other")
    eventually(lambda: bound(cluster) == ["one", "two"])
    assert used(muster, "root.team", "memory") == 4 * GIB


def test_a_driver_holds_room_for_executors_until_it_ends(cluster, muster):
    cluster.add_node("a", memory="4Gi")
    muster.start(queues(team={}))
    groups = {"driver": (1, "1Gi"), "executor": (3, "1Gi")}
    cluster.run_pod(task("driver", "driver", groups, memory="1Gi"))
    assert used(muster, "root.team", "memory") == 4 * GIB
    rival = cluster.submit(tfjob("next", 2, memory="1Gi"))
    rival.wait("Queued", saying="memory")
    cluster.script_pod("driver", exit_code=0)
    rival.wait("Running")
    assert used(muster, "root.team", "memory") == 0


def test_executors_take_the_held_room_and_the_rest_is_released_in_time(cluster, muster):
    cluster.add_node("a", memory="8Gi")
    muster.start(queues(team={}))
    (spark,) = example("yunikorn/workloads/gang-spark-annotations.yaml")
    labels = {"spark-app-selector": "pi", "queue": "root.team"}
    size = {"cpu": 1, "memory": "2Gi", "labels": labels}
    cluster.run_pod(member("driver", annotations=spark["annotations"], **size))
    rival = cluster.submit(tfjob("rival", 1, memory="5Gi"))
    rival.wait("Queued")
    in_group = {f"{YUNIKORN}task-group-name": "spark-executor"}
    cluster.run_pod(member("executor", annotations=in_group, **size))
    assert used(muster, "root.team", "memory") == 4 * GIB
    rival.delete()

    groups = {"driver": (1, "1Gi"), "executor": (3, "1Gi")}
    cluster.run_pod(task("alone", "driver", groups, "placeholderTimeoutInSeconds=1", memory="1Gi"))
    wait_event(cluster, "IncompleteGroup", "3 of its pods did not come")
    eventually(lambda: used(muster, "root.team", "memory") == 5 * GIB)


@pytest.mark.parametrize("style", ["Soft", "Hard"])
def test_task_groups_that_fit_only_in_part_time_out(cluster, muster, style):
    cluster.add_node("a", memory="2Gi")
    muster.start(queues(team={}))
    parameters = f"placeholderTimeoutInSeconds=1 gangSchedulingStyle={style}"
    for name in "abc":
        cluster.create(task(name, "work", {"work": (3, "1Gi")}, parameters, memory="1Gi"))
    wait_event(cluster, "ResourceReservationTimeout")
    if style == "Soft":
        wait_bound(cluster, 2)
    else:
        failed = [cluster.wait_pod(name, "Failed") for name in "abc"]
        assert {item["status"]["reason"] for item in failed} == {"ResourceReservationTimeout"}
        assert not any("nodeName" in item["spec"] for item in failed)


def test_bad_groups_name_the_cause_and_hold_nothing(cluster, muster, pod_groups):
    path = pod_groups("scheduling.x-k8s.io", "v1alpha1")
    cluster.add_node("a", gpus=8)
    muster.start(queues(team={}))
    cluster.create(member("malformed", annotations={f"{YUNIKORN}task-groups": '[{"name": 1'}))
    cluster.create(kueue_pod("size-1", 2, group="size", gpus=1))
    cluster.create(kueue_pod("size-2", 3, group="size", gpus=1))
    cluster.create(kueue_pod("queue-1", 2, group="queue", gpus=1))
    cluster.create(kueue_pod("queue-2", 2, group="queue", queue="elsewhere", gpus=1))
    cluster.create(kueue_pod("count", "many", group="count", gpus=1))
    cluster.api.post(path, pod_group("scheduling.x-k8s.io/v1alpha1", 2, scheduleTimeoutSeconds=1))
    cluster.create(member("half", labels={"scheduling.x-k8s.io/pod-group": "g"}, gpus=1))

    wait_event(cluster, "InvalidGroup", "task-groups", "malformed")
    wait_event(cluster, "InvalidGroup", 'total-count: "2" and "3"')
    wait_event(cluster, "InvalidGroup", 'queue-name: "team" and "elsewhere"')
    wait_event(cluster, "InvalidGroup", 'not "many"')
    wait_event(cluster, "IncompleteGroup", "has 1 of the 2 pods", "g")
    eventually(lambda: bound(cluster) == ["malformed"])
    assert used(muster, "root", GPU) == 0


def pod_group(version, members, **spec):
    head = {"apiVersion": version, "kind": "PodGroup", "metadata": {"name": "g"}}
    return head | {"spec": {"minMember": members, **spec}}


def test_a_preempted_group_loses_all_its_pods(cluster, muster):
    cluster.add_node("a", gpus=2)
    owner = {"resources": {"guaranteed": {GPU: 2}}, "properties": {"preemption.delay": "1s"}}
    muster.start(queues(team={}, owner=owner))
    fast = {f"{KUEUE}pod-group-fast-admission": "true"}
    cluster.run_pod(kueue_pod("one", 2, gpus=1, annotations=fast))
    assert used(muster, "root.team", GPU) == 2
    cluster.run_pod(kueue_pod("two", 2, gpus=1))
    cluster.create(kueue_pod("surplus", 2, gpus=1))
    wait_event(cluster, "ExcessPodDeleted", "surplus")
    cluster.submit(tfjob("claim", 1, gpus=1, queue="root.owner")).wait("Running")
    eventually(lambda: bound(cluster) == ["claim-worker-0"])


def test_a_volcano_groups_class_is_checked_before_it_has_pods(cluster, muster, pod_groups):
    path = pod_groups("scheduling.volcano.sh", "v1beta1")
    for name in ("open", "closed"):
        cluster.create({"kind": "PriorityClass", "metadata": {"name": f"group-{name}"}, "value": 7})
    closed = pod("example", spec={"priorityClassName": "group-closed"})

    def knows_the_class():
        """Until then the pod is refused, which would pass for the policy's doing."""
        with suppress(ApiError):
            return cluster.api.post(f"{cluster.path('Pod')}?dryRun=All", closed)
        return None

    eventually(knows_the_class)
    refuse_pods(cluster, "object.spec.?priorityClassName.orValue('') != 'group-closed'", closed)
    restricted = {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    cluster.api.patch(f"/api/v1/namespaces/{cluster.namespace}", {"metadata": restricted})
    muster.start(queues(team={}))
    for name in ("open", "closed"):
        spec = {"queue": "team", "minResources": {GPU: 1, "cpu": "500m", "memory": "1Gi"}}
        group = pod_group(
            "scheduling.volcano.sh/v1beta1", 1, priorityClassName=f"group-{name}", **spec
        )
        cluster.api.post(path, group | {"metadata": {"name": name}})
    wait_event(cluster, "PriorityRefused", "ValidatingAdmissionPolicy", "closed")
    eventually(
        lambda: (
            {name: each["priority"] for name, each in jobs_shown(muster).items()}
            == {"open": 7, "closed": 0}
        )
    )


def test_a_volcano_group_is_enqueued_before_it_has_pods(cluster, muster, pod_groups):
    path = pod_groups("scheduling.volcano.sh", "v1beta1")
    cluster.add_nodes(2, gpus=2)
    muster.start(queues(team={}))
    spec = {"queue": "team", "minResources": {GPU: 4}, "minTaskMember": {"ps": 1, "worker": 2}}

    def status(name):
        return cluster.api.get(f"{path}/{name}").get("status", {})

    def create(name):
        group = pod_group("scheduling.volcano.sh/v1beta1", 3, **spec)
        cluster.api.post(path, group | {"metadata": {"name": name}})

    create("g")
    eventually(lambda: status("g").get("phase") == "Inqueue")
    assert used(muster, "root.team", GPU) == 4
    create("late")
    eventually(lambda: status("late").get("conditions"))
    assert status("late")["phase"] == "Pending"

    for name, role, gpus in (("ps", "ps", 0), ("w0", "worker", 2), ("w1", "worker", 2)):
        marks = {"scheduling.k8s.io/group-name": "g", "volcano.sh/task-spec": role}
        cluster.create(member(name, gpus=gpus, annotations=marks))
    eventually(lambda: (status("g")["phase"], status("g")["running"]) == ("Running", 3))
    end_pods(cluster)
    eventually(lambda: (status("g")["phase"], status("g")["succeeded"]) == ("Completed", 3))

    eventually(lambda: status("late")["phase"] == "Inqueue")

    # No controller creates the pods of this one.
    muster.start(queues(team={}), ["--launch-timeout=1s"])
    create("idle")
    wait_event(cluster, "Requeued", "had no pod", "idle")
    eventually(lambda: used(muster, "root.team", GPU) == 0)


def test_the_coscheduling_example_starts_its_minimum_and_then_single_pods(
    cluster, admission, pod_groups
):
    path = pod_groups("scheduling.x-k8s.io", "v1alpha1")
    cluster.add_nodes(2, cpu=4)
    admission.start()
    group, replica_set = example("peers/coscheduling/podgroup-nginx.yaml")
    cluster.api.post(path, group)
    cluster.create(replica_set)
    wait_event(cluster, "Queued", "cpu", "nginx")
    eventually(lambda: len(live_pods(cluster)) == 6)
    assert [item["spec"]["schedulingGates"] for item in live_pods(cluster)] == [[GATE]] * 6
    eventually(
        lambda: cluster.api.get(f"{path}/nginx").get("status", {}).get("phase") == "Scheduling"
    )
    cluster.add_nodes(2, cpu=4)
    wait_bound(cluster, 4)
    eventually(lambda: cluster.api.get(f"{path}/nginx")["status"]["running"] == 4)
    waiting = [item for item in live_pods(cluster) if "nodeName" not in item["spec"]]
    eventually(lambda: "BeyondMinimum" in queued_reason(cluster, waiting[0]["metadata"]["name"]))


def test_the_peers_examples_run_unchanged(cluster, muster, admission, pod_groups):
    path = pod_groups("scheduling.volcano.sh", "v1beta1")
    cluster.add_node("a", cpu=16, memory="64Gi", gpus=1)
    admission.start(flags=[ALIASES])
    leader, worker = example("peers/kueue/pods-kueue/kueue-pod-group.yaml")
    name = cluster.create(leader)["metadata"]["name"]
    eventually(lambda: "has 1 of the 2 pods" in queued_reason(cluster, name))
    cluster.create(worker)
    cluster.api.post(path, *example("peers/volcano/podgroup.yaml"))
    for file in (
        "peers/kueue/pods-kueue/kueue-pod.yaml",
        "peers/volcano/deployment/deployment.yaml",
        "yunikorn/workloads/gang-job.yaml",
        "yunikorn/workloads/gang-job-hard-timeout.yaml",
        "yunikorn/workloads/sleeppods.yaml",
        "yunikorn/workloads/gpu-pod.yaml",
    ):
        for manifest in example(file):
            cluster.create(manifest)
    wait_bound(cluster, 14)
    eventually(lambda: jobs_shown(muster).get("gpu-pod", {}).get("queue"))
    shown = {name: (job["kind"], job.get("queue")) for name, job in jobs_shown(muster).items()}
    assert shown["sample-group"] == ("PodGroup", "root.user-queue")
    assert shown["test-pg"] == ("PodGroup", "root.default")
    assert shown["gang-scheduling-job-example"] == ("TaskGroups", "root.sandbox")
    assert shown["gang-app-timeout"] == ("TaskGroups", "root.fifo")
    assert shown["task0"] == ("Pod", "root.sandbox")
    assert shown["gpu-pod"] == ("Pod", f"root.{cluster.namespace}")
    assert ("Deployment", "root.test") in shown.values()


def test_every_gpu_pod_is_charged_whoever_scheduled_it(cluster, muster):
    cluster.add_node("a", gpus=4)
    outside = cluster.add_namespace(f"{cluster.namespace}-outside")
    cluster.patch("Namespace", outside, {"metadata": {"labels": {"muster/managed": "false"}}})
    queue = f"root.{cluster.namespace}"
    owner = {"resources": {"guaranteed": {GPU: 4}}, "properties": {"preemption.delay": "1s"}}
    muster.start(queues(owner=owner, **{cluster.namespace: {"resources": {"max": {GPU: 1}}}}))
    cluster.run_pod(pod("notebook", gpus=2))
    stranger = pod("stranger", gpus=1)
    stranger["metadata"]["namespace"] = outside
    cluster.run_pod(stranger)
    eventually(lambda: used(muster, queue, GPU) == 2)
    eventually(lambda: muster.get("/api/v1/overview").json()["gpus"]["uncharged"] == 1)

    job = cluster.submit(tfjob("train", 1, gpus=1))
    assert job.wait("Queued", saying=queue)["reason"] == "QueueFull"
    claim = cluster.submit(tfjob("claim", 3, gpus=1, queue="root.owner"))
    claim.wait("Queued")
    stays(lambda: jobs_shown(muster)["notebook"]["state"] == "Running", seconds=2)
    claim.delete()
    cluster.delete("Pod", "notebook")
    job.wait("Running")


def test_the_pods_of_a_job_that_another_controller_manages_are_charged(cluster, muster, watcher):
    watcher.excuse()  # it expects the pods of Kubeflow jobs to be born pinned
    cluster.add_node("a", gpus=4)
    muster.start(queues())
    job = cluster.submit(tfjob("theirs", gpus=2, run_policy={"managedBy": "example.test/other"}))
    worker = pod("theirs-worker-0", gpus=2)
    owner = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "name": job.name, "uid": job.uid}
    worker["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    cluster.run_pod(worker)
    for _ in range(2):
        eventually(lambda: used(muster, f"root.{cluster.namespace}", GPU) == 2)
        muster.restart()
    assert not job.status()


def test_volcanos_annotation_makes_a_gang_of_a_deployment(cluster, muster, admission):
    cluster.add_node("a", gpus=2)
    admission.start(queues(team={"aliases": [f"{cluster.namespace}/flat"]}), [ALIASES])
    body = template(gpus=1, labels={"app": "web"}, spec={"schedulerName": "volcano"})
    spec = {"replicas": 4, "selector": {"matchLabels": {"app": "web"}}, "template": body}
    marks = {f"{VOLCANO}group-min-member": "3", f"{VOLCANO}queue-name": "flat"}
    cluster.create(
        {"kind": "Deployment", "metadata": {"name": "web", "annotations": marks}, "spec": spec}
    )
    wait_event(cluster, "Queued", GPU)
    assert not bound(cluster)
    cluster.add_node("b", gpus=1)
    wait_bound(cluster, 3)
    assert [(j["kind"], j["queue"]) for j in jobs_shown(muster).values()] == [
        ("Deployment", "root.team")
    ]


def test_pod_groups_that_are_not_gangs_of_musters(cluster, muster, admission, pod_groups):
    path = pod_groups("scheduling.volcano.sh", "v1beta1")
    cluster.add_node("a", gpus=2)
    admission.start(queues(team={}), ["--kinds=TFJob=admit-only", "--launch-timeout=1h"])
    job = cluster.submit(tfjob("train", 2, gpus=1, queue="team"))
    eventually(lambda: not job.get()["spec"]["runPolicy"]["suspend"])

    # An operator that is set up for Volcano waits for this one before it creates the job's pods.
    group = pod_group("scheduling.volcano.sh/v1beta1", 2, minResources={GPU: 2})
    owner = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "name": job.name, "uid": job.uid}
    metadata = {"name": "train", "ownerReferences": [owner | {"controller": True}]}
    cluster.api.post(path, group | {"metadata": metadata})
    eventually(lambda: cluster.api.get(f"{path}/train").get("status", {}).get("phase") == "Inqueue")
    assert used(muster, "root", GPU) == 2

    # Another scheduler runs this one.
    group["spec"]["networkTopology"] = {"mode": "hard", "highestTierAllowed": 1}
    admission.api_of("ada").post(path, group)
    wait_event(cluster, "IgnoredField", "networkTopology", "g")
    assert jobs_shown(muster)["g"]["user"] == "ada"
    cluster.api.patch(f"{path}/g/status", {"status": {"phase": "Running"}})
    wait_event(cluster, "Queued", "has 0 of the 2 pods", "g")
    assert cluster.api.get(f"{path}/g")["status"]["phase"] == "Running"


def test_gpu_pods_are_routed_through_the_queue(cluster, admission):
    cluster.add_node("a", gpus=4)
    limit = {cluster.namespace: {"resources": {"max": {GPU: 1}}}}
    admission.start(queues(**limit))
    assert cluster.run_pod(pod("first", gpus=1))["spec"]["schedulerName"] == "muster"
    assert cluster.run_pod(pod("cpu"))["spec"]["schedulerName"] == "default-scheduler"
    assert cluster.create(pod("second", gpus=1))["spec"]["schedulingGates"] == [GATE]
    eventually(lambda: queued_reason(cluster, "second").startswith("QueueFull"))
    cluster.delete("Pod", "first")
    cluster.wait_pod("second", "Running")
