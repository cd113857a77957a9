"""Goes to etcd itself to fill and empty the cluster. Through the API server that would take longer
than the measurements. Watchers see ordinary events."""

import base64
import json
from collections.abc import Iterable

from sandbox.api import Api, Json

_MOST_PER_TRANSACTION = 128


def _encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _range(prefix: str) -> Json:
    return {"key": _encode(prefix), "range_end": _encode(prefix + "\x7f")}


def _turn_to_go(key: str) -> tuple[bool, bool]:
    """Namespaces go first and then jobs, so that nobody replaces what is deleted after them."""
    return not key.startswith("/registry/namespaces/"), "/tfjobs/" not in key


class Store:
    def __init__(self, etcd: Api) -> None:
        self._etcd = etcd

    def put_pods(self, pods: Iterable[Json]) -> None:
        puts = []
        for pod in pods:
            key = "/registry/pods/{namespace}/{name}".format(**pod["metadata"])
            puts.append({"requestPut": {"key": _encode(key), "value": _encode(json.dumps(pod))}})
            if len(puts) == _MOST_PER_TRANSACTION:
                self._etcd.send("POST", "/v3/kv/txn", {"success": puts})
                puts.clear()
        self._etcd.send("POST", "/v3/kv/txn", {"success": puts})

    def drop_namespaces(self, prefix: str) -> bool:
        """Deletes those whose names start so, and returns whether there was anything to delete."""
        reply = self._etcd.post("/v3/kv/range", _range("/registry/") | {"keys_only": True})
        every = (base64.b64decode(entry["key"]).decode() for entry in reply["kvs"])
        keys = [key for key in every if f"/{prefix}" in key]
        self._etcd.post("/v3/kv/deleterange", _range(f"/registry/events/{prefix}"))
        # One at a time: a watch that resumes in the middle of a revision misses the rest of it.
        for key in sorted(keys, key=_turn_to_go):
            if not key.startswith("/registry/events/"):
                self._etcd.send("POST", "/v3/kv/deleterange", {"key": _encode(key)})
        return bool(keys)
