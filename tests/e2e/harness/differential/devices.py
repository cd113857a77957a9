"""Features for DynamicResources. A node has devices for its members, and nearly for one more.

Kubernetes 1.34's allocator departs from the API in ways that later releases need not keep. The
cases hold on either reading, so they avoid what is in the table in docs/testing.md.
"""

import uuid

from harness import devices as build
from harness.devices import request
from harness.differential.case import CASE_LABEL, Feature
from sandbox.devices import GPU_DRIVER, MIG_CLASS, device, nvidia_classes
from sandbox.nodes import GPU


class _Driver:
    """One for each feature of each case, unless it is NVIDIA's. Some are named like a GPU's."""

    def __init__(self, case, nvidia=False):
        self._case = case
        own = f"{case.pick('gpu.', '')}{case.unique('driver')}.example.test"
        self.name = GPU_DRIVER if nvidia else own
        for each in nvidia_classes() if nvidia else [build.driver_class(own)]:
            case.add(each)

    def device(self, memory="8Gi", **attributes):
        """An attribute of None is left off."""
        present = {key: value for key, value in attributes.items() if value is not None}
        return device(self._case.unique("device"), present, {"memory": memory} if memory else {})

    def devices(self, count, **attributes):
        return [self.device(**attributes) for _ in range(count)]

    def request(self, count=1, where=(), **options):
        """In `where`, $A stands for the driver's attributes and $C for its capacities."""
        attributes, capacity = (
            f"device.{part}['{self.name}']" for part in ("attributes", "capacity")
        )
        spelled = [each.replace("$A", attributes).replace("$C", capacity) for each in where]
        return request(self.name, count, spelled, **options)

    def ask(self, target, *requests, **options):
        if target.size == 1 and any("resourceClaims" in r.template["spec"] for r in target.roles):
            own = build.claim(self._case.unique("claim"), *requests, **options)
            target.add(**build.claiming(shared=[self._case.add(own)]))
            return
        template = build.claim_template(self._case.unique("template"), *requests, **options)
        target.add(**build.claiming(self._case.add(template)))

    def add(self, holder):
        holder["metadata"] = {"name": self._case.unique("slice")}
        self._case.add(holder)
        return holder

    def publish(self, name, devices):
        shuffled = self._case.rng.sample(devices, len(devices))
        return self.add(build.local_slice(name, shuffled, self.name))

    def attach(self, devices, nodes=None):
        return self.add(build.attached_slice(self._case.unique("pool"), devices, self.name, nodes))

    def take(self, holder, devices, by, **fields):
        """Adds a claim that has them, with a resident on node `by` if any. Returns its name."""
        of = MIG_CLASS if "mig" in devices[0]["name"] else self.name
        manifest = build.claim(self._case.unique("claim"), request(of, len(devices)))
        manifest["status"] = build.allocation(holder, [d["name"] for d in devices], **fields)
        name = self._case.add(manifest)
        if by:
            self._case.add_resident(by, spec=build.claiming(shared=[name]))
        return name


def _seats(case, target, bad):
    """How many members each node must have room for."""
    return {name: 0 if name in bad else target.homes.get(name, 1) for name in case.usable}


def _nearly_one_more(seats, count):
    return seats * count + count - 1


def counts(case, target, bad):
    """A member's devices come in one request, in several, or in several claims."""
    driver, count = _Driver(case), case.pick(1, 2, 3)
    singles = [driver.request(name=f"part-{i}") for i in range(count)]
    ways = [[[driver.request(count)]], [singles], [[each] for each in singles]]
    for requests in case.pick(*(ways if target.size == 1 else ways[:2])):
        driver.ask(target, *requests)
    for name, seats in _seats(case, target, bad).items():
        driver.publish(name, driver.devices(_nearly_one_more(seats, count)))


def all_devices(case, target, bad):
    """At least one must match, and none that matches may be taken."""
    driver = _Driver(case)
    driver.ask(target, driver.request("All", ["$A.wanted"]))
    for name in case.usable:
        wanted = driver.devices(case.rng.randint(0 if name in bad else 1, 3), wanted=True)
        others = driver.devices(1, wanted=False)
        holder = driver.publish(name, wanted + others)
        driver.take(holder, wanted[-1:] if name in bad and wanted else others, by=name)


def first_available(case, target, bad):
    driver = _Driver(case)
    sizes = case.rng.sample([("large", 1), ("small", 2), ("absent", 1)], 3)
    options = [driver.request(count, [f"$A.model == '{model}'"]) for model, count in sizes]
    driver.ask(target, build.first_available(*options))
    for name, seats in _seats(case, target, bad).items():
        large = case.rng.randint(0, seats)
        small = driver.devices(_nearly_one_more(seats - large, 2), model="small")
        driver.publish(name, small + driver.devices(large, model="large"))


