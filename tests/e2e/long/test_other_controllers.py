"""Runs muster beside the real controllers of Kubeflow's jobs, JobSet and Volcano.

Name the operators as for test_upstream.py, the JobSet controller and its CRD in MUSTER_JOBSET and
MUSTER_JOBSET_CRD, and Volcano's controller manager and the folder of its CRDs in MUSTER_VOLCANO and
MUSTER_VOLCANO_CRDS. A test without its program is skipped. All but Volcano listen on every address
and keep certificates under /tmp, so run those in network and mount namespaces of their own.
`./run` adds those of test_leader_worker_sets.py, and the tests of test_operators.py run here too.
Each file says what it needs.
"""

import base64
import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from test_operators import TestRealOperators  # noqa: F401
from test_upstream import CERTIFICATES, SSH, from_environment, upstream

from harness import GPU, data_path, eventually, queue_file, stays, tfjob
from harness.control_plane import control_plane
from harness.kinds import sample, uids
from harness.manifests import template
from harness.submitted import LABEL, true_condition
from harness.workloads import (
    batch_job,
    bound,
    end_pods,
    example,
    jobs_shown,
    live_pods,
    queued_reason,
    used,
    wait_bound,
    wait_event,
    why,
)

OWNER = {"resources": {"guaranteed": {GPU: 4}}, "properties": {"preemption.delay": "1s"}}
VOLCANO = "--scheduler-aliases=volcano"
STEP = "jobset.sigs.k8s.io/replicatedjob-name"


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    crds = [data_path(f"kubeflow/crds/kubeflow.org_{kind}jobs.yaml") for kind in ("tf", "pytorch")]
    names = ("MUSTER_JOBSET_CRD", "MUSTER_MPI_CRD", "MUSTER_VOLCANO_CRDS")
    crds += [Path(os.environ[name]) for name in names if os.environ.get(name)]
    with control_plane(tmp_path_factory.mktemp("others"), crds=crds) as sandbox:
        yield sandbox


def of(name):
    return f"{LABEL}job-name={name}"


def test_the_training_operator_creates_the_pods_of_admitted_jobs(
    cluster, muster, admission, watcher, tmp_path
):
    watcher.excuse()  # it expects the pods of Kubeflow jobs to be born pinned
    cluster.add_nodes(2, gpus=2)
    admission.start(queue_file(team={}, owner=OWNER), ["--kinds=kubeflow=admit-only"])
    with upstream(cluster, "TFJob", tmp_path / "operator.log"):
        first, second = (cluster.submit(tfjob(n, 4, gpus=1, queue="team")) for n in ("a", "b"))
        first.wait("Running")
        wait_bound(cluster, 4, of("a"))
        second.wait("Suspended")
        assert not second.pods()
        eventually(lambda: GPU in why(cluster, muster, "tfjob/b"))
        muster.restart()
        first.finish()
        wait_bound(cluster, 4, of("b"))

        claim = cluster.submit(tfjob("claim", 2, gpus=1, queue="owner"))
        wait_bound(cluster, 2, of("claim"))
        wait_event(cluster, "Preempted", "claim", "b")
        eventually(lambda: not second.pods())
        claim.finish()
        wait_bound(cluster, 4, of("b"))
        second.finish()
        eventually(lambda: used(muster, "root", GPU) == 0)


def test_an_operator_that_is_set_up_for_volcano_needs_the_room_only_once(
    cluster, muster, admission, watcher, tmp_path
):
    from_environment("MUSTER_VOLCANO_CRDS")
    watcher.excuse()
    cluster.add_nodes(2, gpus=2)
    admission.start(flags=["--kinds=kubeflow=admit-only", VOLCANO])
    with upstream(cluster, "TFJob", tmp_path / "operator.log", ["-gang-scheduler-name=volcano"]):
        cluster.submit(tfjob("a", 4, gpus=1)).wait("Running")
        wait_bound(cluster, 4)
        assert cluster.get("PodGroup", "a")["status"]["phase"] == "Inqueue"
        assert [job["kind"] for job in muster.get("/api/v1/jobs").json()["items"]] == ["TFJob"]


