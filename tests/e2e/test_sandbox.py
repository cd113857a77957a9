"""`muster sandbox` and the demo, as a user runs them."""

import hashlib
import io
import json
import os
import re
import signal
import socket
import subprocess
import tarfile
import threading
import urllib.request
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import eventually, run_muster, tfjob
from harness.control_plane import taken_down_afterwards
from harness.kinds import uids
from sandbox import programs
from sandbox.cluster import START_SECONDS, Sandbox, find_muster
from sandbox.components import COMPONENTS
from sandbox.errors import SandboxError


@pytest.fixture
def directory(tmp_path):
    directory = tmp_path / "a sandbox"
    with taken_down_afterwards(directory):
        yield directory


def muster_sandbox(command, directory, *flags):
    return run_muster("sandbox", command, "--dir", directory, *flags, seconds=3 * START_SECONDS)


def processes_using(directory):
    def command_line(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    lines = (command_line(process) for process in Path("/proc").glob("[0-9]*"))
    # The one that says "down" is this test's own safety net.
    return [line for line in lines if bytes(directory) in line and b"\0down\0" not in line]


def test_the_demo_runs_beside_another_sandbox_and_down_leaves_nothing(shared_sandbox, directory):
    for _ in range(2):
        demo = muster_sandbox("demo", directory)
        assert demo.returncode == 0, demo.stdout + demo.stderr
        story = (
            r"first +Running.*waits with 0 pods.*nvidia.com/gpu.*second +Queued"
            r".*first +Succeeded.*second +Running.*export KUBECONFIG=.*sandbox down"
        )
        assert re.search(story, demo.stdout, re.DOTALL), demo.stdout
    address, _, token = demo.stdout.split()[-1].partition("#token=")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(f"{address}api/v1/session", headers={"X-Muster-Token": token})
    assert json.load(direct.open(request))["user"] == "admin"
    assert json.load(direct.open(f"{address}api/v1/queue-file"))["editable"]
    assert len(re.findall(r"second-worker-\d +Running +sliced-\d +4", demo.stdout)) == 3

    assert "already running" in muster_sandbox("up", directory).stderr
    assert muster_sandbox("status", directory).returncode == 0
    ports = json.loads((directory / "sandbox.json").read_text())["ports"].values()
    os.kill(Sandbox(directory).daemon("kube-scheduler").pid(), signal.SIGKILL)
    status = muster_sandbox("status", directory)
    assert status.returncode == 1
    assert re.search(r"kube-scheduler +(stopped|unhealthy)", status.stdout)

    assert muster_sandbox("down", directory).returncode == 0
    assert processes_using(directory) == []
    assert sorted(path.name for path in directory.iterdir()) == ["logs", "sandbox.json"]
    assert "Sanitizer" not in (directory / "logs/muster.log").read_text()
    for port in ports:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))
    assert muster_sandbox("status", directory).returncode == 1
    assert muster_sandbox("down", directory).returncode == 0
    assert shared_sandbox.healthy("kube-apiserver")


def test_each_component_restarts_and_a_job_runs_on(directory):
    assert "no sandbox is up" in muster_sandbox("restart", directory).stderr
    assert muster_sandbox("up", directory, "--without=default-scheduler").returncode == 0
    sandbox = Sandbox(directory)
    sandbox.kubectl("create", "rolebinding", "ann", "--clusterrole=edit", "--user=ann")

    def submit(name):
        with suppress(SandboxError):
            return sandbox.kubectl("create", "--as=ann", "-f-", stdin=json.dumps(tfjob(name, 2)))
        return None

    def running():
        return uids(sandbox.api.items("/api/v1/pods?fieldSelector=status.phase=Running"))

    eventually(lambda: submit("first"))
    before = eventually(lambda: len(running()) == 2 and running())
    killed = [[name, "--kill"] for name in COMPONENTS if name != "default-scheduler"]
    for arguments in ([], *killed):
        daemon = sandbox.daemon(arguments[0] if arguments else "muster")
        old = daemon.pid()
        assert muster_sandbox("restart", directory, *arguments).returncode == 0
        assert daemon.pid() not in (None, old)
    assert sandbox.daemon("muster").log_file.read_text().count("stopping") == 1
    eventually(lambda: submit("second"))
    assert eventually(lambda: len(running()) == 4 and running()).items() > before.items()
    assert (
        "without default-scheduler"
        in muster_sandbox("restart", directory, "default-scheduler").stderr
    )


def test_an_interrupted_start_leaves_no_process(directory):
    with subprocess.Popen([find_muster(), "sandbox", "up", "--dir", directory]) as up:
        server = Sandbox(directory).daemon("kube-apiserver")
        eventually(lambda: server.pid() or up.poll() is not None, seconds=3 * START_SECONDS)
        up.terminate()
    assert up.returncode == 130
    assert processes_using(directory) == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--nodes", "tpu=1"], "'tpu=1' is not KIND=COUNT"),
        (["--nodes", "cpu=999999"], "at most 20000 nodes"),
        (["--queues", "missing.yaml"], "missing.yaml does not exist"),
        (["--image", "x=/"], "--image needs --real-pods"),
    ],
)
def test_a_bad_flag_is_refused_before_anything_starts(tmp_path, flags, message):
    result = muster_sandbox("up", tmp_path, *flags)
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])
    assert message in result.stderr


def test_somebody_elses_files_are_left_alone(directory):
    directory.mkdir()
    (directory / "kubeconfig").write_text("precious")
    assert "kubeconfig is in the way" in muster_sandbox("up", directory).stderr
    muster_sandbox("down", directory)
    assert (directory / "kubeconfig").read_text() == "precious"


@pytest.fixture
def releases(tmp_path, monkeypatch):
    """A machine with no programs and no conda, and a local copy of the release sites' layout."""
    site, arch = tmp_path / "site", programs.architecture()
    kubernetes = site / f"v{programs.KUBERNETES_VERSION}/bin/linux/{arch}"
    kubernetes.mkdir(parents=True)
    for name in programs.NAMES[1:]:
        (kubernetes / name).write_text(name)
        (kubernetes / f"{name}.sha256").write_text(hashlib.sha256(name.encode()).hexdigest())
    stem = f"etcd-v{programs.ETCD_VERSION}-linux-{arch}"
    archive = site / f"v{programs.ETCD_VERSION}/{stem}.tar.gz"
    archive.parent.mkdir()
    with tarfile.open(archive, "w:gz") as tar:
        member = tarfile.TarInfo(f"{stem}/etcd")
        member.size = 4
        tar.addfile(member, io.BytesIO(b"etcd"))
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    archive.with_name("SHA256SUMS").write_text(f"{'0' * 64}  other.zip\n{digest}  {archive.name}\n")

    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        for name in ("KUBERNETES_RELEASES", "ETCD_RELEASES"):
            monkeypatch.setattr(programs, name, f"http://127.0.0.1:{server.server_port}")
        for name in ("PATH", "KUBEBUILDER_ASSETS", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(tmp_path))
        monkeypatch.setenv("no_proxy", "*")
        yield kubernetes
        server.shutdown()


def test_releases_are_used_only_if_they_match_their_checksums(releases):
    (releases / "kubectl").write_text("damaged")
    with pytest.raises(SandboxError, match="kubectl does not match its checksum"):
        programs.find_programs()
    (releases / "kubectl").write_text("kubectl")
    for name, path in programs.find_programs().items():
        assert (path.read_text(), os.access(path, os.X_OK)) == (name, True)
