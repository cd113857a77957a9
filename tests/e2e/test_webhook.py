"""The webhook and the admission policy, and which namespaces and kinds muster manages."""

import json

import pytest
import yaml

from harness import GPU, ApiError, eventually, job, pod, queue_file, role, run_muster, stays, tfjob
from harness.submitted import Job
from harness.workloads import GATE, batch_job, bound, jobs_shown, used, wait_bound
from sandbox.layout import DEPLOY
from sandbox.pki import Pki
from sandbox.processes import Daemon


def in_namespace(namespace, manifest):
    manifest["metadata"]["namespace"] = namespace
    return manifest


def test_invalid_jobs_and_queue_files_are_refused_at_apply(cluster, admission):
    admission.start()
    invalid = tfjob("bad", -1)

    def refusal(manifest):
        try:
            admission.dry_run(manifest)
        except ApiError as error:
            return str(error)
        return ""

    assert "tfReplicaSpecs.Worker.replicas" in eventually(lambda: refusal(invalid))
    assert "soon" in refusal(batch_job("bad", annotations={"muster/expected-runtime": "soon"}))
    metadata = {"name": "muster-config", "namespace": "muster-system"}
    configmap = {"kind": "ConfigMap", "metadata": metadata}
    twice = queue_file(a={"resources": {"max": {GPU: "plenty"}}})
    assert "plenty" in refusal(configmap | {"data": {"queues.yaml": yaml.safe_dump(twice)}})
    assert not refusal(configmap | {"data": {"queues.yaml": yaml.safe_dump(queue_file(a={}))}})

    good = cluster.submit(tfjob("good"))
    with pytest.raises(ApiError, match="replicas"):
        good.patch({"spec": {"tfReplicaSpecs": {"Worker": {"replicas": -1}}}})


def test_an_outage_blocks_only_what_muster_must_schedule(cluster, muster, admission):
    outside = cluster.add_namespace(f"{cluster.namespace}-outside")
    cluster.patch("Namespace", outside, {"metadata": {"labels": {"muster/managed": "false"}}})
    admission.start()
    muster.kill()
    critical = pod("critical", gpus=1, spec={"priorityClassName": "system-node-critical"})
    for blocked in (batch_job("queued"), tfjob("train"), pod("notebook", gpus=1), critical):
        with pytest.raises(ApiError, match="failed calling webhook"):
            admission.dry_run(blocked)
    for allowed in (pod("web"), batch_job("plain", queue=None)):
        admission.dry_run(allowed)
    for namespace in ("kube-system", "muster-system", outside):
        admission.dry_run(in_namespace(namespace, pod("p", gpus=1)))
        admission.dry_run(in_namespace(namespace, batch_job("j")))
    muster.restart()
    eventually(admission.answers)


def test_stamps_decide_access_and_cannot_be_forged(cluster, muster, admission):
    cluster.add_node("a")
    queues = queue_file(team={"submitacl": " lab"})
    queues["partitions"][0]["queues"][0]["submitacl"] = ""
    admission.start(queues)
    ada, bob = admission.api_of("ada", "lab"), admission.api_of("bob", "cn=x,lab")

    def create(user, manifest):
        return Job(cluster, user.post(cluster.path(manifest["kind"]), manifest))

    forged = tfjob("forged", queue="root.team")
    forged["metadata"]["annotations"] = {"muster/user": "ada", "muster/groups": "lab"}
    refused = create(bob, forged)
    assert refused.get()["metadata"]["annotations"]["muster/user"] == "bob"
    assert refused.wait("Queued")["reason"] == "NoQueue"
    create(ada, tfjob("own", queue="root.team")).wait("Running")
    assert jobs_shown(muster)["own"]["user"] == "ada"

    batch, lone = create(bob, batch_job("batch")), create(bob, pod("lone", scheduler="muster"))
    for target, key in ((refused, "user"), (batch, "state"), (lone, "groups")):
        patch = {"metadata": {"annotations": {f"muster/{key}": "x"}}}
        with pytest.raises(ApiError, match="only muster may change"):
            bob.patch(cluster.path(target.kind, target.name), patch)
    # The webhook is never asked about this one.
    with pytest.raises(ApiError, match="may name only whoever submits"):
        create(bob, batch_job("plain", queue=None, annotations={"muster/user": "ada"}))

    cluster.delete("ValidatingAdmissionPolicyBinding", "muster")
    eventually(lambda: "is not in force" in muster.log())
    assert create(ada, tfjob("unguarded", queue="root.team")).wait("Queued")["reason"] == "NoQueue"


def test_its_own_certificate_is_renewed_without_a_gap(cluster, admission):
    admission.start(flags=["--webhook-cert-lifetime=9s"])
    seen = set()

    def renewed_twice():
        assert admission.answers()
        seen.add(cluster.get("Secret", "muster-webhook", "muster-system")["data"]["tls.crt"])
        return len(seen) > 2

    eventually(renewed_twice)


