"""A fleet with jobs whose pods another controller creates. A batch Job has Kubernetes' own; for the
other kinds, the tests do what the controller would on the member."""

import pytest

from harness import GPU, eventually, pod, queue_file, run_muster, stays, tfjob
from harness.api import Api
from harness.devices import claim_template, claiming
from harness.fleet import FOR_THE_HUB
from harness.workloads import add_jobset_crd, batch_job, bound, end_pods, wait_bound

KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
TEAM = queue_file(team={})


@pytest.fixture(autouse=True)
def managed_by(fleet):
    fleet.cluster.require(32, "a Job's managedBy")


def sent_job(name, pods=1, *, spec=None, **options):
    return batch_job(name, pods, spec=FOR_THE_HUB | (spec or {}), **options)


def start_with_webhooks(fleet, *flags, file=TEAM, members=None):
    for member in members or fleet.members:
        fleet.add_webhook(member, file)
    fleet.start(*flags, members=members)


def test_a_job_that_moves_keeps_a_status_that_the_api_server_accepts(fleet):
    fleet.a.add_nodes(1, gpus=2)
    fleet.b.add_nodes(1, gpus=8)
    start_with_webhooks(fleet)
    moved = fleet.submit(sent_job("moved", 2, gpus=1, spec={"completionMode": "Indexed"}))
    fleet.a.script_pod(wait_bound(fleet.a, 2)[0], exit_code=1)
    eventually(lambda: moved.status().get("failed") == 1)
    started = moved.status()["startTime"]
    fleet.remove(fleet.a)
    assert bound(fleet.a) == []
    wait_bound(fleet.b, 2)
    end_pods(fleet.b)
    moved.wait("Complete")
    status = moved.status()
    assert (status["startTime"], status["succeeded"], status["failed"]) == (started, 2, 1)


def test_failures_and_lost_copies_end_a_job_for_good(fleet):
    fleet.a.add_nodes(1)
    start_with_webhooks(fleet, members=[fleet.a])
    failing = fleet.submit(sent_job("failing", spec={"backoffLimit": 0}))
    lost = fleet.submit(sent_job("lost"))
    wait_bound(fleet.a, 2)
    end_pods(fleet.a, "job-name=failing", exit_code=1)
    assert failing.wait("Failed")["reason"] == "BackoffLimitExceeded"
    fleet.a.copy_of(lost).delete()
    assert lost.wait("Failed")["reason"] == "JobCopyDeleted"
    fleet.wait_shown(lost, "Failed", fleet.a)
    fleet.hub.restart()
    fleet.wait_ready(fleet.a)
    stays(lambda: fleet.a.copy_of(lost) is None)
    failing.patch({"spec": {"ttlSecondsAfterFinished": 0}})
    eventually(lambda: failing.get() is None and fleet.a.copy_of(failing) is None)


def test_a_job_needs_a_queue_and_the_hubs_quota_and_its_edits_follow(fleet):
    fleet.a.add_node("dra", dra_gpus=8)
    fleet.a.create(claim_template("one-gpu"))
    fleet.cluster.add_quota("cap", {f"requests.{GPU}": "3"})
    start_with_webhooks(fleet, members=[fleet.a])
    manifest = sent_job("array", 2, queue=None, spec={"completions": 10})
    manifest["spec"]["template"]["spec"] |= claiming("one-gpu")
    array = fleet.submit(manifest)
    array.wait_event("Queued", "InvalidJob: a member queues a Job only if it has the label")
    array.patch({"metadata": {"labels": {"muster/queue": "root.team"}}})
    running = wait_bound(fleet.a, 2)
    fleet.submit(tfjob("late", 2, gpus=1, queue="root.team")).wait_pending("with 2 in use")
    array.patch({"spec": {"parallelism": 4}})
    array.wait_event("EditHeld", "the job needs 4")
    array.patch({"spec": {"parallelism": 3}})
    assert set(running) < set(wait_bound(fleet.a, 3))


