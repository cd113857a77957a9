"""What must be the same whatever a workload's kind: its record, and what-if's verdict on it."""

import json

import pytest

from harness import GPU, eventually, pod, queue_file, tfjob
from harness.workloads import batch_job, jobs_shown

QUEUE = "root.team"


def pod_group(name, *, queue=QUEUE, **options):
    labels = {"kueue.x-k8s.io/pod-group-name": name} | ({"muster/queue": queue} if queue else {})
    member = pod(name, scheduler="muster", labels=labels, **options)
    member["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] = "1"
    return member


def lone_pod(name, *, queue=QUEUE, **options):
    return pod(name, scheduler="muster", labels={"muster/queue": queue}, **options)


def own_job(name, *, queue=QUEUE, **options):
    return tfjob(name, queue=queue, **options)


JOBS = [own_job, batch_job]
WORKLOADS = [*JOBS, pod_group, lone_pod]


def record(cluster, manifest):
    stored = cluster.get(manifest["kind"], manifest["metadata"]["name"])
    return json.loads(stored["metadata"].get("annotations", {}).get("muster/state", "{}"))


def states(muster):
    return {name: job["state"] for name, job in jobs_shown(muster).items()}


def test_workloads_of_one_second_keep_their_order_through_a_restart(cluster, muster, admission):
    cluster.add_node("a", gpus=1)
    admission.start(queue_file(team={}))
    cluster.run_pod(lone_pod("holder", gpus=1))
    # Against the order of their names, which would otherwise decide within a second.
    names = list("zyxwvuts")
    line = [make(name, gpus=1) for name, make in zip(names, WORKLOADS * 2, strict=True)]
    for manifest in line:
        cluster.create(manifest)
        eventually(lambda name=manifest["metadata"]["name"]: name in jobs_shown(muster))

    def places():
        shown = jobs_shown(muster)
        return [shown[name].get("place") for name in names]

    def is_recorded():
        stored = [cluster.get(each["kind"], each["metadata"]["name"]) for each in line]
        seconds = [each["metadata"]["creationTimestamp"] for each in stored]
        followers = [line[i] for i in range(1, len(line)) if seconds[i] == seconds[i - 1]]
        # A TFJob that has no status yet is taken to have come while muster was down.
        are_known = all("status" in each for each in stored)
        return are_known and all("queuedAt" in record(cluster, each) for each in followers)

    eventually(lambda: places() == list(range(1, len(line) + 1)))
    eventually(is_recorded)
    muster.restart()
    eventually(lambda: places() == list(range(1, len(line) + 1)))


@pytest.mark.parametrize("make", WORKLOADS)
def test_a_running_workload_keeps_its_queue_through_a_restart(cluster, muster, admission, make):
    def placing_in(name):
        file = queue_file(old={}, new={})
        file["partitions"][0]["placementrules"] = [{"name": "fixed", "value": f"root.{name}"}]
        return file

    cluster.add_node("a", gpus=1)
    admission.start(placing_in("old"))
    manifest = make("job", gpus=1)
    cluster.create(manifest)
    eventually(lambda: states(muster) == {"job": "Running"})
    if make is not own_job:
        eventually(lambda: record(cluster, manifest).get("queue") == "root.old")
    muster.kill()
    muster.write_queues(placing_in("new"))
    muster.restart()
    eventually(lambda: states(muster) == {"job": "Running"})
    assert jobs_shown(muster)["job"]["queue"] == "root.old"


@pytest.mark.parametrize("make", JOBS)
def test_what_if_counts_a_limit_ranges_defaults(cluster, muster, api, admission, make):
    cluster.add_node("a", cpu=2)
    defaults = {"type": "Container", "defaultRequest": {"cpu": "3"}}
    cluster.create(
        {"kind": "LimitRange", "metadata": {"name": "l"}, "spec": {"limits": [defaults]}}
    )
    admission.start(queue_file(team={}))
    answer = api.call("POST", f"what-if?namespace={cluster.namespace}", make("job"))
    cluster.create(make("job"))
    assert answer["outlook"] == "Waits"
    eventually(lambda: jobs_shown(muster).get("job", {}).get("reason") == answer["reason"])


@pytest.mark.parametrize("make", JOBS)
def test_what_if_judges_as_its_caller(cluster, api, admission, make):
    cluster.add_node("a", gpus=2)
    one_gpu = {"limit": "one", "users": ["admin"], "maxresources": {GPU: 1}}
    file = queue_file(team={"submitacl": "admin", "limits": [one_gpu]}, other={"submitacl": "ada"})
    file["partitions"][0]["queues"][0]["submitacl"] = ""
    admission.start(file)

    def ask(**options):
        manifest = make("job", **options)
        manifest["metadata"]["annotations"]["muster/user"] = "ada"
        answer = api.call("POST", f"what-if?namespace={cluster.namespace}", manifest)
        return answer["outlook"], answer.get("reason")

    eventually(lambda: ask(gpus=1) == ("Starts", None))
    assert ask(gpus=2)[0] == "Waits"
    assert ask(gpus=1, queue="root.other") == ("Waits", "NoQueue")


def test_what_if_gives_no_verdict_on_a_job_that_muster_would_leave_alone(api, admission):
    admission.start()
    status, message = api.refusal("POST", "what-if", batch_job("job", queue=None))
    assert (status, "muster/queue" in message) == (422, True)


def test_a_kind_of_another_group_is_not_taken_for_a_batch_job(muster, api):
    muster.start()
    volcanos = batch_job("job") | {"apiVersion": "batch.volcano.sh/v1alpha1"}
    status, message = api.refusal("POST", "what-if", volcanos)
    assert (status, "batch.volcano.sh" in message) == (422, True)