def _version(text):
    return {"version": text}


# Selectors, the values of the attribute x or of memory that pass, and those that fail.
_SELECTORS = [
    (["$A.x == 'a'"], "x", ["a"], ["A", "ab", ""]),
    (['$A.x != "a" && !($A.x == "b")'], "x", ["c", "A"], ["a", "b"]),
    (["$A.x >= 2", "$A.x < 10"], "x", [2, 9], [1, 10]),
    (["$A.x == 0 || ($A.x > 3 && $A.x <= 5)"], "x", [0, 4, 5], [1, 3, 6]),
    (["$A.x in ['a', 'b']"], "x", ["a", "b"], ["ab", "c"]),
    (["$A.x.lowerAscii().matches('^.*a100.*$')"], "x", ["NVIDIA A100", "a100"], ["NVIDIA A10"]),
    (["has($A.x) && $A.x"], "x", [True], [False, None]),
    (["$A.x == 1 && has($A.x)"], "x", [1], [2, None]),
    (["$A.?x.orValue('a') == 'a'"], "x", ["a", None], ["b"]),
    (["cel.bind(own, $A, own.x == 1 || own.x == 3)"], "x", [1, 3], [2]),
    (
        ["$A.x.isGreaterThan(semver('1.9.0'))"],
        "x",
        [_version("1.10.0"), _version("2.0.0-rc.1")],
        [_version("1.9.0"), _version("1.9.0-rc.1")],
    ),
    (["$C.memory.compareTo(quantity('4Gi')) >= 0"], "memory", ["4Gi", "5G"], ["4G", "4095Mi"]),
    (["$C.memory.isGreaterThan(quantity('4Gi'))"], "memory", ["4097Mi"], ["4096Mi"]),
    (["$C.memory.isLessThan(quantity('1Ti'))"], "memory", ["1T", "1023Gi"], ["1024Gi"]),
]


def selectors(case, target, bad):
    driver = _Driver(case)
    where, key, passing, failing = case.pick(*_SELECTORS)
    driver.ask(target, driver.request(where=where))
    for name, seats in _seats(case, target, bad).items():
        values = case.rng.choices(passing, k=seats) + failing
        driver.publish(name, [driver.device(**{key: value}) for value in values])


def _constrain(case, target, driver, rule, requests):
    names = case.pick([], [each["name"] for each in requests])
    constraint = {rule: f"{driver.name}/x", "requests": names}
    driver.ask(target, *requests, constraints=[constraint])


def _two_requests(driver):
    return [driver.request(name=name) for name in ("left", "right")]


def match_attribute(case, target, bad):
    """Only pairs serve. A device that is alone with its value, or has none, does not."""
    driver = _Driver(case)
    requests = case.pick([driver.request(2)], _two_requests(driver))
    _constrain(case, target, driver, "matchAttribute", requests)
    spell = case.pick(int, str, lambda number: _version(f"1.{number}.0"))
    for name, seats in _seats(case, target, bad).items():
        values = [spell(i) for i in range(seats) for _ in range(case.pick(2, 3))]
        values += [spell(10), case.pick(spell(11), 10 if spell is str else "10"), None, None]
        driver.publish(name, [driver.device(x=value) for value in values])


def distinct_attribute(case, target, bad):
    driver = _Driver(case)
    _constrain(case, target, driver, "distinctAttribute", _two_requests(driver))
    for name, seats in _seats(case, target, bad).items():
        values = ["a", "b"] * seats + ["a", None]
        driver.publish(name, [driver.device(x=value) for value in values])


def taints(case, target, bad):
    """The driver taints a device, or an administrator's rule does."""
    driver = _Driver(case)
    effect, other_effect = "NoSchedule", "NoExecute"
    tolerated = {"key": "example.test/worn", "value": "v", "effect": effect}
    toleration, misses = case.pick(
        (tolerated, [{"value": "w"}, {"effect": other_effect}]),
        ({"key": tolerated["key"], "operator": "Exists"}, [{"key": "example.test/hot"}]),
        ({"operator": "Exists", "effect": effect}, [{"effect": other_effect}]),
    )
    driver.ask(target, driver.request(tolerations=[toleration]))

    def device_with(name, taint):
        each = driver.device()
        if taint and case.chance():
            chosen = {"driver": driver.name, "pool": name, "device": each["name"]}
            case.add(build.taint_rule(case.unique("rule"), taint, **chosen))
            return each
        return build.tainted(each, **taint) if taint else each

    for name, seats in _seats(case, target, bad).items():
        all_taints = case.rng.choices([tolerated, None], k=seats)
        all_taints += [tolerated | miss for miss in misses]
        driver.publish(name, [device_with(name, taint) for taint in all_taints])


