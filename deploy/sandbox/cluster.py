"""A sandbox as a whole: brings its components up in order, and takes them down."""

import fcntl
import http.client
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from sandbox import components, devices
from sandbox.api import NETWORK_ERRORS, Api, ApiError, Json
from sandbox.components import COMPONENTS
from sandbox.errors import SandboxError
from sandbox.kubelet.clock import timestamp
from sandbox.layout import DEPLOY, Layout, Settings
from sandbox.nodes import DRA_GPUS, kubelet_status
from sandbox.processes import Daemon, reserve_port
from sandbox.programs import find_programs, minor_version

START_SECONDS = 180
STOP_SECONDS = 20
TOKEN_SECONDS = 365 * 24 * 3600
_FLEET_ACCOUNTS = {"hub": "muster-fleet", "member": "muster-hub"}
_HEALTH_PATHS = {"etcd": "/health", "kube-apiserver": "/readyz", "muster": "/readyz"}


@dataclass
class Options:
    nodes: Sequence[Json] = ()
    crds: Sequence[Path] = (DEPLOY / "crds",)
    without: Sequence[str] = ()
    muster_arguments: list[str] = field(default_factory=list)
    flags: dict[str, list[str]] = field(default_factory=dict)  # further ones, by component
    stored_queues: Path | None = None  # for muster's ConfigMap, which the UI can edit
    real_pods: bool = False
    real_nodes: bool = False  # real kubelets will join, in place of the stand-ins
    images: dict[str, Path] = field(default_factory=dict)
    fleet_role: Literal["", "hub", "member"] = ""
    members: Sequence[str] = ()


def find_muster() -> Path:
    """MUSTER_BINARY, else this checkout's build, else the one on PATH."""
    named = os.environ.get("MUSTER_BINARY")
    for candidate in [named] if named else [str(DEPLOY.parent / "build/muster"), "muster"]:
        if path := shutil.which(candidate):
            return Path(path).resolve()
    raise SandboxError(f"cannot run {named or 'muster'}: build it with ./run build")


def _dra_gpus(node: Json) -> int:
    return int(node["metadata"].get("annotations", {}).get(DRA_GPUS, 0))


