"""A fleet under faults, and what else takes too long for the default run: `./run test fleet`."""

import json
import os
import random
import time
from collections import Counter
from contextlib import closing

import pytest
from playwright.sync_api import expect

from harness import eventually, role, run_muster, stays, tfjob
from harness import job as job_of
from harness.browser import Ui, chromium
from harness.control_plane import taken_down_afterwards
from harness.fleet import PLACEMENT, Hub
from sandbox.api import Informer
from sandbox.cluster import Sandbox
from sandbox.fleet import SECRETS, members_of
from sandbox.processes import reserve_port

CREATION = "POST .*/tfjobs$"
RECORD = "PATCH .*/tfjobs/[^/]*$"


@pytest.fixture
def made(fleet):
    """Every copy that has ever existed, as {uid: (member, name)}."""
    copies = {}

    def watch(member):
        def note(_, item):
            copies[item["metadata"]["uid"]] = (member.name, item["metadata"]["name"])

        return Informer(member.api, member.path("TFJob"), note)

    informers = [watch(member) for member in fleet.members]
    assert all(informer.synced.wait(60) for informer in informers)
    yield copies
    for informer in informers:
        informer.stop()


def test_killing_the_hub_during_100_dispatches_yields_100_copies(fleet, made):
    seed = int(os.environ.get("MUSTER_SEED", "1"))
    chance = random.Random(seed)
    for member in fleet.members:
        member.add_nodes(8, gpus=8)
    # Slow writes widen the gaps between the steps, so that kills land in them.
    proxies = [fleet.proxy(member) for member in (None, *fleet.members)]
    for proxy in proxies:
        proxy.delay("(POST|PATCH) .*/tfjobs", 0.05)
    for member, proxy in zip(fleet.members, proxies[1:], strict=True):
        fleet.join(member, via=proxy)
    fleet.start(via=proxies[0])

    def writes():
        return sum(len(proxy.seen("(POST|PATCH) .*/tfjobs")) for proxy in proxies)

    def half_done():
        annotations = (
            job["metadata"].get("annotations", {}) for job in fleet.cluster.list("TFJob")
        )
        return sum('"copy"' not in each.get("muster/dispatch", '"copy"') for each in annotations)

    jobs, cut_short = [], 0
    for _ in range(25):
        target = writes() + chance.randint(1, 12)
        jobs += [
            fleet.submit(tfjob(f"job-{len(jobs) + i}", gpus=1, run_seconds=1)) for i in range(4)
        ]
        eventually(lambda target=target: writes() >= target, "the hub to write")
        time.sleep(chance.uniform(0, 0.08))
        fleet.hub.kill()
        cut_short += half_done()
        fleet.hub.restart(wait=False)
    for job in jobs:
        job.wait("Succeeded", seconds=300)

    print(f"\nseed {seed}: 25 kills, {cut_short} half-made dispatches seen, {len(made)} copies")
    assert cut_short > 0
    assert Counter(made.values()) == Counter((job.member(), job.name) for job in jobs)
    assert len(made) == 100


@pytest.mark.parametrize("step", ["record", "creation", "creation's reply", "second record"])
def test_the_hub_is_killed_at_each_step(fleet, made, step):
    for member in fleet.members:
        member.add_nodes(1)
    to_hub, to_a = fleet.proxy(), fleet.proxy(fleet.a)
    fleet.join(fleet.a, via=to_a)
    fleet.start(via=to_hub)
    if step == "creation's reply":
        to_a.lose_reply(CREATION, times=1)
    rule = {
        "record": lambda: to_hub.hold(RECORD),
        "creation": lambda: to_a.hold(CREATION),
        "creation's reply": lambda: to_hub.hold(RECORD, skip=1),
        "second record": lambda: to_hub.hold(RECORD, skip=1),
    }[step]()
    brief = fleet.submit(tfjob("brief", run_seconds=0, run_policy={"ttlSecondsAfterFinished": 0}))
    rule.wait_hits()
    fleet.hub.kill()
    assert brief.member() == (None if step == "record" else "a")
    if step in ("record", "creation"):
        assert made == {}
    else:
        # The hub has never stored that there is a copy, which now ends and is deleted.
        eventually(lambda: "deletionTimestamp" in fleet.a.copy_of(brief).get()["metadata"])
    rule.lift()
    fleet.hub.restart()
    eventually(lambda: brief.get() is None and fleet.a.copy_of(brief) is None)
    assert list(made.values()) == [("a", "brief")]


