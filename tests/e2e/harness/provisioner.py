"""A stand-in for a CSI driver's provisioner. Kubernetes' own controller binds what it makes."""

import threading

from harness.storage import DRIVER, SELECTED_NODE, volume
from harness.waiting import eventually
from sandbox.api import ApiError, Informer

_STORAGE = "/apis/storage.k8s.io/v1"
_VOLUMES = "/api/v1/persistentvolumes"
_MARK = "example.test/provisioned"
# The binder puts this on a claim that has no volume to take, once it is time to make one.
_WANTED_FROM = "volume.kubernetes.io/storage-provisioner"


class Provisioner:
    """Makes each volume reachable from the nodes that share the selected node's topology, by the
    keys in its CSINode. With no selected node or no keys, every node reaches it."""

    def __init__(self, api):
        self._api = api
        self._lock = threading.Lock()
        self._held = {}
        self._served = set()
        self._is_closed = False
        self._informer = Informer(api, "/api/v1/persistentvolumeclaims", self._notice)
        eventually(self._informer.synced.is_set)

    def hold(self, claim_name):
        """Leaves that claim pending until `release`, as a slow driver would."""
        with self._lock:
            self._held[claim_name] = None

    def release(self, claim_name):
        with self._lock:
            if claim := self._held.pop(claim_name, None):
                self._provision(claim)

    def close(self):
        self._informer.stop()
        with self._lock:
            self._is_closed = True
            self._api.delete(f"{_VOLUMES}?labelSelector={_MARK}")

    def _notice(self, change, claim):
        metadata = claim["metadata"]
        driver = metadata.get("annotations", {}).get(_WANTED_FROM, "")
        if change == "DELETED" or "volumeName" in claim["spec"] or not driver.endswith(DRIVER):
            return
        with self._lock:
            if metadata["name"] in self._held:
                self._held[metadata["name"]] = claim
            elif metadata["uid"] not in self._served and not self._is_closed:
                self._provision(claim)

    def _provision(self, claim):
        metadata, spec = claim["metadata"], claim["spec"]
        driver = metadata["annotations"][_WANTED_FROM]
        made = volume(
            f"pvc-{metadata['uid']}",
            spec["storageClassName"],
            at=self._topology(metadata["annotations"].get(SELECTED_NODE), driver),
            driver=driver,
            labels={_MARK: "true"},
            capacity=spec["resources"]["requests"],
            accessModes=spec["accessModes"],
            volumeMode=spec["volumeMode"],
            claimRef={key: metadata[key] for key in ("namespace", "name", "uid")},
        )
        try:
            self._api.post(_VOLUMES, made)
        except ApiError as error:
            if error.status != 409:  # an earlier call's reply was lost
                raise
        self._served.add(metadata["uid"])

    def _topology(self, node, driver):
        registered = node and self._api.find(f"{_STORAGE}/csinodes/{node}")
        drivers = registered["spec"]["drivers"] if registered else []
        keys = [key for d in drivers if d["name"] == driver for key in d["topologyKeys"] or []]
        labels = self._api.get(f"/api/v1/nodes/{node}")["metadata"]["labels"] if keys else {}
        return {key: [labels[key]] for key in keys}
