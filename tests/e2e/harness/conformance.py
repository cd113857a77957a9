"""What a kubelet does. The same cases run on a real one and on the stand-ins, and expect the same.

Each pod carries both a shell command, for a real kubelet, and the annotations that script the same
behaviour for a stand-in.
"""

import pytest

from harness.manifests import pod
from harness.node.registry import SHELL_IMAGE
from harness.waiting import eventually
from sandbox.nodes import GPU

# Emulation is slow, and Kubernetes gives a silent node 50 s.
PATIENCE_SECONDS = 240
KEEP = "muster.test/keep"
TOLERATES_GPUS = {"key": GPU, "operator": "Exists"}


def exits(code):
    return {"command": ["sh", "-c", f"exit {code}"], "exit_code": code}


def runs(on_term=143):
    """Until SIGTERM, which it ignores if `on_term` is None."""
    trap, script = f"exit {on_term}", {"stop_code": on_term}
    if on_term is None:
        trap, script = "", {"stop_seconds": 3600}
    return {"command": ["sh", "-c", f"trap '{trap}' TERM; echo up; sleep 3600 & wait"], **script}


def shell(name, behaviour, **fields):
    return {"name": name, "image": SHELL_IMAGE, "command": behaviour["command"], **fields}


def _container(status):
    ((state, detail),) = status["state"].items()
    words = [detail.get("reason", state), detail.get("exitCode")]
    words += [f"after {status['restartCount']}"] if status["restartCount"] else []
    return " ".join(str(word) for word in words if word is not None)


def _conditions(item):
    return {
        each["type"]: f"{each['status']} {each.get('reason', '')}".strip()
        for each in item["status"].get("conditions", [])
    }


def summary(item):
    """A pod's status, but for times, addresses and messages."""
    status = item["status"]
    containers = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
    conditions = _conditions(item)
    # It follows the runtime's own sandbox, which the stand-ins do not have.
    conditions.pop("PodReadyToStartContainers", None)
    return {
        "phase": f"{status['phase']} {status.get('reason', '')}".strip(),
        "deleted": "deletionTimestamp" in item["metadata"],
        "conditions": conditions,
        "containers": {each["name"]: _container(each) for each in containers},
    }


def status(phase, main, ready, *, deleted=False, others=None, **conditions):
    """A summary. `ready` is what the conditions Ready and ContainersReady say."""
    usual = {
        "PodScheduled": "True",
        "Initialized": "True",
        "ContainersReady": ready,
        "Ready": ready,
    }
    containers = {"main": main} | (others or {})
    conditions = usual | conditions
    return {"phase": phase, "deleted": deleted, "conditions": conditions, "containers": containers}


def ended(code, reason="", detail="", **more):
    if code == 0:
        main = f"Completed 0 {detail}".strip()
        return status(
            "Succeeded", main, "False PodCompleted", Initialized="True PodCompleted", **more
        )
    return status(f"Failed {reason}".strip(), f"Error {code}", "False PodFailed", **more)


def refused(reason):
    return {"phase": f"Failed {reason}", "deleted": False, "conditions": {}, "containers": {}}


RUNNING = status("Running", "running", "True")
UNREADY = "False ContainersNotReady"


def settles(observe, expected):
    __tracebackhide__ = True
    try:
        eventually(lambda: observe() == expected, seconds=PATIENCE_SECONDS)
    except pytest.fail.Exception:
        assert observe() == expected
        raise


