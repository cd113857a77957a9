"""Windows, bad nodes, scale-ups and interruptions in the API and the web UI; and long names."""

import json
import re
import time
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from harness import GPU, eventually, queue_file, tfjob
from harness.conformance import evict

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.xdist_group("ui")

PARENT = "foundation-models"
LEAF = "longcontextpretrainingablationsofwinter2"
LONG_QUEUE = f"root.{PARENT}.{LEAF}"


def window(name, start_hours, end_hours, **fields):
    now = datetime.now(UTC)
    start, end = (f"{now + timedelta(hours=h):%FT%TZ}" for h in (start_hours, end_hours))
    return {"name": name, "start": start, "end": end, **fields}


def with_windows(file, *windows):
    file["partitions"][0]["windows"] = list(windows)
    return file


def add_failures(cluster, node, users, quarantined=False):
    """What an earlier run of muster has recorded: a failed job for each of `users`."""
    now = int(time.time() * 1000)
    failures = [{"job": i + 1, "user": user} for i, user in enumerate(users)]
    history = {"version": 1, "failures": failures, "failedAt": now}
    history |= {"quarantines": 1, "until": now + 3_600_000} if quarantined else {}
    metadata = {"annotations": {"muster/failures": json.dumps(history)}}
    metadata |= {"labels": {"muster/quarantined": "true"}} if quarantined else {}
    cluster.patch("Node", node, {"metadata": metadata})


def test_gpus_under_maintenance_are_not_counted_as_free(cluster, muster, api):
    for name, gpus in {"closed": 1, "later": 2, "kept": 4}.items():
        cluster.add_node(name, gpus=gpus, labels={"rack": name})
    windows = [
        window("now", -1, 1, nodeselector={"rack": "closed"}),
        window("later", 5, 6, nodeselector={"rack": "later"}),
        window("lesson", -1, 1, nodeselector={"rack": "kept"}, queues=["root.lab"]),
    ]
    muster.start(with_windows(queue_file(lab={}), *windows))
    gpus = api.get("overview")["gpus"]
    assert (gpus["free"], gpus["unavailable"]) == (6, 1)


def test_a_coming_window_does_not_hide_that_a_job_would_be_over_quota(cluster, muster, api):
    def capped(gpus):
        return with_windows(queue_file(team={"resources": {"max": {GPU: gpus}}}), firmware)

    firmware = window("firmware", 5, 6)
    cluster.add_node("a", gpus=2)
    muster.start(capped(2))
    cluster.submit(tfjob("train", gpus=2, queue="root.team")).wait("Running")
    preview = api.call("POST", "queue-file/preview", {"text": json.dumps(capped(1))})
    assert (preview["overQuota"]["total"], preview["evicted"]["total"]) == (1, 0)


