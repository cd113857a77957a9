"""Features for VolumeRestrictions and NodeVolumeLimits."""

from harness.differential.case import OTHER_NAMESPACE, Feature, Kind
from harness.differential.volumes import add_bound_claim, add_class, add_volume
from harness.storage import DRIVER, attachment, claimed, ephemeral, node_driver


def read_write_once_pod(case, target, bad):
    """It allows every node or none."""
    claim, _ = add_bound_claim(case, ["ReadWriteOncePod"], driver=DRIVER)
    target.add(volumes=[claimed(claim)])
    harmless = case.pick({"ended": True}, {"namespace": OTHER_NAMESPACE})
    options = {} if len(bad) == len(case.usable) else harmless
    case.add_resident(case.pick(*case.usable), spec={"volumes": [claimed(claim)]}, **options)


def _attach_one(case, name, driver):
    """However a volume is known to be on a node, it counts once."""
    way = case.pick("pod", "two pods", "attachment", "pod and attachment")
    if way == "attachment":
        volume = add_volume(case, driver=driver, storageClassName="left-behind")
    else:
        claim, volume = add_bound_claim(case, driver=driver)
        for _ in range(2 if way == "two pods" else 1):
            case.add_resident(name, spec={"volumes": [claimed(claim)]})
    if "attachment" in way:
        case.add(attachment(volume, driver, name))


def attach_limits(case, target, bad):
    """Each member needs a volume of its own, and perhaps one that all share."""
    driver = f"{case.unique('driver')}.{DRIVER}"
    target.add(volumes=[ephemeral(case.unique("scratch"), add_class(case, driver))])
    shared = [claimed(add_bound_claim(case, driver=driver)[0])] if case.chance() else []
    target.add(volumes=shared)
    for name in case.usable:
        attached = case.pick(0, 1, 1, 2)
        for _ in range(attached):
            _attach_one(case, name, driver)
        if shared and case.chance():
            case.add_resident(name, spec={"volumes": shared})
        members = 0 if name in bad else target.homes.get(name, 1)
        case.drivers[name].append(node_driver(driver, limit=attached + len(shared) + members))


# A disk, changes that leave it the same disk, and changes that make it another.
_DISKS = {
    "iscsi": (
        {"targetPortal": "192.0.2.1:3260", "iqn": "iqn.2001-04.test.example:a", "lun": 0},
        [{}, {"lun": 1}, {"targetPortal": "192.0.2.2:3260"}],
        [{"iqn": "iqn.2001-04.test.example:b"}],
    ),
    "rbd": (
        {"monitors": ["192.0.2.1", "192.0.2.2"], "image": "a"},
        [{}, {"pool": "rbd"}, {"monitors": ["192.0.2.2", "192.0.2.3"]}],
        [{"image": "b"}, {"pool": "other"}, {"monitors": ["192.0.2.3"]}],
    ),
    "gcePersistentDisk": ({"pdName": "a"}, [{}, {"partition": 1}], [{"pdName": "b"}]),
    "awsElasticBlockStore": ({"volumeID": "vol-a"}, [{}], [{"volumeID": "vol-b"}]),
}


def inline_disks(case, target, bad):
    """Readers can share a disk on one node, unless it is EBS."""
    source = case.pick(*_DISKS)
    disk, same, different = _DISKS[source]
    reader = {"readOnly": True}
    shares = case.kind is not Kind.OVERSIZED and source != "awsElasticBlockStore"
    shares = shares and case.chance(0.4)
    target.add(volumes=[{"name": "disk", source: disk | {"readOnly": shares}}])
    clashes = same if shares else same + [change | reader for change in same]
    for name in case.usable:
        change = case.pick(*(clashes if name in bad else different + [reader] * shares))
        case.add_resident(name, spec={"volumes": [{"name": "disk", source: disk | change}]})


FEATURES = [
    Feature("ReadWriteOncePod", read_write_once_pod, lone=True),
    Feature("attach limits", attach_limits, competing=True),
    Feature("inline disks", inline_disks, apart=True, competing=True),
]
