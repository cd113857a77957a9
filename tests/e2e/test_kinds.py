"""Every kind of job, from submission to its end."""

import base64
import json
import shutil
import subprocess

import pytest
import yaml

from harness import eventually, job, role, stays, tfjob
from harness.kinds import ROLES, env, sample, size, uids
from sandbox.layout import DEPLOY


@pytest.fixture
def started(cluster, muster):
    cluster.add_nodes(2)
    muster.start()


def test_every_kind_runs_and_ends_with_its_deciding_role(cluster, started):
    jobs = {flavour: cluster.submit(sample(flavour)) for flavour in ROLES}
    for flavour, submitted in jobs.items():
        assert submitted.wait("Running")["reason"] == f"{submitted.kind}Running"
        pods = submitted.wait_pods(size(flavour))
        if submitted.kind != "MPIJob":
            eventually(lambda j=submitted, p=pods: uids(j.services()).keys() == uids(p).keys())
        submitted.end_pods(role=next(iter(ROLES[flavour])))
    for flavour, submitted in jobs.items():
        submitted.wait("Succeeded")
        counts = submitted.status()["replicaStatuses"]
        assert {name: each["succeeded"] for name, each in counts.items()} == ROLES[flavour]
        assert submitted.state() == "Succeeded"


def test_a_pod_that_fails_with_no_exit_code_is_replaced_elsewhere(cluster, started):
    jobs = {flavour: cluster.submit(sample(flavour, restart="OnFailure")) for flavour in ROLES}
    before = {}
    for flavour, submitted in jobs.items():
        before[flavour] = uids(submitted.wait_pods(size(flavour))), submitted.placement()
    for submitted in jobs.values():
        cluster.script_pod(f"{submitted.name}-worker-1", fail="Terminated")
    for flavour, submitted in jobs.items():
        (old, placement), name = before[flavour], f"{submitted.name}-worker-1"
        eventually(lambda j=submitted: f"{j.kind}Restarting" in {e["reason"] for e in j.events()})
        submitted.wait("Running")
        new = uids(submitted.wait_pods(size(flavour)))
        assert {pod for pod in old if old[pod] != new[pod]} == {name}
        assert submitted.placement()[name] != placement[name]


def test_tf_can_wait_for_all_workers(cluster, started):
    tf = cluster.submit(job("TFJob", "a", {"Worker": role(2)}, successPolicy="AllWorkers"))
    tf.wait_pods(2)
    cluster.script_pod("a-worker-0", exit_code=0)
    eventually(lambda: tf.status().get("replicaStatuses", {}).get("Worker", {}).get("succeeded"))
    assert tf.state() == "Running"
    # A member that is done is not run again, and still counts, when its pod is deleted.
    cluster.delete("Pod", "a-worker-0")
    cluster.script_pod("a-worker-1", exit_code=0)
    tf.wait("Succeeded")
    assert list(uids(tf.pods())) == ["a-worker-1"]


def test_dynamic_workers_may_fail_and_scale(cluster, muster, watcher):
    cluster.add_node("node", gpus=3)
    muster.start()
    roles = {"PS": role(), "Worker": role(2, gpus=1)}
    tf = cluster.submit(job("TFJob", "a", roles, enableDynamicWorker=True))
    tf.wait_pods(3)
    cluster.script_pod("a-worker-1", exit_code=1)
    cluster.wait_pod("a-worker-1", "Failed")
    muster.restart()
    # There is room for two more only if the failed worker holds none.
    tf.patch({"spec": {"tfReplicaSpecs": {"Worker": {"replicas": 4}}}})
    config = json.loads(env(cluster.wait_pod("a-worker-3", "Running"))["TF_CONFIG"])
    assert list(config["cluster"]["worker"]) == ["3"]
    tf.wait_pods(4)
    assert len(watcher.pods_ever(tf)) == 5
    eventually(lambda: tf.state() == "Running")


def test_mxtune_ends_with_its_tuner(cluster, started):
    roles = {name: role() for name in ("TunerTracker", "TunerServer", "Tuner")}
    tuning = cluster.submit(job("MXJob", "a", roles, jobMode="MXTune"))
    tuning.wait("Running")
    tuning.end_pods(role="Tuner")
    tuning.wait("Succeeded")


def test_an_elastic_job_scales_and_has_an_autoscaler_until_suspended(cluster, started):
    target = {"type": "Utilization", "averageUtilization": 80}
    metrics = [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]
    policy = {"minReplicas": 1, "maxReplicas": 4, "metrics": metrics}
    elastic = cluster.submit(job("PyTorchJob", "a", {"Worker": role(2)}, elasticPolicy=policy))
    first = uids(elastic.wait_pods(2))
    autoscaler = eventually(lambda: cluster.get("HorizontalPodAutoscaler", "a"))
    assert autoscaler["spec"]["maxReplicas"] == 4

    cluster.kubectl("scale", "pytorchjob/a", "--replicas=4")
    assert first.items() <= uids(elastic.wait_pods(4)).items()
    path = cluster.path("PyTorchJob", "a") + "/scale"
    eventually(lambda: cluster.api.get(path)["status"]["replicas"] == 4)
    assert len(cluster.list("Pod", labels=cluster.api.get(path)["status"]["selector"])) == 4

    cluster.kubectl("scale", "pytorchjob/a", "--replicas=1")
    elastic.wait_pods(1, phase=None)
    eventually(lambda: list(uids(elastic.services())) == ["a-worker-0"])
    elastic.patch({"spec": {"runPolicy": {"suspend": True}}})
    eventually(lambda: not cluster.get("HorizontalPodAutoscaler", "a"))


