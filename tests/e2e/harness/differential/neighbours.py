"""Features for InterPodAffinity and PodTopologySpread."""

from harness.differential.case import (
    CASE_LABEL,
    NAMESPACE,
    OTHER_NAMESPACE,
    REQUIRED,
    Feature,
    Target,
    merge,
)
from harness.storage import HOST

_NAME = "kubernetes.io/metadata.name"
_BOTH = [NAMESPACE, OTHER_NAMESPACE]
# A term's fields, and the namespaces that they select.
_OWN_SCOPES = [
    ({}, [NAMESPACE]),
    ({"namespaceSelector": {}}, _BOTH),
    ({"namespaces": [NAMESPACE], "namespaceSelector": {"matchLabels": {_NAME: _BOTH[1]}}}, _BOTH),
]
_SCOPES = [
    *_OWN_SCOPES,
    ({"namespaces": [OTHER_NAMESPACE]}, [OTHER_NAMESPACE]),
    ({"namespaceSelector": {"matchLabels": {_NAME: OTHER_NAMESPACE}}}, [OTHER_NAMESPACE]),
]


class Selection:
    """The pods that one of the target's rules selects, and pods that it narrowly misses."""

    def __init__(self, case, target, scopes):
        self._case = case
        key = case.unique("app")
        scope, self._namespaces = case.pick(*scopes)
        expression = {"key": key, "operator": "In", "values": ["a", "b"]}
        selector = case.pick({"matchLabels": {key: "a"}}, {"matchExpressions": [expression]})
        self.labels = {key: "a"}
        self.fields = {"labelSelector": selector, **scope}
        self._wrong_labels = [{key: "c"}]
        if case.chance(0.3):
            run = case.unique("run")
            target.label({run: "new"})
            self.fields["matchLabelKeys"] = [run]
            self._wrong_labels.append({run: "old"})
            self.labels[run] = "new"

    def add_hit(self, name):
        self._case.add_resident(name, self._case.pick(*self._namespaces), labels=self.labels)

    def add_miss(self, name):
        inside = self._case.pick(*self._namespaces)
        misses = [{"namespace": n} for n in _BOTH if n not in self._namespaces]
        misses += [{"labels": self.labels | wrong} for wrong in self._wrong_labels]
        miss = self._case.pick(*misses, {"ended": True})
        self._case.add_resident(name, **{"namespace": inside, "labels": self.labels} | miss)


def _rule(kind, key, fields):
    return {kind: {REQUIRED: [{"topologyKey": key, **fields}]}}


def pod_affinity(case, target, bad):
    key, good, blocked = case.domains(target, bad)
    friends = Selection(case, target, _SCOPES)
    target.add(affinity=_rule("podAffinity", key, friends.fields))
    for names in good.values():
        friends.add_hit(case.pick(*names))
    for names in blocked.values():
        friends.add_miss(case.pick(*names))


def confine(case, target, bad):
    """Returns a key by which the homes are one domain. Each bad node is another, with room for all
    members but one. No domain has room for more than the witness."""
    key, _, _ = case.domains(target, [], together=True) if target.homes else (HOST, 0, 0)
    for name in bad:
        case.labels(name)[key] = name
        case.leave(name, "pods", target.size - 1)
    for name in target.homes:
        case.leave(name, "pods", 0)
    return key


def mutual_affinity(case, target, bad):
    """The first member matches no pod, and may go to any node that has the key."""
    if target.size > 1:
        key = confine(case, target, bad)
    else:
        key, _, _ = case.domains(target, bad)
        for name in bad:
            del case.labels(name)[key]
    members = Selection(case, target, _OWN_SCOPES)
    target.label(members.labels)
    target.add(affinity=_rule("podAffinity", key, members.fields))
    members.add_miss(case.pick(*case.usable))


def pod_anti_affinity(case, target, bad):
    key, good, blocked = case.domains(target, bad)
    foes = Selection(case, target, _SCOPES)
    target.add(affinity=_rule("podAntiAffinity", key, foes.fields))
    for names in blocked.values():
        foes.add_hit(case.pick(*names))
    for names in good.values():
        name = case.pick(*names)
        if case.chance(0.2):
            # A node without the key is in no domain, so nothing is near it.
            del case.labels(name)[key]
            foes.add_hit(name)
        else:
            foes.add_miss(name)


def mutual_anti_affinity(case, target, bad):
    members = Selection(case, target, _OWN_SCOPES)
    target.label(members.labels)
    target.add(affinity=_rule("podAntiAffinity", HOST, members.fields))
    for name in case.usable:
        (members.add_hit if name in bad else members.add_miss)(name)


