"""The list of jobs and a job's page, in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect

from harness import GPU, queue_file, tfjob
from harness.api import job_path
from harness.devices import claim_template, claiming
from harness.disruptions import annotated, drain, node_of, wait_members
from harness.manifests import job, role
from test_api_access import ELSEWHERE, User

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.xdist_group("ui")

QUEUE = "root.team"
OWED = {"resources": {"guaranteed": {GPU: 2}}, "properties": {"preemption.delay": "0s"}}


def row(ui, name):
    return ui.page.get_by_role("row").filter(has=ui.link(name))


def test_a_failure_and_a_bad_image_are_shown_with_their_causes(cluster, muster, api, ui):
    cluster.add_node("a", gpus=4)
    muster.start(queue_file(team={}))
    roles = {"Master": role(restart="Never"), "Worker": role(2, restart="Never")}
    broken = cluster.submit(job("PyTorchJob", "broken", roles, queue=QUEUE))
    overdue = {"run_policy": {"activeDeadlineSeconds": 1}, "queue": QUEUE}
    cluster.submit(job("PyTorchJob", "late", {"Master": role()}, **overdue))
    cluster.submit(tfjob("image", queue=QUEUE, waiting="ImagePullBackOff"))
    api.job(broken, state="Running")
    cluster.script_pod("broken-worker-1", exit_code=7)

    ui.open("/jobs")
    expect(row(ui, "broken")).to_contain_text("Failed worker-1 exited with code 7")
    expect(row(ui, "late")).to_contain_text("PyTorchJob failed")
    expect(row(ui, "image")).to_contain_text("Launching Starting: ImagePullBackOff")
    ui.link("image").click()
    ui.shows("It is starting, but pod image-worker-0 on a has not started (ImagePullBackOff")

    ui.open(f"/{job_path(broken)}")
    failure = ui.card("First failure")
    expect(failure).to_contain_text(re.compile("broken-worker-1.*Nodea.*Exit code7.*Sign in"))
    expect(ui.card("Members")).to_contain_text(re.compile("Failed first.*Stopped.*Stopped"))
    ui.open_as_administrator(f"/{job_path(broken)}")
    expect(failure).to_contain_text(broken.logs("worker-1").splitlines()[-1])


def test_a_page_shows_devices_dependencies_interruptions_and_notice(cluster, muster, ui):
    cluster.require(34, "dynamic resource allocation")
    cluster.add_nodes(2, dra_gpus=1)
    cluster.create(claim_template("one-gpu"))
    owner = OWED | {"resources": {"guaranteed": {"muster/gpu": 1}}}
    muster.start(queue_file(team={"properties": {"runtime.max": "2h"}}, owner=owner))
    claims = {"spec": claiming("one-gpu"), "restart": "OnFailure"}
    first = tfjob("first", queue=QUEUE, **claims)
    first = cluster.submit(annotated(first, {"muster/notice": "5m"}))
    after = {"muster/after": "TFJob/first,job/none", "muster/start-after": "2100-01-01T00:00:00Z"}
    later = cluster.submit(annotated(tfjob("later", queue=QUEUE), after))
    before = wait_members(first, 1)
    drained = node_of(cluster, "first-worker-0")
    drain(cluster, drained)
    wait_members(first, 1, without=before.values())

    ui.open(f"/{job_path(later)}")
    expect(ui.card("Comes after")).to_contain_text(re.compile("firstRunningNo.*no such job"))
    expect(ui.card("Details")).to_contain_text("Starts no sooner than")
    ui.link("tfjob/first").click()
    expect(ui.card("Failures and interruptions")).to_contain_text(f"on {drained} was evicted")
    expect(ui.card("Claimed devices")).to_contain_text(re.compile("worker-0.*gpu.*Allocated"))
    expect(ui.card("Details")).to_contain_text(re.compile("limit2hOut of time at.*asks for5m"))

    cluster.submit(tfjob("claimant", queue="root.owner", **claims))
    ui.shows(re.compile("To be evicted in .*claimant"))


def test_a_user_of_one_namespace_has_their_own_jobs_and_no_others(cluster, muster, api, ui):
    cluster.add_node("a", gpus=3)
    other = cluster.add_namespace(f"{cluster.namespace}-other")
    muster.start(queue_file(team={}, owner=OWED), host=ELSEWHERE)
    cluster.submit(tfjob("mine", queue=QUEUE)).wait("Running")
    victim = cluster.submit(tfjob("victim", gpus=3, queue=QUEUE))
    victim.wait("Running")
    manifest = tfjob("secret", gpus=2, queue="root.owner")
    manifest["metadata"]["namespace"] = other
    theirs = cluster.submit(manifest)
    theirs.wait("Running")
    user = User(cluster, api)
    user.grant(cluster.namespace, ["list", "get"], ["pods", "pods/log"])
    user.wait_allowed("GET", job_path(victim))

    own = {"all": False, "complete": True, "items": [cluster.namespace]}
    assert (user.api.get("namespaces"), api.get("namespaces")["all"]) == (own, True)
    assert f"TFJob {other}/secret" in api.send("GET", job_path(victim)).text
    told = user.api.send("GET", job_path(victim)).text
    assert "preempted by a job of another namespace" in told
    assert "secret" not in told
    for name in ("secret", "absent"):
        for method in ("GET", "DELETE"):
            assert user.api.refusal(method, f"jobs/{other}/tfjob/{name}")[0] == 403

    ui.open()
    ui.page.get_by_role("main").get_by_role("button", name="Sign in").click()
    ui.sign_in(user.token)
    expect(row(ui, "victim")).to_be_visible()
    expect(ui.page.locator("body")).not_to_contain_text("secret")
    ui.link("mine").click()
    ui.card("Members").get_by_role("link", name="worker-0").click()
    expect(ui.card("Log of mine-worker-0")).to_contain_text("sandbox stand-in")
    ui.open(f"/{job_path(theirs)}")
    ui.shows("You may not see this")