def test_an_mpi_launcher_may_exec_into_its_workers_only(cluster, started):
    mpi = cluster.submit(sample("MPIJob"))
    mpi.wait_pods(3)

    def may_exec(pod):
        attributes = {"namespace": cluster.namespace, "name": pod, "verb": "create"}
        attributes |= {"resource": "pods", "subresource": "exec"}
        user = f"system:serviceaccount:{cluster.namespace}:mpijob-launcher"
        review = {"spec": {"user": user, "resourceAttributes": attributes}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return cluster.api.post(path, review)["status"]["allowed"]

    def files():
        return cluster.get("ConfigMap", "mpijob-config")["data"]

    eventually(lambda: may_exec("mpijob-worker-1"))
    assert not may_exec("mpijob-worker-2")
    mpi.patch({"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": 3}}}})
    eventually(lambda: may_exec("mpijob-worker-2"))
    eventually(lambda: files()["discover_hosts.sh"].count("echo") == 3)
    assert files()["hostfile"].splitlines()[2] == "mpijob-worker-2 slots=1"


def test_an_mpi_job_is_kept_up_whichever_of_its_versions_is_seen_first(cluster, muster, proxy):
    def hosts():
        return cluster.get("ConfigMap", "mpijob-config")["data"]["hostfile"].splitlines()

    cluster.add_nodes(1)
    late = proxy.hold("GET /apis/kubeflow.org/v1/mpijobs.*watch=")
    muster.start(via=proxy)
    mpi = cluster.submit(sample("MPIJob"))
    mpi.wait_pods(3)
    late.lift()
    for workers in (3, 4):
        mpi.patch({"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": workers}}}})
        eventually(lambda count=workers: len(hosts()) == count)


def test_an_ssh_launcher_waits_for_its_workers_and_keeps_its_keys(cluster, muster, started):
    manifest = sample("MPIJob-v2beta1", waiting="ContainerCreating")
    manifest["spec"]["launcherCreationPolicy"] = "WaitForWorkersReady"
    del manifest["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["metadata"]
    mpi = cluster.submit(manifest)
    eventually(lambda: len(mpi.placement()) == 2)
    keys = cluster.get("Secret", f"{mpi.name}-ssh")["data"]
    muster.restart()
    stays(lambda: len(mpi.pods()) == 2)
    for name in mpi.placement():
        cluster.script_pod(name, waiting=None)
    mpi.wait("Running")
    assert cluster.get("Secret", f"{mpi.name}-ssh")["data"] == keys
    hosts = cluster.get("ConfigMap", f"{mpi.name}-config")["data"]["hostfile"]
    assert hosts.startswith(f"{mpi.name}-worker-0.{mpi.name}.{cluster.namespace}.svc slots=1\n")


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="OpenSSH is not installed")
def test_openssh_reads_the_launchers_keys(cluster, started, tmp_path):
    mpi = cluster.submit(sample("MPIJob-v2beta1"))
    keys = eventually(lambda: cluster.get("Secret", f"{mpi.name}-ssh"))["data"]
    file = tmp_path / "key"
    file.touch(0o600)
    file.write_bytes(base64.b64decode(keys["ssh-privatekey"]))
    derived = subprocess.check_output(["ssh-keygen", "-y", "-f", file])
    assert derived == base64.b64decode(keys["ssh-publickey"])


def test_old_tfjobs_apply_with_a_warning_and_run(cluster, started, tmp_path):
    for version in ("v1alpha2", "v1beta1", "v1beta2"):
        manifest = job("TFJob", version, {"MASTER": role(), "Ps": role()}, cleanPodPolicy="All")
        del manifest["spec"]["runPolicy"]
        manifest["apiVersion"] = f"kubeflow.org/{version}"
        file = tmp_path / "old.yaml"
        file.write_text(yaml.safe_dump(manifest))
        with pytest.raises(Exception, match=f"{version} TFJob is deprecated"):
            cluster.kubectl("apply", "--dry-run=server", "--warnings-as-errors", "-f", str(file))
        (old,) = cluster.apply(file)
        old.wait_pods(2)
        old.end_pods(role="Master")
        old.wait("Succeeded")
        assert old.status()["replicaStatuses"].keys() == {"Master", "PS"}
        old.wait_pods(0, phase=None)


def test_a_kind_is_picked_up_when_its_crd_appears(cluster, muster):
    cluster.add_nodes(1)
    cluster.kubectl("delete", "crd", "paddlejobs.kubeflow.org")
    try:
        muster.start()
        cluster.submit(tfjob("other")).wait("Running")
    finally:
        cluster.kubectl("create", "-f", str(DEPLOY / "crds/paddlejob.yaml"))
        eventually(lambda: cluster.api.find("/apis/kubeflow.org/v1/paddlejobs"))
    # The API server may take 30 s to allow the kind as a pod's owner.
    cluster.submit(sample("PaddleJob")).wait("Running", seconds=120)