def test_kueues_handshake_and_a_suspension_before_the_start(fleet):
    fleet.a.add_nodes(1, gpus=1)
    proxy = fleet.proxy(fleet.a)
    fleet.join(fleet.a, via=proxy)
    start_with_webhooks(fleet, members=[fleet.a])
    sending = proxy.hold(r"POST .*/jobs$")
    manifest = sent_job("kueue", gpus=1, queue=None, spec={"suspend": True})
    manifest["metadata"]["labels"][KUEUE_QUEUE] = "team"
    kueue = fleet.submit(manifest)
    sending.wait_hits()
    fleet.a.run_pod(pod("rival", gpus=1, labels={"muster/queue": "root.team"}))
    sending.lift()
    eventually(lambda: "copy" in kueue.record())
    kueue.patch({"spec": {"suspend": True}})
    kueue.wait_event("Withdrawn", "suspended before it started")
    fleet.wait_shown(kueue, "Suspended")
    assert fleet.a.copy_of(kueue) is None
    fleet.a.delete("Pod", "rival")
    kueue.patch({"spec": {"suspend": False}})
    fleet.wait_shown(kueue, "Running", fleet.a)


def test_a_members_own_jobs_count_in_its_queues_until_they_are_preempted(fleet):
    fleet.a.add_nodes(1, gpus=4)
    guaranteed = {"resources": {"guaranteed": {GPU: 4}}, "properties": {"preemption.delay": "1s"}}
    limited = {"resources": {"max": {GPU: 3}}}
    start_with_webhooks(fleet, file=queue_file(team=limited, owner=guaranteed), members=[fleet.a])
    own = fleet.a.submit(batch_job("own", 3, gpus=1))
    wait_bound(fleet.a, 3)
    fleet.hub.restart()
    fleet.wait_ready(fleet.a)
    sent = fleet.submit(sent_job("sent", gpus=1))
    sent.wait_event("Queued", "QueueFull")
    fleet.a.submit(tfjob("owner", 2, gpus=1, queue="root.owner")).wait("Running")
    assert own.get()["spec"]["suspend"]
    fleet.wait_shown(sent, "Running", fleet.a)


def test_a_job_stays_on_a_member_that_cannot_be_reached(fleet):
    fleet.a.add_nodes(1)
    start_with_webhooks(fleet, members=[fleet.a])
    sent = fleet.submit(sent_job("sent"))
    fleet.wait_shown(sent, "Running", fleet.a)
    good = fleet.a.sandbox.layout.kubeconfig_of("muster-hub").read_text()
    fleet.edit_secret("a", {"stringData": {"kubeconfig": "{clusters: ["}})
    fleet.wait_shown(sent, "Unreachable", fleet.a)
    sent.wait_event("MemberUnreachable")
    end_pods(fleet.a)
    fleet.edit_secret("a", {"stringData": {"kubeconfig": good}})
    sent.wait("Complete")
    fleet.wait_shown(sent, "Succeeded", fleet.a)


def jobset(name, **spec):
    step = {"name": "step", "replicas": 2, "template": {"spec": batch_job("", gpus=1)["spec"]}}
    return {
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": {"name": name, "labels": {"muster/queue": "root.team"}},
        "spec": {"replicatedJobs": [step], **spec},
    }


def owned_by(item):
    keys = {"apiVersion": item["apiVersion"], "kind": item["kind"], "controller": True}
    return [keys | {key: item["metadata"][key] for key in ("name", "uid")}]


def released(member, job):
    """The job's copy, once the member's muster has let it start."""

    def found():
        item = member.get(job.kind, job.name)
        return item and not item["spec"]["suspend"] and item

    return eventually(found, f"{job} to be released on {member.name}")


