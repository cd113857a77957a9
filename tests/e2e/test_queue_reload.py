"""The queue file changes under a running muster, or between two runs."""

import pytest
import yaml

from harness import GPU, eventually, queue_file, run_muster, stays, tfjob

HOME = "muster-system"
CONFIG = "muster-config"
BACKUP = "muster-last-good-queues"


def capped(gpus, **fields):
    return {"resources": {"max": {GPU: gpus}}, **fields}


BAD = queue_file(team=capped("lots"))


class Source:
    """Where muster reads its queues: a file, or the ConfigMap."""

    def __init__(self, cluster, muster, is_file):
        self.cluster, self.muster, self.is_file = cluster, muster, is_file

    def start(self, queues):
        if not self.is_file:
            self.write(queues)
        self.muster.start(queues if self.is_file else None)

    def write(self, queues, key="queues.yaml"):
        data = {"data": {key: yaml.safe_dump(queues)}}
        if self.is_file:
            self.muster.write_queues(queues)
        elif self.cluster.get("ConfigMap", CONFIG, HOME):
            self.cluster.patch("ConfigMap", CONFIG, data, HOME)
        else:
            metadata = {"name": CONFIG, "namespace": HOME}
            self.cluster.create(
                {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **data}
            )

    def remove(self):
        if self.is_file:
            self.muster.queues_path.unlink()
        else:
            self.cluster.delete("ConfigMap", CONFIG, HOME)

    def wait_health(self, text):
        eventually(lambda: text in self.muster.get("/healthz").text, f"/healthz to say {text}")

    def wait_event(self, reason, text):
        def messages():
            events = self.cluster.list("Event", HOME, fields=f"reason={reason}")
            return " ".join(event["message"] for event in events)

        eventually(lambda: text in messages(), f"a {reason} event with {text}")

    def wait_backup(self, queues):
        def saved():
            return (self.cluster.get("ConfigMap", BACKUP, HOME) or {}).get("data", {})

        eventually(lambda: saved().get("queues.yaml") == yaml.safe_dump(queues))


def open_source(cluster, muster, is_file):
    cluster.add_node("a", gpus=8)
    yield Source(cluster, muster, is_file)
    muster.stop()


@pytest.fixture(params=["file", "configmap"])
def source(request, cluster, muster):
    yield from open_source(cluster, muster, request.param == "file")


@pytest.fixture
def file(cluster, muster):
    yield from open_source(cluster, muster, is_file=True)


@pytest.fixture
def configmap(cluster, muster):
    yield from open_source(cluster, muster, is_file=False)


def submit(cluster, name, gpus=1, queue="root.team"):
    return cluster.submit(tfjob(name, gpus, gpus=1, queue=queue))


def wait_reason(job, reason):
    eventually(lambda: (job.condition("Queued") or {}).get("reason") == reason, f"{job}: {reason}")


def pod_uids(job):
    return {pod["metadata"]["uid"] for pod in job.pods(phase="Running")}


def test_a_bad_version_leaves_the_last_good_one_in_force(cluster, muster, source):
    good = queue_file(team=capped(1))
    source.start(good)
    submit(cluster, "first").wait("Running")
    second = submit(cluster, "second")
    wait_reason(second, "QueueFull")
    source.wait_backup(good)

    source.write(BAD)
    source.wait_health('queue root.team: max nvidia.com/gpu: "lots"')
    source.wait_event("QueuesRejected", "the last good version stays in force")

    muster.restart()
    source.wait_health("lots")
    wait_reason(submit(cluster, "third"), "QueueFull")

    source.remove()
    muster.restart()
    source.wait_health("degraded")
    wait_reason(submit(cluster, "fourth"), "QueueFull")
    assert not second.pods()

    source.write(queue_file(team=capped(2)))
    second.wait("Running")
    assert muster.get("/healthz").text == "ok\n"
    source.wait_event("QueuesLoaded", "Loaded the queues")


@pytest.mark.parametrize(
    ("queues", "key"), [(BAD, "queues.yaml"), (queue_file(team={}), "queues.yml")]
)
def test_a_configmap_that_was_never_good_admits_nothing(cluster, muster, configmap, queues, key):
    configmap.write(queues, key)
    muster.start()
    job = submit(cluster, "job")
    wait_reason(job, "QueueHeld")
    configmap.wait_event("QueuesRejected", "no job is admitted")
    configmap.write(queue_file(team={}))
    job.wait("Running")


def test_the_copy_is_kept_where_musters_namespace_was_never_made(cluster, muster):
    home = f"{cluster.namespace}-home"
    muster.start(queue_file(team={}), flags=["--namespace", home], via=cluster)
    eventually(lambda: cluster.get("ConfigMap", BACKUP, home))


def test_a_new_configmap_replaces_the_default_queues(cluster, muster, configmap):
    muster.start()
    submit(cluster, "first").wait("Running")
    configmap.write(queue_file(team=capped(1)))
    configmap.wait_event("QueuesLoaded", CONFIG)
    wait_reason(submit(cluster, "second"), "QueueFull")


