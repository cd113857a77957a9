"""An image registry that stands in for every public one, and the images that it is filled with."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

from harness.node.disk import run
from harness.waiting import eventually
from sandbox.processes import Daemon
from sandbox.programs import KUBERNETES_VERSION, find_programs

SHELL_IMAGE = "busybox:1.37"


@contextmanager
def serving(directory, host, port):
    """Serves the images that are kept in `directory`."""
    config = {"version": "0.1", "http": {"addr": f"{host}:{port}"}}
    config["storage"] = {"filesystem": {"rootdirectory": str(directory / "images")}}
    (directory / "registry.json").write_text(json.dumps(config))
    daemon = Daemon(directory / "registry.pid", directory / "registry.log")
    command = ["setpriv", "--pdeathsig=KILL", "docker-registry", "serve"]
    daemon.start([*command, str(directory / "registry.json")])

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex((host, port)) == 0

    try:
        eventually(listens)
        yield
    finally:
        daemon.stop(grace=0)


def pushing_to(directory, address):
    """The environment in which `./run image` pushes to the registry at `address`."""
    file = directory / "registries.conf"
    file.write_text(f'[[registry]]\nlocation = "{address}"\ninsecure = true\n')
    return os.environ | {"CONTAINERS_REGISTRIES_CONF": str(file), "MUSTER_IMAGE_ENGINE": "buildah"}


def push_public_images(directory, address):
    """What a cluster would pull from Docker Hub and from Kubernetes' registry."""
    shell = directory / "shell"
    (shell / "bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", shell / "bin")
    for name in set(run("/bin/busybox", "--list").split()) - {"busybox"}:
        (shell / "bin" / name).symlink_to("busybox")
    scheduler = directory / "scheduler"
    _copy_program(find_programs()["kube-scheduler"], scheduler)
    pause = ["sh", "-c", "trap exit TERM; sleep 100000 & wait"]
    for name, root, command in (
        ("pause:3.10", shell, pause),
        (f"library/{SHELL_IMAGE}", shell, ["sh"]),
        (f"kube-scheduler:v{KUBERNETES_VERSION}", scheduler, ["kube-scheduler"]),
    ):
        container = run("buildah", "from", "scratch").strip()
        run("buildah", "add", container, root, "/")
        run("buildah", "config", "--env=PATH=/bin", f"--cmd={json.dumps(command)}", container)
        target = f"docker://{address}/{name}"
        run("buildah", "commit", "--rm", "--tls-verify=false", container, target)


def _copy_program(program, root):
    """With the libraries that it loads, which conda-forge's build has and Kubernetes' has not."""
    (root / "bin").mkdir(parents=True)
    shutil.copy(program, root / "bin")
    listed = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    for library in {*re.findall(r"/\S+", listed), "/lib64/ld-linux-x86-64.so.2"}:
        target = root / library.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, target)