# By the profile that members want: what is taken of a GPU, and how many of them then fit on it.
_MIG_LEFT = {
    "3g.40gb": [
        ([], 2),
        (["mig-1g10gb-3"], 1),
        (["mig-2g20gb-4"], 1),
        (["mig-1g10gb-0", "mig-1g10gb-6"], 0),
        (["mig-7g80gb-0"], 0),
    ],
    "2g.20gb": [
        ([], 3),
        (["mig-1g10gb-1"], 2),
        (["mig-3g40gb-0"], 1),
        (["mig-3g40gb-0", "mig-1g10gb-5"], 0),
        (["mig-1g10gb-1", "mig-1g10gb-2", "mig-1g10gb-4"], 0),
    ],
}


def counters(case, target, bad):
    """NVIDIA's dynamic MIG: free partitions overlap those that are taken, and each other."""
    driver, profile = _Driver(case, nvidia=True), case.pick(*_MIG_LEFT)
    where = f"device.attributes['{GPU_DRIVER}'].profile == '{profile}'"
    driver.ask(target, request(MIG_CLASS, where=where))
    for name, seats in _seats(case, target, bad).items():
        slices, missing = [], seats
        while missing or not slices:
            taken, left = case.pick(*(way for way in _MIG_LEFT[profile] if way[1] <= missing))
            holder = driver.add(build.dynamic_mig(name, len(slices)))
            if parts := [d for d in holder["spec"]["devices"] if d["name"].endswith(tuple(taken))]:
                driver.take(holder, parts, by=name)
            slices.append(holder)
            missing -= left
        build.one_pool(slices)


_STEPS = {"default": "2Gi", "validRange": {"min": "2Gi", "step": "2Gi"}}
_SIZES = {"default": "2Gi", "validValues": ["2Gi", "5Gi"]}
# A request policy, what is asked for, and the Gi that it costs. None is the whole device.
_SHARES = [
    (None, "3Gi", 3),
    (None, None, None),
    (_STEPS, "3Gi", 4),
    (_STEPS, "1Gi", 2),
    (_STEPS, None, 2),
    (_SIZES, "3Gi", 5),
]


def consumable_capacity(case, target, bad):
    driver = _Driver(case)
    policy, asked, cost = case.pick(*_SHARES)
    driver.ask(target, driver.request(capacity=asked and {"memory": asked}))

    def publish(name, used, free):
        each = build.shareable(driver.device(f"{used + free}Gi"), memory=policy)
        holder = driver.publish(name, [each])
        if used:
            share = str(uuid.UUID(int=case.rng.getrandbits(128), version=4))
            driver.take(
                holder, [each], name, shareID=share, consumedCapacity={"memory": f"{used}Gi"}
            )
        return holder

    for name, seats in _seats(case, target, bad).items():
        if cost:
            first = case.rng.randint(0, seats)
            sizes = [(6, _nearly_one_more(part, cost)) for part in (first, seats - first)]
        else:
            sizes = [(1, 7)] + [(0, 8)] * seats
        build.one_pool([publish(name, *size) for size in sizes])


def taken_devices(case, target, bad):
    """An allocation holds its devices, whether or not a pod uses it."""
    driver, count = _Driver(case), case.pick(1, 2)
    driver.ask(target, driver.request(count))
    for name, seats in _seats(case, target, bad).items():
        taken = driver.devices(case.pick(1, 2))
        holder = driver.publish(name, taken + driver.devices(_nearly_one_more(seats, count)))
        driver.take(holder, taken, by=case.pick(name, None))


def _share(case, target, bad, allocated):
    """All members use one claim, so they must be where its two devices are."""
    driver = _Driver(case)
    pair, elsewhere = driver.devices(2), 2 if allocated else 1
    home = next(iter(target.homes), None)
    if allocated and not home:
        # kube-scheduler takes back an allocation that nobody uses, so it needs a resident.
        home = case.add_node(usable=False)
        case.labels(home)[CASE_LABEL] = "none"
    if len(target.homes) > 1 or (target.homes and case.chance()):
        key, good, blocked = case.domains(target, bad, together=True)
        holder = driver.attach(pair, build.nodes_with(key, *good))
        for zone in blocked:
            driver.attach(driver.devices(elsewhere), build.nodes_with(key, zone))
    else:
        holder = home and driver.publish(home, pair)
        for name in (name for name in case.usable if name != home):
            driver.publish(name, driver.devices(elsewhere if name in bad else 2))
    if allocated:
        shared = driver.take(holder, pair, by=home)
    else:
        shared = case.add(build.claim(case.unique("claim"), driver.request(2)))
    target.add(**build.claiming(shared=[shared]))


