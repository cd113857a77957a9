"""Workloads that keep replicas running, and a stand-in for the LeaderWorkerSet controller."""

import copy
import threading
from contextlib import suppress

from harness.manifests import pod, template
from harness.tenants import owned_by
from harness.waiting import eventually
from harness.workloads import jobs_shown, live_pods, queued_reason
from sandbox.api import ApiError

LWS = "leaderworkerset.sigs.k8s.io/"
LWS_GROUP = "leaderworkerset.x-k8s.io"
TEAM = {"muster/queue": "root.team"}
NEW_IMAGE = "example.test/serve:2"


def leader_worker_set(name, groups=1, size=2, *, queue="root.team", spec=None, **options):
    """`options` are for the templates, whose pods have the label app=NAME."""
    members = {"size": size}
    for key in ("leaderTemplate", "workerTemplate"):
        members[key] = template(labels={"app": name}, **options)
    metadata = {"name": name, "labels": {"muster/queue": queue} if queue else {}}
    return {
        "apiVersion": f"{LWS_GROUP}/v1",
        "kind": "LeaderWorkerSet",
        "metadata": metadata,
        "spec": {"replicas": groups, "leaderWorkerTemplate": members, **(spec or {})},
    }


def add_waiting_rival(cluster, gpus=1):
    """A pod of root.team that outranks the others, and would take any room that they let go."""
    name = f"{cluster.namespace}-rival"
    cluster.create({"kind": "PriorityClass", "metadata": {"name": name}, "value": 9})

    def created():
        with suppress(ApiError):
            return cluster.create(
                pod("rival", gpus=gpus, labels=TEAM, spec={"priorityClassName": name})
            )
        return None

    eventually(created)
    eventually(lambda: queued_reason(cluster, "rival"))


def wait_updated(cluster, app, count):
    """Until the app has just so many pods, which all run the new image."""
    __tracebackhide__ = True

    def images():
        pods = live_pods(cluster, f"app={app}")
        return [(p["spec"]["containers"][0]["image"], p["status"]["phase"]) for p in pods]

    eventually(lambda: images() == [(NEW_IMAGE, "Running")] * count)


def wait_shown(muster, name, kind, state, bound, total):
    __tracebackhide__ = True

    def shown():
        job = jobs_shown(muster).get(name)
        members = job and (job["members"]["bound"], job["members"]["total"])
        return job and (job["kind"], job["state"], members) == (kind, state, (bound, total)) and job

    return eventually(shown, f"{kind} {name} to be {state} with {bound} of {total} members")


class LeaderWorkerSets:
    """Makes the StatefulSets of each set in the test's namespace, once, as the user of `api`.
    Kubernetes' own controller makes their pods. It has no updates and no webhook."""

    def __init__(self, cluster, api):
        self._cluster, self.api = cluster, api
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def close(self):
        self._stopping.set()
        self._thread.join()

    def _run(self):
        while not self._stopping.wait(0.2):
            existing = {each["metadata"]["name"] for each in self._cluster.list("StatefulSet")}
            for each in self._cluster.list("LeaderWorkerSet"):
                for wanted in self._wanted_by(each):
                    if wanted["metadata"]["name"] not in existing:
                        with suppress(ApiError):
                            self.api.post(self._cluster.path("StatefulSet"), wanted)

    def _wanted_by(self, lws):
        name, spec = lws["metadata"]["name"], lws["spec"]
        members = spec["leaderWorkerTemplate"]
        leaders = members.get("leaderTemplate", members["workerTemplate"])
        yield _stateful_set(lws, lws, leaders, spec["replicas"], 0)
        for leader in live_pods(self._cluster, f"made-by={name}"):
            if spec.get("startupPolicy") != "LeaderReady" or leader["status"]["phase"] == "Running":
                owner = leader | {"apiVersion": "v1", "kind": "Pod"}
                yield _stateful_set(lws, owner, members["workerTemplate"], members["size"] - 1, 1)


def _stateful_set(lws, owner, body, replicas, first):
    name = owner["metadata"]["name"]
    labels = {f"{LWS}name": lws["metadata"]["name"], "made-by": name}
    body = copy.deepcopy(body)
    marks = body.setdefault("metadata", {})
    marks.setdefault("labels", {}).update(labels)
    size = lws["spec"]["leaderWorkerTemplate"]["size"]
    marks.setdefault("annotations", {})[f"{LWS}size"] = str(size)
    spec = {"replicas": replicas, "ordinals": {"start": first}, "podManagementPolicy": "Parallel"}
    spec |= {"serviceName": name, "selector": {"matchLabels": labels}, "template": body}
    metadata = {"name": name, "labels": labels}
    return owned_by(owner, {"kind": "StatefulSet", "metadata": metadata, "spec": spec})
