"""Two replicas with a Lease, and the extender over mutual TLS."""

import http.client
import json
import os
import re
import signal
import ssl
from contextlib import ExitStack, closing

import pytest
import yaml

from harness import CREATIONS, eventually, pod, tfjob
from harness.muster import Muster
from sandbox.layout import DEPLOY
from sandbox.pki import Pki
from sandbox.processes import Daemon, reserve_port

LEASE = ("Lease", "muster-controller", "muster-system")
WRITES = r"^(POST|PUT|PATCH|DELETE) "


@pytest.fixture
def other(cluster, muster, tmp_path):
    """A replica that kube-scheduler does not call."""
    (tmp_path / "other").mkdir()
    with reserve_port() as port, reserve_port() as extender_port, ExitStack() as afterwards:
        ports = port.getsockname()[1], extender_port.getsockname()[1]
        replica = Muster(cluster.sandbox, tmp_path / "other", ports)
        afterwards.callback(replica.check_log)
        afterwards.callback(replica.stop)
        afterwards.callback(muster.stop)
        yield replica


def campaign(replica, *flags, seconds=600, **options):
    address = f"--advertise=127.0.0.1:{replica.extender_port}"
    lease = ["--leader-elect", f"--lease-duration={seconds}s", address]
    replica.start(flags=[*lease, *flags], **options)


def leads(replica):
    return "leading as" in replica.log()


def test_a_standby_relays_calls_and_takes_over_on_sigterm(cluster, muster, other, proxy):
    cluster.add_node("a", gpus=4)
    campaign(other)
    campaign(muster, via=proxy)
    first = cluster.submit(tfjob("first", 2, gpus=2))
    before = {member["metadata"]["uid"] for member in first.wait_pods(2)}
    second = cluster.submit(tfjob("second", 2, gpus=2))
    second.wait("Queued")
    assert (leads(muster), proxy.seen(WRITES)) == (False, [])

    other.stop()
    eventually(lambda: leads(muster))
    muster.wait_ready()
    assert ({member["metadata"]["uid"] for member in first.pods()}, second.pods()) == (before, [])
    first.finish()
    second.wait("Running")
    assert cluster.get(*LEASE)["spec"]["leaseTransitions"] == 1


def test_replicas_relay_with_keys_of_their_own_that_outlive_a_deletion(cluster, muster, other):
    cluster.add_node("a")
    secret = ("Secret", "muster-extender", "muster-system")
    with reserve_port() as leaders, reserve_port() as standbys:
        for replica, holder in ((other, leaders), (muster, standbys)):
            campaign(replica, "--relay-tls", f"--advertise=127.0.0.1:{holder.getsockname()[1]}")
        cluster.submit(tfjob("first", 2)).wait("Running")

        keys = cluster.get(*secret)["data"]
        cluster.delete(*secret)
        assert eventually(lambda: cluster.get(*secret))["data"]["ca.crt"] != keys["ca.crt"]
        cluster.submit(tfjob("second", 2)).wait("Running")
        assert not leads(muster)

        stranger = ssl.create_default_context()
        stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
        assert status_of_a_call(leaders.getsockname()[1], stranger) is None


def test_a_stalled_leader_writes_nothing_once_it_is_replaced(cluster, muster, other, proxy):
    cluster.add_node("a")
    campaign(other, seconds=10, via=proxy)
    campaign(muster)
    status = other.expect_exit()
    os.kill(other.pid(), signal.SIGSTOP)
    try:
        cluster.submit(tfjob("j", 2)).wait("Running")
    finally:
        os.kill(other.pid(), signal.SIGCONT)
    assert status() == 1
    assert "lost the Lease" in other.log()
    writes = [r.line for r in proxy.seen(WRITES) if "/leases" not in r.line]
    # It may have created the checkpoint of usage before it stalled.
    assert [line for line in writes if not re.match(r"POST \S+/configmaps", line)] == []


def test_a_leader_that_cannot_renew_exits(cluster, other, proxy):
    campaign(other, seconds=3, via=proxy, wait=False)
    status = other.expect_exit()
    eventually(lambda: leads(other))
    proxy.fail("PATCH .*/leases/")
    assert status() == 1
    assert "could not be renewed" in other.log()


