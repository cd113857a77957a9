"""A kill -9 of muster changes no job's outcome, place in line, queue or bill."""

import json
import time
from contextlib import ExitStack
from itertools import pairwise

import pytest

from harness import GPU, eventually, job, pod, queue_file, role, stays, tfjob
from harness.disruptions import (
    OWED,
    age,
    annotated,
    catch_up,
    complete,
    job_records,
    members,
    runs_on,
    wait_members,
)
from harness.workloads import batch_job, live_pods, used, wait_bound
from sandbox.api import Informer

KUEUE = "kueue.x-k8s.io/"
POD_WATCH = r"GET /api/v1/pods\?.*watch="
IMPATIENT_MUSTER = ["--replace-timeout=1s"]
# Kubernetes' times are in whole seconds.
ROUNDING_SECONDS = 1.5


@pytest.fixture(params=["TFJob", "Job"])
def kind(request):
    return request.param


@pytest.fixture
def daemon(request, muster, kind):
    """What starts muster for that kind: a batch Job needs the webhook."""
    return request.getfixturevalue("admission") if kind == "Job" else muster


def restart(muster, daemon):
    muster.restart()
    if daemon is not muster:
        eventually(daemon.answers, "the API server to call the webhook")


def manifest_of(kind, name, pods, **options):
    return {"TFJob": tfjob, "Job": batch_job}[kind](name, pods, queue="root.team", **options)


@pytest.mark.parametrize("is_down", [False, True], ids=["up", "down"])
def test_a_job_that_has_grown_past_the_cluster_runs_on(cluster, muster, daemon, kind, is_down):
    cluster.add_node("first", gpus=2)
    daemon.start(queue_file(team={}), IMPATIENT_MUSTER)
    manifest = manifest_of(kind, "a", 2, gpus=1)
    growth = {"tfReplicaSpecs": {"Worker": {"replicas": 4}}}
    if kind == "Job":
        manifest["spec"]["completions"], growth = 4, {"parallelism": 4}
    grown = cluster.submit(manifest)
    before = wait_members(grown, 2)
    catch_up(cluster)
    if is_down:
        muster.kill()
    grown.patch({"spec": growth})
    if not is_down:
        catch_up(cluster)
    muster.restart()
    runs_on(grown, before, seconds=3)

    cluster.add_node("second", gpus=2)
    assert wait_members(grown, 4).items() >= before.items()


def test_a_member_that_succeeded_stays_done_without_its_pod(cluster, muster, watcher):
    cluster.add_node("node", gpus=3)
    muster.start(flags=IMPATIENT_MUSTER)
    gang = cluster.submit(job("JAXJob", "a", {"Worker": role(3, gpus=1)}))
    wait_members(gang, 3)
    cluster.script_pod("a-worker-1", exit_code=0)
    others = wait_members(gang, 2)
    eventually(lambda: gang.status().get("replicaStatuses", {}).get("Worker", {}).get("succeeded"))
    cluster.delete("Pod", "a-worker-1")
    catch_up(cluster)
    muster.restart()
    runs_on(gang, others, seconds=2)
    gang.finish()
    assert len(watcher.pods_ever(gang)) == 3
    assert gang.status()["replicaStatuses"]["Worker"]["succeeded"] == 3


def test_an_invalid_edit_stays_ignored(cluster, muster):
    cluster.add_node("node", gpus=2)
    muster.start(queue_file(team={}))
    edited = cluster.submit(tfjob("a", 2, gpus=1, queue="root.team"))
    before = wait_members(edited, 2)
    edited.wait("Running")
    edited.patch({"spec": {"tfReplicaSpecs": {"Worker": {"replicas": -1}}}})
    eventually(lambda: [e for e in edited.events() if "The edit is ignored" in e["message"]])
    catch_up(cluster)
    muster.restart()
    runs_on(edited, before)
    assert used(muster, "root.team", GPU) == 2
    edited.finish()
    eventually(lambda: used(muster, "root.team", GPU) == 0)