class Bench:
    """Pods on one node. A finalizer keeps each, so that its last status can be read."""

    def __init__(self, cluster, node):
        self._cluster = cluster
        self._node = node

    def create(self, name, behaviour, spec=None, container=None, **options):
        spec = {"tolerations": [TOLERATES_GPUS]} | (spec or {})
        container = {"image": SHELL_IMAGE} | (container or {})
        body = pod(name, node=self._node, spec=spec, container=container, **behaviour, **options)
        body["metadata"]["finalizers"] = [KEEP]
        self._cluster.create(body)

    def start(self, name, behaviour, **options):
        """Returns once it would handle SIGTERM."""
        self.create(name, behaviour, **options)
        self.expect(name, RUNNING)
        eventually(lambda: "up" in self._cluster.kubectl("logs", name))

    def expect(self, name, expected):
        __tracebackhide__ = True
        settles(lambda: summary(self._cluster.get("Pod", name)), expected)

    def message(self, name):
        return self._cluster.get("Pod", name)["status"]["message"]

    def expect_node(self, ready, *taints):
        __tracebackhide__ = True

        def observe():
            node = self._cluster.get("Node", self._node)
            found = [t for t in node["spec"].get("taints", []) if t["key"] != GPU]
            return _conditions(node)["Ready"], {f"{t['key']}:{t['effect']}" for t in found}

        settles(observe, (ready, {f"node.kubernetes.io/{taint}" for taint in taints}))

    def heartbeat(self):
        lease = self._cluster.get("Lease", self._node, "kube-node-lease")
        return lease and lease["spec"]["renewTime"]


