"""A hub and two members. The faults that take longer are in long/test_fleet.py."""

import json
import os
import subprocess

import pytest

from harness import GPU, data_path, eventually, queue_file, stays, tfjob
from harness.api import Api
from harness.devices import claim_template, claiming
from harness.fleet import FOR_THE_HUB, FleetJob
from harness.workloads import batch_job, bound, end_pods, wait_bound
from sandbox.cluster import find_muster

pytestmark = pytest.mark.xdist_group("fleet")


def test_the_guide_goes_to_the_only_member_that_fits_it(fleet):
    manifest = data_path("guides/tfjob-fleet.yaml")
    fleet.a.add_nodes(12, cpu="1500m")
    fleet.b.add_nodes(2, cpu=4)
    for cluster in (fleet.cluster, *fleet.members):
        cluster.add_namespace("demo")
    fleet.start()
    mnist = FleetJob(fleet.cluster, fleet.cluster.apply(manifest)[0].get())
    mnist.wait_on(fleet.b)
    copy = fleet.b.copy_of(mnist)
    copy.wait_pods(4)
    assert fleet.a.copy_of(mnist) is None
    assert copy.get()["spec"] == mnist.get()["spec"]
    assert fleet.cluster.list("Pod", "demo") == []
    assert fleet.cluster.kubectl("get", "tfjob", "-n", "demo").split()[1::3] == ["STATE", "Running"]

    def kubectl(*arguments):
        command = [fleet.cluster.sandbox.settings.programs["kubectl"], *arguments]
        environment = os.environ | {"KUBECONFIG": str(fleet.cluster.kubeconfig)}
        environment["PATH"] = f"{find_muster().parent}:{environment['PATH']}"
        command += ["-j", f"tfjob/{mnist.name}", "-n", "demo"]
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=False
        )
        assert (result.returncode, result.stderr) == (0, "")
        first, rest = result.stdout.split("\n", 1)
        assert first == "Run on ManagedCluster b"
        return rest

    for listing in (kubectl("muster", "pods"), kubectl("amc", "get", "pod")):
        rows = [line.split() for line in listing.splitlines()[1:]]
        assert {row[0]: row[-1] for row in rows} == copy.placement()
    for plugin in ("muster", "amc"):
        assert kubectl(plugin, "logs", f"{mnist.name}-worker-1") == copy.logs("worker-1")

    api = Api(fleet.hub.port, fleet.cluster.sandbox.layout.pki.admin_token())
    assert api.get("session")["hub"]
    assert api.get(f"fleet/jobs/demo/tfjob/{mnist.name}/pods")["total"] == 4
    listed = api.get("fleet/jobs?cluster=b")
    assert [(item["name"], item["state"]) for item in listed["items"]] == [(mnist.name, "Running")]

    def figures():
        members = api.get("fleet/members")["items"]
        return [(m["nodes"], m["jobs"], m["used"].get("cpu")) for m in members]

    eventually(lambda: figures() == [(12, 0, None), (2, 1, 8)])
    assert 'muster_fleet_jobs{state="Running"} 1' in fleet.hub.get("/metrics").text
    assert fleet.cli("jobs", "-A").stdout.splitlines()[1].split()[2] == "b"
    copy.end_pods()
    mnist.wait("Succeeded")


def test_a_job_starts_unprompted_once_its_namespace_and_quota_are_there(fleet):
    fleet.a.add_nodes(1, gpus=8)
    fleet.b.add_nodes(1, gpus=1)
    fleet.a.muster.start(queue_file(team={"resources": {"max": {GPU: 2}}}))
    namespace = fleet.cluster.add_namespace(f"{fleet.cluster.namespace}-late")
    fleet.cluster.namespace = namespace
    fleet.cluster.add_quota("cap", {"pods": "3"})
    fleet.start()
    train = fleet.submit(tfjob("train", 4, gpus=1, queue="root.team"))
    assert train.wait_pending("hub's ResourceQuota cap", "pods to 3")["reason"] == "HubQuota"

    fleet.cluster.patch("ResourceQuota", "cap", {"spec": {"hard": {"pods": "4"}}})
    missing = [f"[{name}] It has no namespace {namespace}." for name in "ab"]
    assert train.wait_pending(*missing)["reason"] == "MissingNamespace"

    for member in fleet.members:
        member.namespace = member.add_namespace(namespace)
    fleet.a.add_quota("local", {"pods": "1"})
    assert train.wait_pending("root.team", "[b] ")["reason"] == "NoMemberFits"
    fleet.a.muster.write_queues(queue_file(team={"resources": {"max": {GPU: 8}}}))
    train.wait_pending("[a] ResourceQuota local")
    fleet.a.delete("ResourceQuota", "local")
    train.wait_on(fleet.a)

    late = fleet.submit(tfjob("late", queue="root.team"))
    late.wait_pending("with 4 in use across the fleet")
    train.patch({"spec": {"tfReplicaSpecs": {"Worker": {"replicas": 5}}}})
    assert "hub's ResourceQuota cap" in train.wait_event("EditHeld")
    fleet.a.copy_of(train).finish()
    late.wait("Running")


