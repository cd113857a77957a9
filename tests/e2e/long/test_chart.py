"""Installs the chart with Helm, and runs its pods as real processes. The tests run in order."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from harness import EXAMPLES, ApiError, eventually, pod, queue_file, run_muster, tfjob
from harness.chart import CHART, HELM_VERSIONS, Helm, Installation, user_kubeconfig
from harness.control_plane import control_plane, remove_musters_objects
from harness.kinds import uids
from harness.manifests import template
from harness.release import released_muster, released_tree
from harness.workloads import batch_job, bound
from sandbox.cluster import find_muster
from sandbox.layout import DEPLOY
from sandbox.nodes import GPU
from sandbox.programs import find_programs

NAMESPACE = "scheduling"
SERVICE = f"{NAMESPACE}/muster:9080"
PATIENCE_SECONDS = 180
REFUSED = 5


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Folders that stand in for images. A test that needs the first release puts it in."""
    current, released = tmp_path_factory.mktemp("image"), tmp_path_factory.mktemp("released")
    for folder in (current, released):
        (folder / "bin").mkdir()
    shutil.copy(find_muster(), current / "bin/muster")
    shutil.copy(find_programs()["kube-scheduler"], current / "bin")
    return {"muster": current, "registry.k8s.io/kube-scheduler": current, "muster:0.1.0": released}


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory, images):
    """It has someone else's TFJob CRD, and nothing of muster's."""
    options = {"real_pods": True, "crds": [DEPLOY / "crds/tfjob.yaml"], "images": images}
    with control_plane(tmp_path_factory.mktemp("chart"), ["kube-scheduler"], **options) as sandbox:
        remove_musters_objects(sandbox)
        yield sandbox


@pytest.fixture
def helm(sandbox):
    return Helm(NAMESPACE, sandbox.layout.kubeconfig)


@pytest.fixture
def installed(cluster, helm):
    yield Installation(cluster, NAMESPACE)
    # A test that failed has left its release, which would fail the next.
    if helm("list", "--short"):
        uninstall(cluster, helm)
    for name in ("muster-config", "muster-last-good-queues"):
        cluster.delete("ConfigMap", name, NAMESPACE)
    cluster.delete("Secret", "muster-extender", NAMESPACE)


def capped(gpus):
    return queue_file(team={"resources": {"max": {GPU: gpus}}})


def wait(condition):
    return eventually(condition, seconds=PATIENCE_SECONDS)


def webhook_service(cluster):
    hooks = cluster.get("MutatingWebhookConfiguration", "muster").get("webhooks")
    service = hooks and hooks[0]["clientConfig"]["service"]
    return service and (service["namespace"], service["name"])


def assert_healthy(installed):
    def report():
        result = installed.doctor()
        return result.returncode == 0 and result.stdout

    assert "warning" not in wait(report)


def as_user(cluster, service, *arguments):
    kubeconfig = user_kubeconfig(cluster)
    return run_muster(*arguments, f"--kubeconfig={kubeconfig}", f"--service={service}")


def roll_out(cluster):
    cluster.kubectl("rollout", "status", f"--namespace={NAMESPACE}", "deployment/muster")


def part_the_leaders(cluster, installed):
    """With kube-scheduler's leader in another pod than muster's, every call is relayed."""
    wait(lambda: installed.holder("muster"))
    while (leader := wait(installed.serving)) == installed.holder("muster"):
        cluster.patch("Lease", "muster-controller", {"spec": {"holderIdentity": ""}}, NAMESPACE)
    return leader


def create(cluster, manifest):
    """The sandbox runs no probes, so the webhook's Service may lead to a pod that cannot answer."""

    def created():
        try:
            return cluster.submit(manifest)
        except ApiError as error:
            if "failed calling webhook" not in str(error):
                raise
        return None

    return wait(created)


def checks_queue_files(cluster):
    """While its Service leads to a pod that cannot answer, the webhook lets any file through."""
    path = f"{cluster.path('ConfigMap', 'muster-chart-queues', NAMESPACE)}?dryRun=All"
    invalid = {
        "metadata": {"name": "muster-chart-queues"},
        "data": {"queues.yaml": "partitions: 1"},
    }
    try:
        cluster.api.send("PUT", path, invalid)
    except ApiError as error:
        return "denied the request" in str(error)
    return False