def test_beside_volcanos_scheduler_only_namespaces_that_opt_in_are_managed(cluster, muster):
    labels = {"app": "volcano-scheduler"}
    spec = {"selector": {"matchLabels": labels}, "template": template(labels=labels)}
    metadata = {"name": "volcano-scheduler", "labels": labels}
    cluster.create({"kind": "Deployment", "metadata": metadata, "spec": spec})
    muster.start()
    assert "volcano-scheduler is running, so muster manages only" in muster.log()


@pytest.mark.parametrize("flavour", ["PyTorchJob", SSH])
def test_other_kinds_run_under_admit_only(cluster, muster, admission, watcher, flavour, tmp_path):
    watcher.excuse()
    admission.start(flags=["--kinds=kubeflow=admit-only"])
    with upstream(cluster, flavour, tmp_path / "operator.log"):
        job = cluster.submit(sample(flavour))
        wait_event(cluster, "Queued", name=job.name)
        assert not live_pods(cluster)
        cluster.add_node("a", gpus=8)
        members = jobs_shown(muster)[job.name]["members"]["total"]
        wait_bound(cluster, members)
        job.wait("Running")
        assert all("muster/pinned" in p["metadata"]["annotations"] for p in live_pods(cluster))


@pytest.fixture
def jobset_controller(cluster, tmp_path):
    """With its own defaulting webhook, which it depends on."""
    program = from_environment("MUSTER_JOBSET")
    pki = cluster.sandbox.layout.pki
    CERTIFICATES.mkdir(parents=True, exist_ok=True)
    shutil.copy(pki.certificate("server"), CERTIFICATES / "tls.crt")
    shutil.copy(pki.key("server"), CERTIFICATES / "tls.key")
    config = {"apiVersion": "config.jobset.x-k8s.io/v1alpha1", "kind": "Configuration"}
    config |= {"internalCertManagement": {"enable": False}, "webhook": {"port": 9444}}
    config["leaderElection"] = {"leaderElect": False}
    (tmp_path / "config.json").write_text(json.dumps(config))
    client = {"url": "https://127.0.0.1:9444/mutate-jobset-x-k8s-io-v1alpha2-jobset"}
    client["caBundle"] = base64.b64encode(pki.certificate("ca").read_bytes()).decode()
    rule = {"apiGroups": ["jobset.x-k8s.io"], "apiVersions": ["*"], "resources": ["jobsets"]}
    hook = {"name": "mjobset.kb.io", "clientConfig": client, "sideEffects": "None"}
    hook |= {"admissionReviewVersions": ["v1"], "rules": [rule | {"operations": ["CREATE"]}]}
    metadata = {"name": "jobset"}
    cluster.create(
        {"kind": "MutatingWebhookConfiguration", "metadata": metadata, "webhooks": [hook]}
    )
    command = [program, f"-kubeconfig={cluster.kubeconfig}"]
    command += [f"-config={tmp_path / 'config.json'}", "-metrics-bind-address=0"]
    log = tmp_path / "jobset.log"
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            eventually(lambda: "Starting workers" in log.read_text())
            yield
        finally:
            process.kill()


def jobset(name, queue="team"):
    """An initializer, then two Jobs of two GPU pods, then a launcher once those are ready."""

    def step(step_name, replicas, pods, gpus, *needs):
        spec = batch_job("", pods, gpus=gpus, spec={"backoffLimit": 0})["spec"]
        after = [{"name": other, "status": status} for other, status in needs]
        head = {"name": step_name, "replicas": replicas, "template": {"spec": spec}}
        return head | ({"dependsOn": after} if after else {})

    steps = [
        step("init", 1, 1, 0),
        step("node", 2, 2, 1, ("init", "Complete")),
        step("launcher", 1, 1, 0, ("node", "Ready")),
    ]
    return {
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": {"name": name, "labels": {"muster/queue": queue}},
        "spec": {"replicatedJobs": steps},
    }


