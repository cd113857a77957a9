"""The examples of YuniKorn and Kueue that the default suite leaves out, each under the queues and
in the situation that its own scheduler documents. Needs MUSTER_DATA."""

import pytest
import yaml

from harness import GPU, data_path, eventually, pod, queue_file, run_muster, stays
from harness.workloads import (
    bound,
    end_pods,
    example,
    jobs_shown,
    live_pods,
    queues,
    used,
    wait_bound,
    wait_event,
)

ALIASES = "--scheduler-aliases=yunikorn"
BLOCK = "cloud.provider.com/topology-block"


def imported(cluster, setup):
    """Kueue's queues, with their LocalQueues in the test's namespace."""
    text = run_muster("import", "kueue", data_path(f"peers/kueue/{setup}")).stdout
    return text.replace('"default/', f'"{cluster.namespace}/')


def create(cluster, file):
    """Returns the name of the file's one object."""
    return cluster.create(*example(file))["metadata"]["name"]


def nodes_of(cluster, name):
    return {item["spec"]["nodeName"] for item in live_pods(cluster, f"job-name={name}")}


def test_yunikorns_gang_starts_whole_and_then_holds_nothing(cluster, muster, admission):
    cluster.add_node("a", cpu="150m")
    admission.start(queues(sandbox={}), [ALIASES])
    create(cluster, "yunikorn/workloads/gang-job.yaml")
    wait_event(cluster, "Queued", "cpu")
    assert (bound(cluster), used(muster, "root.sandbox", "pods")) == ([], 0)
    cluster.add_node("b", cpu="150m")
    wait_bound(cluster, 2)
    end_pods(cluster)
    eventually(lambda: jobs_shown(muster)["gang-scheduling-job-example"]["state"] == "Succeeded")
    assert used(muster, "root.sandbox", "pods") == 0


def test_yunikorns_hard_gang_fails_after_its_minute(cluster, admission):
    cluster.add_node("a", cpu=3)
    admission.start(queues(fifo={}), [ALIASES])
    create(cluster, "yunikorn/workloads/gang-job-hard-timeout.yaml")
    eventually(lambda: len(live_pods(cluster)) == 4)
    pods = [item["metadata"]["name"] for item in live_pods(cluster)]
    stays(lambda: len(live_pods(cluster)) == 4 and not bound(cluster), seconds=40)
    for name in pods:
        failed = cluster.wait_pod(name, "Failed")
        assert failed["status"]["reason"] == "ResourceReservationTimeout"
        assert "nodeName" not in failed["spec"]


@pytest.mark.parametrize(
    ("name", "pods", "queue"),
    # The labels of mpi-pi are outside its templates' metadata, so no scheduler sees them.
    [("tf-job-mnist", 6, "sandbox"), ("tf-gpu", 2, None), ("mpi-pi", 3, None)],
)
def test_yunikorns_kubeflow_jobs(cluster, muster, admission, name, pods, queue):
    cluster.add_node("a", gpus=2)
    admission.start(queues(sandbox={}), [ALIASES])
    job = cluster.submit(*example(f"yunikorn/workloads/{name}.yaml"))
    job.wait_pods(pods)
    assert jobs_shown(muster)[job.name]["queue"] == f"root.{queue or cluster.namespace}"
    job.finish()


def test_yunikorns_five_pods_share_one_gpu(cluster, muster, admission):
    cluster.add_node("a", gpus=1, slices=8)
    admission.start(queues())
    create(cluster, "yunikorn/workloads/gpu-plugin-test.yaml")
    wait_bound(cluster, 5)
    assert used(muster, f"root.{cluster.namespace}", GPU) == 5


def test_yunikorns_namespace_quota_lets_one_of_them_run(cluster, admission):
    cluster.add_node("a", gpus=1, slices=8)
    quota = data_path("yunikorn/workloads/namespace-quota-annotation.yaml").read_text()
    annotated = {"metadata": {"annotations": yaml.safe_load(quota)}}
    cluster.patch("Namespace", cluster.namespace, annotated)
    admission.start(queues())
    create(cluster, "yunikorn/workloads/gpu-plugin-test.yaml")
    wait_bound(cluster, 1)
    eventually(lambda: len(cluster.list("Event", fields="reason=Queued")) >= 4)
    assert len(bound(cluster)) == 1


@pytest.mark.parametrize(
    ("kind", "pods"),
    [("tf", 3), ("pytorch", 2), ("jax", 2), ("mpi", 3), ("paddle", 2), ("xgboost", 3)],
)
def test_kueues_kubeflow_jobs_wait_for_their_cluster_queue(cluster, admission, kind, pods):
    cluster.add_node("a")
    admission.start(imported(cluster, "admin/single-clusterqueue-setup.yaml"))
    cluster.run_pod(pod("rival", cpu=8, labels={"kueue.x-k8s.io/queue-name": "user-queue"}))
    job = cluster.submit(*example(f"peers/kueue/jobs/sample-{kind}job.yaml"))
    assert job.wait("Queued", saying="root.cluster-queue")["reason"] == "QueueFull"
    assert not job.pods()
    cluster.delete("Pod", "rival")
    job.wait_pods(pods)
    job.finish()


