"""A sandbox with no nodes and no muster, which many tests use in turn."""

import subprocess
import sys
from contextlib import contextmanager

from harness.jitter import shaken_sandbox
from sandbox.cluster import Options, Sandbox
from sandbox.layout import DEPLOY, PACKAGE


@contextmanager
def control_plane(directory, without=(), **options):
    """`options` are those of sandbox.cluster.Options."""
    sandbox = Sandbox(directory)
    with taken_down_afterwards(directory):
        sandbox.up(Options(without=["muster", *without], **options))
        with shaken_sandbox(sandbox):
            yield sandbox


def remove_musters_objects(sandbox):
    """Helm takes over nothing that it has not made."""
    sandbox.kubectl("delete", f"-f={DEPLOY / 'rbac.yaml'}", f"-f={DEPLOY / 'user-roles.yaml'}")


@contextmanager
def taken_down_afterwards(directory):
    """Takes down the sandbox in `directory` at the end, even if this process is killed."""
    down = [sys.executable, PACKAGE, "down", "--dir", directory]
    with subprocess.Popen(
        ["sh", "-c", 'read -r _; exec "$@" >/dev/null', "sh", *down],
        stdin=subprocess.PIPE,
        start_new_session=True,
    ):
        yield
