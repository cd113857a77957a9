"""Starts containers as processes, each with its pod's network, variables and volumes."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sandbox.api import Api, Json
from sandbox.errors import SandboxError
from sandbox.kubelet.runtime import NotReadyError, Run
from sandbox.kubelet.scripted import ScriptedRun
from sandbox.layout import Layout, Settings
from sandbox.pki import API_ADDRESS
from sandbox.real.dns import DOMAIN, NameServer, resolver_config
from sandbox.real.inputs import PodInputs, expand
from sandbox.real.network import Network, enter, find_tool

POLL_SECONDS = 0.1
LAUNCH = Path(__file__).with_name("launch.py")
# Programs that pods expect of their images, in case this machine lacks them.
SPARE_PROGRAMS = {"nslookup": '#!/bin/sh\nexec getent hosts "$1"\n'}
OWN_PROGRAMS = "/run/sandbox/bin"
# What the image would run, for containers that a job controller adds with no command.
ENTRYPOINTS = {"kubectl-delivery": ["cp", f"{OWN_PROGRAMS}/kubectl", "$(TARGET_DIR)"]}


class ProcessRun:
    def __init__(self, keeper: int, spec: Json, as_user: list[str], stem: Path) -> None:
        self._spec = spec
        self._as_user = as_user
        self._terminated = False
        self._log = stem.with_suffix(".log")
        spec_file = stem.with_suffix(".json")
        spec_file.write_text(json.dumps(spec | {"command": as_user + spec["command"]}))
        command = [*enter(keeper, "--net", "--uts", "--ipc"), sys.executable, "-I", "-S"]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*command, LAUNCH, spec_file], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def poll(self, pod: Json, now: float) -> int | None:
        code = self._process.poll()
        return code if code is None or code >= 0 else 128 - code

    def next_poll(self, pod: Json, now: float) -> float:
        return now + POLL_SECONDS

    def stop(self, now: float, kill: bool) -> None:
        if kill:
            self._process.kill()
            self._process.wait()
        elif not self._terminated:
            self._terminated = True
            self._process.terminate()

    def output(self, offset: int) -> bytes:
        with suppress(FileNotFoundError), self._log.open("rb") as log:
            log.seek(offset)
            return log.read()
        return b""

    def execute(self, command: list[str]) -> subprocess.Popen[bytes] | None:
        pid, pipe = self._process.pid, subprocess.PIPE
        # A container counts as running a moment before it has moved to its own root.
        while self._process.poll() is None and not os.path.exists(
            f"/proc/{pid}/root{OWN_PROGRAMS}"
        ):
            time.sleep(POLL_SECONDS)
        words = enter(pid, "--net", "--uts", "--ipc", "--mount")
        words += [f"--pid=/proc/{pid}/ns/pid_for_children", *self._as_user, *command]
        variables = self._spec["variables"]
        return subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, env=variables)


@dataclass
class _Pod:
    keeper: subprocess.Popen[bytes]
    directory: Path
    volumes: dict[str, Path]
    address: str
    version: str


class ProcessRuntime:
    def __init__(self, api: Api, layout: Layout, settings: Settings) -> None:
        self._api = api
        self._images = settings.images
        self._kubectl = settings.programs["kubectl"]
        self._directory = layout.state / "pods"
        self._pods: dict[str, _Pod] = {}
        self._network = Network(settings.ports["kube-apiserver"])
        if layout.tunnel:
            self._network.serve_tunnels(layout.tunnel)
        NameServer(api, self._network.dns_socket)
        self._spare_programs = self._directory / "bin"
        self._spare_programs.mkdir(parents=True, exist_ok=True)
        for name, script in SPARE_PROGRAMS.items():
            (self._spare_programs / name).write_text(script)
            (self._spare_programs / name).chmod(0o755)

    def start(self, pod: Json, container: Json, address: str, restarts: int) -> Run:
        image = self._image_directory(container["image"])
        words = container.get("command") or ENTRYPOINTS.get(container["name"], [])
        words = words + container.get("args", [])
        if not words:
            return ScriptedRun(pod, container, restarts)
        inputs = PodInputs(self._api, pod, address)
        own = inputs.variables(container)
        state = self._pods.get(pod["metadata"]["uid"]) or self._add_pod(pod, address, inputs)
        user = _user(pod, container)
        spec = {
            "root": str(state.directory / "root"),
            "hostname": _hostname(pod),
            "empty": ["/tmp"],
            "mounts": self._mounts(state, container, image),
            "directory": container.get("workingDir", "/"),
            "command": [expand(word, own) for word in words],
            "variables": self._default_variables(pod, image) | own,
        }
        as_user = (
            [find_tool("unshare"), f"--map-user={user}", f"--map-group={user}"] if user else []
        )
        stem = state.directory / f"{container['name']}-{restarts}"
        return ProcessRun(state.keeper.pid, spec, as_user, stem)

    def update(self, pod: Json) -> None:
        state = self._pods.get(pod["metadata"]["uid"])
        if not state or state.version == pod["metadata"]["resourceVersion"]:
            return
        state.version = pod["metadata"]["resourceVersion"]
        inputs = PodInputs(self._api, pod, state.address)
        for volume in pod["spec"].get("volumes", []):
            if "downwardAPI" in volume:
                inputs.fill_volume(volume, state.volumes[volume["name"]])

    def release(self, pod: Json) -> None:
        if state := self._pods.pop(pod["metadata"]["uid"], None):
            state.keeper.communicate()
        shutil.rmtree(self._directory / pod["metadata"]["uid"], ignore_errors=True)

    def _image_directory(self, image: str) -> Path | None:
        untagged = re.sub(r"(:[^/@]*)?(@.*)?$", "", image, count=1)
        directory = self._images.get(image) or self._images.get(untagged)
        return Path(directory) if directory else None

    def _default_variables(self, pod: Json, image: Path | None) -> dict[str, str]:
        folders = [f"{image}/bin"] if image else []
        folders += [os.environ.get("PATH", os.defpath), OWN_PROGRAMS]
        return {
            "PATH": os.pathsep.join(folders),
            "HOME": "/home/user",
            "HOSTNAME": _hostname(pod),
            "KUBERNETES_SERVICE_HOST": API_ADDRESS,
            "KUBERNETES_SERVICE_PORT": "443",
        }

    def _add_pod(self, pod: Json, address: str, inputs: PodInputs) -> _Pod:
        directory = self._directory / pod["metadata"]["uid"]
        for name in ("root", "shm", "etc", "home"):
            (directory / name).mkdir(parents=True, exist_ok=True)
        for name, text in _system_files(pod, address).items():
            (directory / "etc" / name).write_text(text)
        volumes = {}
        for volume in pod["spec"].get("volumes", []):
            place = volumes[volume["name"]] = self._volume_place(pod, volume)
            if "hostPath" not in volume:
                inputs.fill_volume(volume, place)
        try:
            keeper = self._network.add_pod(address)
        except SandboxError as error:
            raise NotReadyError("ContainerCreating", str(error)) from error
        state = _Pod(keeper, directory, volumes, address, pod["metadata"]["resourceVersion"])
        self._pods[pod["metadata"]["uid"]] = state
        return state

    def _volume_place(self, pod: Json, volume: Json) -> Path:
        metadata = pod["metadata"]
        if "hostPath" in volume:
            return Path(volume["hostPath"]["path"])
        if claim := volume.get("persistentVolumeClaim"):
            return self._directory / "claims" / str(metadata["namespace"]) / str(claim["claimName"])
        return self._directory / str(metadata["uid"]) / "volumes" / str(volume["name"])

    def _mounts(
        self, state: _Pod, container: Json, image: Path | None
    ) -> list[tuple[str, str, bool]]:
        """Each is a source, a target, and whether the source is the sandbox's to add to."""
        mounts = [(file, f"/etc/{file.name}") for file in (state.directory / "etc").iterdir()]
        mounts += [(state.directory / "shm", "/dev/shm"), (state.directory / "home", "/home/user")]
        mounts += [(self._spare_programs, OWN_PROGRAMS)]
        mounts += [(Path(self._kubectl), f"{OWN_PROGRAMS}/kubectl")]
        mounts += [(image, str(image))] if image else []
        for mount in container.get("volumeMounts", []):
            source = state.volumes[mount["name"]] / mount.get("subPath", "")
            if not source.exists() and source.is_relative_to(self._directory):
                source.mkdir(parents=True)
            mounts.append((source, os.path.normpath(f"/{mount['mountPath'].lstrip('/')}")))
        mounts.sort(key=lambda mount: mount[1].count("/"))
        return [(str(s), target, s.is_relative_to(self._directory)) for s, target in mounts]


def _hostname(pod: Json) -> str:
    return str(pod["spec"].get("hostname") or pod["metadata"]["name"][:63])


def _user(pod: Json, container: Json) -> int:
    contexts = pod["spec"].get("securityContext", {}) | container.get("securityContext", {})
    return int(contexts.get("runAsUser", 0))


def _system_files(pod: Json, address: str) -> dict[str, str]:
    spec, namespace, hostname = pod["spec"], pod["metadata"]["namespace"], _hostname(pod)
    full = (
        f"{hostname}.{spec['subdomain']}.{namespace}.svc.{DOMAIN} " if "subdomain" in spec else ""
    )
    users = {_user(pod, c) for c in spec["containers"] + spec.get("initContainers", [])} - {0}
    accounts = [f"user:x:{user}:{user}::/home/user:/bin/sh\n" for user in users]
    return {
        "hosts": f"127.0.0.1 localhost\n{address} {full}{hostname}\n",
        "resolv.conf": resolver_config(pod),
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "passwd": "".join(["root:x:0:0::/home/user:/bin/sh\n", *accounts]),
    }
