"""TrainJobs, Ray, Spark and JobSet's exclusive topology, with stand-ins for their controllers.
long/test_operators.py has the real ones."""

from contextlib import closing

import pytest

from harness import EXAMPLES, GPU, eventually, operator_jobs, pod, queue_file
from harness.operator_jobs import QUEUES, TEAM, ray_cluster, ray_job, spark_application, state_of
from harness.operators import POD_UID, Controllers, add_crds, child, spark_pod
from harness.tenants import Tenant
from harness.workloads import batch_job, bound, end_pods, jobs_shown, used, wait_bound, wait_event
from sandbox.api import ApiError

MARK = "muster/job"


@pytest.fixture(autouse=True)
def controllers(cluster, admission):
    add_crds(cluster)
    with closing(Controllers(cluster, admission.api_of("operator"))) as controllers:
        yield controllers


@pytest.fixture
def tenant(cluster):
    """May write these kinds, but not their status."""
    groups = ["ray.io", "sparkoperator.k8s.io", "jobset.x-k8s.io"]
    resources = ["rayjobs", "rayclusters", "sparkapplications", "jobsets"]
    rules = [{"apiGroups": groups, "resources": resources, "verbs": ["*"]}]
    cluster.create({"kind": "Role", "metadata": {"name": "jobs"}, "rules": rules})
    binding = {"kind": "RoleBinding", "metadata": {"name": "jobs"}}
    binding["roleRef"] = {"kind": "Role", "name": "jobs"}
    cluster.create(binding | {"subjects": [{"kind": "User", "name": "eve"}]})
    return Tenant(cluster, "eve")


@pytest.mark.parametrize("kind", ["TrainJob", "RayJob", "SparkApplication"])
def test_a_job_waits_runs_and_is_preempted_as_one(cluster, muster, admission, api, kind):
    operator_jobs.lead_a_life(cluster, muster, admission, api, kind)


def test_a_staged_runtime_is_charged_whole_from_the_start(cluster, muster, admission):
    operator_jobs.run_stages(cluster, muster, admission)


def test_exclusive_topology_gives_each_job_a_domain(cluster, muster, admission):
    operator_jobs.give_each_job_a_rack(cluster, muster, admission)


def test_autoscaled_workers_are_beyond_the_minimum(cluster, muster, admission):
    operator_jobs.scale_workers(cluster, muster, admission)


def test_preemption_takes_autoscaled_workers_and_leaves_the_cluster(cluster, muster, admission):
    cluster.add_node("a", gpus=4)
    admission.start(QUEUES)
    cluster.create(ray_cluster("work", enableInTreeAutoscaling=True))
    wait_bound(cluster, 5)
    cluster.create(batch_job("claim", 2, gpus=1, queue="root.owner"))
    wait_bound(cluster, 2, "job-name=claim")
    assert (len(bound(cluster, "ray.io/cluster")), state_of(muster, "work")) == (3, "Running")
    end_pods(cluster, "job-name=claim")
    wait_bound(cluster, 5, "ray.io/cluster")


def test_room_for_executors_is_held_through_a_restart(cluster, muster, admission, controllers):
    cluster.add_node("a", gpus=4)
    admission.start(queue_file(team={}))
    controllers.kinds = ["SparkApplication"]
    cluster.create(spark_application("work"))
    wait_bound(cluster, 1)
    cluster.create(batch_job("rival", gpus=1))
    wait_event(cluster, "Queued", GPU, "rival")
    muster.restart()
    assert (state_of(muster, "rival"), used(muster, TEAM, GPU)) == ("Waiting", 4)
    muster.kill()
    controllers.kinds = ["SparkApplication", "Pod"]
    eventually(lambda: cluster.get("Pod", "work-exec-0"))
    muster.restart()
    wait_bound(cluster, 4, "spark-role=executor")


def test_a_cluster_that_outlives_its_job_is_charged_and_reclaimed(cluster, muster, admission):
    operator_jobs.reclaim_a_kept_cluster(cluster, muster, admission)


def test_a_service_is_upgraded_as_one_job(cluster, muster, admission):
    operator_jobs.upgrade_a_service(cluster, muster, admission)


def test_a_job_that_cannot_be_read_is_refused_or_waits_and_says_why(cluster, admission, api):
    cluster.add_node("a", gpus=4)
    admission.start(queue_file(team={}))
    with pytest.raises(ApiError, match="not an amount of memory"):
        cluster.create(spark_application("odd", driver={"memory": "1Gi"}))
    lost = operator_jobs.train_job("lost")
    status, message = api.refusal("POST", f"what-if?namespace={cluster.namespace}", lost)
    assert (status, '"plain" not found' in message) == (422, True)
    cluster.create(lost)
    wait_event(cluster, "Queued", "has not made its JobSet", "lost")
    cluster.create(operator_jobs.runtime())
    wait_bound(cluster, 4)


def test_the_examples_would_start(cluster, admission, api):
    cluster.add_nodes(2, gpus=8)
    admission.start((EXAMPLES / "queues.yaml").read_text())
    files = sorted(EXAMPLES.glob("operators/[rs]*.yaml"))
    assert len(files) == 4
    for file in files:
        answer = api.call("POST", f"what-if?namespace={cluster.namespace}", file.read_text())
        assert answer["outlook"] == "Starts", file


