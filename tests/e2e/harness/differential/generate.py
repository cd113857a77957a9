"""Makes the case of a seed.

Every third seed has devices. Those seeds and the others are two series, each with a random stream
of its own. A series takes the kinds in turn, and within a kind its features.
"""

import random

from harness.differential import devices, disks, neighbours, nodes, resources, volumes
from harness.differential.case import CASE_LABEL, Case, Kind, Role, Target
from harness.differential.wishes import WISHES

_KINDS = list(Kind)
_GANGS = (Kind.ONE_ROLE, Kind.ROLES, Kind.OVERSIZED)
_ATTRACTIONS = ("pod affinity", "mutual affinity", "affinity to another role")


def _pools(for_one_pod, for_gangs=()):
    """The features that each kind of case may have."""
    every = [*for_one_pod, *for_gangs]
    competing = [feature for feature in every if feature.competing]
    for_many = competing + [f for f in every if not f.competing and not f.lone]
    gangs = {Kind.ONE_ROLE: for_many, Kind.ROLES: every, Kind.OVERSIZED: competing}
    return dict.fromkeys(_KINDS, for_one_pod) | gangs


_PLAIN = _pools(
    [f for topic in (resources, nodes, neighbours, volumes, disks) for f in topic.FEATURES],
    neighbours.FOR_GANGS + volumes.FOR_GANGS,
)
_DEVICES = _pools(devices.FEATURES)
FOR_ONE_POD = _PLAIN[Kind.FITS] + _DEVICES[Kind.FITS]
COMPETING = _PLAIN[Kind.OVERSIZED] + _DEVICES[Kind.OVERSIZED]
# Any run of so many seeds has every feature on both sides.
FULL_TURN = len(_KINDS) * max(len(_PLAIN[Kind.FITS]) * 3 // 2 + 1, len(_DEVICES[Kind.FITS]) * 3)


def has_devices(seed):
    return seed % 3 == 2


def _place(seed):
    """Its series' pools, and its number in that series."""
    return (_DEVICES, seed // 3) if has_devices(seed) else (_PLAIN, seed - seed // 3)


def fewest_seeds():
    """Those that have every feature on both sides, with some cases of each other kind."""

    def is_needed(seed):
        pools, number = _place(seed)
        turn, index = divmod(number, len(_KINDS))
        is_single = _KINDS[index] in (Kind.FITS, Kind.BLOCKED)
        if has_devices(seed) and _KINDS[index] in (Kind.MIXED, Kind.ROLES):
            return turn < 3
        return turn < len(pools[Kind.FITS if is_single else Kind.OVERSIZED])

    return list(filter(is_needed, range(FULL_TURN)))


def generate(seed):
    pools, number = _place(seed)
    turn, index = divmod(number, len(_KINDS))
    stream = random.Random(f"devices {number}" if has_devices(seed) else number)
    case = Case(seed, _KINDS[index], stream)
    features = _choose_features(case, pools[case.kind], turn)
    for _ in range(case.rng.randint(3, 6) if case.kind in _GANGS else case.rng.randint(2, 3)):
        case.add_node()
    case.rng.shuffle(case.usable)
    _add_roles(case, apart=any(feature.apart for feature in features))
    Target(case.roles).add(nodeSelector={CASE_LABEL: case.name})
    for i, feature in enumerate(features):
        if target := _choose_target(case, feature):
            feature.apply(case, target, _choose_bad(case, target, i, len(features)))
            case.features.append(feature.name)
    for name, wish in WISHES.items():
        if case.chance(0.2):
            wish(case, Target([case.pick(*case.roles)]))
            case.features.append(name)
    case.finish()
    return case


def canary(name, with_devices):
    """One pod that fits only once its node, its bound claim and its devices are known."""
    case = Case(name, Kind.FITS, random.Random(0))
    case.roles = [Role("Worker", [case.add_node()])]
    Target(case.roles).add(nodeSelector={CASE_LABEL: case.name})
    volumes.bound_volume(case, Target(case.roles), [])
    if with_devices:
        devices.canary(case, Target(case.roles))
    return case


def _choose_features(case, pool, turn):
    first = pool[turn % len(pool)]
    if case.kind in (Kind.FITS, Kind.BLOCKED, Kind.OVERSIZED):
        return [first]
    if has_devices(case.seed):
        pool = pool + _PLAIN[case.kind]
    others = [feature for feature in pool if feature is not first]
    chosen = [first]
    for feature in case.rng.sample(others, case.rng.randint(1, 3)):
        if not any(_clash(case, feature.name, earlier.name) for earlier in chosen):
            chosen.append(feature)
    return chosen


def _clash(case, first, second):
    # A pod's affinity terms must all be met by the same pods, which no witness here provides.
    both_attract = first in _ATTRACTIONS and second in _ATTRACTIONS
    return both_attract or devices.clash(first, second, case.kind in _GANGS)


def _add_roles(case, apart):
    def homes(least, most):
        # One node stays empty, so that a rule has something to keep the job from.
        among, count = case.usable[:-1], case.rng.randint(least, most)
        if apart:
            return case.rng.sample(among, min(count, len(among)))
        return case.rng.choices(among, k=count)

    if case.kind is Kind.ROLES:
        sizes = case.pick({"Chief": 1}, {"PS": 2}, {"Chief": 1, "PS": 2}) | {"Worker": 4}
        case.roles = [Role(name, homes(1, most)) for name, most in sizes.items()]
    elif case.kind in _GANGS:
        case.roles = [Role("Worker", homes(2, 5), extra=int(case.kind is Kind.OVERSIZED))]
    elif case.kind is Kind.BLOCKED or (case.kind is Kind.MIXED and case.chance()):
        case.roles = [Role("Worker", [], extra=1)]
    else:
        case.roles = [Role("Worker", homes(1, 1))]


def _choose_target(case, feature):
    roles = [role for role in case.roles if role.size == 1 or not feature.lone]
    most = 1 if feature.apart or feature.lone else len(roles)
    return roles and Target(case.rng.sample(roles, case.rng.randint(1, most)))


def _choose_bad(case, target, position, feature_count):
    """Where nothing may fit, the features share out the nodes. Elsewhere each takes some."""
    others = [name for name in case.usable if name not in target.homes]
    if any(role.extra for role in case.roles):
        return others[position::feature_count]
    return [name for name in others if case.chance(0.6)]
