"""The command line."""

import argparse
from pathlib import Path

from bench.systems import BUILT_IN

ON_EMPTY = ("wholeness", "throughput", "latency")
ON_FILLED = ("memory", "restart")

_STEPS = """\
With no step it does up, measure, fill, measure and down. The steps are for measuring a peer:

  up       start a cluster with nodes and no scheduler
  measure  measure the built-in systems, or with --template one that already runs
  fill     fill the cluster with running pods; measure then takes memory and restarts
  report   print the tables of a --json file
  down     stop the cluster
"""


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _percentage(text: str) -> int:
    if not text.isdecimal() or int(text) > 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 100")
    return int(text)


def _process(text: str) -> tuple[str, int]:
    name, equals, pid = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=PID")
    return name, _positive(pid)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./run bench", epilog=_STEPS, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("step", nargs="?", choices=("up", "measure", "fill", "report", "down"))
    add("--dir", type=Path, default=Path(".cache/bench"), help="the cluster's folder")
    for flag, default, meaning in (
        ("--nodes", 5000, "in the cluster"),
        ("--pods", 5000, "in a throughput run, or one gang if that is more"),
        ("--namespaces", 50, "that the jobs of throughput and latency are spread over"),
        ("--launches", 300, "for latency"),
        ("--running-pods", 50000, "for memory and restarts"),
        ("--runs", 3, "of each measure but wholeness"),
        ("--seed", 1, "of the first run"),
        ("--time-limit", 600, "seconds after which a run is reported as it stands"),
        ("--settle", 60, "seconds at most to count a run's work after its last binding"),
        ("--memory-wait", 30, "seconds between loading the cluster and reading memory"),
    ):
        add(flag, type=_positive, default=default, metavar="N", help=f"{meaning} ({default})")
    add(
        "--nodes-to-score",
        type=_percentage,
        default=1,
        metavar="PERCENT",
        help="the stock kube-scheduler's percentageOfNodesToScore (1); 0 is its own default",
    )
    add("--gangs", type=_positive, nargs="+", default=[1, 10, 100, 1000], metavar="SIZE")
    add("--measures", nargs="+", choices=ON_EMPTY + ON_FILLED, default=ON_EMPTY + ON_FILLED)
    add("--systems", nargs="+", choices=BUILT_IN, default=BUILT_IN[:-1])
    add("--template", type=Path, metavar="FILE", help="how a running scheduler marks a gang")
    add(
        "--process",
        type=_process,
        action="append",
        default=[],
        metavar="NAME=PID",
        help="one of that scheduler's processes; may be repeated",
    )
    add("--json", type=Path, metavar="FILE", help="add each sample to this file, one a line")
    add("--plot", type=Path, metavar="FILE", help="draw the results, as .svg or .png")
    flags = parser.parse_args()
    if flags.step == "report" and not flags.json:
        parser.error("report needs --json")
    if (flags.template or flags.process) and flags.step != "measure":
        parser.error("--template and --process go with the step measure")
    if bool(flags.template) != bool(flags.process):
        parser.error("--template and --process go together")
    return flags
