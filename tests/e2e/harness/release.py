"""The first release of muster, taken from this checkout's history, to upgrade from."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from sandbox.layout import DEPLOY
from sandbox.programs import cached

RELEASE = "57bd66763959"

_GIT = ["git", "-C", DEPLOY.parent]


def released_tree() -> Path:
    """The release's files. They are shared, so copy any that you change."""
    _require_history()
    return cached(f"release-{RELEASE}-source", _unpack) / "tree"


def released_muster() -> Path:
    """The release's plain build. The first call on a machine compiles it."""
    tree = released_tree()
    return cached(f"release-{RELEASE}-build", lambda prefix: _build(tree, prefix)) / "muster"


def _require_history():
    if not shutil.which("git"):
        pytest.skip(f"git is needed to get the released commit {RELEASE}")
    command = [*_GIT, "cat-file", "-e", f"{RELEASE}^{{commit}}"]
    found = subprocess.run(command, capture_output=True, text=True, check=False)
    if found.returncode != 0:
        pytest.skip(f"this checkout lacks the released commit {RELEASE}: {found.stderr.strip()}")


def _unpack(prefix):
    shutil.rmtree(prefix, ignore_errors=True)
    (prefix / "tree").mkdir(parents=True)
    with tempfile.NamedTemporaryFile(dir=prefix) as archive:
        _run(*_GIT, "archive", "--format=tar", f"--output={archive.name}", RELEASE)
        _run("tar", "-xf", archive.name, "-C", prefix / "tree")


def _build(tree, prefix):
    shutil.rmtree(prefix, ignore_errors=True)
    prefix.mkdir()
    with tempfile.TemporaryDirectory(dir=prefix) as build:
        _run("cmake", "-S", tree, "-B", build, "-G", "Ninja", "-DMUSTER_TESTS=OFF")
        _run("cmake", "--build", build, "--target", "muster")
        shutil.copy(Path(build) / "muster", prefix)


def _run(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"{command} failed:\n{result.stdout[-4000:]}{result.stderr}"
