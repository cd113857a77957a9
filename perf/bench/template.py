"""How a scheduler wants a gang to be marked: the files in templates/."""

import json
import string
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.workload import Job
from sandbox.api import Json
from sandbox.errors import SandboxError


@dataclass(frozen=True)
class Template:
    """`job` is merged into each TFJob, and `pod` into its pod template. Their strings may use
    $namespace, $name, $size, $resources and $selector; the last two are JSON. `objects` maps a
    collection's path, with $namespace, to an object that each namespace needs, and
    `cluster_objects` to one that is needed once. With `kube_scheduler`, the harness runs the stock
    one to bind the pods."""

    job: Json = field(default_factory=dict)
    pod: Json = field(default_factory=dict)
    objects: dict[str, Json] = field(default_factory=dict)
    cluster_objects: dict[str, Json] = field(default_factory=dict)
    kube_scheduler: bool = False

    @staticmethod
    def load(path: Path) -> "Template":
        try:
            template = Template(**json.loads(path.read_text()))
            template.mark(Job("job", 1), "namespace")
            template.objects_in("namespace")
            for collection, body in template.cluster_objects.items():
                if "name" not in body.get("metadata", {}):
                    raise ValueError(f"the object for {collection} has no metadata.name")
        except KeyError as error:
            raise SandboxError(f"{path}: there is no variable {error}") from error
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise SandboxError(f"{path} is not a template: {error}") from error
        return template

    def mark(self, job: Job, namespace: str) -> Json:
        spec = job.pod_spec()
        values = {
            "namespace": namespace,
            "name": job.name,
            "size": job.size,
            "resources": json.dumps(spec["containers"][0]["resources"]["requests"]),
            "selector": json.dumps(spec.get("nodeSelector", {})),
        }
        manifest = job.manifest()
        _merge(manifest["spec"]["tfReplicaSpecs"]["Worker"]["template"], _fill(self.pod, values))
        _merge(manifest, _fill(self.job, values))
        return manifest

    def objects_in(self, namespace: str) -> dict[str, Json]:
        values = {"namespace": namespace}
        return {_fill(path, values): _fill(body, values) for path, body in self.objects.items()}


def _fill(value: Any, values: Json) -> Any:
    if isinstance(value, dict):
        return {key: _fill(item, values) for key, item in value.items()}
    return string.Template(value).substitute(values) if isinstance(value, str) else value


def _merge(target: Json, patch: Json) -> None:
    for key, value in patch.items():
        if isinstance(value, dict):
            _merge(target.setdefault(key, {}), value)
        else:
            target[key] = value
