"""A small Kubernetes API client: JSON requests, and list-and-watch."""

import http.client
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any

Json = dict[str, Any]

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
NETWORK_ERRORS = (OSError, http.client.HTTPException)
BUSY_RETRIES = 100


class ApiError(Exception):
    """A reply with a status of 400 or more."""

    def __init__(self, status: int, request: str, body: bytes) -> None:
        text = body.decode(errors="replace")
        with suppress(ValueError, KeyError, TypeError):
            text = json.loads(text)["message"]
        super().__init__(f"{request}: {status}: {text}")
        self.status = status


class Api:
    """Talks to a server on loopback. Any thread may call it; each keeps its own connection."""

    def __init__(self, port: int, tls: ssl.SSLContext, token: str | None = None) -> None:
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._port = port
        self._tls = tls
        self._local = threading.local()

    def connect(self, timeout: float | None = 60) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(
            "127.0.0.1", self._port, context=self._tls, timeout=timeout
        )

    def send(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json"
    ) -> bytes:
        """Returns the reply's body. Raises ApiError or one of NETWORK_ERRORS."""
        data = None if body is None else json.dumps(body).encode()
        while True:
            kept = getattr(self._local, "connection", None)
            connection = self._local.connection = kept or self.connect()
            try:
                connection.request(
                    method, path, data, self.headers | {"Content-Type": content_type}
                )
                reply = connection.getresponse()
                content = reply.read()
            except BaseException as error:
                connection.close()
                self._local.connection = None
                # The server may have closed a kept connection while it was idle.
                if kept and isinstance(error, ConnectionError | ssl.SSLError):
                    continue
                raise
            if reply.status >= 400:
                raise ApiError(reply.status, f"{method} {path}", content)
            return content

    def _call(self, method: str, path: str, *content: Any) -> Json:
        reply: Json = json.loads(self.send(method, path, *content))
        return reply

    def get(self, path: str) -> Json:
        # The server answers a list with 429 while its cache fills, as for a new CRD.
        for _ in range(BUSY_RETRIES):
            try:
                return self._call("GET", path)
            except ApiError as error:
                if error.status != 429:
                    raise
            time.sleep(0.1)
        return self._call("GET", path)

    def find(self, path: str) -> Json | None:
        """Like get, but None if there is no such object."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def items(self, path: str) -> list[Json]:
        return self.get(path)["items"] or []

    def post(self, path: str, body: Json) -> Json:
        return self._call("POST", path, body)

    def patch(self, path: str, body: Json, content_type: str = MERGE_PATCH) -> Json:
        return self._call("PATCH", path, body, content_type)

    def delete(self, path: str, **options: Any) -> None:
        """Deletes an object or a collection. One that is already gone is no error."""
        try:
            self.send("DELETE", path, {"apiVersion": "v1", "kind": "DeleteOptions", **options})
        except ApiError as error:
            if error.status != 404:
                raise


class Informer:
    """Reports a collection's objects, and then each change, to `handler` on a thread of its own.

    The handler gets ADDED, MODIFIED or DELETED, and the object. Outages are ridden out.
    """

    def __init__(self, api: Api, path: str, handler: Callable[[str, Json], None]) -> None:
        self.synced = threading.Event()
        self._api = api
        self._path = path + ("&" if "?" in path else "?")
        self._handler = handler
        self._known: dict[str, Json] = {}
        self._stopped = threading.Event()
        self._socket: socket.socket | None = None
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        if self._socket:
            with suppress(OSError):
                # SSLSocket's own shutdown would discard the TLS state under the reading thread.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def _run(self) -> None:
        version = None
        while not self._stopped.is_set():
            try:
                version = version or self._list()
                for event in self._watch(version):
                    if event["type"] == "ERROR":
                        version = None
                        break
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._report(event["type"], event["object"])
            except (ApiError, *NETWORK_ERRORS):
                version = None
                self._stopped.wait(0.5)

    def _list(self) -> str:
        reply = self._api.get(self._path)
        current = {item["metadata"]["uid"]: item for item in reply["items"] or []}
        for uid in self._known.keys() - current.keys():
            self._report("DELETED", self._known[uid])
        for uid, item in current.items():
            self._report("MODIFIED" if uid in self._known else "ADDED", item)
        self.synced.set()
        return str(reply["metadata"]["resourceVersion"])

    def _watch(self, version: str) -> Iterator[Json]:
        path = f"{self._path}watch=1&allowWatchBookmarks=true&resourceVersion={version}"
        with closing(self._api.connect(timeout=None)) as connection:
            connection.request("GET", path, headers=self._api.headers)
            self._socket = connection.sock
            reply = connection.getresponse()
            if reply.status != 200:
                raise ApiError(reply.status, f"GET {path}", reply.read())
            for line in reply:
                if self._stopped.is_set() or not line.endswith(b"\n"):
                    return
                yield json.loads(line)

    def _report(self, change: str, item: Json) -> None:
        uid = item["metadata"]["uid"]
        if change == "DELETED":
            self._known.pop(uid, None)
        else:
            self._known[uid] = item
        self._handler(change, item)
