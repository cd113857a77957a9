"""Judges outcomes: where muster and kube-scheduler disagree, and what was really exercised."""

from collections import Counter

import yaml

from harness.differential.case import Kind
from harness.differential.generate import COMPETING, FOR_ONE_POD
from harness.differential.wishes import WISHES

# Of gangs with several roles, the share that muster must plan.
_LEAST_PLANNED = 0.95
# Features can by chance rule out each other's witness. Such a gang proves nothing either way.
_MOST_VOID = 0.02


def disagreement(outcome):
    """What muster got wrong, or None. A gang of several roles that waits is judged in bulk."""
    case = outcome.case
    if outcome.pins and (outcome.bound != outcome.pins or len(outcome.pins) != case.size):
        return "the first plan did not bind"
    if not outcome.runs and not outcome.waits:
        return "muster neither started the job nor said why it waits"
    if case.size == 1:
        return _disagreement_on_one_pod(outcome)
    if case.kind is Kind.OVERSIZED and outcome.runs:
        return "muster started a gang that has no valid placement"
    if case.kind is Kind.ONE_ROLE and outcome.waits and outcome.witnessed:
        return "muster found no plan, and kube-scheduler bound the witness"
    return None


def _disagreement_on_one_pod(outcome):
    if outcome.allowed is None:
        return "kube-scheduler gave no answer"
    if outcome.waits and outcome.allowed:
        return "muster found no node, and kube-scheduler did"
    if not set(outcome.bound.values()) <= outcome.allowed:
        return "muster chose a node that kube-scheduler had ruled out"
    return None


class Verdicts:
    """Writes the manifests of each case that it reports into `directory`."""

    def __init__(self, directory):
        self.disagreements, self.unplanned, self.void = [], [], []
        self._directory = directory
        self._counts = Counter()
        self._exercised = set()

    def add(self, outcome):
        case = outcome.case
        self._counts[case.kind, outcome.runs] += 1
        if problem := disagreement(outcome):
            self.disagreements.append(self._describe(outcome, problem))
        elif not outcome.witnessed:
            self.void.append(self._describe(outcome, "kube-scheduler refused the witness"))
        elif case.kind is Kind.ROLES and outcome.waits:
            self.unplanned.append(self._describe(outcome, "muster found no plan"))
        else:
            self._exercised |= {(name, case.kind, outcome.runs) for name in case.features}

    def report(self):
        counts = self._counts
        totals = [
            f"{counts[kind, True]:5} ran and {counts[kind, False]:4} did not: {kind.value}"
            for kind in Kind
        ]
        return "\n".join([*self.void, *self.unplanned, *self.disagreements, *totals])

    def check(self):
        assert not self.disagreements, f"{len(self.disagreements)} disagreements"
        planned = self._counts[Kind.ROLES, True]
        assert planned >= _LEAST_PLANNED * (planned + len(self.unplanned))
        assert len(self.void) <= _MOST_VOID * self._counts.total()

    def unexercised(self):
        """A case that must not fit has only one feature, so that is what kept it out."""
        wanted = set()
        for feature in FOR_ONE_POD:
            wanted |= {(feature.name, Kind.FITS, True), (feature.name, Kind.BLOCKED, False)}
        for feature in COMPETING:
            wanted |= {(feature.name, Kind.ONE_ROLE, True), (feature.name, Kind.OVERSIZED, False)}
        sides = {(name, runs) for name, _, runs in self._exercised}
        wishes = {(name, runs) for name in WISHES for runs in (True, False)}
        return (wanted - self._exercised) | (wishes - sides)

    def _describe(self, outcome, problem):
        case = outcome.case
        file = self._directory / f"seed-{case.seed}.yaml"
        file.write_text(yaml.safe_dump_all(case.manifests()))
        details = {
            "case": f"{case.kind.value}, with {', '.join(case.features)}",
            "witness": {role.name: role.homes for role in case.roles if role.homes},
            "kube-scheduler": outcome.answer,
            "muster's pins": list(outcome.pins.values()),
            "their refusals": sorted(outcome.refusals)[:3],
            "muster waits": outcome.queued,
            "manifests": file,
        }
        lines = [f"    {label}: {value}" for label, value in details.items() if value]
        return "\n".join([f"seed {case.seed}: {problem}", *lines])
