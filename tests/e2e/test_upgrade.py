"""What the released muster stored comes through an upgrade to the muster under test.

In each test the release writes the state and is stopped, and the muster under test takes over.
Only the release's records are read here, so the new muster may migrate them.
"""

import json

import pytest
import yaml

from harness import CREATIONS, GPU, eventually, job, pod, queue_file, role, tfjob
from harness.clock import wait_for_the_next_second
from harness.kinds import uids
from harness.release import released_muster
from harness.serving import wait_shown
from harness.submitted import LABEL, Job
from harness.tenants import replicated
from harness.workloads import batch_job, bound, end_pods, jobs_shown, live_pods, used, wait_bound

# On one worker, so that the others do not wait for the release to be built.
pytestmark = pytest.mark.xdist_group("upgrade")

HOME = "muster-system"
KUEUE = "kueue.x-k8s.io/"
FLAGS = ["--kinds=JAXJob=admit-only", "--replace-timeout=1s"]
TEAM = {"muster/queue": "root.team"}


@pytest.fixture(scope="session", autouse=True)
def release():
    return released_muster()


class Work:
    """A workload of any style. It asks for two GPUs, and its pods have the label `work`."""

    kind = None
    size = 2

    def __init__(self, site, name, labels=TEAM, **options):
        self.site, self.cluster, self.name = site, site.cluster, name
        self.selector = f"work={name}"
        self.template = {"gpus": 1, "labels": {"work": name}}
        for manifest in self.manifests(**options):
            manifest["metadata"]["labels"] = manifest["metadata"]["labels"] | labels
            self.created = site.ada.post(
                self.cluster.path(manifest["kind"], version=manifest["apiVersion"]), manifest
            )

    def __repr__(self):
        return f"{self.kind} {self.name}"

    def get(self):
        return self.cluster.get(self.kind, self.name)

    def patch(self, patch):
        self.cluster.patch(self.kind, self.name, patch)

    def suspend(self, value):
        self.patch({"spec": {"runPolicy": {"suspend": value}}})

    def record(self):
        return record(self.get())

    def pods(self):
        return uids(live_pods(self.cluster, self.selector))

    def bound(self):
        return bound(self.cluster, self.selector)

    def wait_state(self, state):
        __tracebackhide__ = True
        return self.site.wait_shown(self.name, state=state)

    def wait_running(self):
        __tracebackhide__ = True
        wait_bound(self.cluster, self.size, self.selector)
        self.wait_state("Running")

    def finish(self):
        end_pods(self.cluster, self.selector)
        eventually(lambda: not self.pods(), f"the pods of {self} to end")


class TFJob(Work):
    kind = "TFJob"

    def manifests(self, **run_policy):
        return [tfjob(self.name, 2, run_policy=run_policy, **self.template)]


class MPIJob(Work):
    kind = "MPIJob"
    size = 3

    def manifests(self, version):
        roles = {"Launcher": role(labels={"work": self.name}), "Worker": role(2, **self.template)}
        return [job("MPIJob", self.name, roles) | {"apiVersion": f"kubeflow.org/{version}"}]


class BatchJob(Work):
    kind = "Job"

    def manifests(self, **spec):
        return [batch_job(self.name, 2, queue=None, spec=spec, **self.template)]

    def suspend(self, value):
        self.patch({"spec": {"suspend": value}})


class AdmitOnly(Work):
    """The test stands in for its operator."""

    kind = "JAXJob"

    def manifests(self, **run_policy):
        roles = {"Worker": role(2, **self.template)}
        return [job("JAXJob", self.name, roles, run_policy=run_policy)]

    def make_pods(self, count):
        eventually(lambda: not self.get()["spec"]["runPolicy"]["suspend"], f"{self} to be admitted")
        owner = {"apiVersion": "kubeflow.org/v1", "kind": self.kind, "name": self.name}
        owner |= {"uid": self.created["metadata"]["uid"], "controller": True}
        for index in range(len(self.pods()), count):
            member = self.get()["spec"]["jaxReplicaSpecs"]["Worker"]["template"]
            member["metadata"] |= {"name": f"{self.name}-{index}", "ownerReferences": [owner]}
            member["metadata"]["labels"][f"{LABEL}replica-type"] = "worker"
            member["spec"]["restartPolicy"] = "Never"
            self.cluster.create({"kind": "Pod", **member})

    def wait_running(self):
        self.make_pods(self.size)
        super().wait_running()