def test_packing_selectors_and_jobs_on_their_way(fleet):
    fleet.a.add_nodes(1, gpus=8)
    fleet.b.add_nodes(1, gpus=4)
    fleet.join(fleet.a, labels={"region": "eu"})
    fleet.start()
    # The hub waits only a moment for a member's dry run, so both are to know the shape already.
    large = fleet.submit(tfjob("large", 5, gpus=2))
    large.wait_pending("only 4 could", "only 2 could")
    large.delete()
    tight = fleet.submit(tfjob("tight", gpus=2))
    tight.wait_on(fleet.b)
    fleet.submit(tfjob("european", gpus=2), "region in (eu, uk)").wait_on(fleet.a)
    nowhere = fleet.submit(tfjob("nowhere"), "region=us")
    assert nowhere.wait_pending("[a] It does not match", "[b] ")["reason"] == "NotSelected"
    nowhere.patch({"metadata": {"annotations": {"muster/cluster-selector": "region in"}}})
    assert "is not a label selector" in nowhere.wait("Failed")["message"]
    nowhere.patch({"metadata": {"annotations": {"muster/cluster-selector": "muster/cluster=b"}}})
    nowhere.wait_on(fleet.b)

    # With no muster to make their pods, only the hub's own count keeps the fifth job back.
    for member in fleet.members:
        member.muster.stop()
    burst = [fleet.submit(tfjob(f"burst-{i}", gpus=2)) for i in range(5)]
    burst[4].wait_pending(GPU)
    eventually(lambda: all(each.member() for each in burst[:4]))
    fleet.hub.restart()
    fleet.wait_ready(*fleet.members)
    stays(lambda: burst[4].member() is None)
    assert [each.member() for each in burst] == ["b", "a", "a", "a", None]


def test_a_hung_member_and_bad_kubeconfigs_mark_only_themselves(fleet, tmp_path):
    fleet.a.add_nodes(1, gpus=1)
    fleet.b.add_nodes(1, gpus=8)
    proxy = fleet.proxy(fleet.a)
    hang = proxy.hold("watch=")
    fleet.join(fleet.a, via=proxy)

    def with_user(user):
        config = json.loads(fleet.b.sandbox.layout.kubeconfig_of("muster-hub").read_text())
        config["users"][0]["user"] = user
        return json.dumps(config)

    ran = tmp_path / "ran"
    (tmp_path / "token").write_text(fleet.b.sandbox.layout.pki.admin_token())
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch"}
    bad = {
        "broken": ("{clusters: [", "its kubeconfig cannot be used"),
        "empty": ("", "no key named kubeconfig"),
        "expired": (with_user({"token": "no-longer-valid"}), "Unauthorized"),
        "command": (with_user({"exec": plugin | {"args": [str(ran)]}}), "exec is not allowed"),
        "file": (with_user({"tokenFile": str(tmp_path / "token")}), "tokenFile is not allowed"),
        "itself": (fleet.cluster.kubeconfig.read_text(), "names the hub itself"),
    }
    for name, (kubeconfig, _) in bad.items():
        fleet.add_secret(name, kubeconfig)
    fleet.start("--member-timeout=6s", members=[fleet.b])
    fleet.submit(tfjob("first", gpus=1)).wait_on(fleet.b)
    for name, (_, cause) in bad.items():
        fleet.wait_state(name, "Unhealthy", cause)
    assert not ran.exists()
    fleet.wait_state("a", "Unhealthy", "its watches have been silent for 6s")
    describe = ("describe", "-nmuster-system", "secret/a")
    eventually(lambda: "Unhealthy: its watches" in fleet.cluster.kubectl(*describe))

    hang.lift()
    fleet.wait_ready(fleet.a)
    fleet.submit(tfjob("second", gpus=1), "muster/cluster=a").wait_on(fleet.a)


def test_a_finished_job_that_its_member_deletes_is_not_run_again(fleet):
    fleet.a.add_nodes(1)
    fleet.start(members=[fleet.a])
    brief = fleet.submit(tfjob("brief", run_policy={"ttlSecondsAfterFinished": 3600}))
    forced = fleet.submit(tfjob("forced"))
    for each in (brief, forced):
        each.wait_on(fleet.a)
    fleet.hub.kill()
    copy = fleet.a.copy_of(brief)
    copy.patch({"spec": {"runPolicy": {"ttlSecondsAfterFinished": 0}}})
    copy.finish()
    eventually(lambda: "deletionTimestamp" in copy.get()["metadata"])
    fleet.a.copy_of(forced).patch({"metadata": {"finalizers": None}})
    fleet.a.copy_of(forced).delete()

    fleet.hub.restart()
    brief.wait_on(fleet.a, "Succeeded")
    assert forced.wait("Failed")["reason"] == "TFJobCopyDeleted"
    eventually(lambda: copy.get() is None)
    stays(lambda: fleet.a.list("TFJob") == [])
    brief.patch({"spec": {"runPolicy": {"ttlSecondsAfterFinished": 0}}})
    eventually(lambda: brief.get() is None)


