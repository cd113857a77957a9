"""Runs one container, inside its pod's namespaces: python3 launch.py SPEC_FILE

It gives the command a root and process ids of its own, passes SIGTERM on to it, and exits with
its code. The root shows this machine's files, but a mount point is never made among them.
"""

import ctypes
import json
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

CLONE_NEWNS, CLONE_NEWPID = 0x20000, 0x20000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
MNT_DETACH = 2
PR_SET_PDEATHSIG = 1
START_ERROR = 128

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: Path | str | int | None) -> None:
    words = [os.fsencode(word) if isinstance(word, Path | str) else word for word in arguments]
    if getattr(libc, function)(*words) != 0:
        raise OSError(
            ctypes.get_errno(), f"{function}{arguments}: {os.strerror(ctypes.get_errno())}"
        )


class Root:
    """A new root. A folder that must gain an entry is swapped for a tmpfs with the same entries."""

    def __init__(self, base: Path) -> None:
        self._base = base
        self._ours: set[Path] = set()
        self._take_over(Path("/"))

    def empty(self, target: Path) -> None:
        self._cover(self._prepare(target, is_directory=True))

    def bind(self, source: Path, target: Path, may_gain_entries: bool) -> None:
        target = self._prepare(target, source.is_dir())
        call("mount", source, self._inside(target), None, MS_BIND | MS_REC, None)
        if may_gain_entries:
            self._ours.add(target)

    def enter(self) -> None:
        call("mount", "proc", self._base / "proc", "proc", 0, None)
        os.chdir(self._base)
        # With chroot the command could not make a user namespace.
        call("pivot_root", ".", ".")
        call("umount2", ".", MNT_DETACH)
        os.chdir("/")

    def _inside(self, path: Path) -> Path:
        return self._base / path.relative_to("/")

    def _cover(self, directory: Path) -> None:
        call("mount", "tmpfs", self._inside(directory), "tmpfs", 0, "mode=755")
        self._ours.add(directory)

    def _take_over(self, directory: Path) -> None:
        inside = self._inside(directory)
        try:
            held = os.open(directory if directory == Path("/") else inside, os.O_RDONLY)
        except PermissionError:
            self._cover(directory)
            return
        self._cover(directory)
        for name in os.listdir(held):
            source, target = Path(f"/proc/self/fd/{held}/{name}"), inside / name
            # What cannot be looked at, or has just gone, the pod can do without.
            with suppress(PermissionError, FileNotFoundError):
                if source.is_symlink():
                    target.symlink_to(source.readlink())
                else:
                    _make(target, source.is_dir())
                    call("mount", source, target, None, MS_BIND | MS_REC, None)
        os.close(held)

    def _prepare(self, target: Path, is_directory: bool) -> Path:
        """Makes a mount point, and returns its path with links such as /var/run resolved."""
        target = Path(os.path.realpath(target.parent)) / target.name
        for parent in reversed(target.parents):
            if not self._inside(parent).exists():
                self._inside(parent).mkdir()
                self._ours.add(parent)
            elif parent not in self._ours:
                self._take_over(parent)
        if self._inside(target).is_symlink():
            self._inside(target).unlink()
        _make(self._inside(target), is_directory)
        return target


def _make(path: Path, is_directory: bool) -> None:
    if path.exists():
        return
    if is_directory:
        path.mkdir()
    else:
        path.touch()


def become_command(spec: dict[str, Any]) -> NoReturn:
    try:
        root = Root(Path(spec["root"]))
        for path in spec["empty"]:
            root.empty(Path(path))
        for source, target, is_private in spec["mounts"]:
            root.bind(Path(source), Path(target), is_private)
        root.enter()
        os.chdir(spec["directory"] if os.path.isdir(spec["directory"]) else "/")
        for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        os.execvpe(spec["command"][0], spec["command"], spec["variables"])
    except OSError as error:
        print(f"sandbox: cannot start {spec['command'][0]}: {error}", flush=True)
    os._exit(START_ERROR)


def become_init() -> NoReturn:
    """Process 1 reaps orphans. When it ends, the kernel ends every process of the container."""
    call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        signal.pause()


def main() -> int:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL)
    spec = json.loads(Path(sys.argv[1]).read_text())
    socket.sethostname(spec["hostname"])
    call("unshare", CLONE_NEWNS | CLONE_NEWPID)
    call("mount", None, "/", None, MS_REC | MS_PRIVATE, None)
    if os.fork() == 0:
        become_init()
    if (command := os.fork()) == 0:
        become_command(spec)
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(command, number))
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    code = os.waitstatus_to_exitcode(os.waitpid(command, 0)[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
