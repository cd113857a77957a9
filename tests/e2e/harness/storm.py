"""A steady flow of gangs under faults that a seed chooses. harness.audit judges the outcome.

A seed fixes the choices, but not their timing against a real control plane.
"""

import random
import time
from collections import Counter
from contextlib import contextmanager, suppress

from harness.audit import Audit
from harness.manifests import job, pod, queue_file, role
from harness.proxy import BINDINGS, CREATIONS
from harness.waiting import eventually
from harness.watcher import planned_node
from sandbox.api import ApiError
from sandbox.nodes import GPU

NODES, NODE_GPUS = 6, 4
QUEUE_GPUS = {"a": 16, "b": 16}
UNFINISHED_JOBS = 8
LAUNCH_SECONDS = REPLACE_SECONDS = 10
# For a busy machine, on top of muster's own deadlines.
SLACK_SECONDS = 30
SETTLE_SECONDS = 300

_WRITES = (BINDINGS, CREATIONS, "DELETE ", "PATCH .*/status", "PATCH ", "POST ", ".")


class Storm:
    def __init__(self, cluster, muster, proxy, watcher, seed):
        self.cluster, self.muster, self.proxy, self.watcher = cluster, muster, proxy, watcher
        self.counts = Counter()
        self._random = random.Random(seed)
        self._jobs = []
        self._rules = []
        self._evicted = set()
        self._outages = []
        self._cordoned = []
        self._nodes = cluster.add_nodes(NODES, gpus=NODE_GPUS)
        # The audit knows which faults were injected, and the watcher's own rules do not.
        watcher.excuse()
        queues = {name: {"resources": {"max": {GPU: n}}} for name, n in QUEUE_GPUS.items()}
        flags = [f"--launch-timeout={LAUNCH_SECONDS}s", f"--replace-timeout={REPLACE_SECONDS}s"]
        muster.start(queue_file(**queues), flags, via=proxy)
        # These run until the end, so every restart has running pods to disturb.
        self._lasting = [self._submit("JAXJob", 2, 1, name, None) for name in QUEUE_GPUS]

    def run(self, faults):
        """`faults` says how often to call each method, in an order that the seed chooses."""
        order = list(Counter(faults).elements())
        self._random.shuffle(order)
        for fault in order:
            self._top_up()
            time.sleep(self._random.uniform(0, 0.5))
            self.muster.check_alive()
            getattr(self, fault)()
            self.counts[fault] += 1

    def settle(self):
        """Ends the faults, lets every job finish, and returns the Audit. muster is not restarted,
        so room or quota that it has leaked keeps the last gangs from starting."""
        for rule in self._rules:
            rule.lift()
        self._uncordon(keep=0)
        self.counts["requests given a fault"] = sum(rule.hits for rule in self._rules)
        eventually(self._finish_lasting, "every job to end", SETTLE_SECONDS)
        for full, other in ("ab", "ba"):
            rest = NODES * NODE_GPUS - QUEUE_GPUS[full]
            sizes = {full: QUEUE_GPUS[full] // NODE_GPUS, other: rest // NODE_GPUS}
            gangs = [self._submit("JAXJob", n, NODE_GPUS, q, None) for q, n in sizes.items()]
            for gang, size in zip(gangs, sizes.values(), strict=True):
                gang.wait_pods(size, seconds=SETTLE_SECONDS)
            for gang in gangs:
                gang.finish()
        deadline = LAUNCH_SECONDS + REPLACE_SECONDS + SLACK_SECONDS
        audit = Audit(QUEUE_GPUS, self._evicted, self._outages, deadline, LAUNCH_SECONDS)
        audit.replay(self.watcher, self._jobs)
        self.counts["jobs"] = len(self._jobs)
        return audit

    def kill_muster(self):
        """Sometimes the next fault comes while muster is still loading."""
        if self._random.random() < 0.5:
            self._catch_launch()
        with self._outage():
            self.muster.restart(wait=self._random.random() < 0.8)

    def restart_scheduler(self):
        with self._outage():
            self.cluster.sandbox.restart("kube-scheduler", kill=True)

    def restart_api_server(self):
        with self._outage():
            self.cluster.sandbox.stop("kube-apiserver", grace=0)
            self.cluster.sandbox.start("kube-apiserver")

    def throttle(self):
        self._inject(self.proxy.fail, status=429, headers={"Retry-After": "1"})

    def fail_requests(self):
        self._inject(self.proxy.fail, status=500)

    def delay_requests(self):
        self._inject(self.proxy.delay, seconds=self._random.uniform(0.2, 3))

    def lose_replies(self):
        self._inject(self.proxy.lose_reply)

    def cut_watches(self):
        self.proxy.cut_watches()

    def expire_watches(self):
        times = self._random.randint(5, 30)
        self._rules.append(self.proxy.fail("watch=", 410, reason="Expired", times=times))
        self.proxy.cut_watches()

    def cordon_node(self):
        node = self._node_in_use()
        self._uncordon(keep=1)
        self.cluster.patch("Node", node, {"spec": {"unschedulable": True}})
        self._cordoned.append(node)
        return node

    def drain_node(self):
        for victim in self.cluster.list("Pod", fields=f"spec.nodeName={self.cordon_node()}"):
            if victim["status"]["phase"] in ("Succeeded", "Failed"):
                continue
            name, uid = victim["metadata"]["name"], victim["metadata"]["uid"]
            self._evicted.add(uid)
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            eviction["deleteOptions"] = {"preconditions": {"uid": uid}}
            with suppress(ApiError):
                self.cluster.api.post(f"{self.cluster.path('Pod', name)}/eviction", eviction)

    def replace_node(self):
        node = self._node_in_use()
        self.cluster.delete("Node", node)
        self._nodes.remove(node)
        self._cordoned = [name for name in self._cordoned if name != node]
        self._nodes += self.cluster.add_nodes(1, gpus=NODE_GPUS)

    def add_rival(self):
        """A pod of no job, which goes through muster's kube-scheduler or past it."""
        node = self._node_in_use()
        way = {"node": node} if self._random.random() < 0.6 else {"scheduler": "muster"}
        name = f"rival-{self.counts['add_rival']}"
        gpus, seconds = self._random.randint(1, NODE_GPUS), self._random.randint(1, 4)
        self.cluster.create(pod(name, gpus=gpus, run_seconds=seconds, **way))

    def _submit(self, kind, members, gpus, queue, seconds):
        def replicas(count):
            return role(count, gpus=gpus, restart="ExitCode", run_seconds=seconds)

        roles = {"Worker": replicas(members)}
        if kind == "PyTorchJob":
            roles = {"Master": replicas(1), "Worker": replicas(members - 1)}
        if seconds is None:
            del roles["Worker"]["template"]["metadata"]["annotations"]
        name = f"job-{len(self._jobs)}"
        self._jobs.append(self.cluster.submit(job(kind, name, roles, queue=f"root.{queue}")))
        return self._jobs[-1]

    def _submit_any(self):
        choose = self._random.choice
        kind, queue = choose(["JAXJob", "TFJob", "PyTorchJob"]), choose(list(QUEUE_GPUS))
        self._submit(kind, choose([2, 2, 3, 4]), choose([1, 1, 2]), queue, choose([1, 2, 3]))

    def _unfinished(self):
        return [each for each in self._jobs if each.uid not in self.watcher.ended_jobs]

    def _top_up(self):
        for _ in range(min(2, UNFINISHED_JOBS - len(self._unfinished()))):
            self._submit_any()

    def _finish_lasting(self):
        for lasting in self._lasting:
            for member in lasting.pods(phase="Running"):
                with suppress(ApiError):
                    self.cluster.script_pod(member["metadata"]["name"], exit_code=0)
        return not self._unfinished()

    def _catch_launch(self):
        """Slows a launch down, and returns one of its unbound pods, or None if none begins."""
        slowed = self._random.choice([BINDINGS, CREATIONS])
        self._rules.append(rule := self.proxy.delay(slowed, 1, skip=1, times=2))
        if len(self._unfinished()) < UNFINISHED_JOBS + 4:
            self._submit_any()
        deadline = time.monotonic() + 1
        while not rule.hits and time.monotonic() < deadline:
            time.sleep(0.02)
        rule.lift()
        unbound = [p for p in self.cluster.list("Pod", fields="spec.nodeName=") if planned_node(p)]
        self.counts["faults in mid-launch"] += bool(unbound)
        return self._random.choice(unbound) if unbound else None

    def _node_in_use(self):
        member = self._catch_launch()
        planned = member and planned_node(member)
        return planned if planned in self._nodes else self._random.choice(self._nodes)

    def _uncordon(self, keep):
        while len(self._cordoned) > keep:
            self.cluster.patch("Node", self._cordoned.pop(0), {"spec": {"unschedulable": False}})

    def _inject(self, add_rule, **options):
        skip, times = self._random.randint(0, 3), self._random.randint(1, 5)
        pattern = self._random.choice(_WRITES)
        self._rules.append(add_rule(pattern, skip=skip, times=times, **options))

    @contextmanager
    def _outage(self):
        began = time.monotonic()
        yield
        self._outages.append((began, time.monotonic()))


def faults(kills, each):
    """`kills` of muster, and `each` of every fault that leaves the control plane running."""
    api = ("throttle", "fail_requests", "delay_requests", "lose_replies", "cut_watches")
    nodes = ("cordon_node", "drain_node", "replace_node", "add_rival")
    return {"kill_muster": kills} | dict.fromkeys((*api, "expire_watches", *nodes), each)
