"""Features for VolumeBinding and VolumeZone."""

from harness import storage
from harness.differential.case import NAMESPACE, Feature
from harness.differential.neighbours import confine
from harness.storage import DRIVER, HOST, ZONE, claimed, ephemeral, node_driver

_BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
_REGION = "topology.kubernetes.io/region"
_NOWHERE = ["nowhere"]


def add_volume(case, class_name="", phase="Available", **options):
    return case.add(storage.volume(case.unique("volume"), class_name, **options), phase)


def add_claim(case, class_name="", phase=None, **options):
    return case.add(storage.claim(case.unique("claim"), class_name, **options), phase)


def add_class(case, *arguments, **options):
    return case.add(storage.storage_class(case.unique("class"), *arguments, **options))


def add_bound_claim(case, modes=("ReadWriteMany",), **options):
    """Returns the claim's name and the volume's."""
    volume = add_volume(case, phase="Bound", accessModes=list(modes), **options)
    return add_claim(case, phase="Bound", accessModes=list(modes), volumeName=volume), volume


def add_driver(case, key=None):
    """One whose volumes are reached from a domain of `key`, or else from anywhere."""
    driver = f"{case.unique('driver')}.{DRIVER}"
    for name in case.usable:
        case.drivers[name].append(node_driver(driver, keys=[key] if key else []))
    return driver


def bound_volume(case, target, bad):
    key, good, _ = case.domains(target, bad)
    claim, _ = add_bound_claim(
        case, at={key: list(good) or _NOWHERE}, driver=case.pick(None, DRIVER)
    )
    target.add(volumes=[claimed(claim)])


def volume_zones(case, target, bad):
    """A node with no zone or region at all passes. One with only the other label does not."""
    on_volume, on_nodes, other = case.pick(
        (ZONE, ZONE, _REGION), (_BETA_ZONE, ZONE, _REGION), (_REGION, _REGION, ZONE)
    )
    zones = case.pick(["a"], ["a", "b"])
    for name in case.usable:
        passing = [{on_nodes: zone} for zone in zones] + [{}]
        failing = [{on_nodes: "c"}, {other: "a"}]
        case.labels(name).update(case.pick(*(failing if name in bad else passing)))
    claim, _ = add_bound_claim(case, labels={on_volume: "__".join(zones)})
    target.add(volumes=[claimed(claim)])


def immediate_claim(case, target, bad):
    """It allows every node or none."""
    class_name = add_class(case, immediate=True)
    if len(bad) < len(case.usable):
        add_volume(case, class_name, "Bound", size=2)
        claim = add_claim(case, class_name, "Bound", size=2)
    else:
        add_volume(case, class_name, size=1)
        claim = add_claim(case, case.pick(class_name, "no-such-class", ""), size=100)
        claim = case.pick(claim, claim, "no-such-claim")
    target.add(volumes=[claimed(claim)])


class Wanted:
    """What a claim asks of a ready-made volume, and volumes that meet it or narrowly do not."""

    def __init__(self, case):
        self._case = case
        self.class_name = add_class(case)
        mode, other_mode = case.rng.sample(["Filesystem", "Block"], 2)
        self.options = {"size": case.pick(2, 10), "volumeMode": mode}
        self._misses = [
            {"size": self.options["size"] - 1},
            {"volumeMode": other_mode},
            {"accessModes": ["ReadWriteOnce", "ReadOnlyMany"]},
            {"storageClassName": f"{self.class_name}-other"},
            {"claimRef": {"namespace": NAMESPACE, "name": "someone-else"}},
        ]
        if case.chance():
            self.options["selector"] = {"matchLabels": {"tier": "fast"}}
            self._misses.append({"labels": {"tier": "slow"}})

    def add_hit(self, at, **changes):
        fields = {
            "size": self.options["size"] + self._case.pick(0, 0, 5),
            "labels": {"tier": "fast"},
        }
        fields |= {
            "volumeMode": self.options["volumeMode"],
            "driver": self._case.pick(None, DRIVER),
        }
        fields["accessModes"] = ["ReadWriteMany", *self._case.pick([], ["ReadWriteOnce"])]
        add_volume(self._case, self.class_name, at=at, **fields | changes)

    def add_miss(self, at):
        self.add_hit(at, **self._case.pick(*self._misses))