def test_kueues_partial_admission_fills_the_quota(cluster, admission):
    cluster.add_node("a", cpu=64)
    admission.start(imported(cluster, "admin/single-clusterqueue-setup.yaml"))
    create(cluster, "peers/kueue/jobs/sample-job-partial-admission.yaml")
    wait_bound(cluster, 9)
    stays(lambda: len(bound(cluster)) == 9)


def test_kueues_elastic_job_runs_on_while_its_growth_waits(cluster, muster, admission):
    cluster.add_node("a", cpu="300m")
    admission.start(flags=["--replace-timeout=1s"])
    name = create(cluster, "peers/kueue/jobs/sample-scalable-job.yaml")
    first = wait_bound(cluster, 3)
    cluster.patch("Job", name, {"spec": {"parallelism": 5}})
    eventually(lambda: len(live_pods(cluster)) == 5)
    muster.restart()
    stays(lambda: bound(cluster) == first, seconds=5)
    cluster.add_node("b", cpu="300m")
    assert set(wait_bound(cluster, 5)) > set(first)
    cluster.patch("Job", name, {"spec": {"parallelism": 2}})
    wait_bound(cluster, 2)
    assert not cluster.list("Event", fields="reason=Requeued")


def test_kueues_plain_job_that_has_outgrown_the_cluster_runs_on_after_a_restart(
    cluster, muster, admission
):
    cluster.add_node("a", cpu=2)
    admission.start(flags=["--replace-timeout=1s"])
    (manifest,) = example("peers/kueue/jobs/sample-job.yaml")
    manifest["spec"]["parallelism"] = 2
    name = cluster.create(manifest)["metadata"]["name"]
    wait_bound(cluster, 2)
    cluster.patch("Job", name, {"spec": {"parallelism": 3}})
    eventually(lambda: len(live_pods(cluster)) == 3)
    muster.restart()
    stays(lambda: len(live_pods(cluster)) == 3 and len(bound(cluster)) == 2, seconds=4)


def test_kueues_preferred_and_unconstrained_topology(cluster, admission):
    cluster.add_node("large", cpu=30, labels={BLOCK: "a"})
    block = cluster.add_nodes(4, cpu=10, labels={BLOCK: "b"})
    admission.start(imported(cluster, "tas/sample-queues.yaml"))
    preferred = create(cluster, "peers/kueue/tas/sample-job-preferred.yaml")
    wait_bound(cluster, 40)
    assert nodes_of(cluster, preferred) == set(block)

    create(cluster, "peers/kueue/tas/sample-job-unconstrained.yaml")
    wait_bound(cluster, 50)
    cluster.add_node("other", cpu=20, labels={BLOCK: "c"})
    spread = create(cluster, "peers/kueue/tas/sample-job-preferred.yaml")
    wait_bound(cluster, 90)
    assert nodes_of(cluster, spread) == {"large", "other"}


def test_kueues_local_queues_share_fairly_as_leaves(cluster, admission):
    cluster.add_node("a")
    leaves = [{"name": n, "aliases": [f"{cluster.namespace}/{n}"]} for n in ("lq-a", "lq-b")]
    admission.start(queue_file(shared={"resources": {"max": {"cpu": 9}}, "queues": leaves}))
    files = {n: f"peers/kueue/admission-fs/lq-{n}-simple-job.yaml" for n in "ab"}
    running = [create(cluster, files["a"]) for _ in range(3)]
    wait_bound(cluster, 3)
    older, newer = create(cluster, files["a"]), create(cluster, files["b"])
    wait_event(cluster, "Queued", name=newer)
    end_pods(cluster, f"job-name={running[0]}")
    wait_bound(cluster, 1, f"job-name={newer}")
    assert not live_pods(cluster, f"job-name={older}")


def test_kueues_suspended_jobs_run_up_to_the_shared_quota(cluster, admission):
    """Kueue's credits cap the two flavors at 14 CPUs, which is a plain max here."""
    cluster.add_nodes(2, cpu=9)
    team = {"resources": {"max": {"cpu": 14}}, "aliases": [f"{cluster.namespace}/team-queue"]}
    admission.start(queue_file(team=team))
    for _ in range(5):
        create(cluster, "peers/kueue/admin/shared-quota-sample-job.yaml")
    wait_bound(cluster, 4)
    wait_event(cluster, "Queued", "QueueFull")
    assert len(live_pods(cluster)) == 4
