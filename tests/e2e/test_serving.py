"""Deployments and StatefulSets under Kubernetes' own controllers, and LeaderWorkerSets under a
stand-in. long/test_leader_worker_sets.py has the real one."""

from contextlib import closing

import pytest

from harness import EXAMPLES, GPU, eventually, pod, queue_file, run_muster, stays
from harness.serving import (
    LWS,
    LWS_GROUP,
    NEW_IMAGE,
    LeaderWorkerSets,
    add_waiting_rival,
    leader_worker_set,
    wait_shown,
    wait_updated,
)
from harness.storage import DRIVER, storage_class
from harness.tenants import Tenant, replicated
from harness.workloads import (
    add_crd,
    bound,
    jobs_shown,
    live_pods,
    queued_reason,
    used,
    wait_bound,
    wait_event,
    why,
)
from sandbox.api import ApiError

OWNER = {"resources": {"guaranteed": {GPU: 4}}, "properties": {"preemption.delay": "1s"}}


def team_of(gpus):
    return queue_file(team={"resources": {"max": {GPU: gpus}}})


def set_image(cluster, kind, name):
    cluster.kubectl("set", "image", "-n", cluster.namespace, f"{kind}/{name}", f"main={NEW_IMAGE}")


def test_a_deployment_is_one_job_whose_replicas_start_one_by_one(cluster, muster, admission, api):
    cluster.add_node("a", gpus=8)
    admission.start(team_of(3))
    manifest = replicated("Deployment", "web", 4, queue="root.team", gpus=1)
    tried = api.call(
        "POST", f"what-if?namespace={cluster.namespace}", manifest | {"apiVersion": "apps/v1"}
    )
    assert (tried["outlook"], tried["queue"], tried["gpus"]) == ("Starts", "root.team", 1)

    uid = cluster.create(manifest)["metadata"]["uid"]
    wait_shown(muster, "web", "Deployment", "Running", 3, 4)
    eventually(lambda: "QueueFull" in why(cluster, muster, "deployment/web"))
    (shown,) = api.get("jobs")["items"]
    assert (shown["uid"], shown["gpus"]) == (uid, 3)
    path = f"jobs/{cluster.namespace}/Deployment/web"
    members = api.get(f"{path}/members?uid={uid}")["items"]
    assert [each["index"] for each in members] == [0, 1, 2, 3]
    assert {each["pod"] for each in members} == {p["metadata"]["name"] for p in live_pods(cluster)}
    first = next(each["index"] for each in members if each.get("node"))
    flags = [f"--kubeconfig={cluster.kubeconfig}", f"--server=http://127.0.0.1:{muster.port}"]
    command = ["logs", *flags, "-n", cluster.namespace, f"main-{first}", "-j", "deployment/web"]
    eventually(lambda: "example.test/train:1" in run_muster(*command).stdout)

    cluster.patch("Deployment", "web", {"spec": {"replicas": 1}})
    eventually(lambda: used(muster, "root.team", GPU) == 1, seconds=20)
    wait_shown(muster, "web", "Deployment", "Running", 1, 1)
    api.call("DELETE", path)
    eventually(lambda: not jobs_shown(muster) and not used(muster, "root", GPU), seconds=20)


@pytest.mark.parametrize(
    ("kind", "marks"),
    [
        ("Deployment", {}),
        ("Deployment", {"scheduling.volcano.sh/group-min-member": "4"}),
        ("StatefulSet", {}),
    ],
)
def test_a_rolling_update_keeps_its_room_in_a_full_queue(cluster, muster, admission, kind, marks):
    cluster.add_node("a", gpus=8)
    admission.start(team_of(4))
    manifest = replicated(kind, "web", 4, queue="root.team", gpus=1)
    manifest["metadata"]["annotations"] = marks
    cluster.create(manifest)
    wait_bound(cluster, 4)
    muster.restart()
    eventually(admission.answers)
    add_waiting_rival(cluster)
    set_image(cluster, kind, "web")
    wait_updated(cluster, "web", 4)
    assert "rival" not in bound(cluster)
    wait_shown(muster, "web", kind, "Running", 4, 4)

    cluster.patch(kind, "web", {"spec": {"replicas": 3}})
    eventually(lambda: "rival" in bound(cluster), seconds=20)


