"""Fixtures for end-to-end tests. A typical test:

def test_a_gang_waits_for_room(cluster, muster):
    cluster.add_nodes(2, gpus=4)
    muster.start(queue_file(team={}))
    first = cluster.submit(tfjob("first", 8, gpus=1, queue="root.team"))
    first.wait("Running")
    second = cluster.submit(tfjob("second", 8, gpus=1, queue="root.team"))
    second.wait("Queued", saying=GPU)
    first.finish()
    second.wait("Running")

Tests share a control plane, but each begins with no nodes, no pods and no muster.
"""

import os
from contextlib import ExitStack, closing

import pytest

pytest.register_assert_rewrite("harness")

from harness import waiting  # noqa: E402
from harness.api import Api  # noqa: E402
from harness.cluster import Cluster  # noqa: E402
from harness.control_plane import control_plane  # noqa: E402
from harness.fleet import Fleet, fleet_planes  # noqa: E402
from harness.jitter import shaken_test  # noqa: E402
from harness.muster import Muster  # noqa: E402
from harness.provisioner import Provisioner  # noqa: E402
from harness.proxy import Proxy  # noqa: E402
from harness.watcher import Watcher  # noqa: E402
from harness.workloads import Admission  # noqa: E402

os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")


@pytest.fixture(scope="session")
def shared_sandbox(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("sandbox")) as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(shared_sandbox):
    """A file that needs other CRDs or components overrides this, using `control_plane`."""
    return shared_sandbox


@pytest.fixture
def cluster(sandbox, tmp_path):
    cluster = Cluster(sandbox, tmp_path)
    yield cluster
    cluster.clean()


@pytest.fixture
def watcher(cluster):
    """Fails the test if a promise was broken. Every test that has `muster` has this too."""
    watcher = Watcher(cluster)
    with ExitStack() as stack:
        stack.callback(watcher.stop)
        yield watcher
        assert watcher.excused or watcher.violations() == []


@pytest.fixture
def muster(sandbox, watcher, tmp_path):
    """Not yet started. A crash, an unclean exit or a sanitizer's report fails the test."""
    muster = Muster(sandbox, tmp_path)
    waiting.tripwires.append(muster.check_alive)
    yield muster
    waiting.tripwires.remove(muster.check_alive)
    try:
        muster.stop()
    finally:
        muster.check_log()


@pytest.fixture
def api(muster, sandbox):
    """muster's HTTP API, as the administrator. Replies are checked against its OpenAPI document."""
    return Api(muster.port, sandbox.layout.pki.admin_token())


@pytest.fixture
def admission(cluster, muster):
    """`admission.start()` starts muster with its webhook and its admission policy."""
    with closing(Admission(cluster, muster)) as admission:
        yield admission


@pytest.fixture
def provisioner(cluster):
    """Makes volumes for the classes whose provisioner is harness.storage.DRIVER."""
    with closing(Provisioner(cluster.api)) as provisioner:
        yield provisioner


@pytest.fixture
def first_try(cluster, watcher):
    """Runs a job, and returns the node of each pod. Fails if any pod had to be made again."""

    def first_try(manifest, members):
        submitted = cluster.submit(manifest)
        submitted.wait_pods(members)
        assert len(watcher.pods_ever(submitted)) == members
        return submitted.placement()

    return first_try


@pytest.fixture
def proxy(sandbox, tmp_path):
    """For `muster.start(via=proxy)`."""
    with closing(Proxy(sandbox, tmp_path)) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def planes(tmp_path_factory):
    with fleet_planes(tmp_path_factory.mktemp("fleet")) as sandboxes:
        yield sandboxes


@pytest.fixture
def fleet(planes, tmp_path):
    """A hub and two members, on control planes that the tests of one file share."""
    with closing(Fleet(planes, tmp_path)) as fleet:
        yield fleet


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with shaken_test():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    fixtures = getattr(item, "funcargs", None) or {}
    if report.failed and call.when == "call":
        if "muster" in fixtures:
            lines = fixtures["muster"].log().splitlines()[-60:]
            report.sections.append(("the end of muster's log", "\n".join(lines)))
        if "fleet" in fixtures:
            report.sections.append(("the fleet", fixtures["fleet"].describe()))
        if "cluster" in fixtures and fixtures["cluster"].sandbox.healthy("kube-apiserver"):
            report.sections.append(("the cluster", fixtures["cluster"].describe()))
    return report
