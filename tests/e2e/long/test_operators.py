"""Runs muster beside the real controllers of JobSet, Trainer, KubeRay and Spark.

MUSTER_OPERATORS names a folder with their sources in jobset/, trainer/, kuberay/ (its ray-operator)
and spark/, and their programs in bin/ as jobset, trainer, kuberay and spark-operator. Spark also
needs Java and SPARK_HOME, and is skipped without. They listen on every address, so run this in a
network namespace of its own. No container runs, so a stand-in does what a Spark driver would.
"""

import json
import os
import subprocess
from contextlib import closing, suppress

import pytest
import yaml

from harness import GPU, eventually, operator_jobs, queue_file, storage
from harness.control_plane import control_plane
from harness.devices import add_device_node, example_gpus
from harness.operator_jobs import JOBS, QUEUES, STEP, TEAM, state_of
from harness.operators import Controllers
from harness.real_operators import crds, documents, has_spark, real_operators, sources
from harness.workloads import (
    batch_job,
    bound,
    end_pods,
    jobs_shown,
    used,
    wait_bound,
    wait_event,
    why,
)
from sandbox.api import ApiError
from sandbox.layout import DEPLOY

SAMPLES = {
    "jobset": ["jobset/site/static/examples/**/*.yaml"],
    "trainer": ["trainer/examples/yaml/*.yaml", "trainer/examples/flux/*.yaml"],
    "kuberay": ["kuberay/config/samples/*.yaml"],
    "spark": ["spark/examples/*.yaml"],
}
RULES = {
    "deletionRules": [
        {"policy": "DeleteCluster", "condition": {"jobStatus": "FAILED", "ttlSeconds": 5}}
    ]
}
KINDS = [*JOBS, "JobSet"]
# The kinds that have an end, as in JOBS.
ENDING = {kind: JOBS[kind] for kind in ("TrainJob", "RayJob", "SparkApplication")}
ENDING["JobSet"] = (lambda name: operator_jobs.exclusive_jobset(name, 1), 2)
SUPPORT = ["ConfigMap", "Secret", "PersistentVolumeClaim", "ServiceAccount", "TrainingRuntime"]
SUPPORT += ["ClusterTrainingRuntime", "ResourceClaimTemplate"]

# The samples that do not run as one job, and why.
EXCEPTIONS = {
    "yaml/04-volcano-integration.yaml": "Trainer needs Volcano's PodGroup CRD for it",
    "yaml/05-multi-step.yaml": "Trainer's own webhook refuses its runtime",
    "samples/ray-cluster.mtls.yaml": "KubeRay needs cert-manager for it",
    "samples/ray-service.incremental-upgrade.yaml": "KubeRay needs the Gateway API for it",
    "samples/ray-service.incremental-upgrade-gateway-ref.yaml": "likewise",
    "samples/ray-job.use-existing-raycluster.yaml": "muster leaves it alone",
}


def values(tree, key):
    """Every value that has this key, at any depth."""
    if isinstance(tree, dict) and tree.get(key):
        yield tree[key]
    for branch in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(branch, dict | list):
            yield from values(branch, key)


