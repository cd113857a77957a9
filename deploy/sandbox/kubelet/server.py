"""The part of a kubelet's HTTPS interface that `kubectl logs` and `kubectl exec` reach.

/nodeVersion is the stand-ins' own. It lets a test wait until they have seen a change to a node.
"""

import select
import ssl
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, parse_qsl, urlsplit

from sandbox.kubelet.container import Container
from sandbox.kubelet.execution import PROTOCOL, Execution, handshake_headers
from sandbox.kubelet.runtime import Run
from sandbox.kubelet.timestamps import LogReader

FOLLOW_SECONDS = 0.1
NOT_SERVED = "the sandbox's kubelets serve only logs and, for real pods, exec over a WebSocket"


class KubeletServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(
        self,
        port: int,
        tls: ssl.SSLContext,
        find: Callable[[str, str, str], Container | None],
        node_version: Callable[[], int],
    ) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.tls = tls
        self.find = find
        self.node_version = node_version

    def finish_request(self, request: Any, client_address: Any) -> None:
        # The handshake belongs on the request's thread, where a slow client holds up nobody.
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: KubeletServer

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        match url.path.split("/")[1:]:
            case ["healthz"]:
                self._reply(200, "ok")
            case ["nodeVersion"]:
                self._reply(200, str(self.server.node_version()))
            case ["containerLogs", namespace, pod, name]:
                self._logs(self.server.find(namespace, pod, name), name, dict(parse_qsl(url.query)))
            case ["exec", namespace, pod, name]:
                self._execute(self.server.find(namespace, pod, name), parse_qs(url.query, True))
            case _:
                self._reply(404, NOT_SERVED)

    def do_POST(self) -> None:
        self._reply(404, NOT_SERVED)

    def _execute(self, container: Container | None, query: dict[str, list[str]]) -> None:
        run = container.run if container and container.running else None
        understood = PROTOCOL in self.headers.get("Sec-WebSocket-Protocol", "")
        process = run.execute(query.get("command", [])) if run and understood else None
        if not process:
            self._reply(400, NOT_SERVED if run else "the container is not running")
            return
        self.protocol_version = "HTTP/1.1"
        self.send_response(101)
        for name, value in handshake_headers(self.headers["Sec-WebSocket-Key"]).items():
            self.send_header(name, value)
        self.end_headers()
        Execution(self.connection, process).serve(has_stdin=query.get("input") == ["1"])

    def _logs(self, container: Container | None, name: str, query: dict[str, str]) -> None:
        previous = query.get("previous") == "true"
        run = container and (container.previous_run if previous else container.run)
        if not container or not run:
            problem = "has no previous run" if previous else "is waiting to start"
            self._reply(400, f'container "{name}" {problem}')
            return
        reader = LogReader(run, query)
        text = reader.read()
        if (tail := query.get("tailLines", "")).isdecimal():
            text = b"".join(text.splitlines(keepends=True)[-int(tail) :] if int(tail) else [])
        if (limit := query.get("limitBytes", "")).isdecimal():
            text = text[: int(limit)]
        self._reply(200, "")
        self.wfile.write(text)
        if query.get("follow") == "true" and not limit:
            self._follow(container, run, reader)

    def _follow(self, container: Container, run: Run, reader: LogReader) -> None:
        while True:
            more_to_come = container.run is run and container.running and not container.done
            self.wfile.write(reader.read())
            # The client has nothing more to send, so a readable socket means that it has left.
            if not more_to_come or select.select([self.connection], [], [], FOLLOW_SECONDS)[0]:
                return

    def _reply(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
