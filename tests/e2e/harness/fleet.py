"""A hub and the members `a` and `b`, each a real control plane."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from harness import waiting
from harness.cluster import Cluster
from harness.control_plane import control_plane
from harness.muster import Muster, run_muster
from harness.proxy import Proxy
from harness.submitted import Job
from harness.waiting import eventually
from harness.workloads import Admission
from sandbox.cluster import find_muster
from sandbox.fleet import NOT_ON_HUB, SECRETS, member_secret

PLACEMENT = "scheduling.x-k8s.io/placement"
FOR_THE_HUB = {"managedBy": "kueue.x-k8s.io/multikueue"}


@contextmanager
def fleet_planes(directory):
    """The three sandboxes, by name."""
    options = {"hub": {"fleet_role": "hub", "without": NOT_ON_HUB}}
    options |= {name: {"fleet_role": "member", "without": ["default-scheduler"]} for name in "ab"}
    with ExitStack() as stack:

        def start(name):
            return stack.enter_context(control_plane(directory / name, **options[name]))

        with ThreadPoolExecutor() as pool:
            sandboxes = dict(zip(options, pool.map(start, options), strict=True))
        yield sandboxes


class Hub(Muster):
    """`muster fleet`, with all that a test can do to `muster serve`."""

    def start(self, *flags, via=None, wait=True, program=None):
        kubeconfig = via.kubeconfig if via else self._sandbox.layout.kubeconfig_of("muster-fleet")
        self._command = [str(program or find_muster()), "fleet"]
        self._command += ["--kubeconfig", str(kubeconfig), *flags]
        self._command += ["--listen", f"127.0.0.1:{self.port}"]
        self.restart(wait)


class FleetJob(Job):
    """A job on the hub."""

    def member(self):
        return self.get()["metadata"].get("annotations", {}).get(PLACEMENT)

    def record(self):
        return json.loads(self.get()["metadata"]["annotations"]["muster/dispatch"])

    def wait_on(self, member, state="Running"):
        __tracebackhide__ = True
        eventually(
            lambda: (self.member(), self.state()) == (member.name, state),
            f"{self} to be {state} on {member.name}",
        )

    def wait_pending(self, *sayings):
        """Returns the Queued condition once its message holds all the `sayings`."""
        __tracebackhide__ = True

        def said():
            queued = self.condition("Queued")
            return queued and all(text in queued["message"] for text in sayings) and queued

        queued = eventually(said, f"{self} to wait, saying {sayings}")
        assert self.member() is None
        return queued

    def wait_event(self, reason, saying=""):
        __tracebackhide__ = True

        def said():
            messages = (e["message"] for e in self.events() if e["reason"] == reason)
            return next((text for text in messages if saying in text), None)

        return eventually(said, f"the event {reason} {saying}")


class Member(Cluster):
    def __init__(self, name, sandbox, directory, namespace):
        directory.mkdir()
        super().__init__(sandbox, directory, namespace)
        self.name = name
        self.directory = directory
        self.muster = Muster(sandbox, directory)

    def copy_of(self, job):
        """None if there is none."""
        found = self.get(job.kind, job.name, job.namespace)
        return found and Job(self, found)


class Fleet:
    """One test's view. The members' musters run; the hub's does not yet, and it has no members."""

    def __init__(self, sandboxes, directory):
        self.cluster = Cluster(sandboxes["hub"], directory)
        self.hub = Hub(sandboxes["hub"], directory)
        self.members = self.a, self.b = [
            Member(name, sandboxes[name], directory / name, self.cluster.namespace) for name in "ab"
        ]
        self._directory = directory
        self._stack = ExitStack()
        for cluster in (*self.members, self.cluster):
            self._stack.callback(cluster.clean)
        self._stack.callback(self._forget_queues)
        for daemon in (self.a.muster, self.b.muster, self.hub):
            waiting.tripwires.append(daemon.check_alive)
            self._stack.callback(daemon.check_log)
            self._stack.callback(daemon.stop)
            self._stack.callback(waiting.tripwires.remove, daemon.check_alive)
        for member in self.members:
            member.muster.start(wait=False)
        for member in self.members:
            member.muster.wait_ready()

    def close(self):
        self._stack.close()

    def start(self, *flags, members=None, via=None, program=None):
        """Starts the hub, and waits until these members, or both, are ready."""
        members = self.members if members is None else members
        for member in members:
            if not self.cluster.api.find(f"{SECRETS}/{member.name}"):
                self.join(member)
        self.hub.start(*flags, via=via, program=program)
        self.wait_ready(*members)

    def join(self, member, via=None, labels=None):
        kubeconfig = via.kubeconfig if via else member.sandbox.layout.kubeconfig_of("muster-hub")
        self.add_secret(member.name, kubeconfig.read_text(), labels)

    def add_secret(self, name, kubeconfig, labels=None):
        self.cluster.create(member_secret(name, kubeconfig, labels))

    def edit_secret(self, name, patch):
        self.cluster.api.patch(f"{SECRETS}/{name}", patch)

    def remove(self, member):
        path = f"{SECRETS}/{member.name}"
        self.cluster.api.delete(path)
        eventually(lambda: not self.cluster.api.find(path), "the Secret to go")

    def proxy(self, member=None):
        """Stands between the hub and a member, or else its own API server."""
        if member:
            proxy = Proxy(member.sandbox, member.directory, "muster-hub")
        else:
            proxy = Proxy(self.cluster.sandbox, self._directory, "muster-fleet")
        return self._stack.enter_context(closing(proxy))

    def add_webhook(self, member, file=None):
        """Starts the member's muster again with its webhook, and perhaps a queue file."""
        admission = self._stack.enter_context(closing(Admission(member, member.muster)))
        admission.start(file)
        return admission

    def wait_shown(self, job, state, member=None):
        """Returns the job as the hub's API lists it, once it has that state and member."""
        __tracebackhide__ = True

        def reached():
            items = self.hub.get("/api/v1/fleet/jobs").json()["items"]
            item = next((each for each in items if each["uid"] == job.uid), {})
            wanted = (state, member and member.name)
            return (item.get("state"), item.get("cluster")) == wanted and item

        return eventually(reached, f"{job} to be shown as {state}")

    def listed(self):
        """The members as the hub's API gives them, by name."""
        reply = self.hub.get("/api/v1/fleet/members").json()
        return {item["name"]: item for item in reply["items"]}

    def wait_state(self, name, state, saying=""):
        __tracebackhide__ = True

        def reached():
            member = self.listed().get(name, {})
            return member.get("state") == state and saying in member.get("message", "")

        eventually(reached, f"member {name} to be {state} {saying}")

    def wait_ready(self, *members):
        __tracebackhide__ = True
        for member in members:
            self.wait_state(member.name, "Ready")

    def submit(self, manifest, selector=None):
        if selector is not None:
            manifest["metadata"]["annotations"]["muster/cluster-selector"] = selector
        return FleetJob(self.cluster, self.cluster.create(manifest))

    def cli(self, *arguments):
        return run_muster(*arguments, "--kubeconfig", self.cluster.kubeconfig)

    def describe(self):
        parts = [self.hub.log()[-6000:], self.cluster.describe()]
        for member in self.members:
            parts += [f"member {member.name}", member.muster.log()[-2000:], member.describe()]
        return "\n".join(parts)

    def _forget_queues(self):
        for member in self.members:
            member.delete("ConfigMap", "muster-last-good-queues", "muster-system")
            member.forget_usage()
