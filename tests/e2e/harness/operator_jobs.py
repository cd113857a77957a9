"""Jobs of Trainer, KubeRay and Spark's operator, and the life that each must be able to lead,
whether its controller is real or a stand-in."""

from harness.manifests import GPU, queue_file, template
from harness.muster import run_muster
from harness.waiting import eventually
from harness.workloads import (
    batch_job,
    bound,
    end_pods,
    jobs_shown,
    live_pods,
    used,
    wait_bound,
    wait_event,
    why,
)
from sandbox.api import ApiError

TEAM = "root.team"
TRAINER = "trainer.kubeflow.org/v1alpha1"
EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
STEP = "jobset.sigs.k8s.io/replicatedjob-name"
OWNER = {"resources": {"guaranteed": {GPU: 4}}, "properties": {"preemption.delay": "1s"}}
QUEUES = queue_file(team={}, owner=OWNER)


def _queued(version, kind, name, spec):
    metadata = {"name": name, "labels": {"muster/queue": TEAM}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def runtime(*, staged=False):
    """Four nodes, which if `staged` wait for an initializer."""

    def step(name, pods, labels):
        spec = batch_job("", pods, container={"name": name})["spec"]
        return {"name": name, "template": {"metadata": {"labels": labels}, "spec": spec}}

    steps = [step("node", 4, {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"})]
    if staged:
        steps[0]["dependsOn"] = [{"name": "prepare", "status": "Complete"}]
        steps.insert(0, step("prepare", 1, {}))
    spec = {"mlPolicy": {"numNodes": 4}, "template": {"spec": {"replicatedJobs": steps}}}
    head = {"apiVersion": TRAINER, "kind": "TrainingRuntime", "metadata": {"name": "plain"}}
    return head | {"spec": spec}


def train_job(name):
    spec = {"runtimeRef": {"name": "plain", "kind": "TrainingRuntime"}}
    spec["trainer"] = {"resourcesPerNode": {"limits": {GPU: "1"}}}
    return _queued(TRAINER, "TrainJob", name, spec)


def wait_for_runtime(cluster, job):
    """Trainer's webhook refuses a TrainJob until it has heard of the runtime."""
    path = cluster.path("TrainJob", None, job["metadata"].get("namespace"))

    def is_known():
        try:
            cluster.api.post(f"{path}?dryRun=All", job | {"metadata": {"name": "probe"}})
        except ApiError as error:
            return "not found" not in str(error)
        return True

    eventually(is_known)


def add_runtime(cluster, **options):
    cluster.create(runtime(**options))
    wait_for_runtime(cluster, train_job("probe"))


def cluster_spec(replicas=4, least=0, **fields):
    workers = {"groupName": "gpu", "replicas": replicas, "minReplicas": least, "maxReplicas": 8}
    workers["template"] = template(gpus=1, cpu=1, memory="1Gi")
    head = {"template": template(cpu=1, memory="1Gi")}
    return {"headGroupSpec": head, "workerGroupSpecs": [workers], **fields}


def ray_cluster(name, **options):
    return _queued("ray.io/v1", "RayCluster", name, cluster_spec(**options))


def ray_job(name, **fields):
    spec = {"entrypoint": "python train.py", "rayClusterSpec": cluster_spec(), **fields}
    return _queued("ray.io/v1", "RayJob", name, spec)


def ray_service(name):
    spec = {"serveConfigV2": "applications: []", "rayClusterConfig": cluster_spec()}
    return _queued("ray.io/v1", "RayService", name, spec)


def spark_application(name, **fields):
    spec = {"type": "Scala", "mode": "cluster", "sparkVersion": "4.0.0", "mainClass": "test.Main"}
    spec |= {"image": "example.test/spark:4", "mainApplicationFile": "local:///main.jar"}
    spec["driver"] = {"cores": 1, "memory": "512m"}
    spec["executor"] = {"instances": 4, "memory": "4g", "gpu": {"name": GPU, "quantity": 1}}
    return _queued("sparkoperator.k8s.io/v1beta2", "SparkApplication", name, spec | fields)


def exclusive_jobset(name, jobs):
    """Jobs of two pods with a GPU each, one Job to a rack."""
    spec = batch_job("", 2, gpus=1, spec={"completionMode": "Indexed"})["spec"]
    steps = [{"name": "slice", "replicas": jobs, "template": {"spec": spec}}]
    manifest = _queued("jobset.x-k8s.io/v1alpha2", "JobSet", name, {"replicatedJobs": steps})
    manifest["metadata"]["annotations"] = {EXCLUSIVE: "rack"}
    return manifest


# Each has four GPUs in so many pods.
JOBS = {
    "TrainJob": (train_job, 4),
    "RayJob": (ray_job, 6),
    "RayCluster": (ray_cluster, 5),
    "RayService": (ray_service, 5),
    "SparkApplication": (spark_application, 5),
}


def state_of(muster, name):
    return jobs_shown(muster).get(name, {}).get("state")


def _pod_uids(cluster):
    return {pod["metadata"]["uid"] for pod in live_pods(cluster)}


def _listed(cluster, *arguments):
    """The rows that a command prints from what the cluster stores, with no muster to ask."""
    result = run_muster(*arguments, f"--kubeconfig={cluster.kubeconfig}")
    return result.stdout.splitlines()[1:]


def lead_a_life(cluster, muster, admission, api, kind):
    """Waiting, admission, a restart, a preemption, admission again, and deletion."""
    make, pods = JOBS[kind]
    if kind == "TrainJob":
        add_runtime(cluster)
    cluster.add_node("a", gpus=2)
    admission.start(QUEUES)

    def outlook():
        return api.call("POST", f"what-if?namespace={cluster.namespace}", make("work"))["outlook"]

    assert outlook() == "Waits"
    admission.api_of("ada").post(cluster.path(kind), make("work"))
    wait_event(cluster, "Queued", GPU, "work")
    assert GPU in why(cluster, muster, f"{kind.lower()}/work")
    assert not live_pods(cluster)

    cluster.add_node("b", gpus=2)
    wait_bound(cluster, pods)
    eventually(lambda: state_of(muster, "work") == "Running")
    (shown,) = jobs_shown(muster).values()
    assert (shown["kind"], shown["user"], shown["members"]["total"]) == (kind, "ada", pods)
    assert used(muster, TEAM, GPU) == used(muster, "root", GPU) == 4
    members = api.call("GET", f"jobs/{cluster.namespace}/{kind}/work/members")["items"]
    assert sorted(member["pod"] for member in members) == bound(cluster)

    # A pod has no log until it has started.
    eventually(lambda: all(pod["status"]["phase"] == "Running" for pod in live_pods(cluster)))
    server = f"--server=http://127.0.0.1:{muster.port}"
    log = run_muster("logs", server, f"--kubeconfig={cluster.kubeconfig}", f"{kind.lower()}/work")
    assert log.returncode == 0, log.stderr

    before = _pod_uids(cluster)
    muster.kill()
    assert [kind.lower() in row.lower() for row in _listed(cluster, "jobs")] == [True]
    assert len(_listed(cluster, "pods", f"{kind.lower()}/work")) == pods
    muster.restart()
    eventually(lambda: state_of(muster, "work") == "Running")
    assert used(muster, TEAM, GPU) == 4
    assert (list(jobs_shown(muster)), _pod_uids(cluster)) == (["work"], before)

    cluster.create(batch_job("claim", 2, gpus=1, queue="root.owner"))
    wait_bound(cluster, 2, "job-name=claim")
    wait_event(cluster, "Preempted", "claim", "work")
    eventually(lambda: len(live_pods(cluster)) == 2)
    eventually(lambda: cluster.get(kind, "work")["spec"].get("suspend"))
    end_pods(cluster)
    eventually(lambda: not bound(cluster, "job-name=claim"))
    wait_bound(cluster, pods)
    assert not cluster.list("Event", fields="reason=Requeued")

    cluster.delete(kind, "work", propagationPolicy="Background")
    eventually(lambda: not live_pods(cluster) and used(muster, "root", "pods") == 0)
    eventually(lambda: outlook() == "Starts")


def run_stages(cluster, muster, admission):
    cluster.add_nodes(2, gpus=2)
    add_runtime(cluster, staged=True)
    admission.start(QUEUES)
    cluster.create(train_job("tune"))
    wait_bound(cluster, 1, f"{STEP}=prepare")
    muster.restart()
    assert (len(bound(cluster)), used(muster, TEAM, GPU)) == (1, 4)
    end_pods(cluster)
    wait_bound(cluster, 4, f"{STEP}=node")
    end_pods(cluster)
    eventually(lambda: state_of(muster, "tune") == "Succeeded")
    eventually(lambda: used(muster, "root", GPU) == 0)
    assert list(jobs_shown(muster)) == ["tune"]


def give_each_job_a_rack(cluster, muster, admission):
    """Any rack has room for two of the Jobs."""

    def add_rack(rack):
        for half in "12":
            cluster.add_node(rack + half, gpus=2, labels={"rack": rack})

    def racks():
        """For each Job."""
        found = {}
        for pod in live_pods(cluster):
            found.setdefault(pod["metadata"]["labels"]["job-name"], set()).add(
                pod["spec"]["nodeName"][0]
            )
        return sorted(sorted(each) for each in found.values())

    add_rack("a")
    admission.start(QUEUES)
    cluster.create(exclusive_jobset("two", 2))
    wait_event(cluster, "Queued", name="two")
    assert not live_pods(cluster)
    add_rack("b")
    wait_bound(cluster, 4)
    assert racks() == [["a"], ["b"]]

    muster.restart()
    cluster.create(exclusive_jobset("one", 1))
    wait_event(cluster, "Queued", name="one")
    add_rack("c")
    wait_bound(cluster, 6)
    assert racks() == [["a"], ["b"], ["c"]]
    assert not cluster.list("Event", fields="reason=Requeued")


def scale_workers(cluster, muster, admission):
    """Edits the RayJob's cluster as Ray's autoscaler does."""
    cluster.add_node("a", gpus=8)
    admission.start(queue_file(team={"resources": {"max": {GPU: 3}}}))
    spec = cluster_spec(1, least=1, enableInTreeAutoscaling=True)
    cluster.create(ray_job("work", rayClusterSpec=spec, submissionMode="HTTPMode"))
    wait_bound(cluster, 2)

    def scale(replicas, *leaving):
        (part,) = cluster.list("RayCluster")
        group = part["spec"]["workerGroupSpecs"][0]
        group |= {"replicas": replicas, "scaleStrategy": {"workersToDelete": leaving}}
        patch = {"spec": {"workerGroupSpecs": [group]}}
        cluster.patch("RayCluster", part["metadata"]["name"], patch)

    (first,) = bound(cluster, "ray.io/group=gpu")
    scale(4)
    wait_bound(cluster, 4)
    eventually(lambda: len(live_pods(cluster)) == 5)
    running = bound(cluster)
    muster.restart()
    assert (bound(cluster), used(muster, TEAM, GPU)) == (running, 3)

    (waiting,) = (p["metadata"]["name"] for p in live_pods(cluster) if "nodeName" not in p["spec"])
    scale(3, waiting)
    eventually(lambda: len(live_pods(cluster)) == 4)
    # The controller may not yet have seen the waiting worker go.
    scale(2, waiting, first)
    eventually(lambda: used(muster, TEAM, GPU) == 2)
    assert set(bound(cluster)) == set(running) - {first}


def reclaim_a_kept_cluster(cluster, muster, admission):
    """Without shutdownAfterJobFinishes a RayJob's cluster outlives it."""
    cluster.add_nodes(2, gpus=2)
    admission.start(QUEUES)
    cluster.create(ray_job("work", submitterConfig={"backoffLimit": 0}))
    wait_bound(cluster, 6)
    assert not cluster.get("RayJob", "work")["spec"].get("shutdownAfterJobFinishes")
    end_pods(cluster, "ray.io/group=submitter", exit_code=1)
    eventually(lambda: cluster.get("RayJob", "work")["status"]["jobDeploymentStatus"] == "Failed")
    muster.restart()
    assert (len(bound(cluster)), used(muster, TEAM, GPU)) == (5, 4)

    cluster.create(batch_job("claim", 2, gpus=1, queue="root.owner"))
    wait_bound(cluster, 2, "job-name=claim")
    eventually(lambda: state_of(muster, "work") == "Failed" and used(muster, TEAM, "pods") == 0)


def upgrade_a_service(cluster, muster, admission):
    """Its second cluster is charged to the same job, and waits for quota."""
    cluster.add_node("a", gpus=8)
    admission.start(queue_file(team={"resources": {"max": {GPU: 6}}}))
    cluster.create(ray_service("work"))
    old = wait_bound(cluster, 5)
    (first,) = cluster.list("RayCluster")
    active = {"activeServiceStatus": {"rayClusterName": first["metadata"]["name"]}}
    active["pendingServiceStatus"] = None
    cluster.patch("RayService", "work", {"status": active}, subresource="status")

    spec = cluster_spec(rayVersion="9.9.9")
    spec["workerGroupSpecs"][0]["groupName"] = "renamed"
    spec["workerGroupSpecs"][0] |= {"replicas": 2}
    cluster.patch("RayService", "work", {"spec": {"rayClusterConfig": spec}})
    assert set(wait_bound(cluster, 8)) > set(old)
    assert (list(jobs_shown(muster)), used(muster, TEAM, GPU)) == (["work"], 6)