def test_a_supplied_certificate_is_used(cluster, admission):
    pki = cluster.sandbox.layout.pki
    files = {
        "cert": pki.certificate("server"),
        "key": pki.key("server"),
        "ca": pki.certificate("ca"),
    }
    admission.start(flags=[f"--webhook-{name}={path}" for name, path in files.items()])
    assert not cluster.get("Secret", "muster-webhook", "muster-system")


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--kinds=TFJob=sometimes", "=admit-only"),
        ("--kinds=DaemonSet=off", '"DaemonSet" is not'),
        ("--namespace-selector=a in b", "not a label selector"),
        ("--webhook-service=muster", "need --webhook-listen"),
        ("--scheduler-aliases=it's", "DNS names"),
    ],
)
def test_bad_flags_are_explained(flag, cause):
    result = run_muster("serve", flag)
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def test_beside_an_operator_only_namespaces_that_opt_in_are_managed(cluster, muster):
    cluster.add_node("a")
    labels = {"control-plane": "kubeflow-training-operator"}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": pod("p")["spec"]["containers"]},
    }
    spec = {"selector": {"matchLabels": labels}, "template": template}
    metadata = {"name": "training-operator", "labels": labels}
    cluster.create({"kind": "Deployment", "metadata": metadata, "spec": spec})
    muster.start()
    assert "training-operator is running, so muster manages only" in muster.log()
    theirs = cluster.submit(tfjob("theirs"))
    stays(lambda: not theirs.status())
    cluster.patch(
        "Namespace", cluster.namespace, {"metadata": {"labels": {"muster/managed": "true"}}}
    )
    theirs.wait("Running")

    muster.start(flags=["--namespace-selector=team in (a,b)"])
    assert not jobs_shown(muster)
    muster.start(flags=["--kinds=kubeflow=off"])
    assert "theirs" not in jobs_shown(muster)
    assert theirs.pods(phase="Running")


def test_admit_only_unsuspends_and_creates_no_pod(cluster, muster, admission):
    cluster.add_node("a", gpus=2)
    admission.start(flags=["--kinds=TFJob=admit-only"])
    first, second = (cluster.submit(tfjob(name, 2, gpus=1)) for name in ("first", "second"))
    eventually(lambda: not first.get()["spec"]["runPolicy"]["suspend"])
    eventually(lambda: jobs_shown(muster).get("second", {}).get("reason"))
    spec = second.get()["spec"]
    assert spec["runPolicy"]["suspend"]
    assert spec["tfReplicaSpecs"]["Worker"]["template"]["spec"]["schedulingGates"] == [GATE]
    assert (first.pods(), first.status()) == ([], {})


def test_observing_decides_and_writes_nothing(cluster, muster):
    cluster.add_node("a", gpus=2)
    muster.start(flags=["--observe"])
    jobs = [cluster.submit(tfjob(name, 2, gpus=1)) for name in ("first", "second")]
    before = [each.get() for each in jobs]
    eventually(lambda: "/first: Admitted" in muster.log() and "/second: Queued" in muster.log())
    eventually(lambda: jobs_shown(muster)["second"].get("reason") == "Shortage")

    # What runs all the same is counted.
    cluster.create(batch_job("elsewhere", 1, gpus=1))
    wait_bound(cluster, 1)
    eventually(lambda: used(muster, "root.team", GPU) == 1)
    assert [each.get() for each in jobs] == before
    assert len(cluster.list("Pod")) == 1
    assert not cluster.list("Event", fields="source=muster")


@pytest.fixture
def own_scheduler(cluster, muster, tmp_path):
    """The shipped configuration, under other names so that the sandbox's schedulers keep out."""
    layout = cluster.sandbox.layout
    config = yaml.safe_load((DEPLOY / "own-kube-scheduler.yaml").read_text())
    config["clientConnection"]["kubeconfig"] = str(layout.kubeconfig)
    config["leaderElection"] = {"leaderElect": False}
    for profile in config["profiles"]:
        profile["schedulerName"] = f"own-{profile['schedulerName']}"
    files = layout.pki.certificate("ca"), layout.pki.certificate("admin"), layout.pki.key("admin")
    for extender in config["extenders"]:
        extender["urlPrefix"] = f"https://127.0.0.1:{muster.extender_port}"
        extender["tlsConfig"] = dict(zip(extender["tlsConfig"], map(str, files), strict=True))
    (tmp_path / "scheduler.json").write_text(json.dumps(config))
    program = cluster.sandbox.settings.programs["kube-scheduler"]
    daemon = Daemon(tmp_path / "scheduler.pid", tmp_path / "scheduler.log")
    daemon.start([program, f"--config={tmp_path / 'scheduler.json'}", "--secure-port=0"])
    yield
    daemon.stop(grace=0)


@pytest.mark.usefixtures("own_scheduler")
def test_the_clusters_own_scheduler_calls_muster_over_mutual_tls(cluster, muster, tmp_path):
    cluster.add_node("a", gpus=4)
    pki, other = cluster.sandbox.layout.pki, Pki(tmp_path / "other")
    other.create()
    flags = ["--scheduler-name=own-muster", f"--extender-cert={pki.certificate('server')}"]
    flags += [f"--extender-key={pki.key('server')}", "--mark-members"]

    # While muster does not know the scheduler's certificate, it is as good as down.
    muster.start(flags=[*flags, f"--extender-client-ca={other.certificate('ca')}"])
    cluster.create(pod("gpu", scheduler="own-default-scheduler", gpus=1))
    cluster.run_pod(pod("cpu", scheduler="own-default-scheduler"))
    eventually(lambda: cluster.list("Event", fields="reason=FailedScheduling"))
    assert bound(cluster) == ["cpu"]

    muster.start(flags=[*flags, f"--extender-client-ca={pki.certificate('ca')}"])
    gang = cluster.submit(job("TFJob", "gang", {"PS": role(), "Worker": role(2, gpus=1)}))
    pods = [*gang.wait_pods(3), cluster.wait_pod("gpu", "Running")]
    assert all(item["metadata"]["annotations"]["muster/bound"] for item in pods)
