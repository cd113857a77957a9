"""Runs scripted jobs while muster is killed and nodes are drained, shut down and lost.

It also plays the training program, whose members exit soon after one of them has gone. A seed
fixes the choices, but not their timing against a real control plane.
"""

import random
import sched
import time
from collections import Counter, defaultdict
from itertools import cycle, islice

from harness.manifests import script_annotations
from harness.submitted import owner_uid, true_condition
from harness.waiting import DEADLINE_SECONDS, eventually
from sandbox.api import ApiError, Informer

NODES, NODE_GPUS = 14, 4
STEP_SECONDS = 0.6
GRACE_SECONDS = 4  # Peers exit before a dead node is noticed.
PEER_EXIT_CODE = 1
# The Job controller's back-off, and its wait for a deleted node's pods, take a minute each.
STALL_SECONDS = 3 * DEADLINE_SECONDS


class Upheaval:
    """`scripts` is an endless iterator. Each has name, user, is_batch, has_peers and manifest().

    `clients` has an API client for each user.
    """

    def __init__(self, cluster, muster, watcher, scripts, seed, clients):
        self.cluster, self.muster, self.watcher = cluster, muster, watcher
        self.counts = Counter()
        self.jobs = {}  # the script of each job, by uid
        self.blows = defaultdict(list)  # what befell each job, by uid
        self.batch_changes = []  # as in Watcher.history, which has no batch Jobs
        self.dead = []  # the nodes that stay dead
        self._scripts, self._clients = scripts, clients
        self._random = random.Random(seed)
        self._agenda = sched.scheduler()
        self._began = time.monotonic()
        self._submitted = self._most_dead = 0
        self._pods, self._endings, self._ended_batch = {}, {}, set()
        self._healthy = set()
        self._repairs = cycle([self._revive, self._revive, self._replace])
        self._informers = [
            Informer(cluster.api, cluster.path("Pod"), self._on_pod),
            Informer(cluster.api, cluster.path("Job"), self._on_batch_job),
        ]
        for _ in range(NODES):
            self._add_node()

    def close(self):
        for informer in self._informers:
            informer.stop()

    def run(self, jobs, kills, disruptions):
        """Submits more than `jobs` only if a disruption would otherwise have nothing to strike."""
        self._most_dead = 1 + disruptions // 20
        steps = ["job"] * jobs + ["kill"] * kills
        steps += islice(cycle([self._silence, self._drain, self._shut_down]), disruptions)
        self._random.shuffle(steps)
        for step in steps:
            if step == "kill":
                self._kill()
            elif step != "job":
                self._disrupt(step)
            elif self._submitted < jobs:
                self._submit_next()
            self._pause(self._random.uniform(0, 2 * STEP_SECONDS))

    def settle(self):
        """Returns once every job has ended, or none has for a long time."""
        left, since = None, time.monotonic()
        while left != 0 or not self._agenda.empty():
            self._pause(0.2)
            if (now_left := sum(not self._has_ended(uid) for uid in self.jobs)) != left:
                left, since = now_left, time.monotonic()
            elif time.monotonic() > since + STALL_SECONDS:
                break
        assert len(self.jobs) == self._submitted, "some submissions were never accepted"

    def clock(self):
        return (
            f"{time.strftime('%H:%M:%S', time.gmtime())} ({time.monotonic() - self._began:.0f} s)"
        )

    def stragglers(self):
        """The pods that have not ended, apart from those on dead nodes."""
        live = (pod for pod in self._live() if _node(pod) not in self.dead)
        return sorted(_name(pod) for pod in live)

    def _on_pod(self, change, pod):
        if has_ended(pod):
            self._endings.setdefault(_uid(pod), pod)
        if change == "DELETED" or has_ended(pod):
            self._pods.pop(_uid(pod), None)
        else:
            self._pods[_uid(pod)] = pod

    def _on_batch_job(self, change, job):
        self.batch_changes.append(("Job", change, job))
        if outcome(job):
            self._ended_batch.add(_uid(job))

    def _has_ended(self, uid):
        return uid in self.watcher.ended_jobs or uid in self._ended_batch

    def _live(self, node=None):
        return [pod for pod in self._pods.copy().values() if node in (None, _node(pod))]

    def _running(self, node=None):
        """The members of unfinished jobs that nothing has told to stop."""
        pods = (p for p in self._live(node) if p["status"]["phase"] == "Running")
        pods = (p for p in pods if owner_uid(p) in self.jobs and not self._has_ended(owner_uid(p)))
        return [pod for pod in pods if not is_disturbed(pod)]

    def _later(self, least, most, action, *arguments):
        self._agenda.enter(self._random.uniform(least, most), 0, action, arguments)

    def _pause(self, seconds):
        """All waiting goes through here, so that what is on the agenda happens on time."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._agenda.run(blocking=False)
            time.sleep(0.05)
        self.muster.check_alive()

    def _wait(self, condition, what):
        return eventually(lambda: self._pause(0.05) or condition(), what, STALL_SECONDS)

    def _submit_next(self):
        self._submitted += 1
        self._submit(next(self._scripts))

    def _submit(self, script):
        manifest = script.manifest()
        path = self.cluster.path(manifest["kind"], version=manifest.get("apiVersion"))
        try:
            self.jobs[_uid(self._clients[script.user].post(path, manifest))] = script
        except ApiError as error:
            if "failed calling webhook" not in str(error):
                raise
            self.counts["submissions refused while muster was down"] += 1
            self._later(0.5, 1, self._submit, script)

    def _kill(self):
        """Sometimes muster is still loading, and sometimes it stays down for seconds."""
        self._wait(self.muster.pid if self._random.random() < 0.2 else self.muster.ready, "muster")
        self.muster.kill()
        self.counts["kills of muster"] += 1
        self._later(0, self._random.choice([0, 0, 1, 4]), self.muster.restart, False)

    def _disrupt(self, strike):
        node = self._random.choice(self._wait(self._targets, "a running member to strike"))
        members = self._running(node)
        peers = [pod for pod in self._running() if _node(pod) != node]
        self._healthy.remove(node)
        what = strike(node)
        self.counts[f"{what}s"] += 1
        for member in members:
            self._note(member, f"{what} of {node}")
        self._later(1, 2, self._lose, what, members, peers)

    def _targets(self):
        """A batch Job is spared a second blow, as its controller's back-off would take minutes."""
        if sum(not self._has_ended(uid) for uid in self.jobs) < 3 or not self._running():
            self._submit_next()
            self._pause(1)
        struck = {uid for uid in self.blows if self.jobs[uid].is_batch}
        spared = {_node(pod) for pod in self._live() if owner_uid(pod) in struck}
        return sorted({_node(pod) for pod in self._running()} & self._healthy - spared)

    def _note(self, pod, what):
        self.blows[owner_uid(pod)].append(f"{self.clock()} {_name(pod)}: {what}")

    def _drain(self, node):
        self.cluster.patch("Node", node, {"spec": {"unschedulable": True}})
        for pod in self._live(node):
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction"}
            eviction["metadata"] = {"name": _name(pod)}
            eviction["deleteOptions"] = {"preconditions": {"uid": _uid(pod)}}
            path = f"{self.cluster.path('Pod', _name(pod))}/eviction"
            _unless_gone(self.cluster.api.post, path, eviction)
        self._later(3, 10, self._revive, node)
        return "drain"

    def _shut_down(self, node):
        self.cluster.script_node(node, kubelet="shutdown")
        self._later(5, 12, next(self._repairs), node)
        return "shutdown"

    def _silence(self, node):
        self.cluster.script_node(node, kubelet="stopped")
        self._later(GRACE_SECONDS + 4, GRACE_SECONDS + 15, self._decide_fate, node)
        return "death"

    def _decide_fate(self, node):
        """It stays silent until its pods are marked for deletion: a shorter outage may leave no
        trace."""
        stuck = self._live(node)
        if not all("deletionTimestamp" in pod["metadata"] for pod in stuck):
            self._later(1, 1, self._decide_fate, node)
        elif stuck and len(self.dead) < self._most_dead:
            self.dead.append(node)
            self.counts["nodes that stayed dead"] += 1
            self.counts["pods that stayed stuck"] += len(stuck)
            self._add_node()
        else:
            next(self._repairs)(node)

    def _add_node(self):
        (node,) = self.cluster.add_nodes(1, gpus=NODE_GPUS)
        self.cluster.script_node(node, heartbeat_seconds=1, grace_seconds=GRACE_SECONDS)
        self._healthy.add(node)

    def _revive(self, node):
        self.cluster.script_node(node, kubelet=None)
        self.cluster.patch("Node", node, {"spec": {"unschedulable": False}})
        self.counts["nodes that came back"] += 1
        self._healthy.add(node)

    def _replace(self, node):
        self.cluster.delete("Node", node)
        self.counts["nodes replaced"] += 1
        self._add_node()

    def _lose(self, what, members, peers):
        """A member that ended by itself just before the blow is no loss to its peers."""
        endings = {_uid(pod): self._endings.get(_uid(pod)) for pod in members}
        lost = [p for p in members if not endings[_uid(p)] or is_disturbed(endings[_uid(p)])]
        self.counts[f"{what}s that hit a running member"] += bool(lost)
        self.counts["members hit"] += len(lost)
        gangs = {owner_uid(pod) for pod in lost if self.jobs[owner_uid(pod)].has_peers}
        running = {_uid(pod): pod for pod in self._running()}
        for peer in peers:
            if owner_uid(peer) in gangs and _uid(peer) in running:
                self._exit(running[_uid(peer)])

    def _exit(self, pod):
        """It exits once. If its kubelet starts it again, it follows its job's script afresh."""
        restarts = pod["status"]["containerStatuses"][0]["restartCount"]
        codes = f"{PEER_EXIT_CODE}," * (restarts + 1) + "never"  # A word is no exit code.
        marks = script_annotations(exit_code=codes, run_seconds=None)
        script = {key: pod["metadata"]["annotations"].get(key) for key in marks}
        is_exiting = "never" in (script["muster/sandbox-exit-code"] or "")
        if not is_exiting and self._annotate(pod, marks):
            self.counts["peers told to exit"] += 1
            self._note(pod, f"told to exit {PEER_EXIT_CODE}, having lost a peer")
            self._later(0.5, 0.5, self._restore, pod, restarts, script)

    def _restore(self, pod, restarts, script):
        if not (now := self._pods.get(_uid(pod))) or "deletionTimestamp" in now["metadata"]:
            return
        if now["status"]["containerStatuses"][0]["restartCount"] > restarts:
            self._annotate(pod, script)
        else:
            self._later(0.5, 0.5, self._restore, pod, restarts, script)

    def _annotate(self, pod, marks):
        patch = {"metadata": {"uid": _uid(pod), "annotations": marks}}
        return _unless_gone(self.cluster.patch, "Pod", _name(pod), patch)


def outcome(job):
    """Succeeded, Failed or None, for a job of any kind."""
    conditions = job.get("status", {}).get("conditions") or []
    ends = {"Failed": "Failed", "Succeeded": "Succeeded", "Complete": "Succeeded"}
    return next((end for name, end in ends.items() if true_condition(conditions, name)), None)


def has_ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def is_disturbed(pod):
    disrupted = true_condition(pod["status"].get("conditions", []), "DisruptionTarget")
    return bool(disrupted) or "deletionTimestamp" in pod["metadata"]


def _unless_gone(request, *arguments):
    """None if the pod has gone, or another has its name by now."""
    try:
        return request(*arguments)
    except ApiError as error:
        if error.status not in (404, 409) and "metadata.uid" not in str(error):
            raise
        return None


def _node(pod):
    return pod["spec"].get("nodeName")


def _name(item):
    return item["metadata"]["name"]


def _uid(item):
    return item["metadata"]["uid"]
