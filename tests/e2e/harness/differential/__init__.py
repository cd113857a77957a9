"""Seeded clusters and jobs, put to both muster and the real kube-scheduler.

case.py holds one case, features by topic add rules to it, generate.py makes one from a seed,
referee.py asks kube-scheduler, trial.py plays a batch of cases, and verdicts.py judges them.
"""

from harness.differential.generate import generate
from harness.differential.trial import play
from harness.differential.verdicts import Verdicts

_BATCH = 100


def compare(cluster, muster, seeds, directory):
    """Plays the seeds, prints a report, and returns their Verdicts."""
    cluster.require(34, "a comparison with the filters that muster models")
    batches = (map(generate, seeds[i : i + _BATCH]) for i in range(0, len(seeds), _BATCH))
    verdicts = Verdicts(directory)
    try:
        for outcome in play(cluster, muster, map(list, batches)):
            verdicts.add(outcome)
    finally:
        print(f"\n{verdicts.report()}")
    return verdicts
