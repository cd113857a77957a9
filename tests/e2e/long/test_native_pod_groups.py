"""Kubernetes' own PodGroup, on a real API server and kube-scheduler.

They must be 1.36 or later, in the folder that KUBEBUILDER_ASSETS names. Each test runs twice: with
muster's kube-scheduler as the chart starts it, and with that scheduler's own gang scheduling on.
"""

import subprocess

import pytest
import yaml
from playwright.sync_api import expect

from harness import EXAMPLES, GPU, eventually, pod, queue_file, run_muster
from harness.control_plane import control_plane
from harness.operator_jobs import QUEUES, TEAM, state_of
from harness.tenants import Tenant
from harness.workloads import (
    batch_job,
    bound,
    end_pods,
    jobs_shown,
    live_pods,
    queued_reason,
    used,
    wait_bound,
    wait_event,
    why,
)
from sandbox.programs import find_programs, minor_version

pytest_plugins = ["harness.browser"]

GATES = [
    "GenericWorkload",
    "GangScheduling",
    "WorkloadAwarePreemption",
    "TopologyAwareWorkloadScheduling",
]
IN_GROUP = {"schedulingGroup": {"podGroupName": "ring"}}


def version_in(minor):
    return "scheduling.k8s.io/" + ("v1alpha2" if minor == 36 else "v1beta1")


@pytest.fixture(scope="module", params=["plain-scheduler", "gang-scheduler"])
def sandbox(request, tmp_path_factory):
    apiserver = find_programs()["kube-apiserver"]
    minor = minor_version(apiserver)
    if minor < 36:
        pytest.skip(f"Kubernetes 1.{minor} serves no PodGroup: put 1.36 in KUBEBUILDER_ASSETS")
    known = subprocess.check_output([apiserver, "--help"], text=True)
    gates = "--feature-gates=" + ",".join(f"{gate}=true" for gate in GATES if f"{gate}=" in known)
    flags = {"kube-apiserver": [gates, f"--runtime-config={version_in(minor)}=true"]}
    if request.param == "gang-scheduler":
        flags |= {"kube-scheduler": [gates], "default-scheduler": [gates]}
    with control_plane(tmp_path_factory.mktemp("plane"), flags=flags) as sandbox:
        yield sandbox


def pod_group(cluster, minimum, **spec):
    """Named ring. Without a minimum its policy is basic."""
    policy = {"gang": {"minCount": minimum}} if minimum else {"basic": {}}
    head = {"apiVersion": version_in(cluster.sandbox.settings.minor), "kind": "PodGroup"}
    return head | {"metadata": {"name": "ring"}, "spec": {"schedulingPolicy": policy, **spec}}


def member(name, queue=TEAM, gpus=1, spec=None):
    labels = {"app": "ring"} | ({"muster/queue": queue} if queue else {})
    return pod(name, gpus=gpus, labels=labels, spec=IN_GROUP | (spec or {}))


def members(count, **options):
    return [member(f"ring-{index}", **options) for index in range(count)]


def workers(count):
    """A Job that muster does not queue by itself. With no labels it would get its template's."""
    job = batch_job("ring", count, queue=None, gpus=1, labels={"app": "ring", "muster/queue": TEAM})
    job["spec"]["template"]["spec"] |= IN_GROUP
    job["metadata"]["labels"] = {"app": "ring"}
    return job