def named(version, kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def ensure(cluster, manifest):
    try:
        cluster.create(manifest)
    except ApiError as error:
        if error.status not in (409, 422):
            raise


def add_stock_runtimes(cluster):
    """Returns their names."""
    files = [*sources().glob("trainer/manifests/base/runtimes/**/*.yaml")]
    files += sources().glob("trainer/examples/flux/*.yaml")
    found = [m for f in files for m in documents(f) if m["kind"] == "ClusterTrainingRuntime"]
    for manifest in found:
        ensure(cluster, manifest)
    return sorted({manifest["metadata"]["name"] for manifest in found})


def provide(cluster, namespace, manifests):
    """Gives a sample the nodes, accounts and classes that it takes for granted."""
    accounts = {*values(manifests, "serviceAccountName"), *values(manifests, "serviceAccount")}
    for name in accounts | {"kubeflow-trainer-cache-initializer"}:
        ensure(cluster, named("v1", "ServiceAccount", name, namespace))
    for name in values(manifests, "priorityClassName"):
        ensure(cluster, named("scheduling.k8s.io/v1", "PriorityClass", name, value=1))
    for name in values(manifests, "runtimeClassName"):
        ensure(cluster, named("node.k8s.io/v1", "RuntimeClass", name, handler=name))
    for name in values(manifests, "storageClassName"):
        ensure(cluster, storage.storage_class(name, storage.DRIVER))
    for driver in values(manifests, "deviceClassName"):
        add_device_node(cluster, namespace, example_gpus(8), driver)
    devices = {key: 999 for each in values(manifests, "limits") for key in each if "/" in key}
    devices.pop(GPU, None)
    pools = [dict(each) for each in {tuple(s.items()) for s in values(manifests, "nodeSelector")}]
    for annotations in values(manifests, "annotations"):
        if key := annotations.get(operator_jobs.EXCLUSIVE):
            pools = [pool | {key: f"{namespace}-{i}"} for pool in pools or [{}] for i in range(4)]
    for labels in pools or ([{}] if devices else []):
        cluster.add_nodes(1, cpu=9999, memory="64Ti", gpus=64, devices=devices, labels=labels)


def read_sample(file):
    claims = file.with_name("resourceclaimtemplate.yaml")
    try:
        return documents(file) + (documents(claims) if claims.exists() else [])
    except yaml.YAMLError:
        print(f"{file.name} is not valid YAML")
        return []


def submit_sample(cluster, manifests):
    """In a namespace of its own, which it returns."""
    namespace = cluster.add_namespace(f"{cluster.namespace}-{len(cluster.namespaces)}")
    for manifest in manifests:
        if not manifest["kind"].startswith("Cluster"):
            manifest.setdefault("metadata", {})["namespace"] = namespace
        if manifest["kind"] in SUPPORT:
            ensure(cluster, manifest)
    provide(cluster, namespace, manifests)
    for manifest in (each for each in manifests if each["kind"] in KINDS):
        if manifest["kind"] == "TrainJob":
            operator_jobs.wait_for_runtime(cluster, manifest)
        manifest["metadata"].setdefault("labels", {})["muster/queue"] = TEAM
        cluster.create(manifest)
    return namespace


def end_first_stages(cluster, namespace):
    needs = [
        need for each in values(cluster.list("JobSet", namespace), "dependsOn") for need in each
    ]
    for step in {need["name"] for need in needs if need["status"] == "Complete"}:
        for pod in cluster.list("Pod", namespace, f"{STEP}={step}", "status.phase=Running"):
            cluster.script_pod(pod["metadata"]["name"], namespace, exit_code=0)


def obstacle(cluster, muster, namespace, manifests):
    """None once each job has all of its members bound; of Spark's, the driver."""
    end_first_stages(cluster, namespace)
    shown = muster.get(f"/api/v1/jobs?namespace={namespace}").json()["items"]
    kinds = sorted(each["kind"] for each in manifests if each["kind"] in KINDS)
    if sorted(job["kind"] for job in shown) != kinds:
        return f"it is shown as {[job['kind'] for job in shown]}"
    for job in shown:
        wanted = 1 if job["kind"] == "SparkApplication" else job["members"]["total"]
        if job["state"] != "Running" or job["members"]["bound"] < wanted:
            return f"{job['state']} with {job['members']}: {job.get('message')}"
    return None


def run_samples(cluster, muster, samples):
    """Returns why each that did not run did not. Afterwards all are deleted."""
    problems, running = {}, {}
    for name, manifests in samples.items():
        try:
            running[name] = submit_sample(cluster, manifests)
        except ApiError as error:
            problems[name] = f"refused: {error}"
    namespaces = list(running.values())

    def have_all_run():
        for name, namespace in list(running.items()):
            problems[name] = obstacle(cluster, muster, namespace, samples[name])
            if not problems[name]:
                del problems[name], running[name]
        return running.keys() <= EXCEPTIONS.keys()

    with suppress(pytest.fail.Exception):
        eventually(have_all_run, seconds=120)
    for namespace in namespaces:
        for kind in KINDS:
            cluster.api.delete(cluster.path(kind, None, namespace), propagationPolicy="Background")
    return problems


def limit_for(kind):
    """Time enough for every pod to start. spark-submit's JVM takes some of it."""
    return "1m" if kind == "SparkApplication" else "30s"


def is_out_of_time(cluster, muster, kind):
    """Whether the job `work` has been stopped in its kind's way, and holds nothing."""
    job = cluster.get(kind, "work")
    if kind == "RayJob":
        is_stopped = job["status"].get("reason") == "DeadlineExceeded"
    else:
        is_stopped = job["spec"].get("suspend")
    return is_stopped and not bound(cluster) and used(muster, "root", "pods") == 0


class TestRealOperators:
    @pytest.fixture(scope="class")
    @staticmethod
    def sandbox(tmp_path_factory):
        with (
            control_plane(tmp_path_factory.mktemp("plane"), crds=crds()) as sandbox,
            real_operators(sandbox, tmp_path_factory.mktemp("operators")),
        ):
            yield sandbox

    @pytest.fixture
    def room(self, cluster, provisioner):
        """For any sample that selects no nodes."""
        cluster.add_nodes(4, cpu=999, memory="8Ti", gpus=64, pods=250)
        default = storage.storage_class("standard", storage.DRIVER)
        default["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
        cluster.create(default)

    @pytest.mark.parametrize("kind", JOBS)
    def test_a_job_waits_runs_and_is_preempted_as_one(self, cluster, muster, admission, api, kind):
        if kind == "SparkApplication" and not has_spark():
            pytest.skip("Spark's operator or SPARK_HOME is missing")
        with closing(Controllers(cluster, admission.api_of("driver"), ["Pod"])):
            operator_jobs.lead_a_life(cluster, muster, admission, api, kind)

    @pytest.mark.parametrize(
        "scenario",
        [
            operator_jobs.run_stages,
            operator_jobs.give_each_job_a_rack,
            operator_jobs.scale_workers,
            operator_jobs.reclaim_a_kept_cluster,
            operator_jobs.upgrade_a_service,
        ],
    )
    def test_scenario(self, cluster, muster, admission, scenario):
        scenario(cluster, muster, admission)

    @pytest.mark.parametrize("kind", ENDING)
    def test_a_job_that_outruns_its_limit_stays_stopped(self, cluster, muster, admission, kind):
        if kind == "SparkApplication" and not has_spark():
            pytest.skip("Spark's operator or SPARK_HOME is missing")
        make, pods = ENDING[kind]
        cluster.add_node("a", gpus=4, labels={"rack": "a"})
        operator_jobs.add_runtime(cluster)
        admission.start(queue_file(team={"properties": {"runtime.max": limit_for(kind)}}))
        with closing(Controllers(cluster, admission.api_of("driver"), ["Pod"])):
            cluster.create(make("work"))
            wait_bound(cluster, pods)
            wait_event(cluster, "OutOfTime", f"limit of {limit_for(kind)}", "work")
            eventually(lambda: is_out_of_time(cluster, muster, kind))

            muster.restart()
            eventually(admission.answers)
            # The job is first in line, so this gets the only node only if that stays stopped.
            cluster.create(batch_job("next", gpus=4, run_seconds=3))
            eventually(lambda: state_of(muster, "next") == "Succeeded")
            assert is_out_of_time(cluster, muster, kind)
            assert "run-time limit" in why(cluster, muster, f"{kind.lower()}/work")
            # KubeRay keeps a failed job's cluster, and makes one more head, which stays gated.
            heads = cluster.list("Event", fields="reason=CreatedHeadPod")
            assert len(heads) <= 2

    def test_a_cluster_that_kuberay_ignores_is_preempted_all_the_same(
        self, cluster, muster, admission
    ):
        cluster.add_nodes(2, gpus=2)
        admission.start(QUEUES)
        cluster.create(operator_jobs.ray_cluster("work"))
        wait_bound(cluster, 5)
        invalid = {"autoscalerOptions": {"idleTimeoutSeconds": -1}}
        cluster.patch("RayCluster", "work", {"spec": invalid})
        eventually(lambda: cluster.list("Event", fields="reason=InvalidRayClusterSpec"))
        cluster.create(batch_job("claim", 2, gpus=1, queue="root.owner"))
        wait_bound(cluster, 2, "job-name=claim")
        eventually(lambda: used(muster, TEAM, "pods") == 0)

    def test_a_service_gains_a_group_in_place(self, cluster, muster, admission):
        cluster.add_node("a", gpus=8)
        admission.start(QUEUES)
        manifest = operator_jobs.ray_service("work")
        admission.api_of("ada").post(cluster.path("RayService"), manifest)
        before = wait_bound(cluster, 5)
        groups = manifest["spec"]["rayClusterConfig"]["workerGroupSpecs"]
        groups.append(groups[0] | {"groupName": "more", "replicas": 2})
        cluster.patch("RayService", "work", {"spec": manifest["spec"]})
        assert set(wait_bound(cluster, 7)) > set(before)
        assert (list(jobs_shown(muster)), used(muster, TEAM, GPU)) == (["work"], 6)

    def test_a_rayjob_with_deletion_rules_outlives_a_preemption(self, cluster, muster, admission):
        def wait_until_suspended():
            eventually(lambda: job().get("status", {}).get("jobDeploymentStatus") == "Suspended")

        def job():
            return cluster.get("RayJob", "work")

        admission.start(QUEUES)
        manifest = operator_jobs.ray_job("work", deletionStrategy=RULES)
        cluster.create(manifest)
        wait_until_suspended()
        cluster.patch("RayJob", "work", {"spec": manifest["spec"]})
        cluster.add_nodes(2, gpus=2)
        wait_bound(cluster, 6)
        cluster.create(batch_job("claim", 2, gpus=1, queue="root.owner"))
        wait_bound(cluster, 2, "job-name=claim")
        wait_until_suspended()
        muster.restart()
        end_pods(cluster, "job-name=claim")
        wait_bound(cluster, 4, "ray.io/node-type=worker")
        spec = job()["spec"]
        assert (spec["deletionStrategy"], spec.get("shutdownAfterJobFinishes", False)) == (
            RULES,
            False,
        )

    def test_handing_back_restores_a_rayjob(self, cluster, muster, admission):
        admission.start(QUEUES)
        cluster.create(operator_jobs.ray_job("work", deletionStrategy=RULES))
        wait_event(cluster, "Queued", name="work")
        muster.stop()
        cluster.patch("MutatingWebhookConfiguration", "muster", {"webhooks": None})
        variables = {"PATH": f"{cluster.sandbox.layout.bin}:{os.environ['PATH']}"}
        variables |= {"KUBECONFIG": cluster.kubeconfig, "HOME": cluster.kubeconfig.parent}
        eventually(lambda: subprocess.call([DEPLOY / "hand-back.sh"], env=variables) == 0)
        spec = cluster.get("RayJob", "work")["spec"]
        assert not spec.get("suspend")
        assert not spec.get("shutdownAfterJobFinishes")
        assert spec["deletionStrategy"] == RULES

    def test_a_redis_clean_up_does_not_wait_for_a_queue(self, cluster, muster, admission):
        cluster.add_node("a", gpus=4)
        admission.start(QUEUES)
        options = {"redisAddress": "redis:6379"}
        cluster.create(operator_jobs.ray_cluster("work", gcsFaultToleranceOptions=options))
        wait_bound(cluster, 5)
        cluster.delete("RayCluster", "work")
        wait_bound(cluster, 1, "ray.io/node-type=redis-cleanup")
        end_pods(cluster, "ray.io/node-type=redis-cleanup")
        eventually(lambda: not cluster.get("RayCluster", "work") and not jobs_shown(muster))

    def test_a_running_trainjob_can_be_applied_again(self, cluster, muster, admission):
        cluster.add_node("a", gpus=4)
        operator_jobs.add_runtime(cluster)
        admission.start(QUEUES)
        manifest = operator_jobs.train_job("work")
        labels = {"template": {"metadata": {"labels": {"mine": "yes"}}}}
        manifest["spec"]["runtimePatches"] = [
            {"manager": "example.test/me", "trainingRuntimeSpec": labels}
        ]
        cluster.kubectl("apply", "--filename=-", stdin=json.dumps(manifest))
        pods = wait_bound(cluster, 4)
        cluster.kubectl("apply", "--filename=-", stdin=json.dumps(manifest))
        assert (bound(cluster), state_of(muster, "work")) == (pods, "Running")

    @pytest.mark.usefixtures("room")
    def test_each_stock_runtime_runs_at_the_size_that_try_gives(
        self, cluster, muster, admission, api
    ):
        admission.start(queue_file(team={}))
        samples, sizes = {}, {}
        provide(cluster, cluster.namespace, [])
        for name in add_stock_runtimes(cluster):
            job = operator_jobs.train_job("work")
            job["spec"]["runtimeRef"] = {"name": name}
            job["spec"]["trainer"]["numNodes"] = 3
            answer = api.call("POST", f"what-if?namespace={cluster.namespace}", job)
            sizes[name] = (answer["outlook"], len(answer["placements"]))
            samples[name] = [job]
        assert run_samples(cluster, muster, samples) == {}
        for name, namespace in zip(samples, cluster.namespaces[1:], strict=True):
            events = cluster.list("Event", namespace, fields="reason=Scheduled")
            assert sizes[name] == ("Starts", len(events)), name

    @pytest.mark.usefixtures("room")
    @pytest.mark.parametrize("project", SAMPLES)
    def test_published_samples_need_only_a_queue_label(self, cluster, muster, admission, project):
        if project == "spark" and not has_spark():
            pytest.skip("Spark's operator or SPARK_HOME is missing")
        admission.start(queue_file(team={}))
        add_stock_runtimes(cluster)
        files = sorted(file for pattern in SAMPLES[project] for file in sources().glob(pattern))
        samples = {f"{file.parent.name}/{file.name}": read_sample(file) for file in files}
        names = [n for n, found in samples.items() if any(m.get("kind") in KINDS for m in found)]
        problems = {}
        # Each of Spark's starts a JVM.
        size = 1 if project == "spark" else 16
        for first in range(0, len(names), size):
            problems |= run_samples(cluster, muster, {n: samples[n] for n in names[first:][:size]})
        print(f"{len(names) - len(problems)} of {len(names)} samples ran")
        print(*(f"{name}: {problem}" for name, problem in problems.items()), sep="\n")
        assert names
        assert problems.keys() <= EXCEPTIONS.keys()
        eventually(lambda: used(muster, "root", "pods") == 0)
