"""The pods' network: a bridge in a namespace of its own, with no route out.

Each namespace is kept by a process that waits on its standard input, so all of them go when the
kubelets do, however those end.
"""

import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sandbox.errors import SandboxError
from sandbox.kubelet.runtime import GATEWAY, POD_NETWORK
from sandbox.pki import API_ADDRESS

_BRIDGE = f"""
ip link set lo up
ip address add {API_ADDRESS}/32 dev lo
ip link add name pods type bridge
ip address add {GATEWAY}/{POD_NETWORK.prefixlen} dev pods
ip link set pods up
exec "$@"
"""

# A socket stays in the namespace where it was made, so the kubelets can serve these from outside.
_HAND_OUT_SOCKETS = f"""
import socket
dns = socket.socket(type=socket.SOCK_DGRAM)
dns.bind(("{GATEWAY}", 53))
api = socket.create_server(("{API_ADDRESS}", 443))
owner = socket.socket(fileno=0)
socket.send_fds(owner, [b"."], [dns.fileno(), api.fileno()])
while owner.recv(1):
    with socket.socket() as spare:
        socket.send_fds(owner, [b"."], [spare.fileno()])
"""

_JOIN_BRIDGE = f"""
ip link set lo up
ip link add name eth0 type veth peer name "pod$$" netns "$1"
nsenter --target "$1" --net ip link set "pod$$" master pods up
ip address add "$2/{POD_NETWORK.prefixlen}" dev eth0
ip link set eth0 up
ip route add {API_ADDRESS} via {GATEWAY}
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start || :
echo ready
read -r _
"""


def _with_system_tools() -> dict[str, str]:
    return {"PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"}


def find_tool(name: str) -> str:
    path = shutil.which(name, path=_with_system_tools()["PATH"])
    if not path:
        raise SandboxError(f"real pods need the {name} program, from iproute2 or util-linux")
    return path


def enter(pid: int, *namespaces: str) -> list[str]:
    """The words that run a command in the namespaces of a process."""
    return [
        find_tool("nsenter"),
        f"--target={pid}",
        "--user",
        "--preserve-credentials",
        *namespaces,
    ]


class Network:
    def __init__(self, api_port: int) -> None:
        find_tool("ip")
        self._lock = threading.Lock()
        self._link, theirs = socket.socketpair()
        command = [find_tool("unshare"), "--map-root-user", "--net", "sh", "-ec", _BRIDGE, "sh"]
        command += [sys.executable, "-I", "-c", _HAND_OUT_SOCKETS]
        with theirs:
            self._keeper = subprocess.Popen(
                command, stdin=theirs.fileno(), env=_with_system_tools()
            )
        descriptors = socket.recv_fds(self._link, 1, 2)[1]
        if not descriptors:
            raise SandboxError("real pods need user namespaces, and the kernel's bridge driver")
        self.dns_socket, listener = (socket.socket(fileno=number) for number in descriptors)
        relay_api(listener, api_port)

    def serve_tunnels(self, path: Path) -> None:
        """Answers HTTP CONNECT there, by which the API server reaches pods and kubelets."""
        path.unlink(missing_ok=True)
        _accept_all(socket.create_server(str(path), family=socket.AF_UNIX), self._tunnel)

    def _tunnel(self, client: socket.socket) -> None:
        with client, suppress(OSError, ValueError, IndexError):
            head = b""
            while not head.endswith(b"\r\n\r\n") and (data := client.recv(4096)):
                head += data
            host, port = head.split()[1].decode().split(":")
            with self._socket_for(host) as server:
                server.connect((host, int(port)))
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                _join(client, server)

    def _socket_for(self, host: str) -> socket.socket:
        """Only the kubelets are outside the pods' network."""
        if ipaddress.ip_address(host).is_loopback:
            return socket.socket()
        with self._lock:
            self._link.sendall(b".")
            return socket.socket(fileno=socket.recv_fds(self._link, 1, 1)[1][0])

    def add_pod(self, address: str) -> subprocess.Popen[bytes]:
        """Returns the process that keeps the pod's namespaces, until its input is closed."""
        command = [*enter(self._keeper.pid, "--net"), "unshare", "--net", "--uts", "--ipc"]
        command += ["sh", "-ec", _JOIN_BRIDGE, "sh", str(self._keeper.pid), address]
        pipe = subprocess.PIPE
        keeper = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=_with_system_tools())
        if not keeper.stdout or not keeper.stdout.readline():
            keeper.communicate()
            raise SandboxError("cannot make the pod's network; the kubelets' log says why")
        return keeper


def relay_api(listener: socket.socket, api_port: int) -> None:
    """Lets pods reach the API server, which is on loopback, at the address of `listener`."""

    def relay(client: socket.socket) -> None:
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", api_port)) as server:
            _join(client, server)

    _accept_all(listener, relay)


def _accept_all(listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
    def accept() -> None:
        while True:
            threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def _join(client: socket.socket, server: socket.socket) -> None:
    replies = threading.Thread(target=_copy, args=(server, client), daemon=True)
    replies.start()
    _copy(client, server)
    replies.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