def mend_older_controllers(cluster):
    """Before 1.36 they drop schedulingGroup from a template, so this policy puts it back."""
    name = {"name": cluster.namespace}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    constraints = {"resourceRules": [rule | {"operations": ["CREATE"]}]}
    constraints["objectSelector"] = {"matchLabels": {"app": "ring"}}
    patch = "[JSONPatch{op: 'add', path: '/spec/schedulingGroup', value: {'podGroupName': 'ring'}}]"
    mutation = {"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}
    spec = {"matchConstraints": constraints, "mutations": [mutation], "reinvocationPolicy": "Never"}
    cluster.create({"kind": "MutatingAdmissionPolicy", "metadata": name, "spec": spec})
    spec = {"policyName": cluster.namespace}
    cluster.create({"kind": "MutatingAdmissionPolicyBinding", "metadata": name, "spec": spec})
    path, probe = cluster.path("Pod") + "?dryRun=All", pod("probe", labels={"app": "ring"})
    eventually(lambda: "schedulingGroup" in cluster.api.post(path, probe)["spec"])


def submit(creator, *manifests):
    for manifest in manifests:
        creator.create(manifest)


def ask(cluster, api, *manifests):
    text = yaml.safe_dump_all(manifests)
    return api.send("POST", f"what-if?namespace={cluster.namespace}", text).json()


def cli(cluster, muster, command, *arguments):
    flags = [f"--server=http://127.0.0.1:{muster.port}", f"--kubeconfig={cluster.kubeconfig}"]
    return run_muster(command, *flags, *arguments)


def placement(cluster):
    return {p["metadata"]["uid"]: p["spec"].get("nodeName") for p in live_pods(cluster, "app=ring")}


def setbacks(cluster):
    return cluster.list("Event", fields="type=Warning,involvedObject.kind=PodGroup")


def test_a_group_waits_runs_and_is_preempted_as_one(cluster, muster, admission, api):
    cluster.add_node("a", gpus=2)
    admission.start(QUEUES)
    mend_older_controllers(cluster)
    manifests = [pod_group(cluster, 4), workers(4)]
    tried = ask(cluster, api, *manifests)
    submit(Tenant(cluster, "ada"), *manifests)
    wait_event(cluster, "Queued", GPU, "ring")
    assert (tried["outlook"], tried["reason"]) == ("Waits", jobs_shown(muster)["ring"]["reason"])
    assert GPU in why(cluster, muster, "podgroup/ring")
    assert not bound(cluster)

    cluster.add_node("b", gpus=2)
    wait_bound(cluster, 4)
    eventually(lambda: state_of(muster, "ring") == "Running")
    (shown,) = jobs_shown(muster).values()
    assert (shown["kind"], shown["user"], shown["queue"]) == ("PodGroup", "ada", TEAM)
    eventually(
        lambda: "example.test/train:1" in cli(cluster, muster, "logs", "podgroup/ring").stdout
    )

    before = placement(cluster)
    muster.restart()
    eventually(admission.answers)
    after = jobs_shown(muster)["ring"]
    assert [after[key] for key in ("uid", "admittedAt")] == [shown["uid"], shown["admittedAt"]]
    assert (placement(cluster), used(muster, TEAM, GPU)) == (before, 4)

    cluster.create(batch_job("claim", 2, gpus=1, queue="root.owner"))
    wait_bound(cluster, 2, "job-name=claim")
    wait_event(cluster, "Preempted", "claim", "ring")
    wait_bound(cluster, 0, "app=ring")
    end_pods(cluster, "job-name=claim")
    wait_bound(cluster, 4, "app=ring")
    end_pods(cluster)
    eventually(lambda: state_of(muster, "ring") == "Succeeded")
    assert used(muster, "root", "pods") == 0
    assert [item["name"] for item in api.get("usage?by=user&queue=root.team")["items"]] == ["ada"]

    cluster.delete("Job", "ring", propagationPolicy="Background")
    eventually(lambda: "ring" not in jobs_shown(muster))


def test_quota_holds_back_the_whole_minimum_and_then_the_rest(cluster, muster, admission, api):
    def with_quota(gpus):
        return queue_file(team={"resources": {"max": {GPU: gpus}}})

    cluster.add_node("a", gpus=8)
    admission.start(with_quota(2))
    manifests = [pod_group(cluster, 3), *members(5)]
    assert ask(cluster, api, *manifests)["reason"] == "ExceedsQueue"
    submit(cluster, *manifests)
    eventually(lambda: queued_reason(cluster, "ring-4").startswith("ExceedsQueue"))
    assert not bound(cluster)
    muster.write_queues(with_quota(4))
    wait_bound(cluster, 4)
    eventually(lambda: queued_reason(cluster, "ring-4").startswith("BeyondMinimum"))
    muster.write_queues(with_quota(5))
    wait_bound(cluster, 5)


def test_pods_wait_for_their_group_and_for_each_other(cluster, muster, admission):
    cluster.add_node("a", gpus=4)
    admission.start(QUEUES)
    first, second = members(2)
    cluster.create(first)
    eventually(lambda: "no PodGroup named ring" in queued_reason(cluster, "ring-0"))
    cluster.create(pod_group(cluster, 2))
    eventually(lambda: "1 of the 2 pods" in queued_reason(cluster, "ring-0"))
    muster.restart()
    eventually(admission.answers)
    cluster.create(second)
    wait_bound(cluster, 2)


def test_the_group_may_name_the_queue(cluster, muster, admission, api):
    cluster.add_node("a", gpus=4)
    admission.start(queue_file(team={}))
    group = pod_group(cluster, 2)
    group["metadata"]["labels"] = {"muster/queue": TEAM}
    manifests = [group, *members(2, queue=None)]
    tried = ask(cluster, api, *manifests)
    assert (tried["outlook"], tried["queue"]) == ("Starts", TEAM)
    submit(cluster, *manifests)
    wait_bound(cluster, 2)
    assert used(muster, TEAM, GPU) == 2


@pytest.mark.parametrize(
    ("minimum", "is_whole", "left"), [(2, False, 2), (2, True, 0), (0, False, 2)]
)
def test_preemption_obeys_the_disruption_mode(cluster, admission, minimum, is_whole, left):
    whole = "PodGroup" if cluster.sandbox.settings.minor == 36 else {"all": {}}
    cluster.add_node("a", gpus=4)
    admission.start(QUEUES)
    submit(cluster, pod_group(cluster, minimum, disruptionMode=whole if is_whole else None))
    submit(cluster, *members(4))
    wait_bound(cluster, 4)
    cluster.create(batch_job("claim", 2, gpus=1, queue="root.owner"))
    wait_bound(cluster, 2, "job-name=claim")
    wait_bound(cluster, left, "app=ring")


def test_a_group_keeps_to_one_domain(cluster, admission, api):
    for name, gpus in {"a1": 2, "b1": 1, "b2": 1, "b3": 1, "c1": 2}.items():
        cluster.add_node(name, gpus=gpus, labels={"rack": name[0]})
    admission.start(QUEUES)
    group = pod_group(cluster, 3, schedulingConstraints={"topology": [{"key": "rack"}]})
    tried = ask(cluster, api, group, *members(3))
    submit(cluster, group, *members(3))
    wait_bound(cluster, 3)
    nodes = sorted(placement(cluster).values())
    assert nodes == sorted(each["node"] for each in tried["placements"]) == ["b1", "b2", "b3"]
    assert not setbacks(cluster)


def test_the_groups_priority_counts(cluster, muster, admission, api):
    cluster.add_node("a", gpus=2)
    policy = {"preemption.within-queue": "lower-priority", "preemption.delay": "1s"}
    admission.start(queue_file(team={"properties": policy}))
    cluster.create(batch_job("low", 2, gpus=1))
    wait_bound(cluster, 2)
    name = f"{cluster.namespace}-high"
    cluster.create({"kind": "PriorityClass", "metadata": {"name": name}, "value": 9})
    manifests = [pod_group(cluster, 2, priorityClassName=name), *members(2)]
    eventually(lambda: ask(cluster, api, *manifests)["outlook"] == "Preempts")
    submit(cluster, *manifests)
    wait_bound(cluster, 2, "app=ring")
    assert jobs_shown(muster)["ring"]["priority"] == 9


def test_members_that_must_be_near_their_leader_start(cluster, admission):
    cluster.add_nodes(2, gpus=4)
    admission.start(QUEUES)
    term = {"topologyKey": "kubernetes.io/hostname"}
    term["labelSelector"] = {"matchLabels": {"leads": "yes"}}
    near = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    leader = member("leader", gpus=0)
    leader["metadata"]["labels"]["leads"] = "yes"
    submit(cluster, pod_group(cluster, 3), *members(2, spec={"affinity": near}), leader)
    wait_bound(cluster, 3)
    assert len(set(placement(cluster).values())) == 1
    assert not setbacks(cluster)


def test_a_queued_job_keeps_its_pods_whatever_group_they_name(cluster, muster, admission, api):
    cluster.add_node("a", gpus=4)
    admission.start(QUEUES)
    mend_older_controllers(cluster)
    job = workers(2)
    job["metadata"]["labels"] = {}
    assert ask(cluster, api, pod_group(cluster, 2), job)["kind"] == "Job"
    submit(cluster, pod_group(cluster, 2), job)
    wait_bound(cluster, 2)
    assert [each["kind"] for each in api.get("jobs")["items"]] == ["Job"]
    assert used(muster, TEAM, GPU) == 2


def test_a_limit_ends_a_group(cluster, muster, admission):
    cluster.add_node("a", gpus=4)
    admission.start(queue_file(team={"properties": {"runtime.max": "3s"}}))
    submit(cluster, pod_group(cluster, 2), *members(2))
    eventually(lambda: state_of(muster, "ring") == "Failed")
    assert "run-time limit" in why(cluster, muster, "podgroup/ring")
    assert used(muster, "root", "pods") == 0


def test_the_example_is_tried_run_and_shown(cluster, muster, admission, ui, tmp_path):
    cluster.add_node("a", gpus=4)
    admission.start((EXAMPLES / "queues.yaml").read_text())
    text = (EXAMPLES / "podgroup.yaml").read_text()
    file = tmp_path / "podgroup.yaml"
    file.write_text(text.replace(version_in(36), version_in(cluster.sandbox.settings.minor)))
    tried = cli(cluster, muster, "try", "-f", file)
    assert "podgroup/ring would start now in root.sandbox" in tried.stdout, tried.stderr

    cluster.apply(file)
    ui.open_as_administrator("/jobs")
    ui.link("ring").click()
    ui.shows(f"PodGroup in {cluster.namespace}")
    expect(ui.card("Members").get_by_text("Running")).to_have_count(2)
    name = bound(cluster)[0]
    ui.page.get_by_title(f"Log of {name}").click()
    expect(ui.card(f"Log of {name}")).to_contain_text("busybox")
    expect(ui.button("Delete")).to_have_count(0)
