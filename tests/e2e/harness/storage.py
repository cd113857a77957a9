"""Short ways to write storage objects, and to create them. Sizes are in GiB."""

from harness.waiting import eventually

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
# The stand-in provisioner serves this driver, and any other whose name ends in it.
DRIVER = "csi.example.test"


def _object(version, kind, name, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def storage_class(name, provisioner=NO_PROVISIONER, *, immediate=False, allowed=None):
    """`allowed` maps a node label to the values at which volumes can be made."""
    mode = "Immediate" if immediate else "WaitForFirstConsumer"
    fields = {"provisioner": provisioner, "volumeBindingMode": mode}
    if allowed:
        expressions = [{"key": key, "values": list(values)} for key, values in allowed.items()]
        fields["allowedTopologies"] = [{"matchLabelExpressions": expressions}]
    return _object("storage.k8s.io/v1", "StorageClass", name, **fields)


def volume(name, class_name="", *, size=1, at=None, driver=None, labels=None, **spec):
    """`at` maps a node label to the values from which it can be reached. `spec` adds fields."""
    source = {"csi": {"driver": driver, "volumeHandle": name}} if driver else None
    source = source or ({"local": {"path": "/data"}} if at else {"hostPath": {"path": "/data"}})
    fields = {"storageClassName": class_name, "capacity": {"storage": f"{size}Gi"}, **source}
    fields["accessModes"] = ["ReadWriteMany"]
    if at:
        expressions = [{"key": k, "operator": "In", "values": list(v)} for k, v in at.items()]
        term = {"matchExpressions": expressions}
        fields["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    manifest = _object("v1", "PersistentVolume", name, spec=fields | spec)
    manifest["metadata"]["labels"] = labels or {}
    return manifest


def claim_spec(class_name="", *, size=1, **spec):
    wanted = {"resources": {"requests": {"storage": f"{size}Gi"}}, "accessModes": ["ReadWriteMany"]}
    return {"storageClassName": class_name, **wanted, **spec}


def claim(name, class_name="", **options):
    """`options` are `size` and fields of the spec, such as volumeName."""
    return _object("v1", "PersistentVolumeClaim", name, spec=claim_spec(class_name, **options))


def claimed(claim_name):
    """An entry of a pod's `volumes`."""
    return {"name": claim_name, "persistentVolumeClaim": {"claimName": claim_name}}


def ephemeral(name, class_name, **options):
    """An entry of a pod's `volumes`, for which each pod gets a claim of its own."""
    template = {"spec": claim_spec(class_name, **options)}
    return {"name": name, "ephemeral": {"volumeClaimTemplate": template}}


def node_driver(driver, *, keys=(), limit=None):
    """A driver on one node: the labels that make its topology, and how many volumes it attaches."""
    allocatable = {} if limit is None else {"allocatable": {"count": limit}}
    return {"name": driver, "nodeID": "id", "topologyKeys": list(keys), **allocatable}


def csi_node(node, *drivers):
    return _object("storage.k8s.io/v1", "CSINode", node, spec={"drivers": list(drivers)})


def csi_driver(name, **spec):
    return _object("storage.k8s.io/v1", "CSIDriver", name, spec=spec)


def storage_capacity(name, class_name, labels, size, *, largest=None):
    """What a class has left for the nodes that have `labels`."""
    fields = {"storageClassName": class_name, "nodeTopology": {"matchLabels": labels}}
    fields |= {"capacity": f"{size}Gi"} | ({"maximumVolumeSize": f"{largest}Gi"} if largest else {})
    return _object("storage.k8s.io/v1", "CSIStorageCapacity", name, **fields)


def attachment(volume_name, driver, node):
    spec = {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": volume_name}}
    return _object("storage.k8s.io/v1", "VolumeAttachment", f"{volume_name}-{node}", spec=spec)


def add_volume(cluster, name, class_name="", **options):
    """Returns once it is Available: until then, nothing can be bound to it."""
    cluster.create(volume(name, class_name, **options))
    _wait_phase(cluster, "PersistentVolume", name, "Available")


def add_bound_claim(cluster, name, *, modes=("ReadWriteMany",), **volume_options):
    """A claim, and a volume of the same name. Returns once they are bound."""
    add_volume(cluster, name, accessModes=list(modes), **volume_options)
    cluster.create(claim(name, accessModes=list(modes), volumeName=name))
    _wait_phase(cluster, "PersistentVolumeClaim", name, "Bound")


def _wait_phase(cluster, kind, name, phase):
    what = f"{kind} {name} to be {phase}"
    eventually(lambda: cluster.get(kind, name)["status"].get("phase") == phase, what)
