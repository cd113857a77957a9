"""No submitter gets a GPU past a queue, and nobody who asks for none depends on muster."""

import json
import re

import pytest

from harness import GPU, ApiError, eventually, job, pod, queue_file, role, run_muster, stays, tfjob
from harness.tenants import (
    Tenant,
    gpus_bound,
    namespace_queue,
    owned_by,
    replicated,
    user_limit,
    wait_decided,
)
from harness.workloads import (
    GATE,
    batch_job,
    bound,
    jobs_shown,
    live_pods,
    queued_reason,
    used,
    wait_bound,
)
from sandbox.layout import DEPLOY

ORPHAN = ["--cascade=orphan", "--wait=false"]


def at_most(gpus):
    return {"resources": {"max": {GPU: gpus}}}


def test_a_cronjob_that_drops_its_gpu_is_anybodys_again(cluster, admission):
    admission.start(namespace_queue(cluster))
    ada, bo = Tenant(cluster, "ada"), Tenant(cluster, "bo")

    def spec(gpus):
        inner = batch_job("a", queue=None, gpus=gpus)["spec"]
        return {"spec": {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": inner}}}

    made = ada.create({"kind": "CronJob", "metadata": {"name": "a"}} | spec(1))
    assert made["spec"]["jobTemplate"]["metadata"]["annotations"]["muster/user"] == "ada"
    edited = bo.patch("CronJob", "a", spec(0))
    assert "muster/user" not in edited["spec"]["jobTemplate"]["metadata"].get("annotations", {})


def test_a_job_that_orphans_its_pods_does_not_wait_for_those_that_are_gated(cluster, admission):
    cluster.add_node("node", gpus=1)
    admission.start(queue_file(team={}))
    cluster.submit(batch_job("array", 3, gpus=1, spec={"completions": 9}))
    wait_decided(cluster, 3)
    cluster.kubectl("delete", "job/array", "-n", cluster.namespace, *ORPHAN)
    (running,) = wait_decided(cluster, 1)
    assert running["spec"]["nodeName"] == "node"


def test_every_way_to_make_a_pod_meets_the_maximum(cluster, admission):
    cluster.add_nodes(2, gpus=32)
    admission.start(namespace_queue(cluster, **at_most(8)))
    ada = Tenant(cluster, "ada")
    ada.create(pod("plain", gpus=4))
    ada.create(pod("placed", gpus=4, node="node-1"))
    assert cluster.wait_pod("placed", "Running")["spec"]["nodeName"] == "node-1"
    cluster.wait_pod("plain", "Running")

    for manifest in (
        replicated("Deployment", "web", 2, gpus=1),
        replicated("DaemonSet", "everywhere", gpus=1),
        batch_job("unlabelled", 2, queue=None, gpus=1),
        pod("named-node", gpus=1, node="node-0"),
        pod("other", gpus=1, scheduler="other"),
        pod("critical", gpus=1, spec={"priorityClassName": "system-node-critical"}),
        pod("direct", gpus=1, scheduler="muster", node="node-0"),
        pod("ungated", gpus=1),
    ):
        ada.create(manifest)
    ada.patch("Pod", "ungated", {"spec": {"schedulingGates": None}})
    marked = pod("attempt", gpus=1, scheduler="muster", node="node-0")
    marked["metadata"]["annotations"] = {"muster/attempt": "1"}
    ada.create(marked)
    stays(lambda: gpus_bound(cluster) == 8)
    marked["metadata"] = {"name": "mirror", "annotations": {"kubernetes.io/config.mirror": "1"}}
    with pytest.raises(ApiError, match="mirror"):
        ada.create(marked)

    waiting = {p["metadata"]["name"] for p in wait_decided(cluster, 14)} - {"plain", "placed"}
    eventually(lambda: all(queued_reason(cluster, n).startswith("QueueFull") for n in waiting))
    assert gpus_bound(cluster) == 8


@pytest.mark.parametrize(
    "kind", ["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"]
)
def test_pods_have_the_queue_and_the_user_of_their_owner(cluster, muster, admission, kind):
    cluster.add_node("a", gpus=8)
    admission.start(namespace_queue(cluster, {"team": {"limits": [user_limit(2)]}}))
    Tenant(cluster, "ada").create(replicated(kind, "web", 4, queue="root.team", gpus=1))
    wait_decided(cluster, 4)
    wait_bound(cluster, 2)
    assert {(each["queue"], each["user"]) for each in jobs_shown(muster).values()} == {
        ("root.team", "ada")
    }
    names = [each["metadata"]["name"] for each in live_pods(cluster)]
    eventually(lambda: sum(queued_reason(cluster, n).startswith("UserLimit") for n in names) == 2)


def test_only_a_change_of_template_changes_the_user(cluster, admission):
    admission.start()
    ada, bob = Tenant(cluster, "ada"), Tenant(cluster, "bob")
    manifest = replicated("Deployment", "web", 0, queue="root.team", gpus=1)
    template = ada.create(manifest)["spec"]["template"]
    assert template["metadata"]["annotations"]["muster/user"] == "ada"
    path = cluster.path("Deployment", "web")
    assert json.loads(bob.api.send("PUT", path, manifest))["spec"]["template"] == template

    def edit(user, metadata):
        changed = user.patch("Deployment", "web", {"spec": {"template": {"metadata": metadata}}})
        return changed["spec"]["template"]["metadata"]["annotations"]["muster/user"]

    assert edit(bob, {"annotations": {"muster/user": "eve"}}) == "ada"
    assert edit(bob, {"labels": {"version": "2"}}) == "bob"
    freed = ada.patch("Deployment", "web", {"metadata": {"labels": None}})
    assert "muster/queue" not in freed["spec"]["template"]["metadata"]["labels"]


def test_a_colleagues_rolling_update_charges_each_pod_to_its_author(cluster, muster, admission):
    cluster.add_node("a", gpus=8)
    admission.start(queue_file(team={"limits": [user_limit(1, ["bob"]), user_limit(3)]}))
    manifest = replicated("Deployment", "web", 3, queue="root.team", gpus=1)
    manifest["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    Tenant(cluster, "ada").create(manifest)
    old = set(wait_bound(cluster, 3))
    change = {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}
    Tenant(cluster, "bob").patch("Deployment", "web", change)

    def pods():
        def describe(each):
            queued = [c for c in each["status"].get("conditions", []) if c["type"] == "Queued"]
            return each["metadata"]["name"] in old, [condition["reason"] for condition in queued]

        return sorted(map(describe, live_pods(cluster)))

    def charged():
        users = muster.get("/ws/v1/partition/default/usage/users").json()
        return {each["userName"]: each["queues"]["resourceUsage"].get(GPU) for each in users}

    # His limit stops the rollout after one pod.
    halfway = [(False, []), (False, ["UserLimit"]), (True, []), (True, [])]
    eventually(lambda: pods() == halfway and charged() == {"ada": 2, "bob": 1})
    muster.restart()
    eventually(lambda: pods() == halfway and charged() == {"ada": 2, "bob": 1})


def test_a_cronjobs_pods_are_its_authors(cluster, admission):
    admission.start()
    spec = {"schedule": "@yearly", "jobTemplate": {"spec": batch_job("", gpus=1)["spec"]}}
    metadata = {"name": "nightly", "labels": {"muster/queue": "root.team"}}
    made = Tenant(cluster, "ada").create({"kind": "CronJob", "metadata": metadata, "spec": spec})
    template = made["spec"]["jobTemplate"]

    # The controller would make it only on the minute.
    controller = Tenant(cluster, "system:serviceaccount:kube-system:cronjob-controller")
    assert template["metadata"]["labels"] == metadata["labels"]
    run = {"name": "run", "annotations": template["metadata"]["annotations"]}
    controller.create({"kind": "Job", "metadata": run, "spec": template["spec"]})
    first = eventually(lambda: cluster.list("Pod"))[0]
    assert first["metadata"]["annotations"]["muster/user"] == "ada"


def test_a_controller_with_its_own_account_hands_the_user_on(cluster, admission):
    admission.start()
    stamped = pod("replica", gpus=1)
    stamped["metadata"]["annotations"] = {"muster/user": "ada"}
    controller = Tenant(cluster, "system:serviceaccount:kube-system:replicaset-controller")
    assert controller.create(stamped)["metadata"]["annotations"]["muster/user"] == "ada"


def test_a_namespaces_service_accounts_share_a_limit(cluster, admission):
    cluster.add_node("a", gpus=8)
    names = {n: f"system:serviceaccount:{cluster.namespace}:{n}" for n in ("one", "two", "named")}
    limits = [user_limit(2, [names["named"]]), user_limit(2)]
    admission.start(namespace_queue(cluster, limits=limits))
    for name, account in names.items():
        Tenant(cluster, account).create(pod(name, gpus=2))
        eventually(lambda name=name: name in bound(cluster) or queued_reason(cluster, name))
    assert bound(cluster) == ["named", "one"]
    assert queued_reason(cluster, "two").startswith("UserLimit")


def test_a_forged_owner_makes_no_member(cluster, muster, admission, watcher):
    watcher.excuse()  # It takes the forged pod for a member.
    cluster.add_node("a", gpus=32)
    admission.start(namespace_queue(cluster, {"team": {}}, **at_most(1)))
    ada, bob = Tenant(cluster, "ada"), Tenant(cluster, "bob")
    batch = ada.create(batch_job("batch", gpus=1))
    train = ada.create(tfjob("train", queue="root.team", gpus=1))
    member = wait_bound(cluster, 2)[0]
    eventually(lambda: used(muster, "root.team", GPU) == 2)

    forged = pod("train-worker-1", gpus=8, scheduler="muster")
    forged["metadata"]["annotations"] = {"muster/attempt": "1"}
    bob.create(owned_by(train, forged))
    eventually(lambda: queued_reason(cluster, "train-worker-1").startswith("ExceedsQueue"))
    assert jobs_shown(muster)["train-worker-1"]["user"] == "bob"
    gated = pod("extra", gpus=8, scheduler="muster", spec={"schedulingGates": [GATE]})
    bob.create(owned_by(batch, gated))
    eventually(lambda: jobs_shown(muster).get("extra", {}).get("user") == "bob")

    for target, patch, refusal in (
        ("train-worker-1", {"annotations": {"muster/standalone": None}}, "only muster may change"),
        ("train-worker-0", {"ownerReferences": None}, "cannot leave"),
        (member, {"labels": {"jobset.sigs.k8s.io/jobset-name": "set"}}, "cannot leave"),
    ):
        with pytest.raises(ApiError, match=refusal):
            bob.patch("Pod", target, {"metadata": patch})
    labels = {"jobset.sigs.k8s.io/jobset-name": "set"}
    with pytest.raises(ApiError, match="may label a Job's pods"):
        bob.create(batch_job("child", queue=None, gpus=1, labels=labels))
    assert gpus_bound(cluster) == 2


def test_another_persons_pod_joins_no_group(cluster, muster, admission):
    cluster.add_node("a", gpus=8)
    admission.start(queue_file(team={}))
    labels = {"muster/queue": "root.team", "kueue.x-k8s.io/pod-group-name": "pair"}
    for user in ("ada", "bob"):
        member = pod(user, gpus=1, labels=labels)
        member["metadata"]["annotations"] = {"kueue.x-k8s.io/pod-group-total-count": "2"}
        Tenant(cluster, user).create(member)
    assert wait_bound(cluster, 1) == ["bob"]
    users = {name: each["user"] for name, each in jobs_shown(muster).items()}
    assert users == {"pair": "ada", "bob": "bob"}


def test_what_runs_cannot_grow_or_change_its_queue(cluster, muster, admission):
    cluster.require(33, "resizing a pod")
    cluster.add_node("a", gpus=8)
    admission.start(namespace_queue(cluster, {"team": {}}))
    ada = Tenant(cluster, "ada")
    ada.create(pod("lone", gpus=1, cpu=2))
    ada.create(batch_job("plain", queue=None, gpus=1))
    wait_bound(cluster, 2)
    # The stand-in kubelets cannot resize a pod that runs.
    ada.create(pod("large", gpus=8, cpu=2))

    def resize(cpu):
        step = {"op": "add", "path": "/spec/containers/0/resources/requests/cpu", "value": cpu}
        cluster.patch("Pod", "large", [step], None, "resize", "application/json-patch+json")

    with pytest.raises(ApiError, match="cannot be given more cpu"):
        resize("3")
    resize("1")
    relabel = {"metadata": {"labels": {"muster/queue": "root.team"}}}
    with pytest.raises(ApiError, match="suspend the Job first"):
        ada.patch("Job", "plain", relabel)
    ada.patch("Pod", "lone", relabel)
    muster.restart()
    assert used(muster, f"root.{cluster.namespace}", GPU) == 2


def test_a_submitter_cannot_make_muster_stand_back(cluster, admission):
    admission.start()
    peer = replicated("Deployment", "kueue", 1)
    peer["metadata"]["labels"] = {"control-plane": "controller-manager"}
    with pytest.raises(ApiError, match="stop managing"):
        Tenant(cluster, "ada").create(peer)
    admission.dry_run(peer)


def test_a_member_without_gpus_sees_none(cluster, muster):
    cluster.add_node("a", gpus=1)
    muster.start()
    wants_all = {"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]}
    roles = {"PS": role(container=wants_all), "Worker": role(gpus=1)}
    values = {
        each["metadata"]["name"]: [
            entry["value"]
            for entry in each["spec"]["containers"][0]["env"]
            if entry["name"] == "NVIDIA_VISIBLE_DEVICES"
        ]
        for each in cluster.submit(job("TFJob", "a", roles)).wait_pods(2)
    }
    assert values == {"a-ps-0": ["void"], "a-worker-0": []}


def test_without_muster_a_new_node_starts_and_one_command_lets_all_through(
    cluster, muster, admission
):
    admission.start()
    ada = Tenant(cluster, "ada")
    ada.create(replicated("Deployment", "model", 0, gpus=1))
    muster.kill()
    ada.create(replicated("DaemonSet", "agent"))
    ada.create(replicated("Deployment", "web", container={"resources": {"limits": {GPU: "0"}}}))
    cluster.add_node("new", gpus=2)
    wait_bound(cluster, 2)
    ada.patch("Deployment", "model", {"spec": {"replicas": 1}})
    with pytest.raises(ApiError, match="failed calling webhook"):
        ada.create(pod("notebook", gpus=1))

    page = (DEPLOY.parent / "docs/webhook.md").read_text()
    cluster.kubectl(*re.search("^kubectl (delete .*)", page, re.MULTILINE)[1].split())
    wait_bound(cluster, 1, "app=model")


def test_a_pod_that_is_routed_by_default_is_no_victim(cluster, admission):
    cluster.create({"kind": "PriorityClass", "metadata": {"name": "routing-high"}, "value": 9})
    cluster.add_node("a", gpus=3)
    properties = {"preemption.delay": "1s", "preemption.within-queue": "lower-priority"}
    admission.start(namespace_queue(cluster, properties=properties))
    named = {"muster/queue": f"root.{cluster.namespace}"}
    cluster.create(batch_job("batch", queue=None, gpus=1, labels=named))
    wait_bound(cluster, 1)
    cluster.run_pod(pod("named", gpus=1, labels=named))
    cluster.run_pod(pod("plain", gpus=1))

    def urgent(name):
        cluster.create(pod(name, gpus=1, labels=named, spec={"priorityClassName": "routing-high"}))

    urgent("first")
    eventually(lambda: bound(cluster) == ["first", "named", "plain"])
    urgent("second")
    eventually(lambda: bound(cluster) == ["first", "plain", "second"])
    urgent("third")
    eventually(lambda: queued_reason(cluster, "third"))
    stays(lambda: "plain" in bound(cluster), seconds=2)


def test_only_a_pod_with_quota_asks_for_a_node(cluster, admission):
    cluster.add_node("a", gpus=1)
    admission.start(namespace_queue(cluster, **at_most(3)))
    cluster.run_pod(pod("first", gpus=1))
    cluster.create(pod("no-quota", gpus=3))
    cluster.create(pod("no-room", gpus=2))

    def scheduled(name):
        conditions = cluster.get("Pod", name)["status"].get("conditions", [])
        return next((c.get("reason") for c in conditions if c["type"] == "PodScheduled"), None)

    eventually(lambda: scheduled("no-room") == "Unschedulable")
    wait_decided(cluster, 3)
    assert scheduled("no-quota") == "SchedulingGated"
    cluster.add_node("b", gpus=8)
    cluster.wait_pod("no-room", "Running")


def test_the_gpu_operator_validates_a_node_that_no_queue_could_use(cluster, muster, admission):
    cluster.add_node("a", gpus=4)
    admission.start(namespace_queue(cluster, **at_most(0)))
    name = f"system:serviceaccount:{cluster.namespace}:nvidia-operator-validator"
    validator = Tenant(cluster, name)
    assert "nodeName" not in validator.create(pod("impostor", gpus=1, node="a"))["spec"]

    metadata = {"name": "routing-validator"}
    rule = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}
    cluster.create({"kind": "ClusterRole", "metadata": metadata, "rules": [rule]})
    binding = {"kind": "ClusterRoleBinding", "metadata": metadata}
    binding["roleRef"] = {"kind": "ClusterRole"} | metadata
    cluster.create(binding | {"subjects": [{"kind": "User", "name": name}]})
    dry_run = f"{cluster.path('Pod')}?dryRun=All"
    proof = pod("proof", gpus=1, node="a")
    eventually(lambda: "nodeName" in validator.api.post(dry_run, proof)["spec"])

    muster.kill()
    validator.create(proof)
    cluster.wait_pod("proof", "Running")
    proof["metadata"]["namespace"] = cluster.add_namespace("gpu-operator")
    cluster.run_pod(proof)


def test_routing_can_be_turned_off(cluster, admission):
    cluster.add_node("a", gpus=4)
    admission.start(namespace_queue(cluster, **at_most(1)), ["--route-gpu-pods=false"])
    assert cluster.run_pod(pod("free", gpus=2))["spec"]["schedulerName"] == "default-scheduler"
    cluster.create(pod("named", gpus=1, labels={"muster/queue": f"root.{cluster.namespace}"}))
    eventually(lambda: queued_reason(cluster, "named").startswith("QueueFull"))


def doctor(cluster, muster, check):
    flags = [f"--kubeconfig={cluster.kubeconfig}", f"--server=http://127.0.0.1:{muster.port}"]
    findings = json.loads(run_muster("doctor", *flags, "--probe-timeout=0", "-ojson").stdout)
    return sorted(f["message"] for f in findings if f["check"] == check and f["verdict"] != "ok")


def test_pods_that_ran_before_are_listed_charged_and_never_evicted(cluster, muster, admission):
    cluster.add_node("a", gpus=8)
    cluster.create(replicated("StatefulSet", "old", 2, gpus=2))
    stray = pod("stray", gpus=1)
    stray["metadata"]["namespace"] = elsewhere = cluster.add_namespace(f"{cluster.namespace}-b")
    cluster.run_pod(stray)
    wait_bound(cluster, 2)
    before = {each["metadata"]["uid"] for each in live_pods(cluster)}

    def lowered_to(gpus):
        properties = {"quota.preemption.delay": "1s"}
        file = namespace_queue(cluster, properties=properties, **at_most(gpus))
        file["partitions"][0]["preemption"] = {"quotapreemptionenabled": True}
        return file

    admission.start(lowered_to(5))
    queue = f"root.{cluster.namespace}"
    assert used(muster, queue, GPU) == 4
    cluster.run_pod(pod("new", gpus=1, labels={"muster/queue": queue}))
    muster.write_queues(lowered_to(1))
    eventually(lambda: "new" not in bound(cluster))
    stays(lambda: {each["metadata"]["uid"] for each in live_pods(cluster)} == before)

    lost, over = doctor(cluster, muster, "routing")
    assert lost.startswith(f"Pod {elsewhere}/stray gets no queue")
    assert over.startswith(f"StatefulSet {cluster.namespace}/old is in {queue}, which is past")


def test_the_doctor_finds_pods_that_take_gpus_unasked(cluster, muster):
    def visible(value):
        return {"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": value}]}

    plugin = {"name": "nvidia-device-plugin", "image": "example.test/nvidia/k8s-device-plugin:1"}
    devices = {"volumes": [{"name": "gpu", "hostPath": {"path": "/dev/nvidia0"}}]}
    cluster.create(pod("all", container=visible("all")))
    cluster.create(pod("blind", container=visible("void")))
    cluster.create(pod("mounts", spec=devices))
    cluster.create(pod("plugin", container=plugin))
    found = [message.split()[1].split("/")[1] for message in doctor(cluster, muster, "bypasses")]
    assert found == ["all", "mounts", "plugin"]
