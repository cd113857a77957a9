"""Makes the case of a seed. Seeds take the kinds in turn, and within a kind the features."""

import random

from harness.differential import disks, neighbours, nodes, resources, volumes
from harness.differential.case import CASE_LABEL, Case, Kind, Role, Target
from harness.differential.wishes import WISHES

FOR_ONE_POD = [
    f for topic in (resources, nodes, neighbours, volumes, disks) for f in topic.FEATURES
]
FEATURES = FOR_ONE_POD + neighbours.FOR_GANGS + volumes.FOR_GANGS
COMPETING = [feature for feature in FEATURES if feature.competing]
_FOR_MANY = COMPETING + [f for f in FEATURES if not f.competing and not f.lone]
_KINDS = list(Kind)
_GANGS = (Kind.ONE_ROLE, Kind.ROLES, Kind.OVERSIZED)
_POOLS = {Kind.ONE_ROLE: _FOR_MANY, Kind.ROLES: FEATURES, Kind.OVERSIZED: COMPETING}
_ATTRACTIONS = ("pod affinity", "mutual affinity", "affinity to another role")
# Any run of so many seeds has every feature on both sides.
FULL_TURN = len(_KINDS) * len(FOR_ONE_POD)


def fewest_seeds():
    """Those that have every feature on both sides, with as many cases of each other kind."""
    pairs = (Kind.FITS, Kind.BLOCKED)
    few = len(_KINDS) * len(COMPETING)
    return [seed for seed in range(FULL_TURN) if seed < few or _kind(seed) in pairs]


def _kind(seed):
    return _KINDS[seed % len(_KINDS)]


def generate(seed):
    case = Case(seed, _kind(seed), random.Random(seed))
    features = _choose_features(case, turn=seed // len(_KINDS))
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


def canary(name):
    """One pod that fits only once its node and its bound claim are known."""
    case = Case(name, Kind.FITS, random.Random(0))
    case.roles = [Role("Worker", [case.add_node()])]
    Target(case.roles).add(nodeSelector={CASE_LABEL: case.name})
    volumes.bound_volume(case, Target(case.roles), [])
    return case


def _choose_features(case, turn):
    pool = _POOLS.get(case.kind, FOR_ONE_POD)
    first = pool[turn % len(pool)]
    if case.kind in (Kind.FITS, Kind.BLOCKED, Kind.OVERSIZED):
        return [first]
    others = [feature for feature in pool if feature is not first]
    chosen = [first, *case.rng.sample(others, case.rng.randint(1, 3))]
    # A pod's affinity terms must all be met by the same pods, which no witness here provides.
    attractions = [feature for feature in chosen if feature.name in _ATTRACTIONS]
    return [feature for feature in chosen if feature not in attractions[1:]]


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