def test_only_a_jobs_controller_can_add_to_it(cluster, muster, admission, tenant):
    cluster.add_node("a", gpus=8)
    admission.start(queue_file(team={}, other={}))
    victim = cluster.create(ray_job("work"))
    wait_bound(cluster, 6)
    part = cluster.get("RayCluster", "work-ray")
    mark = {MARK: victim["metadata"]["annotations"][MARK]}

    unqueued = ray_cluster("mine") | {"metadata": {"name": "mine"}}
    unqueued["spec"]["workerGroupSpecs"][0]["template"]["metadata"]["annotations"] |= mark
    submitter = batch_job("mine", queue=None)
    submitter["spec"]["template"]["metadata"]["annotations"] |= mark
    second = {"metadata": {"annotations": mark}, "spec": part["spec"]}
    for forged in (
        unqueued,
        child(victim, "RayCluster", "second", second),
        child(victim, "Job", "mine", submitter),
    ):
        with pytest.raises(ApiError, match=r"only muster may set|only a job's controller"):
            tenant.create(forged)
    with pytest.raises(ApiError, match="cannot leave its job"):
        tenant.patch("RayCluster", "work-ray", {"metadata": {"ownerReferences": None}})
    with pytest.raises(ApiError, match="cannot leave"):
        tenant.patch("Pod", "work-ray-gpu-0", {"metadata": {"labels": {"ray.io/cluster": None}}})

    stray = pod("stray", gpus=1, labels={"ray.io/group": "gpu", "muster/queue": "root.other"})
    stray["metadata"]["annotations"] |= mark
    tenant.create(child(part, "Pod", "stray", stray))
    wait_bound(cluster, 7)
    assert (jobs_shown(muster)["stray"]["user"], used(muster, TEAM, GPU)) == ("eve", 4)


def test_only_its_driver_can_add_to_a_spark_application(cluster, muster, admission, tenant):
    cluster.add_node("a", gpus=8)
    admission.start(queue_file(team={}))
    app = cluster.create(spark_application("work", dynamicAllocation={"enabled": True}))
    wait_bound(cluster, 5)

    tenant.create(spark_pod(app, "executor", cluster.get("Pod", "work-driver"), "by-hand"))
    false_driver = spark_pod(app, "driver", app, "false-driver")
    false_driver["metadata"]["labels"] = {}
    parent = tenant.create(false_driver)
    tenant.api.headers[POD_UID] = parent["metadata"]["uid"]
    tenant.create(spark_pod(app, "executor", parent, "by-a-pod"))
    for name in ("by-hand", "false-driver", "by-a-pod"):
        eventually(lambda name=name: state_of(muster, name))
        assert jobs_shown(muster)[name]["user"] == "eve"
    assert jobs_shown(muster)["work"]["members"]["total"] == 5


def test_a_manifest_can_be_written_again_or_have_a_generated_name(cluster, muster, admission):
    admission.start(queue_file(team={}))
    manifest = ray_job("", shutdownAfterJobFinishes=False)
    manifest["metadata"] |= {"name": None, "generateName": "work-"}
    name = cluster.create(manifest)["metadata"]["name"]
    wait_event(cluster, "Queued", name=name)
    cluster.patch("RayJob", name, {"spec": manifest["spec"]})
    cluster.add_node("a", gpus=4)
    wait_bound(cluster, 6)
    assert (list(jobs_shown(muster)), len(bound(cluster))) == ([name], 6)


def test_odd_objects_and_edits_cannot_get_round_the_marks(cluster, muster, admission, tenant):
    admission.start(queue_file(team={}))
    stray = operator_jobs.spark_application("stray", suspend=True)
    owner = {"apiVersion": "v1", "kind": "Foo", "name": "x", "uid": "1", "controller": True}
    stray["metadata"] = {
        "name": "stray",
        "annotations": {MARK: "t/Foo/x"},
        "ownerReferences": [owner],
    }
    assert MARK not in tenant.create(stray)["metadata"].get("annotations", {})

    large = operator_jobs.exclusive_jobset("large", 100)
    large["spec"]["replicatedJobs"][0]["template"]["metadata"] = {
        "annotations": {"a": "x" * 50_000}
    }
    with pytest.raises(ApiError, match="4 MiB of templates"):
        cluster.create(large)

    manifest = ray_cluster("mine")
    uid = tenant.create(manifest)["metadata"]["uid"]
    itself = owner | {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": "mine", "uid": uid}
    forged = {"ownerReferences": [itself], "annotations": {"muster/user": "ada"}}
    with pytest.raises(ApiError, match="only muster may change"):
        tenant.patch("RayCluster", "mine", {"metadata": forged})

    muster.stop()
    with pytest.raises(ApiError, match="out of their job"):
        tenant.patch("RayCluster", "mine", {"spec": manifest["spec"]})
    tenant.patch("RayCluster", "mine", {"metadata": {"labels": {"colour": "blue"}}})
