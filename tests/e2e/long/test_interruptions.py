"""Every job ends as its script says, through kills of muster, drains, shutdowns and dead nodes.

MUSTER_SEED varies the run, and MUSTER_JOBS, MUSTER_KILLS and MUSTER_DISRUPTIONS size it. It is
judged from a record of watches. muster is asked only whether its queues' use ends at zero, and what
was used in all.
"""

import json
import os
import random
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from itertools import count

import pytest

from harness import GPU, eventually, job, role
from harness.kinds import ROLES
from harness.submitted import LABEL, owner_uid
from harness.tenants import gpus_of
from harness.upheaval import PEER_EXIT_CODE, Upheaval, has_ended, is_disturbed, outcome
from harness.workloads import batch_job, queues
from sandbox.kubelet.clock import parse_timestamp
from sandbox.kubelet.node import is_stopped

SEED = int(os.environ.get("MUSTER_SEED", "1"))
JOBS = int(os.environ.get("MUSTER_JOBS", "300"))
KILLS = int(os.environ.get("MUSTER_KILLS", "100"))
DISRUPTIONS = int(os.environ.get("MUSTER_DISRUPTIONS", "50"))

QUEUES = {name: {"resources": {"max": {GPU: 40}}} for name in "ab"}
USERS = ["ada", "bo", "cy"]
FLAGS = ["--launch-timeout=30s", "--replace-timeout=15s"]
BATCH_PODS = 2
NEWS_SECONDS = 3  # for a restart, and a clock that counts whole seconds
BUG_EXIT_CODE = 2
TOLERATIONS = [
    {"key": f"node.kubernetes.io/{taint}", "operator": "Exists"}
    | {"effect": "NoExecute", "tolerationSeconds": 2}
    for taint in ("not-ready", "unreachable")
]


@dataclass
class Script:
    name: str
    kind: str  # a key of ROLES, Job or IndexedJob
    queue: str
    gpus: int
    seconds: int  # for which a deciding member runs
    fails: bool  # after that time, whenever it runs
    user: str
    restart: str = "Never"
    restarts_gang: bool = False
    backoff_limit: int = 0
    stop_code: int = 143

    @property
    def is_batch(self):
        return self.kind not in ROLES

    @property
    def has_peers(self):
        return self.kind != "Job"

    def decides(self, pod):
        name = pod["metadata"]["labels"].get(f"{LABEL}replica-type")
        return self.is_batch or name == next(iter(ROLES[self.kind])).lower()

    def manifest(self):
        return self._batch_job() if self.is_batch else self._kubeflow_job()

    def _options(self, decides=True):
        """Members of the other roles run until they are stopped."""
        end = {"run_seconds": self.seconds, "exit_code": BUG_EXIT_CODE if self.fails else 0}
        return {"gpus": self.gpus, "stop_code": self.stop_code} | (end if decides else {})

    def _kubeflow_job(self):
        kind, _, version = self.kind.partition("-")
        common = {"restart": self.restart, "spec": {"tolerations": TOLERATIONS}}
        roles = {
            name: role(replicas, **common, **self._options(decides=i == 0))
            for i, (name, replicas) in enumerate(ROLES[self.kind].items())
        }
        options = {"queue": self.queue, "run_policy": {"backoffLimit": self.backoff_limit}}
        options |= {"annotations": {"muster/restart": "gang"}} if self.restarts_gang else {}
        options |= {"jobMode": "MXTrain"} if kind == "MXJob" else {}
        api = {"apiVersion": f"kubeflow.org/{version or 'v1'}"}
        return job(kind, self.name, roles, **options) | api

    def _batch_job(self):
        """A plain Job relies on the webhook's rule. Only an owner's rule can excuse a peer."""
        spec = {"backoffLimit": self.backoff_limit}
        if self.has_peers:
            rules = [
                {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
                {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [PEER_EXIT_CODE]}},
            ]
            spec |= {"completionMode": "Indexed", "podFailurePolicy": {"rules": rules}}
        manifest = batch_job(self.name, BATCH_PODS, queue=self.queue, spec=spec, **self._options())
        manifest["spec"]["template"]["spec"]["tolerations"] = TOLERATIONS
        return manifest


def scripts(seed):
    choose = random.Random(f"scripts {seed}").choice
    for number in count():
        kind, queue = choose([*ROLES, "Job", "IndexedJob"]), f"root.{choose(list(QUEUES))}"
        gpus, seconds, fails = choose([1, 2, 2, 3]), choose([4, 5, 6, 8]), choose(range(7)) == 0
        script = Script(
            f"job-{number}", kind, queue, gpus, seconds, fails, USERS[number % len(USERS)]
        )
        if not script.is_batch:
            script.restart = choose(["Never", "ExitCode", "OnFailure"])
            script.restarts_gang = choose([False, False, True])
            script.backoff_limit = choose([0, 0, 1])
            script.stop_code = choose([0, 143])
        yield script