def assert_a_user_is_served(cluster, service):
    probe = f"{cluster.path('Job')}?dryRun=All"

    def is_held():
        with suppress(ApiError):
            return cluster.api.post(probe, batch_job("probe"))["spec"]["suspend"]
        return False

    wait(is_held)
    create(cluster, batch_job("batch", 2, gpus=1))
    wait(lambda: len(bound(cluster)) == 2)
    listed = as_user(cluster, service, "jobs", "-oname")
    assert (listed.stdout, listed.stderr) == ("job/batch\n", "")
    assert as_user(cluster, service, "try", "-f", EXAMPLES / "tfjob.yaml").returncode in (0, 3)
    assert as_user(cluster, service, "queues").returncode == REFUSED
    cluster.delete("Job", "batch", propagationPolicy="Background")
    wait(lambda: not cluster.list("Pod"))


def add_tls_secret(cluster, directory, name, host):
    """From an authority of its own, for servers and clients, as cert-manager would make it."""
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc"
    leaf = f"-subj /CN={host} -addext subjectAltName=DNS:{host} -addext basicConstraints=CA:FALSE"
    for arguments in (
        f"{new} -subj /CN=authority -keyout ca.key -out ca.crt",
        f"{new} {leaf} -CA ca.crt -CAkey ca.key -keyout tls.key -out tls.crt",
    ):
        subprocess.run(
            ["openssl", *arguments.split()], cwd=directory, capture_output=True, check=True
        )
    files = [f"--from-file={directory / file}" for file in ("ca.crt", "tls.crt", "tls.key")]
    cluster.kubectl("create", "secret", "generic", name, f"--namespace={NAMESPACE}", *files)
    return {"tlsSecret": name}


def uninstall(cluster, helm):
    helm("uninstall", "muster")
    wait(lambda: not cluster.list("Pod", NAMESPACE))


def hand_back(cluster, helm):
    """With a job and a pod that are marked as the webhook leaves them, and a job that is paused."""
    helm("upgrade", "muster", CHART, "--reuse-values", "--set=handBack=true", "--wait")
    gates = {"schedulerName": "muster", "schedulingGates": [{"name": "muster/admission"}]}
    for name, marks in {"held": {"muster/held": "true"}, "paused": {}}.items():
        body = template(spec={"restartPolicy": "Never"} | gates)
        spec = {"suspend": True, "template": body}
        metadata = {"name": name, "annotations": marks}
        cluster.create(
            {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}
        )
    cluster.create(pod("gated", spec=gates))

    tools = f"{cluster.sandbox.layout.bin}:{os.environ['PATH']}"
    environment = {
        "PATH": tools,
        "KUBECONFIG": cluster.kubeconfig,
        "HOME": cluster.kubeconfig.parent,
    }

    def held_job_runs():
        subprocess.run([DEPLOY / "hand-back.sh"], env=environment, check=True)
        return cluster.list("Pod", labels="job-name=held", fields="status.phase=Running")

    wait(held_job_runs)
    wait(lambda: cluster.get("Pod", "gated")["status"]["phase"] == "Running")
    assert cluster.get("Job", "paused")["spec"]["suspend"]