def test_a_replica_that_is_lost_while_muster_is_down_keeps_its_room(cluster, muster, admission):
    cluster.add_node("a", gpus=8)
    admission.start(team_of(1))
    uid = cluster.create(replicated("Deployment", "web", 1, queue="root.team", gpus=1))["metadata"][
        "uid"
    ]
    (old,) = wait_bound(cluster, 1)
    add_waiting_rival(cluster)
    eventually(lambda: uid in str(cluster.get("ConfigMap", "muster-replicas", "muster-system")))
    muster.kill()
    cluster.delete("Pod", old)
    eventually(lambda: not cluster.get("Pod", old))
    muster.restart()
    eventually(admission.answers)
    # This has the ReplicaSet try again at once, however long it has backed off.
    cluster.patch("Deployment", "web", {"spec": {"minReadySeconds": 1}})
    wait_bound(cluster, 1, "app=web")
    assert "rival" not in bound(cluster)


def test_an_update_that_may_stop_no_replica_says_so(cluster, muster, admission):
    cluster.add_node("a", gpus=8)
    admission.start(team_of(2))
    cluster.create(replicated("Deployment", "web", 2, queue="root.team", gpus=1))
    wait_bound(cluster, 2)
    set_image(cluster, "Deployment", "web")
    wait_event(cluster, "UpdateStalled", "maxUnavailable", "web")
    assert "maxUnavailable comes to 0" in why(cluster, muster, "deployment/web")
    strategy = {"rollingUpdate": {"maxUnavailable": 1}}
    cluster.patch("Deployment", "web", {"spec": {"strategy": strategy}})
    wait_updated(cluster, "web", 2)


def test_a_gang_whose_pods_come_in_turn_holds_room_for_all(cluster, muster, admission):
    cluster.add_node("a", gpus=2)
    admission.start(queue_file(team={}))
    manifest = replicated("StatefulSet", "db", 3, queue="root.team", gpus=1, waiting="Pulling")
    manifest["metadata"]["annotations"] = {"muster/gang": "true"}
    manifest["spec"]["podManagementPolicy"] = "OrderedReady"
    cluster.create(manifest)
    eventually(lambda: live_pods(cluster) and "NeverFits" in queued_reason(cluster, "db-0"))
    cluster.add_node("b", gpus=1)
    wait_bound(cluster, 1)
    add_waiting_rival(cluster)
    muster.restart()
    assert used(muster, "root.team", GPU) == 3
    for count in (1, 2, 3):
        cluster.script_pod(wait_bound(cluster, count, "app=db")[-1], waiting=None)
    assert "rival" not in bound(cluster)