def test_a_held_queue_keeps_its_jobs_and_admits_none(cluster, file):
    file.start(queue_file(team={}, other={}))
    running = submit(cluster, "running")
    running.wait("Running")
    held = queue_file(team={"properties": {"admission": "hold"}}, other={})
    file.write(held)
    file.wait_backup(held)

    waiting, moved = submit(cluster, "waiting"), submit(cluster, "moved")
    wait_reason(waiting, "QueueHeld")
    wait_reason(moved, "QueueHeld")
    moved.patch({"metadata": {"labels": {"muster/queue": "root.other"}}})
    moved.wait("Running")
    assert pod_uids(running)
    assert not waiting.pods()

    file.write(queue_file(team={}, other={}))
    waiting.wait("Running")


def test_a_waiting_job_can_be_given_priority(cluster, api, file):
    metadata = {"name": f"urgent-{cluster.namespace}"}
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    cluster.create({**kind, "metadata": metadata, "value": 10})
    file.start(queue_file(team=capped(1, properties={"admission": "hold"})))
    older, younger = submit(cluster, "a-older"), submit(cluster, "b-younger")
    wait_reason(younger, "QueueHeld")
    policy = {"schedulingPolicy": {"priorityClass": metadata["name"]}}
    younger.patch({"spec": {"runPolicy": policy}})
    # It is NotReady, and could be passed, while a dry run checks its new class.
    api.job(younger, priority=10, reason="QueueHeld")
    file.write(queue_file(team=capped(1)))
    younger.wait("Running")
    wait_reason(older, "QueueFull")


def test_rules_acls_limits_and_namespace_quota_apply(cluster, file):
    group = f"system:serviceaccounts:{cluster.namespace}"
    queues = queue_file(
        closed={},
        teams={"parent": True, "submitacl": f" {group}"},
        limited={"submitacl": "*", "limits": [{"groups": [group], "maxapplications": 1}]},
    )
    partition = queues["partitions"][0]
    del partition["queues"][0]["submitacl"]
    under_teams = {"name": "tag", "value": "namespace.parentqueue"}
    partition["placementrules"] = [
        {"name": "provided"},
        {"name": "tag", "value": "namespace", "create": True, "parent": under_teams},
    ]
    file.start(queues)
    submit(cluster, "allowed", queue="root.limited").wait("Running")
    wait_reason(submit(cluster, "limited", queue="root.limited"), "UserLimit")
    job = submit(cluster, "job", queue="root.closed")
    job.wait("Queued", saying=group)

    annotations = {
        "yunikorn.apache.org/parentqueue": "root.teams",
        "yunikorn.apache.org/namespace.quota": f'{{"{GPU}": "1"}}',
    }
    cluster.patch("Namespace", cluster.namespace, {"metadata": {"annotations": annotations}})
    job.wait("Running")
    submit(cluster, "over", queue=None).wait("Queued", saying=f"root.teams.{cluster.namespace}")


def test_a_namespace_is_told_of_a_quota_annotation_that_cannot_be_read(cluster, muster):
    muster.start()
    key = "yunikorn.apache.org/namespace.quota"
    cluster.patch("Namespace", cluster.namespace, {"metadata": {"annotations": {key: "{cpu: 2"}}})
    fields = f"reason=Unreadable,involvedObject.name={cluster.namespace}"
    assert key in eventually(lambda: cluster.list("Event", "default", fields=fields))[0]["message"]
    cluster.patch("Namespace", cluster.namespace, {"metadata": {"annotations": {key: None}}})


def test_a_removed_queue_drains_and_can_return(cluster, file):
    file.start(queue_file(team=capped(2), other={}))
    running = submit(cluster, "running", 2)
    running.wait_pods(2)
    pods = pod_uids(running)
    file.write(queue_file(other={}))
    file.wait_backup(queue_file(other={}))

    late = submit(cluster, "late")
    late.wait("Queued", saying="root.team was removed")
    file.write(queue_file(team=capped(2), other={}))
    wait_reason(late, "QueueFull")
    assert pod_uids(running) == pods
    running.finish()
    late.wait("Running")


def test_a_restart_with_a_queue_removed_or_lowered_keeps_and_counts_its_jobs(cluster, muster, file):
    file.start(queue_file(gone={}, team=capped(4), other={}))
    jobs = [submit(cluster, name, 3, f"root.{name}") for name in ("gone", "team")]
    for job in jobs:
        job.wait_pods(3)
    pods = [pod_uids(job) for job in jobs]

    muster.kill()
    file.write(queue_file(team=capped(2), other={}))
    muster.restart()
    more = submit(cluster, "more")
    wait_reason(more, "QueueFull")
    large = submit(cluster, "large", 3, "root.other")
    wait_reason(large, "Shortage")
    stays(lambda: [pod_uids(job) for job in jobs] == pods)

    jobs[0].finish()
    large.wait("Running")
    assert not more.pods()
    jobs[1].finish()
    more.wait("Running")


KUEUE = """\
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}
  resourceGroups:
    - flavors: [{name: any, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: user-queue, namespace: NAMESPACE}
spec: {clusterQueue: research}
"""


def test_imported_kueue_queues_take_jobs_by_their_local_name(cluster, file):
    objects = KUEUE.replace("NAMESPACE", cluster.namespace)
    file.start(run_muster("import", "kueue", "-", input=objects).stdout)
    jobs = [tfjob(name, gpus=1) for name in ("first", "second")]
    for job in jobs:
        job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "user-queue"
    cluster.submit(jobs[0]).wait("Running")
    cluster.submit(jobs[1]).wait("Queued", saying="root.research")
