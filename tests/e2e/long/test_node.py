"""The image and the chart on real kubelets, installed as docs/install.md says. It needs root."""

import base64
import http.client
import os
import re
import ssl
import subprocess
from contextlib import closing

import pytest
import yaml

from harness import EXAMPLES, GPU, eventually, job, role, tfjob
from harness.chart import CHART, Helm, Installation, helm_program, user_kubeconfig
from harness.conformance import PATIENCE_SECONDS, TOLERATES_GPUS, KubeletCases, evict, runs
from harness.kinds import uids
from harness.node import registry
from harness.node.cluster import real_cluster
from harness.node.disk import run
from harness.node.network import firewall
from harness.workloads import batch_job, wait_event
from sandbox.cluster import find_muster
from sandbox.layout import DEPLOY
from sandbox.processes import reserve_port

NAMESPACE = "muster-system"
QUEUE = "root.sandbox"
SHELL = {"image": registry.SHELL_IMAGE}


def documented_commands():
    """The first block of docs/install.md: its line that names a registry, the one that builds the
    image, and the rest."""
    block = re.search(r"```sh\n(.*?)```", (DEPLOY.parent / "docs/install.md").read_text(), re.S)[1]
    name_registry, build, install = block.split("\n", 2)
    assert name_registry.startswith("REGISTRY=")
    return build, install


def shell(script, environment):
    subprocess.run(["bash", "-exc", script], cwd=DEPLOY.parent, env=environment, check=True)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """A registry's folder and its address. It is filled first, since a build needs the network."""
    if os.geteuid() != 0:
        pytest.fail("real nodes need root, for their disks and their network namespace")
    folder = tmp_path_factory.mktemp("registry")
    build, _ = documented_commands()
    helm_program()
    with reserve_port() as holder, registry.serving(folder, *holder.getsockname()):
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        registry.push_public_images(folder, address)
        shell(build, registry.pushing_to(folder, address) | {"REGISTRY": address})
    run("buildah", "rmi", re.search(r"\$REGISTRY\S+", build)[0].replace("$REGISTRY", address))
    return folder, address


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, images):
    with real_cluster(tmp_path_factory.mktemp("nodes"), images[0]) as sandbox_and_machine:
        yield sandbox_and_machine


@pytest.fixture(scope="module")
def sandbox(nodes):
    return nodes[0]


@pytest.fixture
def machine(nodes):
    return nodes[1]


@pytest.fixture(scope="module")
def documented_install(sandbox, images):
    folders = (sandbox.layout.bin, helm_program().parent, os.environ["PATH"])
    environment = {"PATH": ":".join(map(str, folders)), "REGISTRY": images[1]}
    environment["KUBECONFIG"] = str(sandbox.layout.kubeconfig)
    shell(documented_commands()[1], os.environ | environment)


@pytest.fixture
def installed(documented_install, cluster, watcher):
    return Installation(cluster, NAMESPACE)


def wait(condition):
    return eventually(condition, seconds=PATIENCE_SECONDS)


def on_gpus(script=None, gpus=1, **spec):
    """Options for a role whose members run `script`, or else run until they are stopped."""
    command = ["sh", "-c", script] if script else runs()["command"]
    spec["tolerations"] = [TOLERATES_GPUS]
    return {"gpus": gpus, "command": command, "container": SHELL, "spec": spec}


def start(cluster, name, workers, **options):
    submitted = cluster.submit(tfjob(name, workers, queue=QUEUE, **options, **on_gpus()))
    return submitted, uids(submitted.wait_pods(workers, seconds=PATIENCE_SECONDS))


