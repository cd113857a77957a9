"""`muster doctor` on a sound installation, and on each kind of broken one."""

import json
import socket
from contextlib import contextmanager

import pytest
import yaml

from harness import GPU, eventually, pod, run_muster
from sandbox import components
from sandbox.processes import Daemon, reserve_port


def examine(cluster, *flags):
    """Its exit status, and the messages of all that is not ok, by check."""
    result = run_muster("doctor", "--kubeconfig", cluster.kubeconfig, "-o", "json", *flags)
    findings = {}
    for each in json.loads(result.stdout):
        if each["verdict"] != "ok":
            findings[each["check"]] = findings.get(each["check"], "") + each["message"] + "\n"
    assert cluster.list("Pod", "muster-system") == []
    return result.returncode, findings


@contextmanager
def scheduler_with(sandbox, directory, **extender):
    """A further kube-scheduler, named `odd`, whose extender differs from the shipped one."""
    command = components.command("kube-scheduler", sandbox.layout, sandbox.settings)[:1]
    config = yaml.safe_load((sandbox.layout.state / "kube-scheduler.yaml").read_text())
    config["leaderElection"]["leaderElect"] = False
    config["profiles"][0]["schedulerName"] = "odd"
    config["extenders"][0] |= extender
    (directory / "odd.yaml").write_text(yaml.safe_dump(config))
    daemon = Daemon(directory / "odd.pid", directory / "odd.log")
    daemon.start([*command, "--secure-port=0", f"--config={directory / 'odd.yaml'}"])
    try:
        yield
    finally:
        daemon.stop(grace=0)


def test_a_sound_installation_has_no_findings(cluster, muster):
    cluster.add_node("a", gpus=2)
    muster.start()
    # A probe that kube-scheduler tries before it has seen the node proves nothing.
    cluster.run_pod(pod("first", scheduler="muster"))
    assert examine(cluster) == (0, {})


@pytest.mark.parametrize(
    ("extender", "finding"),
    [
        ({"ignorable": True}, "bound a pod that muster refuses"),
        ({"filterVerb": ""}, "does not call filter"),
    ],
)
def test_a_scheduler_that_goes_round_the_extender(cluster, muster, tmp_path, extender, finding):
    cluster.add_node("a", gpus=2)
    muster.start()
    with scheduler_with(cluster.sandbox, tmp_path, **extender):
        status, findings = examine(cluster, "--scheduler-name=odd")
    assert status == 1
    assert finding in findings["extender"]


def test_a_muster_that_is_down_or_a_scheduler_that_is_absent(cluster):
    cluster.add_node("a", gpus=2)

    def extender_finding():
        """Nothing is checked until kube-scheduler has seen the node."""
        finding = examine(cluster)[1]["extender"]
        return not finding.startswith("not checked") and finding

    assert "gets no answer from muster" in eventually(extender_finding)
    absent = examine(cluster, "--scheduler-name=none", "--probe-timeout=1s")
    assert absent == (1, {"extender": "no scheduler named none has tried a pod\n"})


def test_rights_labels_rivals_and_webhooks(cluster):
    cluster.add_node("bare", gpus=2)
    cluster.patch("Node", "bare", {"metadata": {"labels": {f"{GPU}.product": None}}})
    image = "--image=example.test/kubeflow/training-operator:v1"
    cluster.kubectl("create", "deployment", "operator", image)
    webhook = {
        "name": "stale.muster.test",
        "clientConfig": {"service": {"namespace": "muster-system", "name": "muster-gone"}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind = "ValidatingWebhookConfiguration"
    cluster.create({"kind": kind, "metadata": {"name": "stale"}, "webhooks": [webhook]})
    eventually(lambda: cluster.list("Pod"))

    status, findings = examine(cluster, "--service-account=default", "--probe-timeout=0")
    assert status == 1
    assert "the account default may not create pods/binding\n" in findings["rights"]
    assert f"node bare: it has no label {GPU}.product" in findings["gpus"]
    assert f"{cluster.namespace}/operator runs" in findings["rivals"]
    assert "muster-gone, which has no ready pod" in findings["webhooks"]


def webhook_findings(cluster):
    arguments = ("--kubeconfig", cluster.kubeconfig, "--probe-timeout=0", "-ojson")
    findings = json.loads(run_muster("doctor", *arguments).stdout)
    return [
        f"{each['verdict']}: {each['message']}" for each in findings if each["check"] == "webhooks"
    ]


def wait_webhook_finding(cluster, text):
    """The API server takes a moment to follow a configuration."""
    eventually(lambda: any(text in finding for finding in webhook_findings(cluster)), text)


def test_it_has_the_api_server_call_the_webhook(cluster, muster, admission):
    wait_webhook_finding(cluster, "warning: muster has not filled in")
    admission.start()
    calls = [f"ok: the API server calls the {sort} webhook" for sort in ("mutating", "validating")]
    eventually(lambda: webhook_findings(cluster) == calls)
    assert cluster.get("ConfigMap", "muster-mutating-probe", "muster-system") is None
    muster.stop()
    wait_webhook_finding(cluster, "failed: the API server gets no answer from https://127.0.0.1")


def test_it_tells_a_firewall_from_a_bad_certificate(cluster, muster, admission):
    pki = cluster.sandbox.layout.pki
    files = {"cert": pki.certificate("server"), "key": pki.key("server")}
    files["ca"] = pki.certificate("admin")
    flags = [f"--webhook-{name}={path}" for name, path in files.items()]
    muster.start(flags=[f"--webhook-listen=127.0.0.1:{admission.port}", *flags])
    wait_webhook_finding(cluster, "failed: the API server reaches the webhook but refuses its cert")

    # With its backlog full, a listener drops connections as a firewall does.
    muster.stop()
    address = ("127.0.0.1", admission.port)
    with socket.create_server(address, backlog=0), socket.create_connection(address):
        wait_webhook_finding(cluster, "as when a firewall is in the way")


def test_a_cluster_that_cannot_be_reached(cluster, tmp_path):
    config = json.loads(cluster.kubeconfig.read_text())
    with reserve_port() as closed:
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{closed.getsockname()[1]}"
        (tmp_path / "closed").write_text(json.dumps(config))
        result = run_muster("doctor", "--kubeconfig", tmp_path / "closed")
    assert (result.returncode, result.stdout) == (6, "")
    assert "cannot reach the API server" in result.stderr
