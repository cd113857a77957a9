"""Run-time limits, windows and dependencies, with real controllers."""

from harness import eventually, queue_file, tfjob
from harness.manifests import pod
from harness.submitted import true_condition
from harness.workloads import batch_job, end_pods, live_pods, wait_bound, wait_event, why


def job_condition(cluster, name, kind):
    return true_condition(cluster.get("Job", name)["status"].get("conditions", []), kind)


def test_a_limit_ends_each_kind_of_workload(cluster, admission):
    cluster.add_node("a", gpus=4)
    admission.start(queue_file(team={"properties": {"runtime.max": "3s"}}))
    own = cluster.submit(tfjob("own", queue="root.team", run_policy={"cleanPodPolicy": "None"}))
    cluster.create(batch_job("batch"))
    lone = pod("lone", gpus=1)
    lone["metadata"]["labels"] = {"muster/queue": "root.team"}
    cluster.create(lone)

    own.wait("Failed")
    assert own.condition("Failed")["reason"] == "TFJobOutOfTime"
    eventually(lambda: job_condition(cluster, "batch", "Failed"), "the Job to fail")
    cluster.wait_pod("lone", "Failed")
    wait_event(cluster, "OutOfTime", "limit of 3s", "batch")
    eventually(lambda: not live_pods(cluster), "every pod to stop")


def test_a_window_clears_its_nodes_and_names_what_stays(cluster, muster, admission):
    cluster.add_node("a", gpus=4)
    queues = queue_file(team={})
    admission.start(queues)
    job = cluster.submit(tfjob("train", 2, queue="root.team", run_policy={"backoffLimit": 0}))
    job.wait_pods(2)
    cluster.run_pod(pod("stranger", node="a"))

    times = {"start": "2020-01-01T00:00:00Z", "end": "2120-01-01T00:00:00Z"}
    queues["partitions"][0]["windows"] = [{"name": "firmware", **times}]
    muster.write_queues(queues)
    eventually(lambda: "The window firmware keeps" in why(cluster, muster, "tfjob/train"))
    job.wait_pods(0, phase=None)

    def announced():
        events = cluster.list("Event", "muster-system", fields="reason=WindowStarted")
        return any(f"{cluster.namespace}/stranger on a" in event["message"] for event in events)

    eventually(announced, "the event to name the pod that stays")
    muster.write_queues(queue_file(team={}))
    job.wait_pods(2)
    job.finish()


def test_a_job_that_deletes_itself_on_success_releases_the_next(cluster, muster, admission, api):
    cluster.add_node("a", gpus=4)
    admission.start(queue_file(team={"properties": {"runtime.default": "100h"}}))
    manifest = tfjob("train", queue="root.team")
    manifest["metadata"]["annotations"] = {"muster/after": "Job/prepare"}
    train = cluster.submit(manifest)
    eventually(lambda: "job/prepare, which is missing" in why(cluster, muster, "tfjob/train"))

    cluster.create(batch_job("prepare", spec={"ttlSecondsAfterFinished": 0}))
    wait_bound(cluster, 1, "job-name=prepare")
    eventually(lambda: "not succeeded yet" in (train.condition("Queued") or {}).get("message", ""))
    assert not train.pods()
    end_pods(cluster, "job-name=prepare")
    train.wait_pods(1)
    eventually(lambda: "its run-time limit ends it in" in why(cluster, muster, "tfjob/train"))
    assert api.get(f"jobs/{cluster.namespace}/tfjob/train")["runtimeLimitSeconds"] == 100 * 3600
