"""Runs the real Cluster Autoscaler or Karpenter, with its kwok provider and one pool of GPU nodes.

Those providers only create and delete Node objects, and the sandbox's kubelets take them on.
long/test_autoscalers.py says where the programs come from.
"""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from harness.autoscaler import NODE_GPUS, remove_made
from harness.storage import HOST, ZONE
from harness.waiting import eventually
from sandbox.nodes import GPU, node

ZONES = ("east", "west")
_POOL = "example.test/pool"
_STARTING = {"key": "startup-taint.cluster-autoscaler.kubernetes.io/boot", "effect": "NoSchedule"}
_CRDS = {
    "MUSTER_CLUSTER_AUTOSCALER_SOURCE": ["apis/config/crd/*_provisioningrequests.yaml"],
    "MUSTER_KARPENTER_SOURCE": ["pkg/apis/crds/karpenter.sh_*.yaml", "kwok/apis/crds/*.yaml"],
}


def crds():
    """Of each autoscaler whose source is named."""
    folders = {name: Path(os.environ[name]) for name in _CRDS if os.environ.get(name)}
    if not folders:
        pytest.skip(f"neither {' nor '.join(_CRDS)} is set")
    return [
        f for name, at in folders.items() for each in _CRDS[name] for f in sorted(at.glob(each))
    ]


class _Autoscaler:
    """`start` takes the most nodes that the pool may have. With `boots_slowly` they stay tainted
    until `finish_booting`."""

    def __init__(self, cluster, directory, variable):
        if not (os.environ.get(variable) and os.environ.get(f"{variable}_SOURCE")):
            pytest.skip(f"{variable} or {variable}_SOURCE is not set")
        self._cluster, self._directory = cluster, directory
        self._program = os.environ[variable]
        self._log = directory / f"{Path(self._program).name}.log"
        self._process = None

    def _run(self, flags, **variables):
        variables["KUBECONFIG"] = str(self._cluster.sandbox.layout.kubeconfig)
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [self._program, *flags], stdout=log, stderr=log, env=os.environ | variables
            )

    def _wait_until(self, condition):
        def holds():
            assert self._process.poll() is None, self._log.read_text()[-4000:]
            return condition()

        eventually(holds, f"{self._program} to start")

    def finish_booting(self, count):
        """Karpenter taints a node only a moment after it has come."""

        def booting():
            nodes = self._cluster.list("Node")
            return [
                n["metadata"]["name"] for n in nodes if _STARTING in n["spec"].get("taints", [])
            ]

        eventually(lambda: len(booting()) == count, f"{count} nodes to be booting")
        self._cluster.kubectl("taint", "node", *booting(), f"{_STARTING['key']}-")

    def close(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        remove_made(self._cluster)


class ClusterAutoscaler(_Autoscaler):
    """It has a node group in each zone."""

    def __init__(self, cluster, directory, reads_requests):
        super().__init__(cluster, directory, "MUSTER_CLUSTER_AUTOSCALER")
        self._reads_requests = reads_requests

    def start(self, most_nodes=10, boots_slowly=False, zones=ZONES[:1]):
        config = {"apiVersion": "v1alpha1", "readNodesFrom": "configmap"}
        config["configmap"] = {"name": "kwok-provider-templates"}
        config |= {"nodegroups": {"fromNodeLabelKey": _POOL}, "nodes": {"skipTaint": True}}
        groups = [self._template(zone, most_nodes, boots_slowly) for zone in zones]
        self._store("config", config)
        self._store("templates", {"apiVersion": "v1", "kind": "List", "items": groups})
        self._run(self._flags(), KWOK_PROVIDER_MODE="local", POD_NAMESPACE=self._cluster.namespace)
        self._wait_until(lambda: "autoscalerStatus: Running" in str(self._status()))

    @staticmethod
    def _template(zone, most_nodes, boots_slowly):
        taints = [_STARTING] if boots_slowly else []
        template = node(zone, gpus=NODE_GPUS, labels={_POOL: zone, ZONE: zone}, taints=taints)
        # The provider would give every node this one.
        del template["metadata"]["labels"][HOST]
        most = {"cluster-autoscaler.kwok.nodegroup/max-count": str(most_nodes)}
        template["metadata"]["annotations"] |= most
        return template

    def _store(self, key, value):
        head = {"kind": "ConfigMap", "metadata": {"name": f"kwok-provider-{key}"}}
        self._cluster.create(head | {"data": {key: json.dumps(value)}})

    def _flags(self):
        return [
            "--cloud-provider=kwok",
            f"--kubeconfig={self._cluster.sandbox.layout.kubeconfig}",
            "--address=127.0.0.1:0",
            "--leader-elect=false",
            f"--enable-provisioning-requests={self._reads_requests}",
            "--v=2",
            "--scan-interval=2s",
            "--scale-down-unneeded-time=4s",
            "--scale-down-unready-time=4s",
            "--scale-down-delay-after-add=0s",
            "--unremovable-node-recheck-timeout=2s",
            "--node-delete-delay-after-taint=1s",
            # With any name here, it does not wait 30 s for more pods that want GPUs.
            "--bypassed-scheduler-names=nobody",
        ]

    def _status(self):
        return self._cluster.get("ConfigMap", "cluster-autoscaler-status", "kube-system")

    def close(self):
        super().close()
        self._cluster.delete("ConfigMap", "cluster-autoscaler-status", "kube-system")


class Karpenter(_Autoscaler):
    def __init__(self, cluster, directory):
        super().__init__(cluster, directory, "MUSTER_KARPENTER")
        if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
            pytest.skip("Karpenter listens on every address, so it needs a network namespace")

    def start(self, most_nodes=10, boots_slowly=False, zones=ZONES[:1]):
        types = self._directory / "instance-types.json"
        types.write_text(json.dumps([self._instance_type(zones)]))
        flags = [f"--instance-types-file-path={types}", "--disable-leader-election"]
        self._run([*flags, "--batch-max-duration=3s", "--log-level=debug"])
        head = {"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass"}
        self._cluster.create(head | {"metadata": {"name": "gpus"}})
        self._cluster.create(self._node_pool(most_nodes, boots_slowly))
        self._wait_until(self._is_ready)

    @staticmethod
    def _instance_type(zones):
        def offering(zone):
            labels = {"karpenter.sh/capacity-type": "on-demand", ZONE: zone}
            rules = [{"key": k, "operator": "In", "values": [v]} for k, v in labels.items()]
            return {"Price": 1, "Requirements": rules}

        room = {"cpu": "16", "memory": "64Gi", "ephemeral-storage": "500Gi", GPU: str(NODE_GPUS)}
        system = {"architecture": "amd64", "operatingSystems": ["linux"]}
        return {
            "name": "gpu.large",
            "resources": room,
            "offerings": [*map(offering, zones)],
        } | system

    @staticmethod
    def _node_pool(most_nodes, boots_slowly):
        node_class = {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "gpus"}
        claim = {"nodeClassRef": node_class, "requirements": []}
        claim["startupTaints"] = [_STARTING] if boots_slowly else []
        spec = {"template": {"spec": claim}, "limits": {GPU: most_nodes * NODE_GPUS}}
        spec["disruption"] = {"consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]}
        head = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool"}
        return head | {"metadata": {"name": "gpus"}, "spec": spec}

    def _is_ready(self):
        conditions = self._cluster.get("NodePool", "gpus").get("status", {}).get("conditions", [])
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
