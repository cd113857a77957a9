"""/metrics, the log's job records, and the alert rules."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from harness import GPU, eventually, queue_file, tfjob
from sandbox.layout import DEPLOY

ALERTS = DEPLOY / "alerts.yaml"
PRODUCT = "NVIDIA-A100-SXM4-80GB"


def promtool(*arguments, stdin=""):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    result = subprocess.run(
        ["promtool", *map(str, arguments)], input=stdin, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr


def records(muster):
    return [json.loads(line) for line in re.findall(r"job record: (.*)", muster.log())]


def test_an_eviction_and_an_end_are_counted_logged_and_accounted(cluster, muster, api):
    cluster.add_node("a", gpus=4)
    owner = {"resources": {"guaranteed": {GPU: 2}}, "properties": {"preemption.delay": "0s"}}
    muster.start(queue_file(owner=owner, guest={"resources": {"max": {"vcore": "2500m"}}}))
    guest = cluster.submit(tfjob("guest", 4, gpus=1, queue="root.guest"))
    guest.wait_pods(4)
    claimant = cluster.submit(tfjob("claimant", 2, gpus=1, queue="root.owner"))
    api.job(claimant, state="Running")
    (preempted,) = [
        step
        for step in api.job(guest, reason="Shortage")["timeline"]
        if step["event"] == "Preempted"
    ]
    assert "claimant" in preempted["message"]

    eventually(lambda: api.get("queues/root.guest")["used"].get(GPU, 0) == 0)
    assert api.metrics().items() >= {
        (f'muster_queue_used{{queue="root",resource="{GPU}"}}', 2),
        (f'muster_queue_guaranteed{{queue="root.owner",resource="{GPU}"}}', 2),
        ('muster_queue_max{queue="root.guest",resource="cpu"}', 2.5),
        ('muster_queue_waiting{queue="root.guest",resource="muster/gpu"}', 4),
        ('muster_jobs_waiting{reason="Shortage"}', 1),
        ('muster_evictions_total{queue="root.guest",cause="Preempted"}', 1),
        ('muster_job_wait_seconds_count{queue="root.owner"}', 1),
        ('muster_job_launch_seconds_bucket{queue="root.owner",le="+Inf"}', 1),
        (f'muster_gpus_idle{{product="{PRODUCT}"}}', 2),
    }
    eventually(lambda: api.metrics()['muster_extender_duration_seconds_count{verb="bind"}'] >= 6)

    claimant.finish()
    guest.wait_pods(4)
    evicted, ended = records(muster)
    assert (evicted["outcome"], evicted["name"]) == ("Preempted", "guest")
    assert (ended["outcome"], ended["queue"], ended["resources"][GPU]) == (
        "Succeeded",
        "root.owner",
        2,
    )
    labels = f'queue="root.owner",namespace="{cluster.namespace}",product="{PRODUCT}"'
    gpu_time = api.metrics()[f"muster_gpu_seconds_total{{{labels}}}"]
    # The two are read at different turns of the loop.
    assert 0 < ended["gpuSeconds"] <= gpu_time + 1
    assert api.metrics()[f"muster_gpu_seconds_total{{{labels}}}"] == gpu_time

    text = api.send("GET", "/metrics").text
    assert set(re.findall(r"muster_\w+", ALERTS.read_text())) <= set(
        re.findall(r"muster_\w+", text)
    )
    yunikorn = f'yunikorn_queue_resource{{queue="root.guest",resource="{GPU}",state="allocated"}} 4'
    assert yunikorn in api.send("GET", "/ws/v1/metrics").text
    muster.restart()
    assert len(records(muster)) == 2
    promtool("check", "metrics", stdin=text)


def test_gpus_that_idle_under_a_reservation_are_reported(cluster, muster, api):
    cluster.add_node("a", gpus=4)
    muster.start(queue_file(team={"properties": {"reservation.delay": "0s"}}))
    api.job(cluster.submit(tfjob("small", gpus=1, queue="root.team")), state="Running")
    large = cluster.submit(tfjob("large", gpus=4, queue="root.team"))
    api.job(large, reason="Shortage")
    api.job(cluster.submit(tfjob("late", gpus=1, queue="root.team")), reason="Reserved")

    eventually(lambda: api.metrics()[f'muster_gpus_reserved_idle{{product="{PRODUCT}"}}'] == 3)
    node = api.get("nodes/a")
    assert (node["pools"][0]["used"], node["pools"][0]["reserved"]) == (1, 3)
    assert sorted(occupant["state"] for occupant in node["occupants"]) == ["Bound", "Reserved"]
    assert api.job(large)["reserving"]
    assert api.get("/ws/v1/partition/default/node/a")["reservations"] == [
        f"tfjob-{cluster.namespace}-large"
    ]


def test_the_alert_rules_fire_only_for_their_cause(tmp_path):
    def series(name, queue, value):
        return {
            "series": f'muster_queue_{name}{{queue="{queue}",resource="{GPU}"}}',
            "values": f"{value}x60",
        }

    def firing(time, *names):
        samples = [{"labels": labels, "value": 1} for labels in names]
        return {
            "expr": 'count by (alertname, queue) (ALERTS{alertstate="firing"})',
            "eval_time": time,
            "exp_samples": samples,
        }

    inputs = [
        {"series": "muster_leader", "values": "1x40 0x20"},
        {"series": "muster_queue_file_valid", "values": "1x40 0x20"},
        {"series": "muster_gpus_bought_idle", "values": "8x29 0x4 8x70"},
        *(series("guaranteed", queue, 8) for queue in ("starved", "borrows", "content")),
        series("waiting", "starved", 8),
        series("waiting", "borrows", 4),
        series("used", "borrows", 6),
        series("waiting", "content", 0),
    ]
    starved = '{alertname="MusterGuaranteeNotMet",queue="starved"}'
    broken = ['{alertname="MusterHasNoLeader"}', '{alertname="MusterQueueFileRefused"}']
    checks = [firing("20m"), firing("35m", starved), firing("55m", starved, *broken)]
    bought = '{alertname="MusterBoughtGpusIdle"}'
    checks += [firing("90m", broken[0]), firing("100m", broken[0], bought)]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "test.yaml").write_text(
        yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": [case]})
    )
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", tmp_path / "test.yaml")