class Sandbox:
    def __init__(self, directory: Path) -> None:
        self.layout = Layout(directory)
        self._reserved_ports: list[socket.socket] = []

    @cached_property
    def settings(self) -> Settings:
        return self.layout.load()

    @cached_property
    def api(self) -> Api:
        """The API server, as the administrator."""
        return self.layout.api(self.settings.ports["kube-apiserver"])

    def daemon(self, name: str) -> Daemon:
        return Daemon(self.layout.state / f"{name}.pid", self.layout.logs / f"{name}.log")

    def running(self) -> list[str]:
        return [name for name in COMPONENTS if self.daemon(name).pid()]

    def up(self, options: Options) -> None:
        """Starts an empty cluster. After a failure only the logs are left."""
        programs = {} if "muster" in options.without else {"muster": find_muster()}
        programs |= find_programs()
        self.layout.directory.mkdir(parents=True, exist_ok=True)
        with self._locked():
            self._claim_directory()
            try:
                self._prepare(programs, options)
                self._start_all(options)
            except BaseException:
                self._stop_all()
                raise

    def down(self) -> bool:
        """Ends every process and deletes the cluster's data. False if nothing was running."""
        if not self.layout.settings_file.exists():
            return False
        self.layout.load()
        with self._locked():
            was_running = bool(self.running())
            self._stop_all()
        return was_running

    def start(self, *names: str) -> None:
        """Starts components side by side, and waits until each is healthy."""
        for name in names:
            if not self.daemon(name).pid():
                self.daemon(name).start(components.command(name, self.layout, self.settings))
        for name in names:
            self.wait_for(name, lambda name=name: self.healthy(name))  # type: ignore[misc]

    def stop(self, name: str, grace: float = STOP_SECONDS) -> int | None:
        """See Daemon.stop."""
        return self.daemon(name).stop(grace)

    def restart(self, name: str, kill: bool = False) -> None:
        """Stops a component, or finds it stopped, and starts it as before on the same data."""
        if not self.layout.state.exists():
            raise SandboxError(f"no sandbox is up in {self.layout.directory}")
        if name in self.settings.without:
            raise SandboxError(f"this sandbox was started without {name}")
        with self._locked():
            self.stop(name, grace=0 if kill else STOP_SECONDS)
            self.start(name)

    def healthy(self, name: str) -> bool:
        port = self.settings.ports[name]
        if name == "muster":
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
        else:
            connection = self.layout.api(port).connect(timeout=5)
        with suppress(*NETWORK_ERRORS), closing(connection):
            connection.request("GET", _HEALTH_PATHS.get(name, "/healthz"))
            return connection.getresponse().status == 200
        return False

    def ui_address(self) -> str:
        """A link to muster's web UI that signs in as the administrator."""
        token = self.layout.pki.admin_token()
        return f"http://127.0.0.1:{self.settings.ports['muster']}/#token={token}"

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        """Returns what it printed. Raises SandboxError if it fails."""
        command = [self.settings.programs["kubectl"], f"--kubeconfig={self.layout.kubeconfig}"]
        command += [f"--cache-dir={self.layout.state / 'kubectl'}", *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise SandboxError(f"kubectl {' '.join(command[3:])}: {result.stderr.strip()}")
        return result.stdout

    def add_nodes(self, nodes: Sequence[Json]) -> None:
        """Creates nodes that are already registered, which spares the kubelets a write each."""
        registered = kubelet_status(self.settings.ports["kubelets"], timestamp(time.time()))
        complete = [node | {"status": registered | node["status"]} for node in nodes]
        if any(map(_dra_gpus, nodes)):
            self._add_device_classes()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self._add_node, complete))

    def _add_node(self, node: Json) -> None:
        created = self.api.post("/api/v1/nodes", node)
        if gpus := _dra_gpus(node):
            for each in devices.nvidia_slices(created, gpus):
                self.api.post(f"/apis/{devices.VERSION}/resourceslices", each)

    def _add_device_classes(self) -> None:
        if self.settings.minor < devices.FIRST_MINOR:
            raise SandboxError(f"dra nodes need Kubernetes 1.{devices.FIRST_MINOR} or later")
        path = f"/apis/{devices.VERSION}/deviceclasses"
        for each in devices.nvidia_classes():
            if not self.api.find(f"{path}/{each['metadata']['name']}"):
                self.api.post(path, each)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self.layout.directory, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _claim_directory(self) -> None:
        layout = self.layout
        if layout.settings_file.exists():
            layout.load()
            if self.running():
                raise SandboxError(
                    f"a sandbox is already running in {layout.directory}: take it down first,"
                    " or choose another --dir"
                )
            self._stop_all()
            shutil.rmtree(layout.logs, ignore_errors=True)
        for path in (layout.kubeconfig, layout.state, layout.logs, layout.bin):
            if path.exists():
                raise SandboxError(f"{path} is in the way: choose another --dir")

    def _prepare(self, programs: dict[str, Path], options: Options) -> None:
        layout = self.layout
        self._reserved_ports = [reserve_port() for _ in components.PORTS]
        numbers = [holder.getsockname()[1] for holder in self._reserved_ports]
        self.settings = Settings(
            programs={name: str(path) for name, path in programs.items()},
            minor=minor_version(programs["kube-apiserver"]),
            ports=dict(zip(components.PORTS, numbers, strict=True)),
            without=list(options.without),
            muster_arguments=options.muster_arguments,
            flags=options.flags,
            real_pods=options.real_pods,
            real_nodes=options.real_nodes,
            images={name: str(path) for name, path in options.images.items()},
            members=list(options.members),
        )
        layout.save(self.settings)
        layout.state.mkdir(mode=0o700)
        layout.logs.mkdir()
        layout.bin.mkdir()
        (layout.bin / "kubectl").symlink_to(programs["kubectl"])
        layout.pki.create()
        layout.pki.write_kubeconfig(layout.kubeconfig, self.settings.ports)
        self.api = layout.api(self.settings.ports["kube-apiserver"])

    def _start_all(self, options: Options) -> None:
        self.start("etcd")
        self.start("kube-apiserver")
        # CRDs come before the garbage collector, which looks for new kinds only every 30 s.
        paths = [DEPLOY / "rbac.yaml", DEPLOY / "user-roles.yaml", *options.crds]
        if "muster" not in options.without and options.fleet_role != "hub":
            paths.append(DEPLOY / "admission.yaml")
        files = [f"--filename={path}" for path in paths]
        self.kubectl("create", "--validate=false", *files)
        if options.fleet_role:
            # The namespace is there already.
            self.kubectl(
                "apply", "--validate=false", f"-f={DEPLOY}/fleet/{options.fleet_role}.yaml"
            )
            self._write_account_kubeconfig(_FLEET_ACCOUNTS[options.fleet_role])
        self.wait_for("kube-apiserver", self._crds_established)
        for account in ("muster", "muster-scheduler"):
            self._write_account_kubeconfig(account)
        if options.stored_queues:
            source = f"--from-file=queues.yaml={options.stored_queues}"
            self.kubectl("create", "configmap", "muster-config", "-nmuster-system", source)
        self.add_nodes(options.nodes)
        self.start(*(name for name in components.OPTIONAL if name not in options.without))
        if "kube-controller-manager" not in options.without:
            # Until this exists, the API server refuses pods.
            default = "/api/v1/namespaces/default/serviceaccounts/default"
            self.wait_for("kube-controller-manager", lambda: bool(self.api.find(default)))

    def _crds_established(self) -> bool:
        return all(
            any(
                (condition["type"], condition["status"]) == ("Established", "True")
                for condition in crd["status"].get("conditions") or []
            )
            for crd in self.api.items("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
        )

    def _write_account_kubeconfig(self, account: str) -> None:
        reply = self.api.post(
            f"/api/v1/namespaces/muster-system/serviceaccounts/{account}/token",
            {"spec": {"expirationSeconds": TOKEN_SECONDS}},
        )
        self.layout.pki.write_kubeconfig(
            self.layout.kubeconfig_of(account),
            self.settings.ports,
            reply["status"]["token"],
        )

    def wait_for(self, name: str, ready: Callable[[], bool]) -> None:
        daemon = self.daemon(name)
        deadline = time.monotonic() + START_SECONDS
        while daemon.pid() and time.monotonic() < deadline:
            with suppress(ApiError, *NETWORK_ERRORS):
                if ready():
                    return
            time.sleep(0.05 if name == "muster" else 0.2)
        problem = f"is not ready after {START_SECONDS} s" if daemon.pid() else "ended"
        raise SandboxError(f"{name} {problem}. The end of {daemon.log_file}:\n{daemon.log_tail()}")

    def _stop_all(self) -> None:
        others = {file.stem for file in self.layout.state.glob("*.pid")} - set(COMPONENTS)
        for name in (*others, *reversed(COMPONENTS)):
            # The control plane's data is about to be deleted, so it need not shut down in order.
            self.stop(name, grace=10 if name in ("muster", "kubelets") else 0)
        for holder in self._reserved_ports:
            holder.close()
        for directory in (self.layout.state, self.layout.bin):
            shutil.rmtree(directory, ignore_errors=True)
        self.layout.kubeconfig.unlink(missing_ok=True)
