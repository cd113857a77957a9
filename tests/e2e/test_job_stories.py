"""What the API and the command line say of a job that fails, does not start, or has ended."""

import json
from itertools import groupby

import pytest

from harness import eventually, pod, queue_file, run_muster, stays, tfjob
from harness.api import job_path
from harness.disruptions import (
    annotated,
    catch_up,
    drain,
    ending,
    job_records,
    node_of,
    record,
    wait_members,
)
from harness.workloads import add_jobset_crd, batch_job, live_pods, wait_bound, why

QUEUE = "root.team"
NO_RETRY = {"backoffLimit": 0, "completionMode": "Indexed"}
ONE_BOUND = dict.fromkeys(("total", "required", "seated", "arrived", "bound"), 1)
ONCE = {"muster/on-disruption": "fail"}


def events(detail):
    """A wait counts once, whatever its reasons."""
    steps = (step["event"] for step in detail["timeline"] if step.get("reason") != "NotReady")
    return [event for event, _ in groupby(steps)]


def members(api, job):
    return api.get(f"{job_path(job)}/members")["items"]


def command(cluster, muster, *arguments):
    server = f"--server=http://127.0.0.1:{muster.port}"
    kubeconfig = f"--kubeconfig={cluster.sandbox.layout.kubeconfig}"
    return run_muster(*arguments, server, kubeconfig, "-n", cluster.namespace).stdout


def with_index(job, index):
    """The name of a member's pod, once it has one."""
    labels = ("batch.kubernetes.io/job-completion-index", "training.kubeflow.org/replica-index")

    def found():
        for each in live_pods(job.cluster):
            metadata = each["metadata"]
            is_member = metadata["name"].startswith(f"{job.name}-")
            if is_member and str(index) in map(metadata["labels"].get, labels):
                return metadata["name"]
        return None

    return eventually(found)


def test_the_member_that_failed_first_leads_and_its_peers_are_stopped(
    cluster, muster, api, admission
):
    cluster.add_nodes(2, gpus=3)
    admission.start(queue_file(team={}))
    own = cluster.submit(tfjob("own", 3, gpus=1, queue=QUEUE, restart="Never"))
    batch = cluster.submit(batch_job("batch", 3, gpus=1, spec=NO_RETRY))
    for job in (own, batch):
        api.job(job, state="Running")
        name = with_index(job, 1)
        node = node_of(cluster, name)
        cluster.script_pod(name, exit_code=7)

        failed = api.job(job, state="Failed")
        wanted = {"pod": name, "index": 1, "node": node, "exitCode": 7}
        assert failed["failure"].items() >= wanted.items()
        assert f"pod {name} on {node} exited with code 7" in failed["message"]
        states = ["Failed", "Stopped", "Stopped"]
        eventually(lambda j=job, s=states: [m["state"] for m in members(api, j)] == s)
        first, *peers = members(api, job)
        assert (first["failedFirst"], first["exitCode"], first["pod"]) == (True, 7, name)
        assert [peer["index"] for peer in peers] == [0, 2]
        assert "DeadlineExceeded" not in json.dumps(peers)

        table = command(cluster, muster, "pods", "-j", job.name)
        assert table.splitlines()[1].split()[2:4] == ["Error", "7"]
        assert (table.count("Stopped"), "DeadlineExceeded" in table) == (2, False)
        said = command(cluster, muster, "why", job.name)
        last_line = cluster.kubectl("logs", name).splitlines()[-1]
        assert f"{name} on {node} exited with code 7" in said
        assert last_line in said.partition(f"The log of {name} ends with:")[2]


def test_a_replaced_or_interrupted_member_leaves_a_trace(cluster, muster, api):
    cluster.add_nodes(3, gpus=1)
    muster.start(queue_file(team={}))
    job = cluster.submit(tfjob("a", 2, gpus=1, queue=QUEUE, restart="ExitCode"))
    before = wait_members(job, 2)
    failed_on, drained = node_of(cluster, "a-worker-1"), node_of(cluster, "a-worker-0")
    cluster.script_pod("a-worker-1", exit_code=137)
    wait_members(job, 2, without=[before["a-worker-1"]])
    drain(cluster, drained)
    wait_members(job, 2, without=before.values())

    def traces():
        timeline = api.job(job, state="Running")["timeline"]
        return [(step["event"], step["message"]) for step in timeline if "message" in step]

    expected = [
        ("MemberFailed", f"pod a-worker-1 on {failed_on} exited with code 137"),
        ("Interrupted", f"pod a-worker-0 on {drained} was evicted"),
    ]
    assert traces() == expected
    muster.restart()
    assert traces() == expected