def shared_claim(case, target, bad):
    _share(case, target, bad, allocated=False)


def allocated_claim(case, target, bad):
    _share(case, target, bad, allocated=True)


def class_served(case, target, bad):
    """Plain nvidia.com/gpu, on nodes with the device plugin and nodes with the DRA driver."""
    driver, count = _Driver(case, nvidia=True), case.pick(1, 2)
    amount = {GPU: str(count)}
    target.add_to_container(resources={"requests": amount, "limits": amount})
    for name, seats in _seats(case, target, bad).items():
        free, taken = _nearly_one_more(seats, count), case.pick(0, 1)
        if case.chance(0.35):
            case.leave(name, GPU, free - count * target.homes[name])
            continue
        devices = build.gpus(name, taken + free)
        holder = driver.publish(name, devices)
        if taken:
            driver.take(holder, devices[:taken], by=name)


def generations(case, target, bad):
    """Only a pool's newest slices count, even while some of them are missing."""
    driver = _Driver(case)
    driver.ask(target, driver.request())
    for name, seats in _seats(case, target, bad).items():
        build.one_pool([driver.publish(name, driver.devices(3))], generation=9)
        first = case.rng.randint(0, seats)
        newest = [driver.publish(name, driver.devices(part)) for part in (first, seats - first)]
        build.one_pool(newest, generation=10, missing=int(not seats and case.chance()))


def network_attached(case, target, bad):
    """Members on different nodes compete for the same devices."""
    driver, count = _Driver(case), case.pick(1, 2)
    driver.ask(target, driver.request(count))
    is_short = any(role.extra for role in target.roles)
    if (is_short or not bad) and case.chance(0.3):
        driver.attach(driver.devices(_nearly_one_more(target.homes.total(), count)))
        return
    key, good, blocked = case.domains(target, bad)
    zones = {}
    for zone, names in (good | blocked).items():
        seats = sum(target.homes[name] for name in names)
        zones[zone] = driver.devices(_nearly_one_more(seats, count))
    if case.chance():
        for zone, devices in zones.items():
            driver.attach(devices, build.nodes_with(key, zone))
        return
    devices = [d | {"nodeSelector": build.nodes_with(key, z)} for z in zones for d in zones[z]]
    pool = case.unique("pool")
    driver.add(build.resource_slice(driver.name, pool, devices, perDeviceNodeSelection=True))


def canary(case, target):
    """Fits twice, once its class, slice, template and claim are known."""
    driver, (home,) = _Driver(case), target.homes
    devices = driver.devices(3)
    driver.ask(target, driver.request())
    shared = driver.take(driver.publish(home, devices), devices[:1], by=home)
    target.add(**build.claiming(shared=[shared]))


FEATURES = [
    Feature("device counts", counts, competing=True),
    Feature("all devices", all_devices, apart=True, competing=True),
    Feature("firstAvailable", first_available, competing=True),
    Feature("device selectors", selectors, competing=True),
    Feature("matchAttribute", match_attribute, competing=True),
    Feature("distinctAttribute", distinct_attribute),
    Feature("device taints", taints),
    Feature("counters", counters, competing=True),
    Feature("consumable capacity", consumable_capacity, competing=True),
    Feature("taken devices", taken_devices),
    Feature("shared claim", shared_claim),
    Feature("allocated claim", allocated_claim),
    Feature("class-served GPUs", class_served, competing=True),
    Feature("pool generations", generations),
    Feature("network-attached devices", network_attached, competing=True),
]


def clash(first, second, in_gang):
    """Whether two features, by name, cannot be in one case with devices."""
    pair = {first, second}
    ours = {feature.name for feature in FEATURES}
    # "requests" may ask for GPUs, and a claim keeps a pod from those of a device plugin.
    beside_claims = pair & {"class-served GPUs", "requests"} and pair <= ours | {"requests"}
    two_templates = in_gang and pair <= ours - {"shared claim", "allocated claim"}
    return bool(beside_claims) or two_templates or pair == {"all devices", "pool generations"}