def wait_completed(cluster, name):
    def conditions():
        return cluster.get("JobSet", name).get("status", {}).get("conditions", [])

    eventually(lambda: true_condition(conditions(), "Completed"))


@pytest.mark.usefixtures("jobset_controller")
def test_a_jobsets_stages_are_reserved_together_and_bound_in_turn(cluster, muster, admission):
    cluster.add_nodes(2, gpus=2)
    admission.start(queue_file(team={}, owner=OWNER))
    cluster.create(jobset("train"))
    wait_bound(cluster, 1, f"{STEP}=init")
    assert used(muster, "root.team", GPU) == 4
    cluster.create(batch_job("rival", gpus=1))
    wait_event(cluster, "Queued", GPU, "rival")
    muster.restart()
    assert used(muster, "root.team", GPU) == 4
    end_pods(cluster)
    wait_bound(cluster, 4, f"{STEP}=node")
    wait_bound(cluster, 1, f"{STEP}=launcher")
    assert not bound(cluster, "job-name=rival")
    cluster.delete("Job", "rival", propagationPolicy="Background")

    cluster.create(batch_job("claim", 2, gpus=1, queue="owner"))
    wait_bound(cluster, 2, "job-name=claim")
    eventually(lambda: len(live_pods(cluster)) == 2)
    assert cluster.get("JobSet", "train")["spec"]["suspend"]
    assert "train" in why(cluster, muster, "jobset/train")
    end_pods(cluster)
    wait_bound(cluster, 5, STEP)
    end_pods(cluster)
    wait_completed(cluster, "train")
    eventually(lambda: jobs_shown(muster)["train"]["state"] == "Succeeded")


@pytest.mark.usefixtures("jobset_controller")
def test_a_jobset_that_has_an_owner_is_held_by_gates_alone(cluster, admission):
    admission.start(queue_file(team={}))
    owner = cluster.create({"kind": "ConfigMap", "metadata": {"name": "owner"}})["metadata"]
    manifest = jobset("owned")
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["uid"]}
    manifest["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    cluster.add_node("a", gpus=2)
    assert not cluster.create(manifest)["spec"].get("suspend")
    wait_event(cluster, "Queued", name="owned")
    eventually(lambda: live_pods(cluster))
    stays(lambda: not bound(cluster))
    cluster.add_node("b", gpus=2)
    wait_bound(cluster, 1)
    end_pods(cluster)
    wait_bound(cluster, 5)


@pytest.mark.usefixtures("jobset_controller")
@pytest.mark.parametrize("name", ["", "-tas-required", "-tas-sliced", "-tas-combined"])
def test_kueues_jobset_examples_run_unchanged(cluster, muster, admission, name):
    levels = {f"cloud.provider.com/topology-{level}": "one" for level in ("block", "rack")}
    cluster.add_nodes(2, cpu=64, gpus=8, labels=levels)
    admission.start()
    created = cluster.create(*example(f"peers/kueue/jobs/sample-jobset{name}.yaml"))
    shown = eventually(lambda: jobs_shown(muster).get(created["metadata"]["name"]))
    wait_bound(cluster, shown["members"]["total"])


@pytest.fixture
def volcano(cluster, tmp_path):
    """Volcano's controllers, without its scheduler. Gives the Queue `default`, as that would."""
    command = [from_environment("MUSTER_VOLCANO"), f"--kubeconfig={cluster.kubeconfig}"]
    command += [
        "--leader-elect=false",
        "--controllers=job-controller,pg-controller,queue-controller",
    ]
    with (
        (tmp_path / "volcano.log").open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=out) as process,
    ):
        try:
            queue = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue"}
            for name in ("root", "default"):
                cluster.create(queue | {"metadata": {"name": name}, "spec": {"weight": 1}})
            yield
        finally:
            process.kill()
            cluster.api.delete(volcano_jobs(cluster))


def volcano_jobs(cluster):
    """Kubernetes has a kind of the same name, so `cluster` cannot give this path."""
    return f"/apis/batch.volcano.sh/v1alpha1/namespaces/{cluster.namespace}/jobs"