def test_waiting_jobs_go_out_by_priority_and_then_age(fleet):
    fleet.a.add_nodes(1, gpus=1)
    fleet.a.create({"kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 100})
    old, new = (fleet.submit(tfjob(name, gpus=1)) for name in ("first", "second"))
    urgent = fleet.submit(tfjob("urgent", gpus=1, spec={"priorityClassName": "urgent"}))
    fleet.start(members=[fleet.a])
    line = [urgent, old, new]
    while line:
        running = line.pop(0)
        running.wait_on(fleet.a)
        assert not any(each.member() for each in line)
        fleet.a.copy_of(running).finish()


def test_every_kind_runs_and_edits_flow_out(fleet):
    fleet.a.add_nodes(2)
    fleet.start(members=[fleet.a])
    roles = {
        "PyTorchJob": ["Master"],
        "JAXJob": ["Worker"],
        "MXJob": ["Scheduler", "Server", "Worker"],
        "XGBoostJob": ["Master"],
        "PaddleJob": ["Worker"],
        "MPIJob": ["Launcher", "Worker"],
    }
    manifests = [
        job_of(kind, kind.lower(), {r: role() for r in names}) for kind, names in roles.items()
    ]
    manifests.append(job_of("MPIJob", "ssh", {"Launcher": role(), "Worker": role()}))
    manifests[-1]["apiVersion"] = "kubeflow.org/v2beta1"
    handshake = {"suspend": True, "managedBy": "kueue.x-k8s.io/multikueue"}
    manifests.append(tfjob("tf", 2, run_policy=handshake))
    manifests[-1]["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "team"
    *others, train = map(fleet.submit, manifests)
    for each in (*others, train):
        each.wait_on(fleet.a)
    assert fleet.a.get("Secret", "ssh-ssh")
    for each in others:
        assert len(fleet.cli("pods", "-j", f"{each.kind}/{each.name}", "-oname").stdout) > 0

    copy = fleet.a.copy_of(train)
    train.patch({"spec": {"tfReplicaSpecs": {"Worker": {"replicas": 3}}}})
    copy.wait_pods(3)
    eventually(lambda: train.status()["replicaStatuses"]["Worker"].get("active") == 3)
    train.patch({"spec": {"runPolicy": {"suspend": True}}})
    train.wait_on(fleet.a, "Suspended")
    copy.wait_pods(0, phase=None)
    train.patch({"spec": {"runPolicy": {"suspend": False}}})
    train.wait_on(fleet.a)
    assert copy.get()["metadata"]["uid"] == copy.uid
    train.delete()
    eventually(lambda: train.get() is None)
    assert copy.get() is None


def test_a_job_that_is_not_admitted_in_time_is_placed_again(fleet):
    fleet.a.add_nodes(1, gpus=2)
    fleet.b.add_nodes(1, gpus=8)
    fleet.a.muster.stop()
    fleet.start("--admit-timeout=4s")
    train = fleet.submit(tfjob("train", gpus=1))
    train.wait_on(fleet.a, "Queued")
    train.wait_on(fleet.b)
    assert fleet.a.copy_of(train) is None
    assert "did not admit the job within 4s" in train.wait_event("Withdrawn")
    following = fleet.submit(tfjob("following", gpus=1))
    following.wait_on(fleet.b)
    assert (train.record()["ticket"], following.record()["ticket"]) == (2, 1)
    stays(lambda: train.state() == "Running", seconds=5)


def test_an_unreachable_members_jobs_are_left_until_it_returns_or_is_removed(fleet, made):
    fleet.a.add_nodes(1, gpus=2)
    fleet.b.add_nodes(1, gpus=8)
    proxy = fleet.proxy(fleet.a)
    fleet.join(fleet.a, via=proxy)
    fleet.start("--member-timeout=4s", "--admit-timeout=4s")
    train, doomed = (fleet.submit(tfjob(name, gpus=1)) for name in ("train", "doomed"))
    for job in (train, doomed):
        job.wait_on(fleet.a)

    proxy.down()
    train.wait("Unreachable", saying="Member a cannot be reached")
    doomed.delete()
    fleet.hub.restart()
    pods = fleet.cli("pods", "-j", "tfjob/train")
    assert "cannot reach member a" in pods.stderr
    stays(lambda: (train.member(), train.state()) == ("a", "Unreachable"), seconds=6)
    assert doomed.get()
    proxy.up()
    train.wait_on(fleet.a)
    eventually(lambda: doomed.get() is None)
    assert sorted(made.values()) == [("a", "doomed"), ("a", "train")]

    proxy.down()
    train.wait("Unreachable")
    fleet.remove(fleet.a)
    train.wait_on(fleet.b)
    fleet.join(fleet.a)
    eventually(lambda: fleet.a.copy_of(train) is None)
    assert train.member() == "b"


def test_a_member_that_hangs_later_gets_no_more_jobs(fleet):
    fleet.a.add_nodes(1, gpus=4)
    fleet.b.add_nodes(1, gpus=8)
    proxy = fleet.proxy(fleet.a)
    fleet.join(fleet.a, via=proxy)
    fleet.start("--member-timeout=10m")
    fleet.submit(tfjob("before", gpus=1)).wait_on(fleet.a)
    proxy.hold(".")
    for name in ("one", "two"):
        fleet.submit(tfjob(name, gpus=1)).wait_on(fleet.b)


def test_a_hung_watch_of_jobs_alone_is_noticed(fleet, made):
    fleet.a.add_nodes(1)
    proxy = fleet.proxy(fleet.a)
    fleet.join(fleet.a, via=proxy)
    proxy.hold("tfjobs.*watch=")
    fleet.start("--member-timeout=4s", members=[fleet.a])
    fleet.submit(tfjob("train")).wait_on(fleet.a)
    assert "its watches have been silent" in fleet.hub.log()
    assert len(made) == 1


@pytest.mark.parametrize("way", ["deleting", "unlabelling"])
def test_removing_a_healthy_member_stops_its_jobs_before_they_move(fleet, way):
    fleet.a.add_nodes(1, gpus=2)
    fleet.b.add_nodes(1, gpus=8)
    fleet.start()
    done, train = (fleet.submit(tfjob(name, gpus=1)) for name in ("done", "train"))
    for job in (done, train):
        job.wait_on(fleet.a)
    fleet.a.copy_of(done).finish()
    fleet.edit_secret("a", {"metadata": {"annotations": {"muster/unschedulable": "true"}}})
    fleet.wait_state("a", "Cordoned")
    fleet.submit(tfjob("later", gpus=1)).wait_on(fleet.b)

    fleet.a.patch("Pod", "train-worker-0", {"metadata": {"finalizers": ["example.test/slow"]}})
    fleet.a.script_pod("train-worker-0", stop_seconds=3600)
    fleet.hub.kill()
    if way == "deleting":
        fleet.cluster.api.delete(f"{SECRETS}/a")
    else:
        fleet.edit_secret("a", {"metadata": {"labels": {"muster/fleet-member": None}}})
    fleet.hub.restart()
    eventually(lambda: fleet.a.copy_of(train) is None)
    stays(lambda: train.member() == "a" and fleet.b.copy_of(train) is None, seconds=2)
    fleet.a.patch("Pod", "train-worker-0", {"metadata": {"finalizers": None}})
    fleet.a.delete("Pod", "train-worker-0", gracePeriodSeconds=0)
    train.wait_on(fleet.b)
    eventually(lambda: list(fleet.listed()) == ["b"])
    assert (done.member(), done.state()) == ("a", "Succeeded")
    assert "finalizers" not in fleet.a.copy_of(done).get()["metadata"]


def test_a_job_that_is_replaced_keeps_its_copy(fleet, made):
    for member in fleet.members:
        member.add_nodes(1)
    fleet.start()
    train = fleet.submit(tfjob("train"))
    train.wait_on(fleet.a)
    for hub_runs in (True, False):
        if not hub_runs:
            fleet.hub.kill()
        fleet.cluster.kubectl("replace", "-f-", stdin=json.dumps(tfjob("train")))
        if not hub_runs:
            assert train.member() is None
            fleet.hub.restart()
        train.wait_on(fleet.a)
    fleet.a.copy_of(train).patch({"metadata": {"annotations": None}})
    eventually(
        lambda: "muster/origin" in fleet.a.copy_of(train).get()["metadata"].get("annotations", {})
    )
    train.patch({"metadata": {"annotations": {PLACEMENT: "b"}}})
    train.wait_on(fleet.a)
    assert len(made) == 1

    train.patch({"metadata": {"finalizers": None}})
    eventually(lambda: train.get()["metadata"].get("finalizers"))
    fleet.hub.kill()
    train.patch({"metadata": {"finalizers": None}})
    train.delete()
    fleet.hub.restart()
    eventually(lambda: fleet.a.copy_of(train) is None)


def test_a_namesake_that_comes_at_the_last_moment_is_not_overwritten(fleet):
    fleet.a.add_nodes(1, gpus=1)
    fleet.b.add_nodes(1, gpus=8)
    proxy = fleet.proxy(fleet.a)
    fleet.join(fleet.a, via=proxy)
    fleet.start()
    creation = proxy.hold(CREATION)
    train = fleet.submit(tfjob("train", gpus=1))
    creation.wait_hits()
    own = fleet.a.submit(tfjob("train", 2))
    creation.lift()
    train.wait_on(fleet.b)
    train.delete()
    eventually(lambda: train.get() is None)
    own.wait_pods(2)
    assert own.get()["metadata"]["generation"] == 1


def test_a_missing_crd_and_a_refusal_are_reasons_that_pass(fleet):
    fleet.a.add_nodes(1)
    fleet.b.add_nodes(1)
    crd = "customresourcedefinition/tfjobs.kubeflow.org"
    saved = json.loads(fleet.a.kubectl("get", crd, "-ojson"))
    fleet.a.kubectl("delete", crd)
    try:
        fleet.b.add_quota("none", {"count/tfjobs.kubeflow.org": "0"})
        fleet.start()
        train = fleet.submit(tfjob("train"))
        eventually(lambda: "[b] It refused the job" in str(train.condition("Queued")))
        assert "[a] It has no CRD for TFJob" in train.condition("Queued")["message"]
    finally:
        manifest = {key: saved[key] for key in ("apiVersion", "kind", "spec")}
        manifest["metadata"] = {"name": saved["metadata"]["name"]}
        fleet.a.kubectl("create", "-f-", stdin=json.dumps(manifest))
    train.wait_on(fleet.a)


def test_a_kubeconfig_may_be_renewed_but_not_turned_to_another_cluster(fleet, made):
    fleet.a.add_nodes(1)
    fleet.start(members=[fleet.a])
    train = fleet.submit(tfjob("train"))
    train.wait_on(fleet.a)
    of_a, of_b = (m.sandbox.layout.kubeconfig_of("muster-hub").read_text() for m in fleet.members)
    fleet.add_secret("twin", of_a)
    fleet.wait_state("twin", "Unhealthy", "the same cluster as member a")
    fleet.cluster.api.delete(f"{SECRETS}/twin")
    fleet.edit_secret("a", {"stringData": {"kubeconfig": of_b}})
    train.wait("Unreachable", saying="another cluster")
    fleet.edit_secret("a", {"stringData": {"kubeconfig": "\ufeff" + of_a.replace("\n", "\r\n")}})
    train.wait_on(fleet.a)
    assert len(made) == 1


def test_fit_counts_a_members_defaults_and_its_own_jobs_quota(fleet):
    fleet.a.add_nodes(1, cpu=4)
    fleet.b.add_nodes(1, cpu=16)
    limit = {"type": "Container", "defaultRequest": {"cpu": "3"}}
    fleet.a.create({"kind": "LimitRange", "metadata": {"name": "d"}, "spec": {"limits": [limit]}})
    queues = {"name": "root", "submitacl": "*"}
    queues["queues"] = [{"name": "team", "resources": {"max": {"vcore": 4}}}]
    fleet.b.muster.start({"partitions": [{"name": "default", "queues": [queues]}]})
    fleet.start()
    fleet.submit(tfjob("defaults", 2, queue="root.team")).wait_on(fleet.b)
    own = fleet.b.submit(tfjob("own", cpu=3, queue="root.team"))
    own.wait("Running")
    train = fleet.submit(tfjob("train", cpu=2, queue="root.team"), "muster/cluster=b")
    train.wait_pending("root.team", "3 in use")
    own.patch({"spec": {"runPolicy": {"suspend": True}}})
    train.wait_on(fleet.b)
    own.patch({"spec": {"runPolicy": {"suspend": False}}})
    own.wait("Queued")
    fleet.b.copy_of(train).finish()
    own.wait("Running")
    fleet.submit(tfjob("last", cpu=2, queue="root.team"), "muster/cluster=b").wait_pending(
        "3 in use"
    )


def test_small_jobs_do_not_pass_a_large_one_for_ever(fleet):
    fleet.a.add_nodes(1, gpus=2)
    fleet.start("--reserve-after=1ms", members=[fleet.a])
    running = fleet.submit(tfjob("running", gpus=1))
    running.wait_on(fleet.a)
    large = fleet.submit(tfjob("large", 2, gpus=1))
    small = fleet.submit(tfjob("small", gpus=1))
    small.wait_pending("kept for TFJob", "large")
    fleet.a.copy_of(running).finish()
    large.wait_on(fleet.a)
    assert small.member() is None


@pytest.mark.parametrize("flags", [["--leader-elect", "--lease-duration=6s"], []])
def test_two_hubs_make_no_second_copy(fleet, made, tmp_path, flags):
    for member in fleet.members:
        member.add_nodes(1)
    fleet.start(*flags)
    (tmp_path / "second").mkdir()
    with closing(reserve_port()) as holder:
        second = Hub(fleet.cluster.sandbox, tmp_path / "second", (holder.getsockname()[1], 0))
        try:
            second.start(*flags, wait=not flags)
            jobs = [fleet.submit(tfjob(f"early-{i}")) for i in range(10)]
            jobs[-1].wait("Running")
            assert second.ready() == (not flags)
            fleet.hub.kill()
            jobs += [fleet.submit(tfjob(f"late-{i}")) for i in range(3)]
            for job in jobs:
                job.wait("Running")
        finally:
            second.stop()
            second.check_log()
    assert len(made) == len(jobs)


def test_a_job_goes_out_past_2000_that_wait(fleet):
    fleet.a.add_nodes(100, gpus=1)
    fleet.b.add_nodes(100, gpus=1)
    for i in range(2000):
        last = fleet.submit(tfjob(f"large-{i}", 1 + i % 50, gpus=2))
    fleet.start()
    eventually(lambda: last.condition("Queued"), seconds=600)
    started = time.monotonic()
    small = fleet.submit(tfjob("small", gpus=1))
    eventually(small.member)
    print(f"\nplaced after {time.monotonic() - started:.1f} s")
    small.wait("Running")


def test_the_hubs_page_lists_members_and_jobs(fleet):
    fleet.a.add_nodes(1, gpus=4)
    fleet.add_secret("broken", "<b>not</b>: [")
    fleet.start()
    fleet.submit(tfjob("train", 2, gpus=1)).wait_on(fleet.a)
    fleet.submit(tfjob("large", gpus=8)).wait_pending("[a]", "[broken]")
    with chromium() as browser:
        ui = Ui(browser.new_page(), fleet.cluster.sandbox)
        ui.open()
        expect(ui.card("Members")).to_contain_text("2 of 4")
        expect(ui.card("Members")).to_contain_text("its kubeconfig cannot be used")
        expect(ui.card("Jobs")).to_contain_text("[broken] It is unhealthy")
        ui.card("Members").get_by_role("link", name="a", exact=True).click()
        expect(ui.card("Jobs")).not_to_contain_text("large")
        expect(ui.card("Jobs")).to_contain_text("Running")
        assert ui.faults == []


def test_the_sandbox_starts_a_fleet(tmp_path):
    def sandbox(*arguments):
        return run_muster("sandbox", *arguments, "--dir", tmp_path, seconds=600)

    assert "from 1 to 8" in sandbox("up", "--fleet=0").stderr
    with taken_down_afterwards(tmp_path):
        assert "member-2" in sandbox("up", "--fleet=2", "--nodes=gpu=1").stdout
        hub = Sandbox(tmp_path)
        for name in ("one", "two"):
            hub.kubectl("create", "-f-", stdin=json.dumps(tfjob(name, gpus=8)))
        eventually(lambda: hub.kubectl("get", "tfjobs").count("Running") == 2)
        assert ["Running" in m.kubectl("get", "tfjobs") for m in members_of(hub)] == [True, True]
        assert sandbox("status").returncode == 0
        assert sandbox("down").returncode == 0
        assert [each.running() for each in (hub, *members_of(hub))] == [[], [], []]


def test_a_job_waits_at_the_hub_for_jobs_on_other_members(fleet):
    fleet.a.add_nodes(1, gpus=2)
    fleet.b.add_nodes(1, gpus=2)
    fleet.start()
    manifest = tfjob("last", gpus=1)
    manifest["metadata"]["annotations"] = {"muster/after": "TFJob/one,TFJob/two"}
    last = fleet.submit(manifest, "muster/cluster=b")
    last.wait_pending("tfjob/one, which is missing")
    one, two = (fleet.submit(tfjob(name, gpus=1), "muster/cluster=a") for name in ("one", "two"))
    for earlier in (one, two):
        earlier.wait_on(fleet.a)

    fleet.a.copy_of(one).end_pods()
    eventually(lambda: "muster/dispatch" in last.get()["metadata"]["annotations"])
    fleet.cluster.delete("TFJob", "one")
    eventually(lambda: len(fleet.cluster.list("TFJob")) == 2)
    fleet.hub.restart()
    last.wait_pending("tfjob/two, which has not succeeded yet")
    fleet.a.copy_of(two).end_pods()
    last.wait_on(fleet.b)
