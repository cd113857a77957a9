"""Follows each tutorial as its reader would: runs its commands, and compares what they print."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import eventually
from harness.control_plane import taken_down_afterwards
from harness.waiting import DEADLINE_SECONDS
from sandbox.cluster import START_SECONDS, find_muster

ROOT = Path(__file__).parents[3]
# These only look, so they are run again until the cluster has caught up.
LOOKS = re.compile(r"muster (jobs|pods|logs|why|try|queues|nodes|usage)\b|\| muster try")
TIMES = re.compile(r"\b\d{4}-\d\d-\d\dT[\d:]+Z|\b(\d+[dhms])+\b")


@dataclass
class Step:
    command: str
    output: str = ""

    def is_open(self):
        """Whether the command goes on in the next line."""
        return self.command.endswith("\\\n") or (
            "<<END" in self.command and not self.command.endswith("\nEND\n")
        )

    def is_shown_by(self, printed):
        """A line of three dots stands for any lines, and three within a line for any text."""
        pattern = "".join(
            r"(.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
            for line in plain(self.output).splitlines()
        )
        return re.fullmatch(pattern, plain(printed))


def plain(text):
    """Without what differs between runs: times, and the widths of columns that hold them."""
    lines = TIMES.sub("TIME", text).splitlines()
    return "".join(" ".join(line.split()) + "\n" for line in lines)


def steps_of(page):
    steps = []
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text()):
        assert language == "console", "every block of a tutorial is to be run"
        for line in block.splitlines(keepends=True):
            if steps and steps[-1].is_open():
                steps[-1].command += line
            elif line.startswith("$ "):
                steps.append(Step(line.removeprefix("$ ")))
            else:
                steps[-1].output += line
    return steps


class Terminal:
    """In a stand-in for a fresh clone, where `./run build` gives the muster under test."""

    def __init__(self, clone):
        self._clone = clone
        self.printed = ""
        (clone / ".variables").touch()
        (clone / "deploy").symlink_to(ROOT / "deploy")
        (clone / "run").write_text(f"#!/bin/sh\nln -s '{find_muster().parent}' \"$1\"\n")
        (clone / "run").chmod(0o755)

    def run(self, command):
        """Each command has a shell of its own, which takes over the last one's variables."""
        script = f"source .variables\n{command}export -p > .variables"
        self.printed = subprocess.run(
            ["bash", "-c", script],
            cwd=self._clone,
            env={k: v for k, v in os.environ.items() if not k.startswith("MUSTER_")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=3 * START_SECONDS + DEADLINE_SECONDS,
            check=False,
        ).stdout
        return self.printed


@pytest.mark.parametrize("reader", ["researcher", "administrator"])
def test_the_tutorial_goes_as_it_says(reader, tmp_path):
    terminal = Terminal(tmp_path)
    with taken_down_afterwards(tmp_path / ".sandbox"):
        for step in steps_of(ROOT / f"docs/tutorial-{reader}.md"):
            try:
                if LOOKS.search(step.command):
                    eventually(lambda step=step: step.is_shown_by(terminal.run(step.command)))
                else:
                    assert step.is_shown_by(terminal.run(step.command))
            finally:
                print(f"$ {step.command}{terminal.printed}", end="")
        log = (tmp_path / ".sandbox/logs/muster.log").read_text()
    assert not re.search("Sanitizer|runtime error", log)