class KubeletCases:
    """Needs the fixture `machine`: a node with 4 GPUs that has shut_down(), boot(), disconnect()
    and reconnect(), beside another node that stays healthy."""

    @pytest.fixture
    def bench(self, cluster, machine):
        return Bench(cluster, machine.name)

    def test_a_pods_phase_follows_its_exit_code(self, bench):
        for code in (0, 3):
            bench.create(f"exit-{code}", exits(code))
        for code in (0, 3):
            bench.expect(f"exit-{code}", ended(code))

    def test_a_failed_container_restarts_in_place(self, bench):
        second_time = "[ -e /kept/ran ] || { touch /kept/ran; exit 1; }"
        spec = {"restartPolicy": "OnFailure", "volumes": [{"name": "kept", "emptyDir": {}}]}
        mounts = {"volumeMounts": [{"name": "kept", "mountPath": "/kept"}]}
        bench.create("p", {"command": ["sh", "-c", second_time], "exit_code": "1,0"}, spec, mounts)
        bench.expect("p", ended(0, detail="after 1"))

    def test_a_failed_init_container_leaves_the_others_no_exit_code(self, bench):
        script = {"containers": "init", "exit_code": 2}
        bench.create("p", runs() | script, {"initContainers": [shell("init", exits(2))]})
        more = {"others": {"init": "Error 2"}, "Initialized": "False ContainersNotInitialized"}
        bench.expect("p", status("Failed", "PodInitializing", "False PodFailed", **more))

    def test_a_sidecar_restarts_alone(self, bench):
        once = "[ -e /dev/shm/ran ] || { touch /dev/shm/ran; sleep 15; exit 1; }; exec sleep 3600"
        sidecar = shell("sidecar", {"command": ["sh", "-c", once]}, restartPolicy="Always")
        script = {"containers": "sidecar", "exit_code": "1,never"}
        bench.create("p", runs() | script, {"initContainers": [sidecar]})
        bench.expect(
            "p", status("Running", "running", "True", others={"sidecar": "running after 1"})
        )

    def test_a_missing_image_keeps_a_pod_pending(self, bench):
        missing = {"image": "example.test/missing:1"}
        bench.create("p", runs() | {"waiting": "ImagePullBackOff"}, container=missing)
        bench.expect("p", status("Pending", "ImagePullBackOff", UNREADY))

    def test_a_variable_of_128_kib_cannot_be_passed(self, bench):
        longest = (128 << 10) - len("TF_CONFIG=\0")
        for name, size in {"fits": longest, "too-long": longest + 1}.items():
            variables = {"env": [{"name": "TF_CONFIG", "value": "x" * size}]}
            bench.create(name, exits(0), container=variables)
        bench.expect("fits", ended(0))
        bench.expect("too-long", ended(1))

    def test_a_deadline_fails_a_pod_whatever_its_exit_code(self, cluster, bench):
        bench.start("p", runs(on_term=0))
        cluster.patch("Pod", "p", {"spec": {"activeDeadlineSeconds": 1}})
        bench.expect("p", status("Failed DeadlineExceeded", "Completed 0", "False PodFailed"))

    def test_a_deleted_pods_last_phase_follows_its_exit_code(self, cluster, bench):
        for on_term, code in ((0, 0), (143, 143), (None, 137)):
            bench.start(f"p-{code}", runs(on_term))
            cluster.delete("Pod", f"p-{code}", gracePeriodSeconds=2 if on_term is None else 60)
            bench.expect(f"p-{code}", ended(code, deleted=True))

    def test_an_evicted_pod_that_saves_and_exits_succeeds(self, cluster, bench):
        bench.start("p", runs(on_term=0))
        evict(cluster, "p")
        bench.expect("p", ended(0, deleted=True, DisruptionTarget="True EvictionByEvictionAPI"))

    def test_a_pod_that_does_not_fit_is_refused(self, cluster, bench):
        bench.start("first", runs(), gpus=3)
        bench.create("gpus", runs(), gpus=2)
        bench.create("cpus", runs(), cpu=1000)
        bench.create("labels", runs(), {"nodeSelector": {"no-such": "label"}})
        bench.expect("gpus", refused(f"OutOf{GPU}"))
        bench.expect("cpus", refused("OutOfcpu"))
        bench.expect("labels", refused("NodeAffinity"))
        assert bench.message("gpus") == (
            "Pod was rejected: Node didn't have enough resource: "
            f"{GPU}, requested: 2, used: 3, capacity: 4"
        )

        cluster.delete("Pod", "first")
        bench.expect("first", ended(143, deleted=True))
        bench.start("next", runs(), gpus=4)

    def test_a_graceful_shutdown_ends_pods_and_deletes_none(self, bench, machine):
        bench.start("saves", runs(on_term=0))
        bench.start("fails", runs(on_term=1))
        bench.start("lingers", runs(on_term=None))
        machine.shut_down()
        try:
            bench.expect_node(
                "False KubeletNotReady", "not-ready:NoSchedule", "not-ready:NoExecute"
            )
            bench.create("late", runs())
            disrupted = {"DisruptionTarget": "True TerminationByKubelet"}
            bench.expect("saves", ended(0, **disrupted))
            bench.expect("fails", ended(1, "Terminated", **disrupted))
            bench.expect("late", refused("NodeShutdown"))
        finally:
            machine.boot()
        bench.expect_node("True KubeletReady")

    def test_a_silent_nodes_pods_are_marked_for_deletion_and_stay(self, bench, machine):
        brief = {"key": "node.kubernetes.io/unreachable", "operator": "Exists"}
        brief |= {"effect": "NoExecute", "tolerationSeconds": 1}
        bench.start("brief", runs(), spec={"tolerations": [TOLERATES_GPUS, brief]})
        bench.start("patient", runs())
        machine.disconnect()
        try:
            taints = ("unreachable:NoSchedule", "unreachable:NoExecute")
            bench.expect_node("Unknown NodeStatusUnknown", *taints)
            last_heartbeat = bench.heartbeat()
            disrupted = {"deleted": True, "DisruptionTarget": "True DeletionByTaintManager"}
            bench.expect("patient", status("Running", "running", "True", Ready="False"))
            bench.expect("brief", status("Running", "running", "True", Ready="False", **disrupted))
            assert bench.heartbeat() == last_heartbeat
        finally:
            machine.reconnect()
        bench.expect_node("True KubeletReady")
        bench.expect("patient", RUNNING)
        bench.expect("brief", ended(143, **disrupted))
        eventually(lambda: bench.heartbeat() > last_heartbeat)


def evict(cluster, name):
    """As `kubectl drain` does."""
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    cluster.api.post(f"{cluster.path('Pod', name)}/eviction", eviction)