@pytest.mark.usefixtures("provisioner")
def test_pods_that_are_yet_to_come_are_planned_with_their_volumes(cluster, muster, admission, api):
    cluster.add_node("a", gpus=2)
    admission.start(queue_file(team={}))
    cluster.create(storage_class("disks", DRIVER))
    manifest = replicated("StatefulSet", "db", 2, queue="root.team", gpus=1)
    manifest["metadata"]["annotations"] = {"muster/gang": "true"}
    claim = {"storageClassName": "disks", "accessModes": ["ReadWriteOnce"]}
    claim["resources"] = {"requests": {"storage": "1Gi"}}
    manifest["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    manifest["spec"]["podManagementPolicy"] = "OrderedReady"
    (main,) = manifest["spec"]["template"]["spec"]["containers"]
    main["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    tried = api.call(
        "POST", f"what-if?namespace={cluster.namespace}", manifest | {"apiVersion": "apps/v1"}
    )
    assert tried["outlook"] == "Starts"
    cluster.create(manifest)
    wait_shown(muster, "db", "StatefulSet", "Running", 2, 2)


@pytest.fixture
def controller(cluster, admission):
    add_crd(cluster, LWS_GROUP, "v1", "LeaderWorkerSet")
    with closing(LeaderWorkerSets(cluster, admission.api_of("controller"))) as controller:
        yield controller


def submitter(cluster, name):
    """Has the role `edit`, and may write sets but not their status."""
    rule = {"apiGroups": [LWS_GROUP], "resources": ["leaderworkersets"], "verbs": ["*"]}
    cluster.create({"kind": "Role", "metadata": {"name": name}, "rules": [rule]})
    binding = {"kind": "RoleBinding", "metadata": {"name": name}}
    binding["roleRef"] = {"kind": "Role", "name": name}
    cluster.create(binding | {"subjects": [{"kind": "User", "name": name}]})
    return Tenant(cluster, name)


@pytest.mark.usefixtures("controller")
def test_each_group_of_a_leader_worker_set_is_a_gang(cluster, muster, admission, api):
    cluster.add_nodes(2, gpus=2)
    admission.start(queue_file(team={}, owner=OWNER))
    manifest = leader_worker_set("llm", 2, 3, gpus=1, spec={"startupPolicy": "LeaderReady"})
    tried = api.call("POST", f"what-if?namespace={cluster.namespace}", manifest)
    assert (tried["outlook"], tried["gpus"]) == ("Starts", 3)
    submitter(cluster, "ada").create(manifest)
    shown = wait_shown(muster, "llm", "LeaderWorkerSet", "Running", 3, 6)
    assert (shown["user"], shown["queue"]) == ("ada", "root.team")
    running = wait_bound(cluster, 3)
    assert len({name[: len("llm-0")] for name in running}) == 1
    muster.restart()
    stays(lambda: bound(cluster) == running and used(muster, "root.team", GPU) == 3)

    eventually(admission.answers)
    cluster.create(pod("claim", gpus=2, labels={"muster/queue": "root.owner"}))
    eventually(lambda: bound(cluster) == ["claim"])
    cluster.delete("Pod", "claim")
    wait_bound(cluster, 3, "app=llm")


def test_a_sets_labels_and_stamps_lend_nobody_its_user(cluster, muster, admission, controller):
    cluster.add_node("a", gpus=8)
    admission.start(queue_file(team={}))
    submitter(cluster, "ada").create(leader_worker_set("llm", 1, 2, gpus=1))
    wait_bound(cluster, 2)
    bob = submitter(cluster, "bob")
    ada_s = {"annotations": {"muster/user": "ada", f"{LWS}size": "2"}}

    unseen = leader_worker_set("plain", queue=None)
    unseen["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"] |= ada_s
    assert "muster/user" not in str(bob.create(unseen)["spec"])

    forged = replicated("StatefulSet", "llm-1", 2, queue="root.team", gpus=1)
    forged["metadata"]["labels"][f"{LWS}name"] = "llm"
    forged["spec"]["template"]["metadata"]["labels"][f"{LWS}name"] = "llm"
    forged["spec"]["template"]["metadata"] |= ada_s
    assert bob.create(forged)["spec"]["template"]["metadata"]["annotations"]["muster/user"] == "bob"
    eventually(lambda: len(live_pods(cluster, "app=llm-1")) == 2)
    eventually(lambda: "1 of the 2 pods" in queued_reason(cluster, "llm-1-1"))

    # As for a set that is older than muster, whose leaders have no user either.
    workers = replicated("StatefulSet", "older-0", 0, queue="root.team", gpus=1)
    workers["metadata"]["labels"][f"{LWS}name"] = "older"
    made = controller.api.post(cluster.path("StatefulSet"), workers)
    assert "muster/user" not in str(made["spec"])

    # The policy holds by itself.
    muster.stop()
    cluster.delete("MutatingWebhookConfiguration", "muster")
    unseen["metadata"]["name"] = "later"

    def refusal(manifest):
        try:
            bob.api.post(cluster.path(manifest["kind"]) + "?dryRun=All", manifest)
        except ApiError as error:
            return str(error)
        return ""

    for manifest in (unseen, forged):
        eventually(lambda manifest=manifest: "may name only whoever writes" in refusal(manifest))


@pytest.mark.usefixtures("controller")
def test_the_examples_run(cluster, muster, admission):
    cluster.add_node("a", gpus=8)
    admission.start((EXAMPLES / "queues.yaml").read_text())
    for name in ("deployment", "statefulset", "leaderworkerset"):
        cluster.kubectl("create", "-n", cluster.namespace, "-f", EXAMPLES / f"{name}.yaml")
    wait_shown(muster, "model", "Deployment", "Running", 2, 2)
    wait_shown(muster, "shards", "StatefulSet", "Running", 2, 2)
    wait_shown(muster, "large-model", "LeaderWorkerSet", "Running", 4, 4)
