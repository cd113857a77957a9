"""The cluster that every system is measured on: a sandbox with no scheduler and no controllers."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from bench import meters, workload
from bench.store import Store
from sandbox.api import Api
from sandbox.cluster import Options, Sandbox, find_muster
from sandbox.errors import SandboxError

_LEFT_OUT = ("kube-controller-manager", "default-scheduler", "muster", "kube-scheduler")


class Testbed:
    def __init__(self, directory: Path) -> None:
        self.sandbox = Sandbox(directory)
        self.kubeconfig = self.sandbox.layout.kubeconfig_of("bench")

    def up(self, nodes: int) -> None:
        sandbox = self.sandbox
        muster = find_muster()
        sandbox.up(Options(nodes=workload.make_nodes(nodes), without=_LEFT_OUT))
        sandbox.settings.programs["muster"] = str(muster)
        sandbox.layout.save(sandbox.settings)
        pki = sandbox.layout.pki
        # One identity for all, since the server's checks and its rate limits depend on who asks.
        for account in ("bench", "muster", "muster-scheduler"):
            path = sandbox.layout.kubeconfig_of(account)
            pki.write_kubeconfig(path, sandbox.settings.ports, pki.admin_token())

    @cached_property
    def api(self) -> Api:
        """With a token, since a certificate costs the server a signature check on each request."""
        pki = self.sandbox.layout.pki
        port = self.sandbox.settings.ports["kube-apiserver"]
        return Api(port, pki.anonymous_tls(), pki.admin_token())

    @cached_property
    def store(self) -> Store:
        return Store(self.sandbox.layout.api(self.sandbox.settings.ports["etcd"]))

    @cached_property
    def nodes(self) -> int:
        return self.count("nodes")

    def count(self, plural: str) -> int:
        page = self.api.get(f"/api/v1/{plural}?limit=1")
        return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))

    def pids(self, *names: str) -> dict[str, int]:
        pids = {name: self.sandbox.daemon(name).pid() or 0 for name in names}
        for name, pid in pids.items():
            if not pid:
                raise SandboxError(f"{name} is not running in {self.sandbox.layout.directory}")
        return pids

    def settle(self, seconds: float, most: float = 30) -> bool:
        """Waits until the API server has been nearly idle for `seconds`."""
        return meters.wait_until_quiet(self.pids("kube-apiserver")["kube-apiserver"], seconds, most)

    def add_namespace(self, name: str) -> None:
        self.api.post("/api/v1/namespaces", {"metadata": {"name": name}})
        account = {"metadata": {"name": "default"}}
        self.api.post(f"/api/v1/namespaces/{name}/serviceaccounts", account)

    @contextmanager
    def namespaces(self, count: int) -> Iterator[list[str]]:
        """New namespaces. Afterwards the cluster is empty and quiet again."""
        prefix = f"bench-{secrets.token_hex(3)}-"
        names = [f"{prefix}{i}" for i in range(count)]
        try:
            for name in names:
                self.add_namespace(name)
            yield names
        finally:
            while self.store.drop_namespaces(prefix):
                self.settle(0.4)