def test_install_fail_over_upgrade_and_uninstall(cluster, watcher, helm, installed):
    cluster.add_node("nvidia", gpus=8)
    cluster.add_node("gke", labels={"cloud.google.com/gke-accelerator": "nvidia-l4"})
    cluster.add_node("no-agent")
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.api.post("/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": restricted}})
    foreign = cluster.get("CustomResourceDefinition", "tfjobs.kubeflow.org")
    values = {"queues": capped(6)}
    values["nodeAgent"] = {"enabled": True, "kubeletConfig": ""}
    helm("install", "muster", CHART, **values)
    assert cluster.get("CustomResourceDefinition", "tfjobs.kubeflow.org") == foreign
    wait(installed.serving)
    assert_healthy(installed)
    wait(lambda: len(cluster.list("Pod", NAMESPACE, fields="status.phase=Running")) == 4)
    agents = cluster.list("Pod", NAMESPACE, "app.kubernetes.io/name=muster-node-agent")
    assert sorted(agent["spec"]["nodeName"] for agent in agents) == ["gke", "nvidia"]
    assert wait(lambda: webhook_service(cluster)) == (NAMESPACE, "muster-webhook")
    helm("upgrade", "muster", CHART, **values)
    assert webhook_service(cluster)

    assert_a_user_is_served(cluster, SERVICE)

    cluster.kubectl("create", "rolebinding", "ann", "--clusterrole=edit", "--user=ann")
    cluster.kubectl("create", "rolebinding", "bo", "--clusterrole=view", "--user=bo")
    assert cluster.kubectl("auth", "can-i", "create", "tfjobs", "--as=ann") == "yes\n"
    assert "tfjobs.kubeflow.org" in cluster.kubectl("auth", "can-i", "--list", "--as=bo")

    leader = part_the_leaders(cluster, installed)
    running = create(cluster, tfjob("running", 4, gpus=1, queue="root.team"))
    before = uids(running.wait_pods(4, seconds=PATIENCE_SECONDS))
    queued = create(cluster, tfjob("queued", 4, gpus=1, queue="root.team"))
    queued.wait("Queued")

    keys = cluster.get("Secret", "muster-extender", NAMESPACE)["data"]
    helm("upgrade", "muster", CHART, extraArgs=["--launch-timeout=2m"], **values)
    launching = create(cluster, tfjob("launching", 2, queue="root.team"))
    roll_out(cluster)
    wait(lambda: installed.serving() not in (False, leader))
    launching.wait_pods(2, seconds=PATIENCE_SECONDS)
    assert (uids(running.pods()), queued.pods()) == (before, [])
    assert cluster.get("Secret", "muster-extender", NAMESPACE)["data"] == keys
    running.finish()
    before = uids(queued.wait_pods(4, seconds=PATIENCE_SECONDS))

    hand_back(cluster, helm)
    uninstall(cluster, helm)
    assert cluster.get("CustomResourceDefinition", "jaxjobs.kubeflow.org")
    assert uids(queued.pods(phase="Running")) == before


@pytest.mark.parametrize("major", HELM_VERSIONS)
def test_upgrades_from_the_first_release_keep_jobs_and_edits(
    cluster, watcher, installed, images, major
):
    shutil.copy(released_muster(), images["muster:0.1.0"] / "bin")
    helm = Helm(NAMESPACE, cluster.kubeconfig, major)
    cluster.add_nodes(2, gpus=4)
    helm(
        "install",
        "muster",
        released_tree() / "deploy/chart",
        "--create-namespace",
        queues=capped(2),
    )
    wait(installed.serving)
    wait(lambda: as_user(cluster, SERVICE, "jobs").stderr.startswith("No jobs "))
    installed.edit_queues(capped(3), scheme="")
    running = create(cluster, tfjob("running", 3, gpus=1, queue="root.team"))
    before = uids(running.wait_pods(3, seconds=PATIENCE_SECONDS))
    waiting = create(cluster, tfjob("waiting", 4, gpus=1, queue="root.team"))
    keys = cluster.get("Secret", "muster-extender", NAMESPACE)["data"]

    # As released, with no value of the new chart's; and then with the new chart's defaults.
    for flag in ("--reuse-values", "--reset-values"):
        helm("upgrade", "muster", CHART, flag, queues=capped(2))
        roll_out(cluster)
        wait(lambda: len(installed.pods()) == 2 and installed.serving())
        assert installed.queue_files() == {"queues.yaml": capped(3)}
        assert cluster.get("Secret", "muster-extender", NAMESPACE)["data"] == keys
    part_the_leaders(cluster, installed)
    assert (uids(running.pods()), waiting.pods()) == (before, [])

    wait(lambda: checks_queue_files(cluster))
    with pytest.raises(AssertionError, match="lots"):
        helm("upgrade", "muster", CHART, queues=capped("lots"))
    helm("upgrade", "muster", CHART, queues=capped(7))
    waiting.wait_pods(4, seconds=PATIENCE_SECONDS)
    saved = {"queues.yaml": capped(7), "replaced.yaml": capped(3)}
    wait(lambda: installed.queue_files() == saved)
    uninstall(cluster, helm)


