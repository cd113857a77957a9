"""Containers that run nothing, and end when and how their pod's annotations say."""

import math
import time

from sandbox.api import Json

KILLED = 137
TERMINATED = 143
# Linux passes a program no longer string, counting its name, the equals sign and a final NUL.
VARIABLE_BYTES = 128 << 10


def annotation(pod: Json, name: str) -> str | None:
    value: str | None = pod["metadata"].get("annotations", {}).get(f"muster/sandbox-{name}")
    return _variable(pod, name) if value is None else value


def _variable(pod: Json, name: str) -> str | None:
    """SANDBOX_RUN_SECONDS stands for muster/sandbox-run-seconds, since `muster submit` sets
    variables and writes no pod template."""
    wanted = f"SANDBOX_{name.upper().replace('-', '_')}"
    containers = pod.get("spec", {}).get("containers", [])
    variables = (variable for container in containers for variable in container.get("env", []))
    return next((each.get("value") for each in variables if each["name"] == wanted), None)


def seconds(pod: Json, name: str) -> float | None:
    """None if the annotation is absent, or is no number."""
    try:
        value = float(annotation(pod, name) or "")
    except ValueError:
        return None
    return None if math.isnan(value) else value


def as_run_on(pod: Json, node: Json) -> Json:
    """The pod, or on a node that has an exit code, a copy that is scripted to exit with that."""
    code = annotation(node, "exit-code")
    if code is None:
        return pod
    script = {"exit-code": code, "run-seconds": "0", "containers": ""}
    annotations = pod["metadata"].get("annotations", {}) | {
        f"muster/sandbox-{name}": value for name, value in script.items()
    }
    return pod | {"metadata": pod["metadata"] | {"annotations": annotations}}


def _exit_code(text: str) -> int | None:
    return int(text) if text.strip().isdecimal() and len(text.strip()) <= 3 else None


def _fits(variable: Json) -> bool:
    return len(f"{variable['name']}={variable.get('value', '')}".encode()) < VARIABLE_BYTES


class ScriptedRun:
    def __init__(self, pod: Json, container: Json, restarts: int) -> None:
        self._started = time.time()
        self._restarts = restarts
        self._name = container["name"]
        self._can_start = all(_fits(variable) for variable in container.get("env", []))
        self._is_init = container in pod["spec"].get("initContainers", [])
        self._is_sidecar = container.get("restartPolicy") == "Always"
        self._terminated = self._killed = math.inf
        self._log = _describe(container)

    def _end(self, pod: Json) -> tuple[float, int]:
        """When it ends, and with which code, as things stand."""
        if not self._can_start:
            return self._started, 1
        stop_code = _exit_code(annotation(pod, "stop-code") or "")
        stopped = self._terminated + (seconds(pod, "stop-seconds") or 0)
        ends = [(self._killed, KILLED), (stopped, TERMINATED if stop_code is None else stop_code)]
        named = annotation(pod, "containers")
        if self._name in named.split(",") if named else not self._is_init:
            ends.append(self._scripted_end(pod))
        elif self._is_init and not self._is_sidecar:
            ends.append((self._started, 0))
        return min(ends)

    def _scripted_end(self, pod: Json) -> tuple[float, int]:
        duration, codes = seconds(pod, "run-seconds"), annotation(pod, "exit-code")
        code = _exit_code((codes or "0").split(",")[: self._restarts + 1][-1])
        if (duration is None and codes is None) or code is None:
            return math.inf, 0
        return self._started + (duration or 0), code

    def poll(self, pod: Json, now: float) -> int | None:
        end, code = self._end(pod)
        if max(now, self._started) < end:
            return None
        self._log += f"exit code {code}\n".encode()
        return code

    def next_poll(self, pod: Json, now: float) -> float:
        return max(now, self._end(pod)[0])

    def stop(self, now: float, kill: bool) -> None:
        if kill:
            self._killed = min(self._killed, now)
        else:
            self._terminated = min(self._terminated, now)

    def output(self, offset: int) -> bytes:
        return self._log[offset:]

    def execute(self, command: list[str]) -> None:
        return None


def _describe(container: Json) -> bytes:
    lines = [f"sandbox stand-in for {container['image']}; nothing is really run"]
    if words := container.get("command", []) + container.get("args", []):
        lines.append(f"command: {' '.join(words)}")
    lines += [f"{v['name']}={v['value']}" for v in container.get("env", []) if "value" in v]
    return "".join(f"{line}\n" for line in lines).encode()


class ScriptedRuntime:
    def start(self, pod: Json, container: Json, address: str, restarts: int) -> ScriptedRun:
        return ScriptedRun(pod, container, restarts)

    def update(self, pod: Json) -> None:
        pass

    def release(self, pod: Json) -> None:
        pass
