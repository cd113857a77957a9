"""One pod's life on its node, and the status that follows from it."""

import math
from functools import partial

from sandbox.api import Json
from sandbox.kubelet.clock import parse_timestamp, timestamp
from sandbox.kubelet.container import Container
from sandbox.kubelet.runtime import NotReadyError, Run, Runtime
from sandbox.kubelet.scripted import annotation, seconds

ENDED = ("Succeeded", "Failed")
SHUTDOWN_SECONDS = 30
DEADLINE_MESSAGE = "Pod was active on the node longer than the specified deadline"
SHUTDOWN_MESSAGE = "Pod was terminated in response to imminent node shutdown."


class PodLife:
    def __init__(self, pod: Json, address: str, runtime: Runtime, now: float) -> None:
        spec, status = pod["spec"], pod["status"]
        policy = spec["restartPolicy"]
        restarts = {c["name"]: c["restartCount"] for c in status.get("containerStatuses", [])}
        init_policy = "Never" if policy == "Never" else "OnFailure"
        self.phase = "Pending"
        self.awaits_claims = False
        self.init = [
            Container(c, c.get("restartPolicy", init_policy), 0)
            for c in spec.get("initContainers", [])
        ]
        self.main = [Container(c, policy, restarts.get(c["name"], 0)) for c in spec["containers"]]
        self._address = status.get("podIP", address)
        self._runtime = runtime
        self._started = parse_timestamp(status["startTime"]) if "startTime" in status else now
        self._kill_at: float | None = None
        self._failure: Json = {}  # the reason and message, if it fails whatever its exit codes
        self._is_refused = False
        self._disruption: str | None = None  # the message, if the kubelet ends it for the node
        self._conditions: dict[str, Json] = {}

    def refuse(self, failure: Json) -> None:
        """In place of running it."""
        self.phase, self._failure, self._is_refused = "Failed", failure, True

    def advance(self, pod: Json, now: float, node_shuts_down: bool) -> float:
        """Does what is due. Returns when to call again if the pod does not change."""
        if self.phase in ENDED:
            return math.inf
        self._runtime.update(pod)
        deadline = self._started + pod["spec"].get("activeDeadlineSeconds", math.inf)
        if self._kill_at is None:
            self._check_for_end(pod, now, deadline, node_shuts_down)
        if self._kill_at is None:
            due = min(deadline, self._run_containers(pod, now))
            if not self._finished():
                return due
            self._kill_at = now  # Only sidecars are left.
        return self._stop_containers(pod, now, self._kill_at)

    def _check_for_end(self, pod: Json, now: float, deadline: float, shuts_down: bool) -> None:
        grace = pod["spec"].get("terminationGracePeriodSeconds", 30)
        if pod["status"]["phase"] in ENDED:
            self._kill_at = now
        elif reason := annotation(pod, "fail"):
            message = annotation(pod, "fail-message") or "The sandbox was told to fail this pod"
            self._failure = {"reason": reason, "message": message}
            self._kill_at = now
        elif pressure := annotation(pod, "evict"):
            self._failure, self._disruption = {"reason": "Evicted", "message": pressure}, pressure
            self._kill_at = now
        elif now >= deadline:
            self._failure = {"reason": "DeadlineExceeded", "message": DEADLINE_MESSAGE}
            self._kill_at = now + grace
        elif "deletionTimestamp" in pod["metadata"]:
            self._kill_at = now + pod["metadata"].get("deletionGracePeriodSeconds", grace)
        elif shuts_down:
            self._disruption = SHUTDOWN_MESSAGE
            self._kill_at = now + min(grace, SHUTDOWN_SECONDS)

    def _run_containers(self, pod: Json, now: float) -> float:
        start = partial(self._start_container, pod, now)
        due = math.inf
        for container in self.init:
            due = min(due, container.advance(pod, now, start))
            if not _lets_next_start(container):
                return due
        due = min(due, *(container.advance(pod, now, start) for container in self.main))
        if all(container.run for container in self.main):
            self.phase = "Running"
        return due

    def _start_container(self, pod: Json, now: float, spec: Json, restarts: int) -> Run:
        if self.awaits_claims:
            raise NotReadyError("ContainerCreating")
        if reason := annotation(pod, "waiting"):
            pulling = f'Back-off pulling image "{spec["image"]}"'
            raise NotReadyError(reason, pulling if "Image" in reason else "")
        if now < self._started + (seconds(pod, "start-seconds") or 0):
            raise NotReadyError("ContainerCreating")
        return self._runtime.start(pod, spec, self._address, restarts)

    def _finished(self) -> bool:
        return all(c.done for c in self.main) or any(c.done and c.exit_code for c in self.init)

    def _stop_containers(self, pod: Json, now: float, kill_at: float) -> float:
        containers = self.init + self.main
        due = min(container.stop(pod, now, kill=now >= kill_at) for container in containers)
        if not all(container.done for container in containers):
            return min(due, kill_at) if now < kill_at else due
        succeeded = not self._failure and all(c.exit_code == 0 for c in self.main)
        self.phase = "Succeeded" if succeeded else "Failed"
        return math.inf

    def status(self, pod: Json, now: float) -> Json:
        """A strategic merge patch for the pod's status."""
        if self._is_refused:
            return self._refused_status(pod)
        status = {
            "phase": self.phase,
            "conditions": [
                self._condition(name, *said, now) for name, said in self._truths().items()
            ],
            "startTime": timestamp(self._started),
            "hostIP": "127.0.0.1",
            "podIP": self._address,
            "podIPs": [{"ip": self._address}],
            "initContainerStatuses": [container.status() for container in self.init],
            "containerStatuses": [container.status() for container in self.main],
        }
        if self.phase not in ENDED:
            return status
        if annotation(pod, "fail"):
            # As when a kubelet rejects a pod, or loses track of it: there is no exit code.
            status |= {"initContainerStatuses": None, "containerStatuses": None}
        if self._disruption == SHUTDOWN_MESSAGE and self.phase == "Failed":
            return status | {"reason": "Terminated", "message": SHUTDOWN_MESSAGE}
        return status | self._failure

    def _refused_status(self, pod: Json) -> Json:
        status = {"phase": self.phase, "startTime": timestamp(self._started), **self._failure}
        if pod["status"].get("conditions"):
            status["conditions"] = [{"type": "PodScheduled", "$patch": "delete"}]
        return status

    def _truths(self) -> dict[str, tuple[bool, str | None]]:
        """Whether each condition holds, and its reason."""
        sidecars = [c for c in self.init if c.spec.get("restartPolicy") == "Always"]
        is_ready = all(container.running for container in self.main + sidecars)
        is_initialized = any(c.run for c in self.main) or all(map(_lets_next_start, self.init))
        ready = (is_ready, None if is_ready else "ContainersNotReady")
        initialized = (is_initialized, None if is_initialized else "ContainersNotInitialized")
        if self.phase == "Succeeded":
            ready, initialized = (False, "PodCompleted"), (True, "PodCompleted")
        elif self.phase == "Failed":
            ready = (False, "PodFailed")
        truths = {"PodScheduled": (True, None), "Initialized": initialized}
        truths |= {"ContainersReady": ready, "Ready": ready}
        # A kubelet holds its own word of a disruption back until the pod has ended.
        if self._disruption and self.phase in ENDED:
            truths["DisruptionTarget"] = (True, "TerminationByKubelet")
        return truths

    def _condition(self, name: str, truth: bool, reason: str | None, now: float) -> Json:
        if self._conditions.get(name, {}).get("status") != str(truth):
            self._conditions[name] = {"status": str(truth), "lastTransitionTime": timestamp(now)}
        # Null removes what a failed scheduling attempt left in PodScheduled.
        message = self._disruption if name == "DisruptionTarget" else None
        return self._conditions[name] | {"type": name, "reason": reason, "message": message}


def _lets_next_start(init_container: Container) -> bool:
    if init_container.spec.get("restartPolicy") == "Always":
        return init_container.run is not None
    return init_container.exit_code == 0