def grouped(name, **options):
    labels = {"muster/queue": QUEUE, "kueue.x-k8s.io/pod-group-name": "pair"}
    member = pod(name, labels=labels, **options)
    member["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] = "2"
    return member


def test_finished_jobs_look_the_same_after_a_restart(cluster, muster, api, admission):
    cluster.add_node("a", gpus=16)
    add_jobset_crd(cluster)
    high = {"kind": "PriorityClass", "metadata": {"name": cluster.namespace}, "value": 7}
    cluster.create(high)
    admission.start(queue_file(team={"properties": {"runtime.max": "1h"}}))
    holder = cluster.submit(tfjob("holder", gpus=16, queue=QUEUE))
    holder.wait("Running")

    brief = {"gpus": 1, "run_seconds": 1}
    swept = {"run_policy": {"cleanPodPolicy": "All"}, "queue": QUEUE, **brief}
    important = {"priorityClassName": cluster.namespace}
    step = {"name": "step", "template": {"spec": batch_job("", 2, gpus=1)["spec"]}}
    limited = {"muster/queue": QUEUE, "kueue.x-k8s.io/max-exec-time-seconds": "1"}
    manifests = [
        tfjob("kept", 2, queue=QUEUE, spec=important, **brief),
        tfjob("swept", 2, **swept),
        tfjob("broken", 2, restart="Never", exit_code=3, **swept),
        batch_job("batch", 2, **brief),
        batch_job("bad-batch", spec=NO_RETRY, exit_code=3, **brief),
        pod("lone", labels={"muster/queue": QUEUE}, exit_code=3, **brief),
        grouped("left", **brief),
        grouped("right", **brief),
        {
            "apiVersion": "jobset.x-k8s.io/v1alpha2",
            "kind": "JobSet",
            "metadata": {"name": "set", "labels": limited},
            "spec": {"replicatedJobs": [step]},
        },
    ]
    for manifest in manifests:
        cluster.create(manifest)
    eventually(lambda: api.get("jobs?state=waiting&reason=Shortage")["total"] == 8)
    holder.finish()

    def shown():
        jobs = api.get("jobs?state=succeeded,failed")["items"]
        paths = {j["name"]: f"jobs/{j['namespace']}/{j['kind']}/{j['name']}" for j in jobs}
        return {
            name: api.get(path) | api.get(f"{path}/members") | {"logged": logged(api.get(path))}
            for name, path in paths.items()
        }

    def logged(detail):
        return muster.log().count(f'"uid":"{detail["uid"]}"')

    def has_settled():
        jobs = shown()
        own = [cluster.get("TFJob", name) for name in ("holder", "kept", "swept", "broken")]
        are_stored = all("endedAt" in j["metadata"]["annotations"]["muster/state"] for j in own)
        are_swept = not any(m.get("pod") for n in ("swept", "broken") for m in jobs[n]["items"])
        return are_stored and are_swept and all(j["logged"] for j in jobs.values())

    eventually(lambda: len(shown()) == 9 and not live_pods(cluster) and has_settled())
    before = shown()
    muster.restart()
    assert shown() == before

    gpus = {"holder": 16, "bad-batch": 1, "lone": 1}
    for name, job in before.items():
        assert (job["queue"], job["gpus"], job["logged"]) == (QUEUE, gpus.get(name, 2), 1), name
        waited = [] if name == "holder" else ["Waiting"]
        assert events(job)[: len(waited) + 2] == ["Created", *waited, "Admitted"], name
        assert events(job)[-1] == job["state"], name
    assert before["kept"]["priority"] == 7
    assert [before[n]["failure"]["exitCode"] for n in ("broken", "bad-batch", "lone")] == [3] * 3
    assert (before["set"]["state"], before["set"]["reason"]) == ("Failed", "OutOfTime")


def test_a_job_whose_pods_cannot_start_is_starting_and_says_why(cluster, muster, api, admission):
    cluster.add_node("a", gpus=4)
    admission.start(queue_file(team={}))
    init = {"initContainers": [{"name": "fetch", "image": "example.test/fetch:1"}]}
    looping = {"spec": init, "containers": "fetch", "exit_code": 2, "restart": "OnFailure"}
    image = cluster.submit(tfjob("image", 2, queue=QUEUE, waiting="ImagePullBackOff"))
    secret = cluster.submit(batch_job("secret", waiting="CreateContainerConfigError"))
    crash = cluster.submit(tfjob("crash", queue=QUEUE, **looping))
    causes = {
        image: "ImagePullBackOff",
        secret: "CreateContainerConfigError",
        crash: "CrashLoopBackOff",
    }
    for job, cause in causes.items():
        starting = api.job(job, state="Launching", reason=cause)
        assert f"on a has not started ({cause}" in starting["problem"]
        assert events(starting)[-2:] == ["Admitted", "Starting"]
        assert "It is starting, but pod" in why(cluster, muster, job.name)
    assert "container fetch exited with code 2" in api.job(crash)["message"]
    listed = command(cluster, muster, "jobs")
    assert all(cause in listed for cause in causes.values())
    assert "Running" not in listed

    mount = cluster.submit(tfjob("mount", queue=QUEUE, waiting="ContainerCreating"))
    involved = {"kind": "Pod"} | {
        key: with_status(cluster, "ContainerCreating")["metadata"][key]
        for key in ("namespace", "name", "uid")
    }
    warning = {"type": "Warning", "reason": "FailedMount", "message": 'secret "key" not found'}
    cluster.create(
        {"kind": "Event", "metadata": {"name": "e"}, "involvedObject": involved, **warning}
    )
    assert "It is starting" in api.job(mount, state="Launching", members=ONE_BOUND)["message"]
    assert warning["message"] in command(cluster, muster, "why", "mount")

    muster.restart()
    api.job(secret, state="Launching", reason=causes[secret])
    for index in (0, 1):
        assert api.job(image)["state"] == "Launching"
        cluster.script_pod(f"image-worker-{index}", waiting=None)
    assert {"reason", "problem"}.isdisjoint(api.job(image, state="Running"))


@pytest.mark.parametrize("make", [tfjob, batch_job])
def test_a_job_that_must_not_run_twice_outlives_an_interruption_before_its_start(
    cluster, admission, make
):
    cluster.add_nodes(2, gpus=1)
    admission.start(queue_file(team={}))
    manifest = make("a", gpus=1, queue=QUEUE, waiting="ImagePullBackOff")
    job = cluster.submit(annotated(manifest, ONCE))
    wait_bound(cluster, 1)
    first = with_status(cluster, "ImagePullBackOff")
    drain(cluster, first["spec"]["nodeName"])

    second = with_status(cluster, "ImagePullBackOff", other_than=first)
    cluster.script_pod(second["metadata"]["name"], waiting=None)
    wait_members(job, 1)
    assert "doom" not in record(job)
    drain(cluster, second["spec"]["nodeName"])
    assert eventually(lambda: ending(job))["type"] == "Failed"


def with_status(cluster, text, other_than=None):
    def found():
        uid = other_than and other_than["metadata"]["uid"]
        pods = (each for each in live_pods(cluster) if each["metadata"]["uid"] != uid)
        return next((each for each in pods if text in json.dumps(each["status"])), None)

    return eventually(found, f"a pod with {text}")


def test_an_end_is_logged_once_if_muster_is_killed_before_it_is_stored(
    cluster, muster, api, admission, proxy
):
    cluster.add_node("a", gpus=3)
    admission.start(queue_file(team={}), via=proxy)
    own = cluster.submit(tfjob("own", gpus=1, queue=QUEUE))
    batch, deleted = (cluster.submit(batch_job(name, gpus=1)) for name in ("batch", "deleted"))
    for job in (own, batch, deleted):
        api.job(job, state="Running")
    cluster.delete("Job", "deleted", propagationPolicy="Background")
    eventually(lambda: job_records(muster, deleted))

    refusal = proxy.fail("PATCH .*/(tfjobs/own|jobs/batch)", 503)
    for job in (own, batch):
        (name,) = wait_members(job, 1)
        cluster.script_pod(name, exit_code=0)
        api.job(job, state="Succeeded")
    muster.kill()
    refusal.lift()
    muster.restart()
    catch_up(cluster)

    def outcomes():
        return [[r["outcome"] for r in job_records(muster, j)] for j in (own, batch, deleted)]

    expected = [["Succeeded"], ["Succeeded"], ["Deleted"]]
    eventually(lambda: outcomes() == expected)
    stays(lambda: outcomes() == expected)