class Story:
    """What the record shows of one job. Only what its pods did before it ended can justify that."""

    def __init__(self, script):
        self.script = script
        self.job = {}
        self.end = None
        self.faults = set()
        self._pods = {}
        self._endings = set()
        self._finished = set()  # the deciding members that have done all their work
        self._crashes = set()
        self._was_refused = False

    def see_job(self, change, item):
        self.job = item
        if change == "DELETED":
            self.faults.add("was deleted")
        if self.end and outcome(item) != self.end:
            self.faults.add(f"did not stay {self.end}")
        self.end = self.end or outcome(item)

    def see_pod(self, pod):
        uid = pod["metadata"]["uid"]
        if uid not in self._endings:
            self._pods[uid] = pod
        if self.end or uid in self._endings:
            return
        self._was_refused |= pod["status"].get("reason") == "NodeShutdown"
        exits = _exits(pod)
        self._crashes |= {(uid, e["startedAt"]) for e in exits if e["exitCode"] == BUG_EXIT_CODE}
        if has_ended(pod):
            self._endings.add(uid)
            if self._did_its_work(pod):
                self._finished.add(_member(pod))

    def _did_its_work(self, pod):
        """Times are in whole seconds, so they cannot show that a 0 is no answer to SIGTERM."""
        if pod["status"]["phase"] != "Succeeded":
            return False
        if self.script.stop_code == 0 and is_disturbed(pod):
            return False
        run = _exits(pod)[-1]
        seconds = parse_timestamp(run["finishedAt"]) - parse_timestamp(run["startedAt"])
        return self.script.decides(pod) and seconds >= self.script.seconds

    def verdicts(self):
        script = self.script
        due = "Failed" if script.fails else "Succeeded"
        members = BATCH_PODS if script.is_batch else next(iter(ROLES[script.kind].values()))
        retries = script.backoff_limit if script.restarts_gang and script.restart == "Never" else 0
        yield from sorted(self.faults)
        if self.met_kubernetes_limit():
            return
        if self.end != due:
            yield f"is {self.end or 'unfinished'}, and should be {due}"
        elif script.fails and len(self._crashes) <= retries:
            yield f"failed after {len(self._crashes)} failures of its own, with {retries} retries"
        elif not script.fails and len(self._finished) < members:
            yield f"finished early: {len(self._finished)} of {members} deciding members had done"

    def met_kubernetes_limit(self):
        """No rule of a batch Job can match a pod that a node refuses as it shuts down."""
        return self.script.is_batch and self._was_refused and self.end == "Failed"

    def details(self):
        for c in self.job.get("status", {}).get("conditions") or []:
            said = f"{c['type']}={c['status']} {c.get('reason')}: {c.get('message')}"
            yield f"{c.get('lastTransitionTime')} {said}"
        yield from map(_describe, self._pods.values())


def _exits(pod):
    """Of its main container, earliest first."""
    status = (pod["status"].get("containerStatuses") or [{}])[0]
    states = (status.get(key, {}) for key in ("lastState", "state"))
    return [state["terminated"] for state in states if "terminated" in state]


def _member(pod):
    labels = pod["metadata"]["labels"]
    if f"{LABEL}job-name" in labels:
        return labels.get(f"{LABEL}replica-index")
    return labels.get("batch.kubernetes.io/job-completion-index", pod["metadata"]["uid"])


def _describe(pod):
    words = [pod["status"]["phase"], pod["status"].get("reason"), is_disturbed(pod) and "disturbed"]
    words += [f"exit {e['exitCode']} at {e['finishedAt']}" for e in _exits(pod)]
    where = f"pod {pod['metadata']['name']} on {pod['spec'].get('nodeName')}"
    return f"{pod['metadata']['creationTimestamp']} {where}: {', '.join(filter(None, words))}"


def replay(history, jobs):
    """Returns each job's Story, by uid."""
    stories = {uid: Story(script) for uid, script in jobs.items()}
    silent = defaultdict(bool)
    for kind, change, item in history:
        metadata = item["metadata"]
        if kind == "Node":
            silent[metadata["name"]] = change != "DELETED" and is_stopped(item)
        elif kind != "Pod":
            stories[metadata["uid"]].see_job(change, item)
        elif story := stories.get(owner_uid(item)):
            story.see_pod(item)
            forced = change == "DELETED" or metadata.get("deletionGracePeriodSeconds") == 0
            if forced and silent[item["spec"].get("nodeName")] and not has_ended(item):
                story.faults.add(f"had {metadata['name']} deleted by force from a silent node")
    return stories


def complaints(stories, blows):
    for uid, story in stories.items():
        if verdicts := "; ".join(story.verdicts()):
            lines = [str(story.script), *blows.get(uid, ["nothing struck it"]), *story.details()]
            yield "\n    ".join([f"{story.script.name} {verdicts}", *lines])