def make_jobs_of(member, item):
    """As JobSet's controller."""
    name, (step,) = item["metadata"]["name"], item["spec"]["replicatedJobs"]
    marks = {"jobset-name": name, "jobset-uid": item["metadata"]["uid"]}
    marks["replicatedjob-name"] = step["name"]
    spec = step["template"]["spec"]
    labels = spec["template"].setdefault("metadata", {}).setdefault("labels", {})
    labels |= {f"jobset.sigs.k8s.io/{key}": value for key, value in marks.items()}
    for index in range(step["replicas"]):
        metadata = {"name": f"{name}-{index}", "labels": labels, "ownerReferences": owned_by(item)}
        member.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})


def write_status(member, job, status):
    member.patch(job.kind, job.name, {"status": status}, subresource="status")


def holding(name):
    return {"type": name, "status": "True", "lastTransitionTime": "2025-01-01T00:00:00Z"}


def pods_through_the_hub(fleet, job):
    api = Api(fleet.hub.port, fleet.cluster.sandbox.layout.pki.admin_token())
    items = api.get(f"fleet/jobs/{job.namespace}/{job.kind}/{job.name}/pods")["items"]
    return sorted(item["metadata"]["name"] for item in items)


def test_a_jobset_goes_out_with_its_pods_its_end_and_its_time_to_live(fleet):
    for cluster in (fleet.cluster, *fleet.members):
        add_jobset_crd(cluster)
    fleet.a.add_nodes(1, gpus=1)
    fleet.b.add_nodes(1, gpus=2)
    start_with_webhooks(fleet)
    plain = fleet.submit(jobset("plain"))
    sent = fleet.submit(jobset("sent", ttlSecondsAfterFinished=10**9, **FOR_THE_HUB))
    make_jobs_of(fleet.b, released(fleet.b, sent))
    pods = wait_bound(fleet.b, 2)
    assert fleet.wait_shown(sent, "Running", fleet.b)["replicas"] == 2
    assert pods_through_the_hub(fleet, sent) == pods
    assert (
        fleet.b.kubectl("logs", pods[1]) in fleet.cli("logs", pods[1], "-j", "jobset/sent").stdout
    )
    end_pods(fleet.b)
    write_status(fleet.b, sent, {"conditions": [holding("Completed")]})
    sent.wait("Completed")
    sent.patch({"spec": {"ttlSecondsAfterFinished": 0}})
    eventually(lambda: sent.get() is None and fleet.b.copy_of(sent) is None)

    stays(lambda: plain.member() is None)
    fleet.hub.stop()
    fleet.start("--dispatch-all=jobsets")
    released(fleet.b, plain)
    write_status(fleet.b, plain, {"restarts": 1})
    eventually(lambda: plain.status() == {"restarts": 1})
    fleet.remove(fleet.b)
    plain.wait_event("Queued", "[a] ")
    eventually(lambda: plain.status() == {})


@pytest.mark.parametrize(("kinds", "saying"), [("JobSet,Job", "managedBy"), ("Pod", "not a kind")])
def test_only_kinds_that_the_hub_would_not_run_itself_can_all_be_dispatched(kinds, saying):
    result = run_muster("fleet", f"--dispatch-all={kinds}")
    assert (result.returncode, saying in result.stderr) == (2, True)


def test_the_hub_shows_a_stuck_start_and_a_job_that_is_out_of_time(fleet):
    for cluster in (fleet.cluster, *fleet.members):
        add_jobset_crd(cluster)
    fleet.a.add_nodes(1, gpus=2)
    start_with_webhooks(fleet, members=[fleet.a])
    stuck = fleet.submit(sent_job("stuck", waiting="ImagePullBackOff"))
    manifest = jobset("late", **FOR_THE_HUB)
    manifest["metadata"]["labels"]["kueue.x-k8s.io/max-exec-time-seconds"] = "1"
    late = fleet.submit(manifest)
    assert fleet.wait_shown(late, "Failed", fleet.a)["reason"] == "OutOfTime"
    eventually(
        lambda: fleet.wait_shown(stuck, "Launching", fleet.a).get("reason") == "ImagePullBackOff"
    )
