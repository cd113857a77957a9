"""Operators' jobs, serving, usage and budgets in the web UI, on a desktop and on a phone.
Their controllers are stand-ins, but for Kubernetes' own."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from harness import GPU, operator_jobs, queue_file
from harness.operators import Controllers, add_crds
from harness.serving import LWS_GROUP, LeaderWorkerSets, leader_worker_set
from harness.tenants import replicated
from harness.workloads import add_crd, wait_bound

pytest_plugins = ["harness.browser"]

NAME = "llama-70b-finetune"
QUEUES = queue_file(
    team={"properties": {"budget.gpu-hours": 1500, "runtime.max": "72h"}},
    serving={"resources": {"max": {GPU: 3}}},
)


@pytest.fixture
def kinds(cluster, admission):
    """Runs a job of each kind, of which the Deployment lacks quota for one replica."""
    add_crds(cluster)
    add_crd(cluster, LWS_GROUP, "v1", "LeaderWorkerSet")
    cluster.add_nodes(5, gpus=8)
    admission.start(QUEUES)
    manifests = [make(f"{kind.lower()}-{NAME}") for kind, (make, _) in operator_jobs.JOBS.items()]
    manifests.append(leader_worker_set(f"leaderworkerset-{NAME}", 2, 3, gpus=1))
    manifests.append(replicated("StatefulSet", f"statefulset-{NAME}", 3, queue="root.team", gpus=1))
    manifests.append(
        replicated("Deployment", f"deployment-{NAME}", 4, queue="root.serving", gpus=1)
    )
    with (
        closing(Controllers(cluster, admission.api_of("operator"))),
        closing(LeaderWorkerSets(cluster, admission.api_of("controller"))),
    ):
        operator_jobs.add_runtime(cluster)
        for manifest in manifests:
            cluster.create(manifest)
        wait_bound(cluster, sum(pods for _, pods in operator_jobs.JOBS.values()) + 6 + 3 + 3)
        yield [manifest["kind"] for manifest in manifests]


def test_each_kind_has_its_pods_and_logs(cluster, kinds, ui):
    ui.open_as_administrator()
    for kind in kinds:
        ui.open("/jobs")
        ui.link(f"{kind.lower()}-{NAME}").click()
        ui.shows(f"{kind} in {cluster.namespace}")
        expect(ui.card("Timeline")).to_contain_text("Running")
        member = ui.card("Members").get_by_role("link").filter(has_text="Running").first
        log = ui.card(member.get_attribute("title"))
        member.click()
        expect(log).to_contain_text("sandbox stand-in")
        assert ui.cut_off() == []
    expect(ui.card("Roles").locator("tbody td")).to_have_text(["main", f"{GPU} 1", "4", "1"])


def test_counts_agree_with_the_lists(kinds, ui):
    ui.open()
    ui.shows(re.compile(rf"Jobs running\s*{len(kinds)}\D.*Jobs waiting\s*0\D"))
    pages = {
        "/jobs": "Some wait: Queue full",
        "/queues": "3 max",
        "/queues/root.team": f"{len(kinds) - 1} jobs running, 0 waiting",
        "/usage": "Lost is the part",
    }
    for route, text in pages.items():
        ui.open(route)
        ui.shows(text)
        assert ui.cut_off() == []
    expect(ui.card("Budgets")).to_contain_text("of 1,500 GPU-hours this month")