def test_windows_and_bad_nodes_say_what_they_touch_and_why(cluster, muster, api, ui):
    cluster.add_node("racked", gpus=2, labels={"rack": "r7"})
    cluster.add_node("teaching", labels={"pool": "lab"})
    cluster.add_node("barred", gpus=1, labels={"muster/quarantined": "true"})
    for name in ("broken", "shaky"):
        cluster.add_node(name)
    add_failures(cluster, "broken", [1, 2], quarantined=True)
    add_failures(cluster, "shaky", [1, 1])
    lesson = {"every": "168h", "nodeselector": {"pool": "lab"}, "queues": ["root.lab"]}
    windows = [
        window("firmware", 5.5, 7, nodeselector={"rack": "r7"}),
        window("lesson", -169, -165.5, **lesson),
        window("past", -2, -1),
    ]
    muster.start(with_windows(queue_file(team={}, lab={}), *windows))
    cluster.submit(tfjob("train", 2, gpus=1, queue="root.team")).wait("Running")

    lesson, firmware = api.get("windows")["items"]
    assert lesson.items() >= {"open": True, "nodes": 1, "everySeconds": 168 * 3600}.items()
    assert firmware["shutOut"] == [{"queue": "root.team", "pods": 2, "gpus": 2}]
    assert api.names("nodes?trouble=Quarantined") == ["barred", "broken"]
    assert api.names("nodes?trouble=Suspect") == ["shaky"]
    assert api.names("nodes?window=lesson") == ["teaching"]

    ui.open()
    ui.shows(re.compile(r"firmware starts in 5h \d+m: 1 node closed for maintenance"))
    ui.link("3 bad nodes").click()
    rows = ui.page.get_by_role("row")
    for name, text in {
        "lesson": r"Open.*ends in 2h.*every 7d.*root\.lab.*pool=lab",
        "firmware": r"Coming.*Maintenance.*rack=r7.*root\.team 2 pods, 2 GPUs",
        "barred": "Quarantined.*somebody has given it the label.*until you lift it",
        "broken": r"the jobs of two users fail there \(2 jobs failed\).*That ends in \d+m",
        "shaky": "Suspect.*used only if no other will do.*when a job succeeds there",
    }.items():
        expect(rows.filter(has_text=name)).to_contain_text(re.compile(text))
    assert ui.cut_off() == []
    rows.filter(has_text="firmware").get_by_role("link", name="1 node").click()
    expect(ui.page.get_by_role("article")).to_have_text([re.compile("racked.*firmware starts in")])
    ui.open("/queues/root.team")
    expect(ui.card("Windows").locator("tbody tr")).to_have_text([re.compile("firmware")])

    ui.open("/nodes?trouble=Quarantined")
    expect(ui.page.get_by_role("img", name="Out of service: 1 GPU")).to_be_visible()
    ui.link("broken").click()
    heading = ui.page.get_by_role("heading", level=1)
    expect(heading).to_have_text("brokenQuarantined")
    cluster.kubectl(*ui.page.locator("code.command").text_content().split()[1:])
    expect(heading).to_have_text("brokenReady")


def test_scale_ups_and_interruptions_are_listed_and_long_names_are_whole(cluster, muster, api, ui):
    cluster.add_node("ip-10-120-33-201.eu-central-1.compute.internal", gpus=2)
    leaf = {"name": LEAF, "resources": {"guaranteed": {GPU: 2}, "max": {GPU: 32}}}
    leaf["properties"] = {"autoscale.delay": "0s", "budget.gpu-hours": 1500}
    file = queue_file(**{PARENT: {"queues": [leaf]}})
    file = with_windows(file, window("nightly", 5, 6, queues=[LONG_QUEUE]))
    muster.start(file, flags=["--autoscaler=placeholders"])
    running = cluster.submit(tfjob("running", gpus=2, queue=LONG_QUEUE))
    running.wait("Running")
    evict(cluster, "running-worker-0")
    (interruption,) = eventually(lambda: api.get("interruptions")["items"])
    assert (interruption["job"]["name"], interruption["queue"]) == ("running", LONG_QUEUE)

    asking = cluster.submit(tfjob("asking", 2, gpus=8, queue=LONG_QUEUE))
    try:
        eventually(lambda: api.names("scale-ups") == ["asking"])
        ui.open()
        ui.link("1 interruption in the last hour").click()
        expect(ui.card("Interruptions")).to_contain_text(interruption["message"])
        expect(ui.card("Scale-ups")).to_contain_text(re.compile("asking.*2 pods with 16 GPUs"))
        pages = {
            "/": "Who has the GPUs",
            "/operations": "Bad nodes",
            "/queues": "Edit quota",
            f"/queues/{LONG_QUEUE}": "Its usage",
            f"/jobs?queue={LONG_QUEUE}": "Finished jobs",
            f"/jobs/{cluster.namespace}/tfjob/asking": "Timeline",
            "/nodes": "Any product",
            "/usage": "of 1,500 GPU-hours",
        }
        for route, text in pages.items():
            ui.open(route)
            ui.shows(text)
            ui.shows(LEAF)
            assert ui.cut_off() == [], route
    finally:
        asking.delete()
        eventually(lambda: not cluster.list("Pod", "muster-system", labels="muster/scale-up"))