def use(muster):
    """What each queue is charged, leaving out those with nothing."""
    names = ["root", *(f"root.{name}" for name in QUEUES)]
    replies = {name: muster.get(f"/ws/v1/partition/default/queue/{name}") for name in names}
    assert {reply.status for reply in replies.values()} == {200}
    charged = {name: reply.json().get("allocatedResource", {}) for name, reply in replies.items()}
    return {name: amounts for name, amounts in charged.items() if any(amounts.values())}


def pod_runs(history):
    """Each pod that ran, with the least and the most seconds. They differ for one that never said
    when it ended, as on a dead node: it ran until muster learned that it was to be deleted."""
    runs = {}
    silent = defaultdict(bool)
    for kind, change, item in history:
        metadata = item["metadata"]
        if kind == "Node":
            silent[metadata["name"]] = change == "DELETED" or is_stopped(item)
        if kind != "Pod" or "startTime" not in item["status"] or metadata["uid"] in runs:
            continue
        if has_ended(item) and _exits(item):
            end, doubt = parse_timestamp(_exits(item)[-1]["finishedAt"]), 0
        elif "deletionTimestamp" in metadata and (
            change == "DELETED" or silent[item["spec"]["nodeName"]]
        ):
            grace = metadata["deletionGracePeriodSeconds"]
            end, doubt = parse_timestamp(metadata["deletionTimestamp"]) - grace, NEWS_SECONDS
        else:
            continue
        seconds = end - parse_timestamp(item["status"]["startTime"])
        runs[metadata["uid"]] = item, seconds, seconds + doubt
    return runs.values()


def usage_errors(muster, runs, jobs, by):
    """How far each queue's or user's reported use is from its pods' times, as a fraction."""
    least, most = defaultdict(int), defaultdict(int)
    for pod, shortest, longest in runs:
        name = getattr(jobs[owner_uid(pod)], by)
        least[name] += gpus_of(pod) * shortest
        most[name] += gpus_of(pod) * longest
    items = muster.get(f"/api/v1/usage?by={by}").json()["items"]
    used = {item["name"]: item["gpuSeconds"] for item in items}
    assert used.keys() == least.keys()
    for name, seconds in used.items():
        print(f"{name}: {seconds} GPU-seconds reported, {least[name]} to {most[name]} by its pods")
    return {n: max(least[n] - used[n], used[n] - most[n], 0) / least[n] for n in used}


def check_usage(muster, runs, jobs):
    errors = usage_errors(muster, runs, jobs, "queue") | usage_errors(muster, runs, jobs, "user")
    assert {name: error for name, error in errors.items() if error > 0.01} == {}


def save_record(watcher, upheaval, file):
    history = watcher.history() + upheaval.batch_changes
    history.sort(key=lambda change: int(change[2]["metadata"]["resourceVersion"]))
    file.write_text("".join(f"{json.dumps(change)}\n" for change in history))
    print(f"\nseed {SEED}, ended at {upheaval.clock()}; the record is {file}")
    for name, number in sorted(upheaval.counts.items()):
        print(f"{number:6} {name}")
    return history


def test_every_job_ends_as_its_script_says(cluster, muster, admission, watcher, tmp_path):
    watcher.excuse()  # Nodes go in mid-launch, which its rules do not allow for.
    admission.start(queues(**QUEUES), FLAGS)
    clients = {user: admission.api_of(user) for user in USERS}
    with closing(Upheaval(cluster, muster, watcher, scripts(SEED), SEED, clients)) as upheaval:
        try:
            upheaval.run(JOBS, KILLS, DISRUPTIONS)
            upheaval.settle()
        finally:
            history = save_record(watcher, upheaval, tmp_path / "history.jsonl")
        stories = replay(history, upheaval.jobs)
        print(f"{len(stories):6} jobs, of which {len(upheaval.blows)} were struck")
        limited = sum(story.met_kubernetes_limit() for story in stories.values())
        print(f"{limited:6} batch Jobs that failed as a node refused their pod")
        if wrong := list(complaints(stories, upheaval.blows)):
            pytest.fail("\n".join([f"{len(wrong)} jobs went wrong:", *wrong]), pytrace=False)
        hits = sum(n for name, n in upheaval.counts.items() if name.endswith("a running member"))
        assert hits >= DISRUPTIONS * 3 // 4, "too few disruptions hit a running member"
        wait_until_idle(muster, upheaval)
        check_usage(muster, pod_runs(watcher.history()), upheaval.jobs)


def wait_until_idle(muster, upheaval):
    """A restart must not bring back a charge for the pods that are stuck on dead nodes."""
    for when in ("at the end", "after a last restart"):
        try:
            eventually(lambda: not use(muster) and not upheaval.stragglers(), f"no use {when}")
        finally:
            print(f"{when}: use {use(muster)}, live pods {upheaval.stragglers()}")
        muster.restart()