def test_a_members_own_job_and_pods_stay_its_own(fleet):
    fleet.a.add_nodes(1)
    own = fleet.a.submit(tfjob("train", 2))
    own.wait_pods(2)
    fleet.start(members=[fleet.a])
    namesake = fleet.submit(tfjob("train"))
    assert namesake.wait_pending("[a] It has another TFJob")["reason"] == "NameTaken"
    namesake.delete()
    sent = fleet.submit(tfjob("sent"))
    sent.wait_on(fleet.a)
    assert own.get()["metadata"]["generation"] == 1

    namespace = fleet.cluster.namespace
    token = fleet.cluster.kubectl("create", "token", "default").strip()

    def status(path, token=token):
        headers = {"X-Muster-Token": token} if token else {}
        url = f"/api/v1/fleet/jobs/{namespace}/tfjob/{path}"
        return fleet.hub.request("GET", url, headers=headers).status

    paths = ["sent/pods", "sent/pods/sent-worker-0/log"]
    assert [status(path, None) for path in paths] == [401, 401]
    assert [status(path) for path in paths] == [403, 403]
    fleet.cluster.kubectl("create", "role", "reader", "--verb=get,list", "--resource=pods,pods/log")
    account = f"--serviceaccount={namespace}:default"
    fleet.cluster.kubectl("create", "rolebinding", "reader", "--role=reader", account)
    eventually(lambda: [status(path) for path in paths] == [200, 200])
    assert status("sent/pods/train-worker-0/log?container=tensorflow") == 404
    assert status("train/pods") == 404


def test_claimed_gpus_are_placed_charged_and_shown_like_any_others(fleet):
    fleet.b.require(34, "dynamic resource allocation")
    fleet.a.add_node("plugin", gpus=1)
    fleet.b.add_node("dra", dra_gpus=6)
    for member in fleet.members:
        member.create(claim_template("one-gpu"))
    fleet.cluster.add_quota("cap", {f"requests.{GPU}": "4"})
    fleet.start()
    claimed = fleet.submit(tfjob("claimed", spec=claiming("one-gpu")))
    claimed.wait_on(fleet.b)
    fleet.submit(tfjob("served", gpus=2)).wait_on(fleet.b)
    eventually(lambda: fleet.listed()["b"]["used"].get(GPU) == 3)
    assert fleet.listed()["b"]["capacity"][GPU] == 6

    over = fleet.submit(tfjob("over", 2, spec=claiming("one-gpu")))
    over.wait_pending(f"requests.{GPU} to 4, with 3 in use across the fleet, and the job needs 2")
    twin = fleet.submit(tfjob("twin", 2, gpus=1))
    assert twin.wait_pending("with 3 in use")["reason"] == "HubQuota"
    fleet.b.copy_of(claimed).finish()
    over.wait_on(fleet.b)
    assert twin.member() is None


def test_a_batch_job_runs_on_a_member_only_if_it_is_left_to_the_hub(fleet):
    fleet.cluster.require(32, "a Job's managedBy")
    fleet.a.add_nodes(1, gpus=8)
    fleet.add_webhook(fleet.a, queue_file(team={"resources": {"max": {GPU: 3}}}))
    fleet.start(members=[fleet.a])
    local = fleet.submit(batch_job("local"))
    first = fleet.submit(batch_job("first", 2, gpus=1, spec=FOR_THE_HUB))
    fleet.wait_shown(first, "Running", fleet.a)
    pods = wait_bound(fleet.a, 2)
    eventually(lambda: first.status().get("ready") == 2)
    assert eventually(lambda: fleet.cluster.list("Pod"))[0]["metadata"]["generateName"] == "local-"
    assert (local.member(), fleet.a.copy_of(local)) == (None, None)

    listing = fleet.cli("pods", "-j", "job/first").stdout.splitlines()
    assert listing[0] == "Run on ManagedCluster a"
    assert sorted(line.split()[0] for line in listing[2:]) == pods
    log = fleet.cli("logs", pods[0], "-j", "job/first").stdout
    assert log == "Run on ManagedCluster a\n" + fleet.a.kubectl("logs", pods[0])

    # The member has room for it, and the queue has not.
    second = fleet.submit(batch_job("second", 2, gpus=1, spec=FOR_THE_HUB))
    second.wait_event("Queued", "QueueFull: [a] ")
    assert "root.team" in fleet.cli("why", "job/second").stdout
    first.patch({"spec": {"suspend": True}})
    fleet.wait_shown(second, "Running", fleet.a)
    first.patch({"spec": {"suspend": False}})
    assert fleet.wait_shown(first, "Waiting", fleet.a)["reason"] == "Dispatched"
    second.delete()
    eventually(lambda: second.get() is None and fleet.a.copy_of(second) is None)
    eventually(lambda: len(bound(fleet.a, "job-name=first")) == 2)
    end_pods(fleet.a)
    first.wait("Complete")
    assert first.status()["succeeded"] == 2
