"""Background processes that outlive the command that started them, and their ports."""

import os
import random
import signal
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sandbox.errors import SandboxError

# Below the kernel's range for outgoing connections, which could take a port during a restart.
PORT_RANGE = range(20000, 32000)

# By pid file. Python would reap a child whose object is dropped, and lose its exit status.
_children: dict[Path, subprocess.Popen[bytes]] = {}


def reserve_port() -> socket.socket:
    """Binds a free loopback port. While the socket is open no other sandbox picks that port,
    but a server that sets SO_REUSEADDR can listen on it."""
    for port in random.SystemRandom().sample(PORT_RANGE, 200):
        holder = socket.socket()
        try:
            holder.bind(("127.0.0.1", port))
        except OSError:
            holder.close()
            continue
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return holder
    raise SandboxError(f"found no free loopback port from {PORT_RANGE[0]} to {PORT_RANGE[-1]}")


def _identity(pid: int) -> str | None:
    """Tells a process from any other that has had or will have its id. None once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    state, threads, start_ticks = fields[0], fields[17], fields[19]
    # The first thread reads as a zombie while the others still hold the process's sockets.
    if state in "ZX" and int(threads) <= 1:
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{start_ticks}"


@dataclass(frozen=True)
class Daemon:
    """A process known by its pid file, so that a later command can find it."""

    pid_file: Path
    log_file: Path

    def start(self, command: list[str]) -> None:
        # All its traffic is on loopback, where a proxy would only be in the way.
        variables = {name: value for name, value in os.environ.items() if not _names_proxy(name)}
        with self.log_file.open("ab") as log:
            process = subprocess.Popen(
                command,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        _children[self.pid_file] = process
        self.pid_file.write_text(f"{process.pid} {_identity(process.pid)}\n")

    def pid(self) -> int | None:
        """None unless the very process that was started is still alive."""
        try:
            pid, identity = self.pid_file.read_text().split()
            return int(pid) if _identity(int(pid)) == identity else None
        except (OSError, ValueError):
            return None

    def stop(self, grace: float) -> int | None:
        """Sends SIGTERM, and SIGKILL after `grace` seconds (at once if that is 0). Returns the exit
        status if this process started it, negative for a signal."""
        pid = self.pid()
        if pid and grace:
            self._signal_and_wait(pid, signal.SIGTERM, grace)
        if pid and self.pid():
            self._signal_and_wait(pid, signal.SIGKILL, 30)
        if self.pid():
            raise SandboxError(f"process {pid} does not end")
        self.pid_file.unlink(missing_ok=True)
        child = _children.pop(self.pid_file, None)
        return child.wait() if child else None

    def _signal_and_wait(self, pid: int, number: int, seconds: float) -> None:
        with suppress(ProcessLookupError):
            os.killpg(pid, number)
        deadline = time.monotonic() + seconds
        while self.pid() and time.monotonic() < deadline:
            time.sleep(0.01)

    def log_tail(self, lines: int = 20) -> str:
        with suppress(OSError):
            return "\n".join(self.log_file.read_text(errors="replace").splitlines()[-lines:])
        return ""


def _names_proxy(variable: str) -> bool:
    return variable.lower() in ("http_proxy", "https_proxy", "all_proxy")