def volcano_phase(cluster, name):
    status = cluster.api.get(f"{volcano_jobs(cluster)}/{name}").get("status", {})
    return status.get("state", {}).get("phase")


@pytest.mark.usefixtures("volcano")
def test_volcanos_job_has_no_pods_until_its_minimum_fits(cluster, muster, admission):
    cluster.add_node("a", cpu=2)
    admission.start(flags=[VOLCANO])
    cluster.api.post(volcano_jobs(cluster), *example("peers/volcano/job.yaml"))
    wait_event(cluster, "Queued", "cpu")
    stays(lambda: not live_pods(cluster) and volcano_phase(cluster, "test-job") == "Pending")

    cluster.add_node("b", cpu=1)
    first = wait_bound(cluster, 3)
    eventually(lambda: volcano_phase(cluster, "test-job") == "Running")
    waiting = eventually(lambda: {p["metadata"]["name"] for p in live_pods(cluster)} - set(first))
    eventually(lambda: "BeyondMinimum" in queued_reason(cluster, min(waiting)))
    muster.restart()
    cluster.add_node("c", cpu=3)
    wait_bound(cluster, 6)
    assert used(muster, "root.default", "pods") == 6

    # Its policy restarts the whole job when a pod is evicted.
    before = set(uids(live_pods(cluster)).values())
    cluster.delete("Pod", first[0])
    eventually(lambda: before.isdisjoint(uids(cluster.list("Pod")).values()))
    wait_bound(cluster, 6)
    eventually(lambda: volcano_phase(cluster, "test-job") == "Running")
    end_pods(cluster)
    eventually(lambda: volcano_phase(cluster, "test-job") == "Completed")
    eventually(lambda: used(muster, "root", "pods") == 0)


@pytest.mark.usefixtures("volcano")
def test_volcanos_hierarchical_jobs_share_by_weight(cluster, muster, admission):
    def branch(name, weight, **leaves):
        def leaf(leaf_name, leaf_weight):
            alias = f"{cluster.namespace}/root-{name}-{leaf_name}"
            return {"name": leaf_name, "properties": {"weight": leaf_weight}, "aliases": [alias]}

        return {
            "properties": {"weight": weight},
            "queues": [leaf(*each) for each in leaves.items()],
        }

    def shares():
        return Counter(name.split("-job-")[0] for name in bound(cluster))

    # The weights are those of the Queues' annotations.
    file = queue_file(eng=branch("eng", 2, prod=8, dev=2), sci=branch("sci", 8, prod=8, dev=2))
    admission.start(file, [VOLCANO])
    for queue in example("peers/volcano/hierarchical-jobs/queues.yaml"):
        cluster.create(queue)
    for manifest in example("peers/volcano/hierarchical-jobs/jobs.yaml"):
        cluster.api.post(volcano_jobs(cluster), manifest)
    eventually(lambda: len(jobs_shown(muster)) == 4)
    cluster.add_node("a", cpu=2)
    eventually(lambda: len(live_pods(cluster)) == 24)
    wait_bound(cluster, 4)
    cluster.add_node("b", cpu=3)
    wait_bound(cluster, 10)
    assert shares() == {"sci-prod": 6, "sci-dev": 2, "eng-prod": 1, "eng-dev": 1}


@pytest.mark.usefixtures("volcano")
def test_volcanos_deployment_stays_within_its_queues_capability(cluster, admission):
    cluster.add_node("a")
    (queue,) = example("peers/volcano/deployment/queue.yaml")
    cluster.create(queue)
    admission.start(queue_file(test={"resources": {"max": queue["spec"]["capability"]}}), [VOLCANO])
    cluster.create(*example("peers/volcano/deployment/deployment.yaml"))
    wait_bound(cluster, 1)
    cluster.patch("Deployment", "deploy-with-volcano", {"spec": {"replicas": 7}})
    wait_event(cluster, "Queued", "QueueFull")
    wait_bound(cluster, 6)