class PodGroup(Work):
    kind = "PodGroup"

    def manifests(self):
        members = [pod(f"{self.name}-{i}", **self.template) for i in range(2)]
        for member in members:
            member["metadata"]["labels"][f"{KUEUE}pod-group-name"] = self.name
            member["metadata"]["annotations"][f"{KUEUE}pod-group-total-count"] = "2"
        return members


class LonePod(Work):
    kind = "Pod"
    size = 1

    def manifests(self):
        return [pod(self.name, **self.template | {"gpus": 2})]


class Site:
    """A cluster that runs the release, with its webhook, until `upgrade`."""

    def __init__(self, cluster, muster, admission, release):
        self.cluster, self.muster = cluster, muster
        self.ada = admission.api_of("ada", group="lab")
        self._admission, self._release, self._queues = admission, release, None

    def start(self, queues=None, via=None):
        self._queues = queues
        self._admission.start(queues, FLAGS, via=via, program=self._release)

    def upgrade(self):
        self.muster.stop()
        self._admission.start(self._queues, FLAGS)

    def wait_shown(self, name, **wanted):
        __tracebackhide__ = True

        def reached():
            shown = jobs_shown(self.muster).get(name, {})
            return wanted.items() <= shown.items() and shown

        return eventually(reached, f"{name} to be shown with {wanted}")

    def shown(self, *fields):
        jobs = jobs_shown(self.muster).items()
        return {name: tuple(shown.get(field) for field in fields) for name, shown in jobs}

    def wait_use(self, **gpus):
        __tracebackhide__ = True
        eventually(
            lambda: {leaf: used(self.muster, f"root.{leaf}", GPU) for leaf in gpus} == gpus,
            f"the queues to use {gpus} GPUs",
        )

    def run_a_new_job(self):
        """Once it has run, muster has had its chance to disturb the older ones."""
        self.cluster.submit(tfjob("marker", queue="root.team", run_seconds=0)).wait("Succeeded")


@pytest.fixture
def site(cluster, muster, admission, watcher, release):
    yield Site(cluster, muster, admission, release)
    # The watcher expects every Kubeflow job's pods to be born pinned, which these two are not.
    watcher.excuse()
    unpinned = ("pod admit-only", "pod adopted")
    assert [
        broken
        for broken in watcher.violations()
        if not (broken.startswith(unpinned) and broken.endswith("with no planned node"))
    ] == []


def record(item, key="muster/state"):
    return json.loads(item["metadata"].get("annotations", {}).get(key, "{}"))


def one_of_each_style(site):
    return [
        TFJob(site, "tf"),
        MPIJob(site, "mpi-exec", version="v1"),
        MPIJob(site, "mpi-ssh", version="v2beta1"),
        BatchJob(site, "batch"),
        AdmitOnly(site, "admit-only"),
        PodGroup(site, "group"),
        LonePod(site, "lone"),
    ]