def residents_anti_affinity(case, target, bad):
    """A term with no namespaces speaks of its own pod's, which here may not be the job's."""
    key, good, blocked = case.domains(target, bad)
    labels = {case.unique("app"): "a"}
    target.label(labels)
    reaching = [
        (NAMESPACE, {}),
        (OTHER_NAMESPACE, {"namespaces": [NAMESPACE]}),
        (OTHER_NAMESPACE, {"namespaceSelector": {}}),
    ]
    missing = [(OTHER_NAMESPACE, {}), (NAMESPACE, {"namespaces": [OTHER_NAMESPACE]})]
    for domains, scopes in ((blocked, reaching), (good, missing)):
        for names in domains.values():
            namespace, scope = case.pick(*scopes)
            rule = _rule("podAntiAffinity", key, {"labelSelector": {"matchLabels": labels}} | scope)
            case.add_resident(case.pick(*names), namespace, spec={"affinity": rule})


class Spread:
    """A constraint whose least count is `floor`. The witness takes each of its domains to the most
    that the skew allows, and bad domains are there already."""

    def __init__(self, case, target, bad, floor):
        self.key, good, blocked = case.domains(target, bad)
        self.domain_count = max(1, len(good) + len(blocked))
        self.pods = Selection(case, target, _OWN_SCOPES[:1])
        self._case, self._target = case, target
        arriving = {d: sum(target.homes[n] for n in names) for d, names in good.items()}
        self._skew = max(case.pick(1, 2), max(arriving.values(), default=0) - floor)
        target.label(self.pods.labels)
        for domain, names in (good | blocked).items():
            self.fill(case.pick(*names), floor + self._skew - arriving.get(domain, 0))
            self.pods.add_miss(case.pick(*names))

    def fill(self, name, count):
        for _ in range(count):
            self.pods.add_hit(name)

    def add_domain(self):
        """A further node in a domain of its own. The caller keeps the job off it."""
        name = self._case.add_node(usable=False)
        self._case.labels(name)[self.key] = name
        return name

    def require(self, **fields):
        rule = {"topologyKey": self.key, "maxSkew": self._skew, **self.pods.fields, **fields}
        self._target.add(topologySpreadConstraints=[rule | {"whenUnsatisfiable": "DoNotSchedule"}])


def spread(case, target, bad):
    floor = case.pick(0, 1)
    constraint = Spread(case, target, bad, floor)
    full = constraint.add_domain()
    constraint.fill(full, floor)
    case.leave(full, "pods", 0)
    constraint.require()


def spread_min_domains(case, target, bad):
    """With too few domains the least count is taken as 0."""
    too_few = bool(bad) or case.chance()
    constraint = Spread(case, target, bad, 0 if too_few else 1)
    constraint.require(minDomains=constraint.domain_count + too_few)


def spread_policies(case, target, bad):
    """An empty domain that the job cannot use holds the least count at 0, if it is counted."""
    counted = bool(bad) or case.chance(0.3)
    constraint = Spread(case, target, bad, 0 if counted else 1)
    empty = constraint.add_domain()
    if case.chance():
        taint = {"key": case.unique("taint"), "effect": "NoSchedule"}
        merge(case.nodes[empty], {"spec": {"taints": [taint]}})
        policy, default = "nodeTaintsPolicy", "Ignore"
    else:
        case.labels(empty)[CASE_LABEL] = "none"
        policy, default = "nodeAffinityPolicy", "Honor"
    value = "Ignore" if counted else "Honor"
    constraint.require(**({} if value == default and case.chance() else {policy: value}))


def follow_a_role(case, target, bad):
    """The target must share a domain with a member of another role, if there is one."""
    leaders = Target([role for role in case.roles if role not in target.roles][:1])
    if not leaders.roles:
        return
    key, _, _ = case.domains(Target(target.roles + leaders.roles), [], together=True)
    for name in set(bad) - set(leaders.homes):
        case.labels(name)[key] = name
    labels = {case.unique("leader"): "a"}
    leaders.label(labels)
    target.add(affinity=_rule("podAffinity", key, {"labelSelector": {"matchLabels": labels}}))


FEATURES = [
    Feature("pod affinity", pod_affinity),
    Feature("mutual affinity", mutual_affinity, competing=True),
    Feature("pod anti-affinity", pod_anti_affinity),
    Feature("mutual anti-affinity", mutual_anti_affinity, apart=True, competing=True),
    Feature("residents' anti-affinity", residents_anti_affinity),
    Feature("spread", spread, competing=True),
    Feature("spread with minDomains", spread_min_domains),
    Feature("spread with policies", spread_policies),
]
FOR_GANGS = [Feature("affinity to another role", follow_a_role)]