def test_a_member_is_replaced_after_an_invalid_edit_while_muster_was_down(
    cluster, muster, daemon, kind
):
    cluster.add_node("node", gpus=2)
    daemon.start(queue_file(team={}))
    edited = cluster.submit(manifest_of(kind, "a", 2, gpus=1))
    before = wait_members(edited, 2)
    eventually(lambda: "lastValid" in str(edited.get()["metadata"].get("annotations")))
    muster.kill()
    edited.patch({"metadata": {"annotations": {"muster/expected-runtime": "soon"}}})
    restart(muster, daemon)
    name, uid = before.popitem()
    cluster.delete("Pod", name)
    wait_members(edited, 2, without=[uid])


def test_a_resumed_job_stays_behind_those_that_were_waiting(cluster, muster, admission):
    cluster.add_node("node", gpus=1)
    admission.start(queue_file(team={}))
    paused = cluster.submit(batch_job("paused", gpus=1))
    wait_members(paused, 1)
    paused.patch({"spec": {"suspend": True}})
    line = [cluster.submit(tfjob(name, gpus=1, queue="root.team")) for name in "abcd"]
    line[0].wait("Running")
    for each in line[1:]:
        each.wait("Queued")
    paused.patch({"spec": {"suspend": False}})
    eventually(lambda: paused.get()["spec"]["suspend"], "muster to hold the resumed Job")
    catch_up(cluster)
    muster.restart()

    for each in line:
        eventually(lambda each=each: members(each) or members(paused))
        assert not members(paused), f"the resumed Job went before {each}"
        each.finish()
    wait_members(paused, 1)


def add_pod_group(cluster, labels):
    labels = labels | {f"{KUEUE}pod-group-name": "pair"}
    size = {f"{KUEUE}pod-group-total-count": "2"}
    pods = (pod(name, scheduler="muster", gpus=1, labels=labels) for name in ("left", "right"))
    return [cluster.create(annotated(each, size)) for each in pods]


def test_a_pod_groups_run_time_counts_from_its_admission(cluster, muster, admission):
    protected_seconds = 5
    team = {"properties": {"preemption.min-runtime": f"{protected_seconds}s"}}
    # Behind the webhook's gate its pods earn no back-off from kube-scheduler, and so bind at once.
    admission.start(queue_file(owner=OWED, team=team))
    created = add_pod_group(cluster, {"muster/queue": "root.team"})[-1]["metadata"]
    eventually(lambda: age(created["creationTimestamp"]) > protected_seconds)
    not_yet_admitted = time.monotonic()
    cluster.add_node("node", gpus=2)
    wait_bound(cluster, 2)
    catch_up(cluster)
    restart(muster, admission)
    claimant = cluster.submit(tfjob("claimant", gpus=1, queue="root.owner"))
    eventually(lambda: len(live_pods(cluster, f"{KUEUE}pod-group-name=pair")) < 2)
    assert time.monotonic() - not_yet_admitted > protected_seconds - 1
    claimant.wait("Running")


def test_a_pod_group_stays_in_the_queue_that_admitted_it(cluster, muster):
    def placing_in(queue):
        file = queue_file(team={}, old={}, new={})
        rules = [{"name": "provided"}, {"name": "fixed", "value": queue}]
        file["partitions"][0]["placementrules"] = rules
        return file

    cluster.add_node("node", gpus=2)
    muster.start(placing_in("root.old"))
    add_pod_group(cluster, {})
    wait_bound(cluster, 2)
    catch_up(cluster)
    assert used(muster, "root.old", GPU) == 2
    muster.kill()
    muster.write_queues(placing_in("root.new"))
    muster.restart()
    assert (used(muster, "root.old", GPU), used(muster, "root.new", GPU)) == (2, 0)


class Holder:
    """A job that holds 8 GPUs for a few seconds, and the bounds of its true bill."""

    def __init__(self, cluster, kind):
        self._cluster = cluster
        self._submitted = time.monotonic()
        self.job = cluster.submit(manifest_of(kind, "a", 1, gpus=8))
        self._members = wait_members(self.job, 1)
        self._running = time.monotonic()
        runs_on(self.job, self._members, seconds=4)

    def end(self):
        (name,) = self._members
        self._least = time.monotonic() - self._running - ROUNDING_SECONDS
        self._cluster.script_pod(name, exit_code=0)
        self._cluster.wait_pod(name, "Succeeded")
        self._most = time.monotonic() - self._submitted + ROUNDING_SECONDS

    def check_billed_once(self, muster):
        eventually(lambda: job_records(muster, self.job), "the job's record")
        catch_up(self._cluster)
        muster.restart()
        eventually(lambda: used(muster, "root.team", GPU) == 0)
        stays(lambda: len(job_records(muster, self.job)) == 1, "the job has one record")
        (entry,) = job_records(muster, self.job)
        assert entry["outcome"] == "Succeeded"
        assert self._least <= entry["gpuSeconds"] / 8 <= self._most


