"""One test's muster daemon, under its own service account."""

import http.client
import json
import re
import subprocess
from contextlib import closing, suppress
from typing import NamedTuple

import pytest
import yaml

from harness.waiting import DEADLINE_SECONDS, eventually
from sandbox.api import NETWORK_ERRORS
from sandbox.cluster import find_muster
from sandbox.processes import Daemon

SANITIZER_REPORT = re.compile(r"(Address|Leak|UndefinedBehavior)Sanitizer|: runtime error: ")


class Reply(NamedTuple):
    status: int
    text: str

    def json(self):
        return json.loads(self.text)


def bind_call(pod, node):
    """What kube-scheduler sends to the bind verb."""
    keys = {"PodName": "name", "PodNamespace": "namespace", "PodUID": "uid"}
    return {key: pod["metadata"][field] for key, field in keys.items()} | {"Node": node}


def run_muster(*arguments, seconds=DEADLINE_SECONDS, program=None, **options):
    """Runs a muster command to its end, and returns the CompletedProcess."""
    command = [program or find_muster(), *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=seconds, check=False, **options
    )
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


class Muster:
    def __init__(self, sandbox, directory, ports=None):
        """With two `ports` of its own it is a further replica, which kube-scheduler never calls."""
        usual = sandbox.settings.ports["muster"], sandbox.settings.ports["extender"]
        pid_file = sandbox.daemon("muster").pid_file
        self.port, self.extender_port = ports or usual
        self.queues_path = directory / "queues.yaml"
        self._sandbox = sandbox
        self._daemon = Daemon(
            directory / "muster.pid" if ports else pid_file, directory / "muster.log"
        )
        self._command = None
        self._should_run = False

    def start(self, queues=None, flags=(), via=None, wait=True, host="127.0.0.1", program=None):
        """`queues` is a queue file as a dict or text; without one muster has no configuration.
        `via` is a Proxy that stands between muster and the API server. `program` is a
        muster to run in place of the one under test."""
        kubeconfig = via.kubeconfig if via else self._sandbox.layout.kubeconfig_of("muster")
        self._command = [str(program or find_muster()), "serve"]
        self._command += ["--kubeconfig", str(kubeconfig), *flags]
        self._command += ["--listen", f"{host}:{self.port}"]
        self._command += ["--extender-listen", f"127.0.0.1:{self.extender_port}"]
        if queues is not None:
            self.write_queues(queues)
            self._command += ["--queues", str(self.queues_path)]
        self.restart(wait)

    def write_queues(self, queues):
        draft = self.queues_path.with_suffix(".new")
        draft.write_text(queues if isinstance(queues, str) else yaml.safe_dump(queues))
        draft.replace(self.queues_path)

    def restart(self, wait=True):
        """Starts it as before, after a kill -9 if it still runs."""
        self.kill()
        self._daemon.start(self._command)
        self._should_run = True
        if wait:
            self.wait_ready()

    def ready(self):
        with suppress(*NETWORK_ERRORS):
            return self.get("/readyz").status == 200
        return False

    def wait_ready(self):
        eventually(self.ready, "muster to be ready")

    def kill(self):
        """kill -9"""
        self._end(grace=0)

    def stop(self):
        """SIGTERM, after which it must exit with status 0."""
        if self._should_run:
            status = self._end(grace=DEADLINE_SECONDS)
            assert status == 0, f"muster exited with {status}:\n{self._daemon.log_tail(60)}"

    def expect_exit(self):
        """From now on it may end by itself. Returns a function that waits for its exit status."""
        self._should_run = False

        def status():
            eventually(lambda: not self.pid(), "muster to exit")
            return self._daemon.stop(grace=0)

        return status

    def pid(self):
        return self._daemon.pid()

    def log(self):
        """Of all its runs in this test."""
        file = self._daemon.log_file
        return file.read_text(errors="replace") if file.exists() else ""

    def request(self, method, path, body=None, headers=None, port=None):
        """`body` is sent as it is if it is bytes, else as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection = http.client.HTTPConnection("127.0.0.1", port or self.port, DEADLINE_SECONDS)
        with closing(connection):
            connection.request(
                method, path, data, {"Content-Type": "application/json"} | (headers or {})
            )
            reply = connection.getresponse()
            return Reply(reply.status, reply.read().decode())

    def get(self, path):
        return self.request("GET", path)

    def call_extender(self, verb, body):
        return self.request("POST", f"/{verb}", body, port=self.extender_port)

    def check_alive(self):
        if self._should_run and not self.pid():
            self._should_run = False
            pytest.fail(f"muster ended by itself:\n{self._daemon.log_tail(60)}")

    def check_log(self):
        if report := SANITIZER_REPORT.search(self.log()):
            pytest.fail(self.log()[max(0, report.start() - 200) :][:8000])

    def _end(self, grace):
        self.check_alive()
        self._should_run = False
        return self._daemon.stop(grace)