def start_as_upstream(cluster, name):
    started = cluster.submit(tfjob(name, gpus=2, queue="root.team"))
    labels = {f"{LABEL}job-name": name, f"{LABEL}replica-type": "worker"}
    member = pod(f"{name}-worker-0", node="node", gpus=2, labels=labels)
    owner = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "name": name, "uid": started.uid}
    member["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    cluster.run_pod(member)
    return started


def belongings(cluster):
    """What jobs own besides pods. A new SSH key or hostfile would cut an MPIJob's ranks off."""
    kinds = ("Service", "ConfigMap", "Secret", "ServiceAccount", "Role", "RoleBinding")
    return {
        (kind, item["metadata"]["name"]): (item["metadata"]["uid"], item.get("data"))
        for kind in kinds
        for item in cluster.list(kind)
        if "ownerReferences" in item["metadata"]
    }


def wait_hosts_listed(cluster, name):
    def script():
        return cluster.get("ConfigMap", f"{name}-config")["data"]["discover_hosts.sh"]

    eventually(lambda: script().count(f"{name}-worker-") == 2, f"{name} to list its workers")


def test_running_jobs_keep_their_pods_queue_and_user(site, cluster):
    cluster.add_node("node", gpus=16)
    adopted = start_as_upstream(cluster, "adopted")
    site.start(queue_file(team={}, other={}))
    works = one_of_each_style(site)
    for work in works:
        work.wait_running()
    for name in ("mpi-exec", "mpi-ssh"):
        wait_hosts_listed(cluster, name)
    eventually(lambda: record(adopted.get()).get("queue") and adopted.services())
    # An admitted job stays in its queue, so from here on only muster's records name that.
    for each in (adopted, *works):
        if each.kind not in ("Pod", "PodGroup"):
            each.patch({"metadata": {"labels": {"muster/queue": "root.other"}}})
    pods, owned = uids(cluster.list("Pod")), belongings(cluster)
    assert {("Secret", "mpi-ssh-ssh"), ("Role", "mpi-exec-launcher")} <= owned.keys()

    site.upgrade()
    for work in works:
        site.wait_shown(work.name, kind=work.kind, state="Running", queue="root.team", user="ada")
    site.wait_shown("adopted", state="Running", queue="root.team")
    site.wait_use(team=16, other=0)
    site.run_a_new_job()
    assert uids(live_pods(cluster)) == pods
    assert owned.items() <= belongings(cluster).items()

    end_pods(cluster)
    for name in ("adopted", "tf", "mpi-exec", "mpi-ssh", "batch"):
        site.wait_shown(name, state="Succeeded")
    site.wait_use(team=0)


def queue_tfjobs_at_once(site, names):
    """Within one second, only muster/state holds their order."""
    wait_for_the_next_second(site.cluster)
    works = [TFJob(site, name) for name in names]
    seconds = [work.created["metadata"]["creationTimestamp"] for work in works]
    for index, work in enumerate(works):
        Job(site.cluster, work.created).wait("Queued")
        if seconds[index] in seconds[:index]:
            eventually(lambda work=work: work.record().get("queuedAt"))
    return works


def queue_in_its_own_second(site, style, name, **options):
    """For other controllers' workloads the release stores no finer time."""
    wait_for_the_next_second(site.cluster)
    work = style(site, name, **options)
    site.wait_shown(name, reason="QueueFull")
    return work


def edit_in_kueues_handshake(work):
    """After an edit, only muster/state tells this suspension from its owner's pause."""
    work.patch({"spec": {"runPolicy": {"backoffLimit": 3}}})
    eventually(lambda: work.record().get("heldGeneration") == 2)


def test_waiting_jobs_start_in_their_order(site, cluster, watcher):
    cluster.add_node("node", gpus=8)
    # Only the group in a job's stamp lets it into the queue.
    queues = queue_file(team={"resources": {"max": {GPU: 2}}, "submitacl": " lab"})
    del queues["partitions"][0]["queues"][0]["submitacl"]
    site.start(queues)
    running = TFJob(site, "running")
    running.wait_running()
    resumed = TFJob(site, "resumed", suspend=True)
    line = queue_tfjobs_at_once(site, ["tf-z", "tf-y", "tf-x"])
    line.append(queue_in_its_own_second(site, LonePod, "lone"))
    kueues = {f"{KUEUE}queue-name": "team"}
    line.append(queue_in_its_own_second(site, TFJob, "kueue", labels=kueues, suspend=True))
    edit_in_kueues_handshake(line[-1])
    for style, name in ((PodGroup, "group"), (BatchJob, "batch"), (AdmitOnly, "admit-only")):
        line.append(queue_in_its_own_second(site, style, name))
    wait_for_the_next_second(cluster)
    resumed.suspend(False)
    Job(cluster, resumed.created).wait("Queued")
    line.append(resumed)  # at the end, though it is the oldest
    gated = uids(cluster.list("Pod"))

    site.upgrade()
    for place, work in enumerate(line, 1):
        site.wait_shown(work.name, state="Waiting", queue="root.team", user="ada", place=place)
    assert uids(live_pods(cluster)) == gated
    running.finish()
    for work in line:
        work.wait_running()
        assert bound(cluster) == work.bound()
        work.finish()
    assert gated.items() <= uids(cluster.list("Pod")).items()
    assert len(watcher.bind_order()) == sum(work.size for work in (running, *line))


def test_suspended_jobs_stay_so_until_they_are_resumed(site, cluster, api):
    cluster.add_node("node", gpus=4)
    site.start(queue_file(team={}))
    ran = [TFJob(site, "tf-ran"), BatchJob(site, "batch-ran")]
    for work in ran:
        work.wait_running()
    # With Kueue's label, a job that was created suspended is not paused until someone says so.
    kueues = {"labels": {f"{KUEUE}queue-name": "team"}, "suspend": True}
    waited = [
        TFJob(site, "tf-kueue", **kueues),
        BatchJob(site, "batch-waited"),
        AdmitOnly(site, "admit-only"),
    ]
    for work in waited:
        site.wait_shown(work.name, reason="Shortage")
        path = f"jobs/{cluster.namespace}/{work.kind.lower()}/{work.name}/suspend"
        assert api.send("POST", path, {}).status < 300
        work.wait_state("Suspended")
    for work in ran:
        work.suspend(True)
    works = [*ran, *waited, BatchJob(site, "batch-born", suspend=True)]
    eventually(lambda: not cluster.list("Pod"))
    cluster.add_node("more", gpus=8)

    site.upgrade()
    site.run_a_new_job()
    for work in works:
        site.wait_shown(work.name, state="Suspended", user="ada")
    assert live_pods(cluster) == []
    site.wait_use(team=0)
    for work in works:
        work.suspend(False)
    for work in works:
        work.wait_running()
    site.wait_use(team=12)


def launch_half_way(site, proxy):
    """Gangs of which some pods are made, some are let through their gate, or some are bound."""
    second = {"skip": 1}
    holds = [
        proxy.hold(CREATIONS, body='"name":"tf-made-worker-1"'),
        proxy.hold("PATCH .*/pods/batch-ungated-", body="schedulingGates", **second),
        proxy.hold("PATCH .*/pods/group-ungated-", body="schedulingGates", **second),
        proxy.hold("POST .*/pods/lone/binding"),
    ]
    halves = {"tf-bound": TFJob, "batch-bound": BatchJob, "group-bound": PodGroup}
    holds += [proxy.hold(f"POST .*/pods/{name}-.*/binding", **second) for name in halves]
    half_bound = [style(site, name) for name, style in halves.items()]
    unbound = [BatchJob(site, "batch-ungated"), PodGroup(site, "group-ungated")]
    unbound += [LonePod(site, "lone"), AdmitOnly(site, "admit-only")]
    unbound[-1].make_pods(1)
    unbound.append(TFJob(site, "tf-made"))
    for hold in holds:
        hold.wait_hits()
    for work in half_bound:
        wait_bound(site.cluster, 1, work.selector)
    eventually(lambda: unbound[-1].pods() and gated_pods(site.cluster) == 2)
    assert not any(work.bound() for work in unbound)
    return half_bound + unbound


def gated_pods(cluster):
    return sum("schedulingGates" in item["spec"] for item in cluster.list("Pod"))


def test_half_launched_gangs_complete_with_the_pods_they_had(site, cluster, proxy, watcher):
    cluster.add_nodes(16, gpus=2)
    site.start(queue_file(team={}), via=proxy)
    works = launch_half_way(site, proxy)
    pods = uids(cluster.list("Pod"))
    assert len(pods) == sum(work.size for work in works) - 2

    site.upgrade()
    for work in works:
        work.wait_running()
        site.wait_shown(work.name, queue="root.team", user="ada")
    site.wait_use(team=16)
    assert pods.items() <= uids(live_pods(cluster)).items()
    ever = {item["metadata"]["uid"] for kind, _, item in watcher.history() if kind == "Pod"}
    assert len(ever) == len(pods) + 2


def submit_with_one_retry(cluster, name, workers=1, restart="member"):
    manifest = tfjob(
        name, workers, queue="root.team", restart="ExitCode", run_policy={"backoffLimit": 1}
    )
    manifest["metadata"]["annotations"]["muster/restart"] = restart
    return cluster.submit(manifest)


def wait_replaced(submitted, old):
    __tracebackhide__ = True

    def replaced():
        now = uids(submitted.pods(phase="Running"))
        return now.keys() == old.keys() and not now.items() & old.items()

    eventually(replaced, f"the pods of {submitted} to be replaced")


def test_failures_stay_counted_once(site, cluster, proxy, watcher):
    cluster.add_node("node")
    site.start(queue_file(team={}), via=proxy)
    # The release is stopped when it has counted these two failures, and has removed no pod.
    deletions = [proxy.hold(f"DELETE .*/pods/{name}-") for name in ("counted", "gang")]
    jobs = [submit_with_one_retry(cluster, name) for name in ("replaced", "counted")]
    jobs.append(submit_with_one_retry(cluster, "gang", 2, restart="gang"))
    first = [uids(each.wait_pods(count)) for each, count in zip(jobs, (1, 1, 2), strict=True)]
    for each in jobs:
        cluster.script_pod(f"{each.name}-worker-0", exit_code=137)
    wait_replaced(jobs[0], first[0])
    for deletion in deletions:
        deletion.wait_hits()
    eventually(lambda: all(record(each.get()).get("retries") == 1 for each in jobs))

    site.upgrade()
    for each, pods in zip(jobs, first, strict=True):
        wait_replaced(each, pods)
        assert not each.condition("Failed")
        cluster.script_pod(f"{each.name}-worker-0", exit_code=137)
        each.wait("Failed", saying="backoff limit of 1")
        assert len(watcher.pods_ever(each)) == 2 * len(pods)


def test_a_requeued_job_has_still_used_its_deadline(site, cluster):
    cluster.add_node("lost", gpus=2)
    site.start(queue_file(team={}))
    hour = {"activeDeadlineSeconds": 3600}
    requeued = cluster.submit(
        tfjob("requeued", gpus=2, queue="root.team", restart="OnFailure", run_policy=hour)
    )
    requeued.wait("Running")
    cluster.delete("Node", "lost")
    requeued.wait("Queued")
    eventually(lambda: record(requeued.get()).get("activeMillis"))
    site.muster.stop()
    # As if it had run for the whole hour.
    aged = json.dumps(record(requeued.get()) | {"activeMillis": 3600_000})
    requeued.patch({"metadata": {"annotations": {"muster/state": aged}}})

    site.upgrade()
    cluster.add_node("new", gpus=2)
    requeued.wait("Failed", saying="deadline of 3600 s")


def test_finished_jobs_keep_their_outcome_and_pods(site, cluster):
    cluster.add_node("node", gpus=8)
    site.start(queue_file(team={}))
    outcomes = {
        TFJob(site, "tf-good"): "Succeeded",
        TFJob(site, "tf-bad"): "Failed",
        BatchJob(site, "batch-good"): "Succeeded",
        BatchJob(site, "batch-bad", backoffLimit=0): "Failed",
    }
    for work in outcomes:
        work.wait_running()
    site.muster.stop()  # so that no pod is removed while the test ends the others
    for work, outcome in outcomes.items():
        cluster.script_pod(work.bound()[0], exit_code=int(outcome == "Failed"))
        if outcome == "Succeeded":
            work.finish()
    site.muster.restart()
    for work, outcome in outcomes.items():
        work.wait_state(outcome)
    eventually(lambda: not live_pods(cluster))
    jobs = [Job(cluster, work.created) for work in outcomes if work.kind == "TFJob"]
    eventually(lambda: all("completionTime" in each.status() for each in jobs))
    site.muster.stop()
    before = [(each.status(), uids(each.pods())) for each in jobs]

    site.upgrade()
    site.run_a_new_job()
    for work, outcome in outcomes.items():
        site.wait_shown(work.name, state=outcome, queue="root.team", user="ada")
    assert [(each.status(), uids(each.pods())) for each in jobs] == before
    assert live_pods(cluster) == []
    site.wait_use(team=0)


QUEUES = """\
x-small: &small {resources: {max: {nvidia.com/gpu: 2}}}
partitions:
  - name: default
    placementrules:
      - name: provided
      - {name: user, create: true, parent: {name: fixed, value: root.people}}
    queues:
      - name: root
        queues:
          - {name: team, submitacl: " lab", aliases: [NAMESPACE/local], <<: *small}
          - {name: people, parent: true, submitacl: ada, childtemplate: *small}
          - {name: held, submitacl: "*", properties: {admission: hold}}
          - {name: limited, submitacl: "*", limits: [{users: [ada], maxapplications: 1}]}
"""


def check_the_queues_are_in_force(site):
    """The release has left one job running in each queue but `held`."""
    for name, labels, queue, reason in (
        ("alias", {f"{KUEUE}queue-name": "local"}, "root.team", "QueueFull"),
        ("rule", {}, "root.people.ada", "QueueFull"),
        ("hold", {"muster/queue": "root.held"}, "root.held", "QueueHeld"),
        ("limit", {"muster/queue": "root.limited"}, "root.limited", "UserLimit"),
    ):
        TFJob(site, name, labels)
        site.wait_shown(name, queue=queue, reason=reason)


@pytest.mark.parametrize("broken", [False, True], ids=["configmap", "last-good-copy"])
def test_the_stored_queue_file_stays_in_force(site, cluster, muster, broken):
    cluster.add_node("node", gpus=16)
    data = {"queues.yaml": QUEUES.replace("NAMESPACE", cluster.namespace)}
    metadata = {"name": "muster-config", "namespace": HOME}
    cluster.create({"kind": "ConfigMap", "metadata": metadata, "data": data})
    site.start()
    labels = {"team": TEAM, "own": {}, "limited": {"muster/queue": "root.limited"}}
    works = [TFJob(site, name, chosen) for name, chosen in labels.items()]
    for work in works:
        work.wait_running()
    eventually(lambda: cluster.get("ConfigMap", "muster-last-good-queues", HOME))
    muster.stop()
    if broken:
        bad = yaml.safe_dump(queue_file(team={"resources": {"max": {GPU: "lots"}}}))
        cluster.patch("ConfigMap", "muster-config", {"data": {"queues.yaml": bad}}, HOME)

    site.upgrade()
    assert ("degraded" in muster.get("/healthz").text) == broken
    check_the_queues_are_in_force(site)
    works[0].finish()
    site.wait_shown("alias", state="Running")


def test_a_nodes_topology_is_still_read(site, cluster):
    # As the release's node agent writes it, for two sockets of four GPUs.
    layout = "v1 numa=4,4 pcie=1,1,1,1,1,1,1,1 policy=single-numa-node scope=container"
    cluster.add_node("strict", gpus=8)
    cluster.patch("Node", "strict", {"metadata": {"annotations": {"muster/topology": layout}}})
    site.start()
    old = cluster.submit(tfjob("old", gpus=6))
    old.wait("Queued", saying="topology policy")

    site.upgrade()
    cluster.submit(tfjob("new", gpus=5)).wait("Queued", saying="topology policy")
    cluster.submit(tfjob("four", gpus=4)).wait("Running")
    assert old.pods() == []


def test_replicas_are_taken_over_as_their_parents(cluster, site):
    cluster.add_node("a", gpus=5)
    site.start(queue_file(team={}))
    options = {"gpus": 1, "spec": {"schedulerName": "muster"}}
    gang = replicated("Deployment", "gang", 2, labels=dict(TEAM), **options)
    marks = gang["spec"]["template"]["metadata"]["annotations"]
    marks["scheduling.volcano.sh/group-min-member"] = "2"
    cluster.create(gang)
    wait_bound(cluster, 2)
    cluster.create(replicated("StatefulSet", "set", 4, labels=dict(TEAM), **options))
    wait_bound(cluster, 5)
    before = uids(eventually(lambda: len(pods := live_pods(cluster)) == 6 and pods))

    site.upgrade()
    wait_shown(site.muster, "gang", "Deployment", "Running", 2, 2)
    wait_shown(site.muster, "set", "StatefulSet", "Running", 3, 4)
    site.wait_use(team=5)
    cluster.add_node("b", gpus=1)
    wait_bound(cluster, 6)
    assert uids(live_pods(cluster)) == before