def test_a_launch_cut_short_by_sigterm_is_completed(cluster, muster, other, proxy, watcher):
    cluster.add_node("a")
    proxy.hold(CREATIONS, body='"j-worker-2"')
    campaign(other, via=proxy)
    campaign(muster)
    job = cluster.submit(tfjob("j", 3))
    job.wait_pods(2, "Pending")
    other.stop()
    job.wait_pods(3)
    assert len(watcher.pods_ever(job)) == 3


def tls_flags(pki, client_name="admin"):
    return [
        f"--extender-cert={pki.certificate('server')}",
        f"--extender-key={pki.key('server')}",
        f"--extender-client-ca={pki.certificate('ca')}",
        f"--extender-client-name={client_name}",
    ]


def status_over_tls(replica, trusted, client=None):
    context = ssl.create_default_context(cafile=trusted.certificate("ca"))
    if client:
        context.load_cert_chain(client.certificate("admin"), client.key("admin"))
    return status_of_a_call(replica.extender_port, context)


def status_of_a_call(port, context):
    """Of an empty filter call, so 400 once it has been let in. None if TLS has refused it."""
    connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)
    with closing(connection):
        try:
            connection.request("POST", "/filter", "{}")
            return connection.getresponse().status
        except (ssl.SSLError, ConnectionError):
            return None


def new_pki(directory):
    pki = Pki(directory)
    pki.create()
    return pki


def test_only_the_named_client_of_the_ca_gets_in(cluster, other, tmp_path):
    ours, theirs = new_pki(tmp_path / "ours"), new_pki(tmp_path / "theirs")
    other.start(flags=tls_flags(ours, "somebody-else"))
    assert status_over_tls(other, ours, ours) == 403
    other.start(flags=tls_flags(ours))
    assert status_over_tls(other, ours, ours) == 400
    assert status_over_tls(other, ours, theirs) is None
    assert status_over_tls(other, ours) is None

    for name in ("ca.crt", "server.crt", "server.key"):
        (ours.directory / name).write_bytes((theirs.directory / name).read_bytes())
    eventually(lambda: status_over_tls(other, theirs, theirs) == 400)
    assert status_over_tls(other, theirs, ours) is None


@pytest.fixture
def tls_scheduler(cluster, muster, tmp_path):
    """A kube-scheduler for pods that name "tls", which calls `muster` over mutual TLS."""
    layout = cluster.sandbox.layout
    config = yaml.safe_load((DEPLOY / "kube-scheduler.yaml").read_text())
    config["clientConnection"]["kubeconfig"] = str(layout.kubeconfig_of("muster-scheduler"))
    config["leaderElection"] = {"leaderElect": False}
    config["profiles"][0]["schedulerName"] = "tls"
    config["extenders"][0] |= {
        "urlPrefix": f"https://127.0.0.1:{muster.extender_port}",
        "enableHTTPS": True,
        "tlsConfig": {
            "caFile": str(layout.pki.certificate("ca")),
            "certFile": str(layout.pki.certificate("admin")),
            "keyFile": str(layout.pki.key("admin")),
        },
    }
    (tmp_path / "scheduler.json").write_text(json.dumps(config))
    program = cluster.sandbox.settings.programs["kube-scheduler"]
    daemon = Daemon(tmp_path / "scheduler.pid", tmp_path / "scheduler.log")
    daemon.start([program, f"--config={tmp_path / 'scheduler.json'}", "--secure-port=0"])
    yield
    daemon.stop(grace=0)


@pytest.mark.usefixtures("tls_scheduler")
def test_kube_scheduler_reaches_the_leader_over_mutual_tls(cluster, muster, other):
    cluster.add_node("a")
    flags = tls_flags(cluster.sandbox.layout.pki)
    campaign(other, *flags)
    campaign(muster, *flags)
    bound = cluster.run_pod(pod("p", scheduler="tls"))
    assert bound["metadata"]["annotations"]["muster/bound"] == "true"
    assert not leads(muster)