def static_volume(case, target, bad):
    """A node that is neither a home nor bad may have a volume that only it can reach."""
    wanted = Wanted(case)
    if target.homes:
        wanted.add_hit({HOST: list(target.homes)})
    for name in case.usable:
        if name not in target.homes:
            (wanted.add_miss if name in bad else wanted.add_hit)({HOST: [name]})
    target.add(volumes=[claimed(add_claim(case, wanted.class_name, **wanted.options))])


def pre_bound_volume(case, target, bad):
    """The volume that names the claim wins over any other, and need not meet its selector."""
    wanted = Wanted(case)
    claim = add_claim(case, wanted.class_name, "Bound", **wanted.options)
    reference = {"namespace": NAMESPACE, "name": claim}
    at = {HOST: list(target.homes) or _NOWHERE}
    modes = ["ReadWriteMany"]
    wanted.add_hit(at, phase="Bound", claimRef=reference, labels={}, accessModes=modes)
    for name in bad:
        wanted.add_hit({HOST: [name]})
    target.add(volumes=[claimed(claim)])


def ephemeral_volumes(case, target, bad):
    """Each member takes one or two local volumes. A bad node is one short."""
    wanted, each = Wanted(case), case.pick(1, 1, 2)
    for name in case.usable:
        count = each - 1 if name in bad else each * target.homes.get(name, 1)
        for _ in range(count):
            wanted.add_hit({HOST: [name]})
        wanted.add_miss({HOST: [name]})
    names = [case.unique("scratch") for _ in range(each)]
    target.add(volumes=[ephemeral(name, wanted.class_name, **wanted.options) for name in names])


def _mount_new(case, target, class_name, shared, **options):
    if shared:
        target.add(volumes=[claimed(add_claim(case, class_name, **options))])
    else:
        target.add(volumes=[ephemeral(case.unique("scratch"), class_name, **options)])


def allowed_topologies(case, target, bad):
    shared = case.chance()
    key, good, _ = case.domains(target, bad, together=shared)
    class_name = add_class(case, add_driver(case, key), allowed={key: list(good) or _NOWHERE})
    _mount_new(case, target, class_name, shared)


def storage_capacity(case, target, bad):
    """Capacities count only if the driver says that it publishes them."""
    shared, published = case.chance(), bool(bad) or case.chance()
    key, good, blocked = case.domains(target, bad, together=shared)
    driver = add_driver(case, key)
    case.add(storage.csi_driver(driver, storageCapacity=published))
    class_name = add_class(case, driver)
    total = 10 if shared else 10 * target.size
    enough = [{"size": total}, {"size": total, "largest": 10}]
    short = [{"size": 9}, {"size": 1000, "largest": 9}, {"size": 1000, "class_name": "other"}]
    for domain in good | blocked:
        fields = case.pick(*(enough if domain in good and published else short))
        fields = {"class_name": class_name, "labels": {key: domain}} | fields
        case.add(storage.storage_capacity(case.unique("capacity"), **fields))
    _mount_new(case, target, class_name, shared, size=10)


def selected_node(case, target, bad):
    """A volume is already being made for one node."""
    class_name = add_class(case, add_driver(case, HOST))
    manifest = storage.claim(case.unique("claim"), class_name)
    allowed = [*target.homes, *(name for name in case.usable if name not in bad), "gone"]
    manifest["metadata"]["annotations"] = {storage.SELECTED_NODE: allowed[0]}
    case.slow_claims.append(case.add(manifest))
    target.add(volumes=[claimed(case.slow_claims[-1])])


def shared_claim(case, target, bad):
    """Any domain can have the volume, but then every member must be there."""
    key = confine(case, target, bad)
    if case.chance():
        class_name = add_class(case, add_driver(case, key))
    else:
        class_name = add_class(case)
        for domain in sorted({case.labels(name)[key] for name in case.usable}):
            add_volume(case, class_name, at={key: [domain]}, size=case.pick(1, 2))
    _mount_new(case, target, class_name, shared=True)


FEATURES = [
    Feature("bound volume", bound_volume),
    Feature("volume zones", volume_zones),
    Feature("immediate claim", immediate_claim),
    Feature("static volume", static_volume),
    Feature("pre-bound volume", pre_bound_volume),
    Feature("ephemeral volumes", ephemeral_volumes, competing=True),
    Feature("allowed topologies", allowed_topologies),
    Feature("storage capacity", storage_capacity),
    Feature("selected node", selected_node, lone=True),
]
FOR_GANGS = [Feature("shared claim", shared_claim, competing=True)]