def test_gpu_seconds_cover_the_time_before_a_restart(cluster, muster, daemon, kind):
    cluster.add_node("node", gpus=8)
    daemon.start(queue_file(team={}))
    holder = Holder(cluster, kind)
    restart(muster, daemon)
    holder.end()
    holder.check_billed_once(muster)


def test_a_job_that_ends_while_muster_is_down_is_billed_to_its_end(cluster, muster, daemon, kind):
    cluster.add_node("node", gpus=8)
    daemon.start(queue_file(team={}))
    holder = Holder(cluster, kind)
    muster.kill()
    holder.end()
    # Long enough that a bill up to muster's return would be out of bounds.
    stays(lambda: not members(holder.job), seconds=2 * ROUNDING_SECONDS)
    restart(muster, daemon)
    holder.check_billed_once(muster)


@pytest.mark.parametrize("when", ["down", "loading", "up"])
def test_a_job_whose_pods_were_being_stopped_is_queued_again(cluster, muster, api, proxy, when):
    """`when` is what muster is as the pods go."""
    cluster.add_node("node", gpus=2)
    muster.start(queue_file(owner=OWED, team={}), via=proxy)
    slow = {"stop_seconds": 3600, "spec": {"terminationGracePeriodSeconds": 3600}}
    victim = cluster.submit(tfjob("victim", 2, gpus=1, queue="root.team", **slow))
    before = wait_members(victim, 2)
    claimant = cluster.submit(tfjob("claimant", gpus=1, queue="root.owner"))
    eventually(lambda: not members(victim), "the victim's pods to be told to stop")
    muster.kill()
    if when == "loading":
        # It has listed the pods, and not yet their job.
        jobs, watches = proxy.hold("GET .*/tfjobs"), len(proxy.seen(POD_WATCH))
        muster.restart(wait=False)
        eventually(lambda: len(proxy.seen(POD_WATCH)) > watches)
    elif when == "up":
        muster.restart()
    for name in before:
        cluster.script_pod(name, stop_seconds=0)
    victim.wait_pods(0, phase=None)
    if when == "loading":
        jobs.lift()
        muster.wait_ready()
    elif when == "down":
        muster.restart()

    claimant.wait("Running")
    api.job(victim, state="Waiting", reason="Shortage")
    eventually(lambda: victim.wait("Queued")["reason"] != "Stopping")
    claimant.finish()
    wait_members(victim, 2, without=before.values())


def is_past_its_last_write(submitted):
    state = submitted.get()["metadata"].get("annotations", {}).get("muster/state")
    return state and int(time.time()) * 1000 > json.loads(state)["countedAt"]


def test_a_job_that_runs_straight_through_has_its_record_written_little(cluster, daemon, kind):
    cluster.add_node("node", gpus=3)
    daemon.start(queue_file(team={}))
    seen = []
    informer = Informer(cluster.api, cluster.path(kind), lambda _, item: seen.append(item))
    with ExitStack() as stack:
        stack.callback(informer.stop)
        eventually(informer.synced.is_set)
        straight = cluster.submit(manifest_of(kind, "a", 3, gpus=1))
        members = sorted(wait_members(straight, 3))
        # Pods' times are whole seconds, so an end within the second of a write needs another.
        eventually(lambda: is_past_its_last_write(straight))
        # Members end one by one, and a TFJob's worker 0, which decides, last.
        for name in members[1:]:
            cluster.script_pod(name, exit_code=0)
            cluster.wait_pod(name, "Succeeded")
        complete(straight)
        catch_up(cluster)
        last = straight.get()["metadata"]["resourceVersion"]
        eventually(lambda: last in [item["metadata"]["resourceVersion"] for item in seen])
    own = [item["metadata"] for item in seen if item["metadata"]["uid"] == straight.uid]
    states = [None, *(each.get("annotations", {}).get("muster/state") for each in own)]
    changes = [new for old, new in pairwise(states) if new != old]
    assert len(changes) <= {"TFJob": 2, "Job": 3}[kind], "\n".join(changes)
