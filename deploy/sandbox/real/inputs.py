"""What a kubelet fetches for a container: its variables, and the files of its volumes."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path

from sandbox.api import Api, Json
from sandbox.kubelet.runtime import NotReadyError


def expand(text: str, variables: dict[str, str]) -> str:
    """Replaces $(NAME), and $$ with $. An unknown name is left as it is."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)",
        lambda match: "$" if match[1] is None else variables.get(match[1], match[0]),
        text,
    )


class PodInputs:
    def __init__(self, api: Api, pod: Json, address: str) -> None:
        self._api = api
        self._pod = pod | {"status": {"podIP": address, "podIPs": address, "hostIP": "127.0.0.1"}}
        self._prefix = f"/api/v1/namespaces/{pod['metadata']['namespace']}"

    def variables(self, container: Json) -> dict[str, str]:
        variables = {}
        for source in container.get("envFrom", []):
            for name, value in self._either(source, "configMapRef", "secretRef").items():
                variables[source.get("prefix", "") + name] = value.decode()
        for entry in container.get("env", []):
            source = entry.get("valueFrom") or {}
            if "fieldRef" in source:
                variables[entry["name"]] = self._field(source["fieldRef"]["fieldPath"])
            elif reference := source.get("configMapKeyRef") or source.get("secretKeyRef"):
                data = self._either(source, "configMapKeyRef", "secretKeyRef")
                if reference["key"] in data:
                    variables[entry["name"]] = data[reference["key"]].decode()
            else:
                variables[entry["name"]] = expand(entry.get("value", ""), variables)
        return variables

    def fill_volume(self, volume: Json, directory: Path) -> None:
        """Kinds of volume that hold no API data stay empty."""
        directory.mkdir(parents=True, exist_ok=True)
        holder = volume.get("projected") or {}
        for source in holder.get("sources", [volume]):
            for name, content, mode in self._files(source, holder.get("defaultMode", 0o644)):
                file = directory / name
                file.parent.mkdir(parents=True, exist_ok=True)
                # A container may be reading it.
                fresh = file.with_name(f"..{file.name}")
                fresh.write_bytes(content)
                fresh.chmod(mode)
                fresh.replace(file)

    def _files(self, source: Json, mode: int) -> Iterator[tuple[str, bytes, int]]:
        if spec := source.get("configMap") or source.get("secret"):
            data = self._either(source, "configMap", "secret")
            mode = spec.get("defaultMode", mode)
            for item in spec.get("items") or [{"key": key, "path": key} for key in data]:
                if item["key"] in data:
                    yield item["path"], data[item["key"]], item.get("mode", mode)
        for item in source.get("downwardAPI", {}).get("items", []):
            if "fieldRef" in item:
                yield item["path"], self._field(item["fieldRef"]["fieldPath"]).encode(), mode
        if "serviceAccountToken" in source:
            account = self._pod["spec"]["serviceAccountName"]
            request = {"spec": {"expirationSeconds": 7 * 24 * 3600}}
            reply = self._api.post(f"{self._prefix}/serviceaccounts/{account}/token", request)
            yield source["serviceAccountToken"]["path"], reply["status"]["token"].encode(), mode

    def _either(self, source: Json, config_map_key: str, secret_key: str) -> dict[str, bytes]:
        """The data of the ConfigMap or Secret that `source` names under one of the keys."""
        is_secret = secret_key in source
        reference = source[secret_key if is_secret else config_map_key]
        kind = "secret" if is_secret else "configmap"
        name = reference.get("name") or reference["secretName"]
        found = self._api.find(f"{self._prefix}/{kind}s/{name}")
        if not found and not reference.get("optional"):
            raise NotReadyError("CreateContainerConfigError", f'{kind} "{name}" not found')
        encoded = (found or {}).get("data" if is_secret else "binaryData", {})
        plain = {} if is_secret else (found or {}).get("data", {})
        data = {key: base64.b64decode(text) for key, text in encoded.items()}
        return data | {key: text.encode() for key, text in plain.items()}

    def _field(self, path: str) -> str:
        """`path` is like status.podIP or metadata.labels['name']."""
        dotted, _, key = path.removesuffix("']").partition("['")
        section, name = dotted.split(".")
        value = self._pod[section].get(name, "")
        if not isinstance(value, dict):
            return str(value)
        return str(value.get(key, "")) if key else "\n".join(f'{k}="{v}"' for k, v in value.items())