def kubectl_muster(cluster, *arguments):
    """As somebody who may only edit the test's namespace."""
    environment = {"PATH": str(find_muster().parent), "KUBECONFIG": user_kubeconfig(cluster)}
    command = [cluster.sandbox.settings.programs["kubectl"], "muster", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_the_documented_commands_end_in_a_finished_job(cluster, installed):
    assert "Hello from hello-worker-0" in cluster.kubectl("logs", "-ndefault", "hello-worker-0")
    statuses = [each for pod in installed.pods() for each in pod["status"]["containerStatuses"]]
    assert [each["ready"] for each in statuses] == [True] * 4
    assert "the API server calls the mutating webhook" in installed.doctor().stdout


@pytest.mark.usefixtures("installed")
def test_a_tfjobs_members_find_each_other_and_their_logs_are_kept(cluster):
    serve = "mkdir /www; echo weights >/www/model; trap exit TERM; httpd -fvp 2222 -h /www & wait"
    first_server = r"""$(echo $TF_CONFIG | sed 's/.*"ps":\["\([^"]*\)".*/\1/')"""
    fetch = f"until wget -qO- http://{first_server}/model; do sleep 1; done"
    roles = {"PS": role(**on_gpus(serve, gpus=0)), "Worker": role(2, **on_gpus(fetch, gpus=2))}
    training = cluster.submit(job("TFJob", "train", roles, queue=QUEUE))
    training.wait("Succeeded", seconds=PATIENCE_SECONDS)
    wait(lambda: not training.pods(phase="Running"))

    assert kubectl_muster(cluster, "logs", "worker-0", "-j", "tfjob/train").endswith("weights\n")
    assert "response:200" in kubectl_muster(cluster, "logs", "ps-0", "-j", "train")
    assert re.search(r"train .*Succeeded", kubectl_muster(cluster, "jobs"))


@pytest.mark.usefixtures("installed")
def test_a_batch_job_is_held_through_the_webhooks_service(cluster):
    first, _ = start(cluster, "first", 3)
    manifest = batch_job("batch", 2, queue=QUEUE, gpus=1, command=["true"], container=SHELL)
    manifest["spec"]["template"]["spec"]["tolerations"] = [TOLERATES_GPUS]
    batch = cluster.submit(manifest)
    wait_event(cluster, "Queued", name="batch")
    held = batch.get()
    assert (held["spec"]["suspend"], held["metadata"]["annotations"]["muster/user"]) == (
        True,
        "admin",
    )
    assert cluster.list("Pod", labels="job-name=batch") == []
    first.delete()
    batch.wait("Complete", seconds=PATIENCE_SECONDS)


@pytest.mark.usefixtures("installed")
def test_an_evicted_member_is_replaced_and_its_peer_runs_on(cluster):
    training, before = start(cluster, "train", 2, restart="OnFailure")
    evict(cluster, "train-worker-1")
    wait(
        lambda: uids(training.pods()).get("train-worker-1") not in (None, before["train-worker-1"])
    )
    after = uids(training.wait_pods(2, seconds=PATIENCE_SECONDS))
    assert after["train-worker-0"] == before["train-worker-0"]


@pytest.mark.usefixtures("installed")
def test_a_gang_runs_again_after_its_node_has_shut_down(cluster, machine, watcher):
    training, before = start(cluster, "train", 2, restart="OnFailure")
    machine.shut_down()
    try:
        wait(lambda: not training.pods(phase="Running"))
    finally:
        machine.boot()
    after = uids(training.wait_pods(2, seconds=PATIENCE_SECONDS))
    old = [pod for pod in watcher.pods_ever(training) if pod["metadata"]["uid"] in before.values()]
    assert ["TerminationByKubelet" in str(pod["status"]) for pod in old] == [True, True]
    assert set(after.values()).isdisjoint(before.values())


@pytest.mark.usefixtures("installed")
def test_a_kubelets_refusal_costs_no_retry(cluster, watcher):
    # Only the kubelet knows which sysctls it allows.
    unsafe = {"sysctls": [{"name": "kernel.msgmax", "value": "65536"}]}
    options = on_gpus("true", securityContext=unsafe) | {"restart": "OnFailure"}
    refused = cluster.submit(tfjob("a", queue=QUEUE, run_policy={"backoffLimit": 0}, **options))

    def refusals():
        reasons = [pod["status"].get("reason") for pod in watcher.pods_ever(refused)]
        return reasons.count("SysctlForbidden")

    wait(lambda: refusals() >= 2)
    mended = {"Worker": {"template": {"spec": {"securityContext": None}}}}
    refused.patch({"spec": {"tfReplicaSpecs": mended}})
    refused.wait("Succeeded", seconds=PATIENCE_SECONDS)


def test_a_borrower_that_ignores_its_signal_is_gone_by_the_deadline(cluster, installed):
    wait(installed.serving)
    queues = yaml.safe_load((EXAMPLES / "queues.yaml").read_text())
    root = queues["partitions"][0]["queues"][0]
    root["properties"] = {"preemption.max-grace": "5s", "preemption.delay": "1s"}
    installed.edit_queues(queues)
    stubborn = on_gpus(gpus=2, terminationGracePeriodSeconds=3600, restartPolicy="Never")
    stubborn["command"] = runs(on_term=None)["command"]
    manifest = batch_job("borrower", 2, queue="root.research")
    manifest["spec"]["template"] = role(**stubborn)["template"]

    def grace_of_a_dry_run():
        command = ("create", "--dry-run=server", "-oyaml", "-f-")
        made = yaml.safe_load(cluster.kubectl(*command, stdin=yaml.safe_dump(manifest)))
        return made["spec"]["template"]["spec"]["terminationGracePeriodSeconds"]

    wait(lambda: grace_of_a_dry_run() == 5)
    cluster.submit(manifest)
    wait(lambda: len(cluster.list("Pod", fields="status.phase=Running")) == 2)
    borrowers = cluster.list("Pod")
    assert [pod["spec"]["terminationGracePeriodSeconds"] for pod in borrowers] == [5, 5]

    start(cluster, "owner", 4)
    assert set(uids(borrowers).values()).isdisjoint(uids(cluster.list("Pod")).values())


def test_metrics_are_scraped_as_the_service_monitor_says(cluster, installed):
    monitor = Helm(NAMESPACE).render(serviceMonitor={"enabled": True})["ServiceMonitor", "muster"]
    trust = monitor["spec"]["endpoints"][0]["tlsConfig"]
    secret = cluster.get("Secret", trust["ca"]["secret"]["name"], NAMESPACE)
    authority = base64.b64decode(secret["data"][trust["ca"]["secret"]["key"]]).decode()
    address = cluster.get("Service", "muster", NAMESPACE)["spec"]["clusterIP"]
    token = {"Authorization": f"Bearer {cluster.sandbox.layout.pki.admin_token()}"}
    with closing(http.client.HTTPConnection(address, 9080)) as connection:
        connection.connect()
        tls = ssl.create_default_context(cadata=authority)
        connection.sock = tls.wrap_socket(connection.sock, server_hostname=trust["serverName"])
        connection.request("GET", "/metrics", headers=token)
        assert b"muster_" in connection.getresponse().read()


def test_doctor_finds_a_firewall(cluster, installed):
    with firewall(443, 10250):
        assert installed.doctor().returncode == 0
        assert '"items"' in kubectl_muster(cluster, "jobs", "-ojson")
    # The API server would go on using its open connection.
    cluster.sandbox.restart("kube-apiserver", kill=True)
    with firewall(10250):
        assert re.search(r"failed +webhooks .*firewall", installed.doctor().stdout)


def test_helm_upgrades_under_a_running_job_and_keeps_an_edit(cluster, installed):
    wait(installed.serving)
    edit = yaml.safe_load((EXAMPLES / "queues.yaml").read_text())
    edit["partitions"][0]["queues"][0]["queues"][0]["resources"] = {"max": {GPU: 3}}
    installed.edit_queues(edit)
    running, before = start(cluster, "running", 2)
    waiting = cluster.submit(tfjob("waiting", 2, queue=QUEUE, **on_gpus("true")))
    waiting.wait("Queued", saying=QUEUE)
    old_pods = uids(installed.pods())

    helm = Helm(NAMESPACE, cluster.kubeconfig)
    flags = ("--reuse-values", "--wait", "--timeout=15m")
    # The node has one core, and for a while a third pod.
    small = {"resources": {"requests": {"cpu": "50m"}}}
    helm("upgrade", "muster", CHART, *flags, **small, scheduler=small)
    wait(lambda: old_pods.keys().isdisjoint(uids(installed.pods())) and installed.serving())
    assert (uids(running.pods(phase="Running")), waiting.pods()) == (before, [])
    assert installed.queue_files() == {"queues.yaml": edit}
    running.delete()
    waiting.wait("Succeeded", seconds=PATIENCE_SECONDS)


class TestLikeTheStandIns(KubeletCases):
    """The default suite runs the same cases on the sandbox's kubelets."""
