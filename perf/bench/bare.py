"""A client that makes only the writes which any TFJob controller must, and decides nothing."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from bench.workload import Job
from sandbox.api import Api, Json

Write = Callable[[], object]

_PORT = 2222


class BareClient:
    """With `nodes`, it pins each pod to the next of them."""

    def __init__(self, api: Api, nodes: Sequence[str] = ()) -> None:
        self._api = api
        self._nodes = itertools.cycle(nodes or [""])

    def writes(self, job: Job, namespace: str, uid: str) -> Iterator[Write]:
        hosts = [f"{job.member(i)}.{namespace}.svc:{_PORT}" for i in range(job.size)]
        cluster = json.dumps({"worker": hosts}, separators=(",", ":"))
        for index in range(job.size):
            metadata = _metadata(job, uid, index) | {"namespace": namespace}
            yield partial(self._create_pod, job, metadata, cluster, index, next(self._nodes))
            yield partial(self._create_service, metadata)
        yield partial(self._update_status_twice, job, namespace)

    def _create(self, plural: str, body: Json) -> None:
        namespace = body["metadata"]["namespace"]
        self._api.send("POST", f"/api/v1/namespaces/{namespace}/{plural}", body)

    def _create_pod(self, job: Job, metadata: Json, cluster: str, index: int, node: str) -> None:
        spec: Json = job.pod_spec() | {"restartPolicy": "Never"}
        container = spec["containers"][0]
        container["ports"] = [{"name": "tfjob-port", "containerPort": _PORT}]
        if job.size > 1:
            task = f'"task":{{"type":"worker","index":{index}}},"environment":"cloud"'
            container["env"] = [{"name": "TF_CONFIG", "value": f'{{"cluster":{cluster},{task}}}'}]
        if node:
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
            rule = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            spec["affinity"] = {"nodeAffinity": rule}
        self._create("pods", {"metadata": metadata, "spec": spec})

    def _create_service(self, metadata: Json) -> None:
        ports = [{"name": "tfjob-port", "port": _PORT}]
        spec = {"clusterIP": "None", "selector": metadata["labels"], "ports": ports}
        self._create("services", {"metadata": metadata, "spec": spec})

    def _update_status_twice(self, job: Job, namespace: str) -> None:
        path = f"/apis/kubeflow.org/v1/namespaces/{namespace}/tfjobs/{job.name}/status"
        conditions = []
        for stage in ("Created", "Running"):
            conditions.append({"type": stage, "status": "True", "reason": f"TFJob{stage}"})
            status = {"conditions": conditions, "replicaStatuses": {"Worker": {}}}
            patch = [{"op": "add", "path": "/status", "value": status}]
            self._api.send("PATCH", path, patch, "application/json-patch+json")


def _metadata(job: Job, uid: str, index: int) -> Json:
    labels = {
        "operator-name": "tfjob-controller",
        "job-name": job.name,
        "replica-type": "worker",
        "replica-index": str(index),
    }
    owner = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "name": job.name, "uid": uid}
    return {
        "name": job.member(index),
        "labels": {f"training.kubeflow.org/{key}": value for key, value in labels.items()},
        "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}],
    }
