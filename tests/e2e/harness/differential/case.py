"""One case: a few nodes, what is on them, and a job, all built around a placement that works.

That placement is the witness. Each feature adds a rule that the witness meets, often narrowly, and
that some other nodes narrowly fail. Names and labels carry the seed, so cases can share a cluster.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

from harness.manifests import job, pod, template
from harness.storage import csi_node
from sandbox.kubelet.admission import requests
from sandbox.nodes import GPU, node

NAMESPACE = "differential"
OTHER_NAMESPACE = "differential-other"
CASE_LABEL = "example.test/case"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_NAMESPACED = (
    "PersistentVolumeClaim",
    "CSIStorageCapacity",
    "ResourceClaim",
    "ResourceClaimTemplate",
)


class Kind(Enum):
    FITS = "one pod that one feature lets through"
    BLOCKED = "one pod that one feature keeps out"
    MIXED = "one pod with several features"
    ONE_ROLE = "a gang of one role"
    ROLES = "a gang of several roles"
    OVERSIZED = "a gang with one member too many"


@dataclass(frozen=True)
class Feature:
    """`apply(case, target, bad)` gives the target a rule that the nodes in `bad` fail."""

    name: str
    apply: Callable
    apart: bool = False  # needs each member on a node of its own
    lone: bool = False  # needs a role of one member
    competing: bool = False  # by itself leaves no place for a member beyond the witness


@dataclass
class Role:
    name: str
    homes: list  # the witness: a node for each member
    extra: int = 0  # members beyond the witness
    template: dict = field(default_factory=template)
    overhead: dict = field(default_factory=dict)  # what its RuntimeClass will add

    @property
    def size(self):
        return len(self.homes) + self.extra

    def requests(self):
        return requests({"spec": self.template["spec"] | {"overhead": self.overhead}})


class Target:
    """The roles that one feature applies to."""

    def __init__(self, roles):
        self.roles = roles
        self.homes = Counter(home for role in roles for home in role.homes)
        self.size = sum(role.size for role in roles)

    def add(self, **spec):
        for role in self.roles:
            merge(role.template["spec"], spec)

    def add_to_container(self, **fields):
        for role in self.roles:
            merge(role.template["spec"]["containers"][0], fields)

    def label(self, labels):
        for role in self.roles:
            role.template["metadata"]["labels"] |= labels


def merge(into, more):
    """Joins dicts by key, and lists end to end."""
    for key, value in copy.deepcopy(more).items():
        if isinstance(value, dict):
            merge(into.setdefault(key, {}), value)
        else:
            into[key] = into.get(key, []) + value if isinstance(value, list) else value


class Case:
    def __init__(self, seed, kind, rng):
        self.seed, self.kind, self.rng = seed, kind, rng
        self.name = f"c{seed}"
        self.features = []
        self.roles = []
        self.nodes = {}
        self.usable = []  # the nodes that were not added as mere scenery
        self.objects = []
        self.residents = []
        self.ended = []  # pods that come and go before the residents, and then take no room
        self.drivers = defaultdict(list)
        self.phases = {}  # by kind and name, what an object must reach before the job is tried
        self.slow_claims = []  # provisioned only once muster has made its plan
        self.last_steps = []  # what features put off until all have been applied
        self._spare = defaultdict(dict)
        self._names = Counter()

    @property
    def size(self):
        return sum(role.size for role in self.roles)

    def unique(self, word):
        self._names[word] += 1
        return f"{self.name}-{word}-{self._names[word]}"

    def chance(self, probability=0.5):
        return self.rng.random() < probability

    def pick(self, *options):
        return self.rng.choice(options)

    def add_node(self, usable=True):
        name = self.unique("node")
        self.nodes[name] = node(name, cpu=256, memory="1Ti", labels={CASE_LABEL: self.name})
        self.usable += [name] if usable else []
        return name

    def labels(self, name):
        return self.nodes[name]["metadata"]["labels"]

    def add(self, manifest, phase=None):
        """Returns its name."""
        metadata = manifest["metadata"]
        merge(metadata, {"labels": {CASE_LABEL: self.name}})
        if manifest["kind"] in _NAMESPACED:
            metadata["namespace"] = NAMESPACE
        self.objects.append(manifest)
        if phase:
            self.phases[manifest["kind"], metadata["name"]] = phase
        return metadata["name"]

    def add_resident(self, name, namespace=NAMESPACE, ended=False, **options):
        """A pod that is already on the node `name`."""
        manifest = pod(self.unique("resident"), node=name, **options)
        manifest["spec"]["tolerations"] = [{"operator": "Exists"}]
        manifest["metadata"]["namespace"] = namespace
        if ended:
            manifest["metadata"]["annotations"]["muster/sandbox-exit-code"] = "0"
        (self.ended if ended else self.residents).append(manifest)

    def domains(self, target, bad, together=False):
        """Labels the nodes with a new key, such that no bad node shares a domain with a home.
        Returns the key, the homes' domains and the bad ones. Any other node joins one of them."""
        key = f"example.test/{self.unique('zone')}"
        good = self._group(key, target.homes, "good", 1 if together else 3)
        blocked = self._group(key, bad, "bad", 2)
        for name in self.usable:
            self.labels(name).setdefault(key, self.pick(*(good | blocked or ["other"])))
        return key, good, blocked

    def _group(self, key, names, word, most):
        groups = defaultdict(list)
        for name in names:
            value = self.labels(name)[key] = f"{word}-{self.rng.randrange(most)}"
            groups[value].append(name)
        return dict(groups)

    def leave(self, name, resource, spare):
        """Sizes a node to have only `spare` left once its residents and the witness are on it."""
        self._spare[name][resource] = min(spare, self._spare[name].get(resource, spare))

    def finish(self):
        for step in self.last_steps:
            step()
        for name, spares in self._spare.items():
            used = self._used(name)
            for resource, spare in spares.items():
                self._set_allocatable(name, resource, used[resource] + spare)
        for name, drivers in self.drivers.items():
            self.add(csi_node(name, *drivers))

    def _used(self, name):
        members = [role.requests() for role in self.roles for home in role.homes if home == name]
        residents = [requests(p) for p in self.residents if p["spec"]["nodeName"] == name]
        return sum(members + residents, Counter())

    def _set_allocatable(self, name, resource, amount):
        for room in self.nodes[name]["status"].values():
            room[resource] = f"{amount}m" if resource == "cpu" else str(amount)
        if resource == GPU and amount:
            self.labels(name).update(node(name, gpus=amount)["metadata"]["labels"])

    def job(self):
        roles = {
            role.name: {"replicas": role.size, "template": copy.deepcopy(role.template)}
            for role in self.roles
        }
        manifest = job("TFJob", self.name, roles, labels={CASE_LABEL: self.name})
        manifest["metadata"]["namespace"] = NAMESPACE
        return manifest

    def manifests(self):
        return [*self.nodes.values(), *self.objects, *self.ended, *self.residents, self.job()]