def test_applying_what_helm_template_renders_disturbs_nothing(cluster, watcher, helm, installed):
    """As Argo CD does at each sync."""
    cluster.add_nodes(2, gpus=4)
    cluster.add_namespace(NAMESPACE)
    cluster.namespaces.remove(NAMESPACE)

    def render():
        values = {"queues": capped(2), "crds": {"install": False}}
        return helm("template", "muster", CHART, "--kube-version=1.34", **values)

    cluster.sandbox.kubectl("apply", "--filename=-", stdin=render())
    part_the_leaders(cluster, installed)
    installed.edit_queues(capped(3))
    pods = uids(installed.pods())
    cluster.sandbox.kubectl("apply", "--filename=-", stdin=render())
    create(cluster, tfjob("a", 3, gpus=1, queue="root.team")).finish()
    assert uids(installed.pods()) == pods
    cluster.sandbox.kubectl("delete", "--filename=-", stdin=render())
    wait(lambda: not installed.pods())


def test_the_command_line_follows_a_chart_without_tls(cluster, helm, installed):
    cluster.add_nodes(1, gpus=2)
    helm("install", "muster", CHART, "--create-namespace", replicas=1, api={"plainHTTP": True})
    wait(installed.serving)
    assert_a_user_is_served(cluster, SERVICE)
    uninstall(cluster, helm)


def test_supplied_certificates_are_used(cluster, helm, installed, tmp_path):
    cluster.add_nodes(1, gpus=2)
    if not cluster.get("Namespace", NAMESPACE):
        cluster.api.post("/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    hosts = {"api": "muster", "extender": "muster-extender"}
    hosts["webhook"] = f"muster-webhook.{NAMESPACE}.svc"
    values = {use: add_tls_secret(cluster, tmp_path, use, host) for use, host in hosts.items()}
    assert f"MUSTER_SERVICE={SERVICE}" in helm("install", "muster", CHART, **values)
    wait(installed.serving)
    assert_healthy(installed)
    assert_a_user_is_served(cluster, f"{NAMESPACE}/https:muster:9080")
    assert not cluster.get("Secret", "muster-extender", NAMESPACE)
    uninstall(cluster, helm)


def test_an_observer_shows_a_job_and_leaves_it_alone(cluster, helm):
    cluster.add_nodes(1, gpus=2)
    helm("install", "muster", CHART, "--create-namespace", observe=True)
    watched = create(cluster, tfjob("watched", 4, gpus=1, queue="root.team"))
    wait(lambda: "Reason:" in as_user(cluster, SERVICE, "why", "watched").stdout)
    assert (watched.status(), watched.events()) == ({}, [])
    assert not cluster.get("MutatingWebhookConfiguration", "muster")
    uninstall(cluster, helm)


def test_a_hub_starts(cluster, helm, installed):
    cluster.add_nodes(1)
    cluster.delete("Secret", "muster-api", NAMESPACE)
    helm("install", "muster", CHART, "--create-namespace", fleet={"role": "hub"})
    leader = wait(lambda: installed.holder("muster-fleet"))
    assert [each["metadata"]["name"] for each in cluster.list("Pod", NAMESPACE)] == [leader]
    wait(lambda: cluster.get("Secret", "muster-api", NAMESPACE))
    uninstall(cluster, helm)


def test_the_plain_manifests_run_a_job(cluster, watcher):
    cluster.add_nodes(1, gpus=2)
    cluster.kubectl("apply", f"--filename={DEPLOY / 'muster.yaml'}")
    installed = Installation(cluster, "muster-system")
    wait(installed.serving)
    assert_healthy(installed)
    let_in = ("--role=muster-proxy", "--group=system:serviceaccounts", "-nmuster-system")
    cluster.kubectl("create", "rolebinding", "muster-proxy", *let_in)
    assert wait(lambda: webhook_service(cluster)) == ("muster-system", "muster-webhook")
    assert_a_user_is_served(cluster, "muster-system/muster:9080")
    create(cluster, tfjob("a", 2, gpus=1)).finish()
