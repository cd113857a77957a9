"""Past use, its report, and budgets. tests/unit/restart/ has outages and damage in virtual time."""

import csv

import pytest
from playwright.sync_api import expect

from harness import eventually, queue_file, run_muster, tfjob
from harness.serving import NEW_IMAGE, wait_updated
from harness.submitted import Job
from harness.tenants import replicated
from harness.workloads import live_pods, queued_reason, wait_bound
from sandbox.kubelet.clock import parse_timestamp

pytest_plugins = ["harness.browser"]

FORMULA = '=SUM(1,2)<img src=x onerror="throw 1">'


def gpu_seconds(job, gpus):
    def seconds(status):
        end = status["containerStatuses"][0]["state"]["terminated"]["finishedAt"]
        return parse_timestamp(end) - parse_timestamp(status["startTime"])

    return gpus * sum(seconds(pod["status"]) for pod in job.pods())


def usage(api, query):
    return {item["name"]: item["gpuSeconds"] for item in api.get(f"usage?{query}")["items"]}


def cli(cluster, muster, *arguments):
    server = f"--server=http://127.0.0.1:{muster.port}"
    return run_muster("usage", server, "--kubeconfig", cluster.kubeconfig, *arguments)


@pytest.mark.xdist_group("ui")
def test_use_outlasts_muster_and_its_job(cluster, muster, admission, api, ui):
    cluster.add_node("a", gpus=4)
    admission.start(queue_file(team={"properties": {"budget.gpu-hours": 1000}}))
    manifest = tfjob("train", 1, gpus=2, queue="root.team", run_policy={"cleanPodPolicy": "None"})
    submitter = admission.api_of("ada")
    submitter.headers |= {"Impersonate-User": FORMULA, "Impersonate-Group": "system:masters"}
    job = Job(cluster, submitter.post(cluster.path("TFJob"), manifest))
    eventually(lambda: usage(api, "by=queue"), "a running job to be counted")
    muster.kill()
    job.end_pods()
    job.wait_pods(1, "Succeeded")
    muster.restart()
    job.wait("Succeeded")
    used = gpu_seconds(job, 2)
    assert usage(api, "by=user") == {FORMULA: used}

    job.delete()
    muster.stop()
    muster.restart()
    assert usage(api, "by=namespace&daily=1") == {cluster.namespace: used}
    assert usage(api, "until=2020-01-01") == usage(api, "queue=root.tea") == {}
    assert api.refusal("GET", "usage?since=01/02/2025")[0] == 400
    assert api.get("usage")["budgets"][0]["gpuHours"] == 1000
    assert "root.team" in cli(cluster, muster).stdout
    (row,) = csv.DictReader(cli(cluster, muster, "--by=user", "-o", "csv").stdout.splitlines())
    assert (row["name"], float(row["gpuSeconds"])) == (f"'{FORMULA}", used)

    ui.open("/usage")
    expect(ui.card("Budgets")).to_contain_text("of 1,000 GPU-hours this month")
    ui.link("User").click()
    expect(ui.card("Totals")).to_contain_text(FORMULA)
    expect(ui.card("By day").locator("polygon")).to_have_count(1)


def test_a_spent_budget_stops_only_what_is_new(cluster, muster, admission):
    """The budget is lowered to nothing, so that no period's end can renew it in mid-test."""
    cluster.add_node("a", gpus=8)
    admission.start(queue_file(team={}))
    cluster.create(replicated("Deployment", "web", 2, queue="root.team", gpus=1))
    wait_bound(cluster, 2)
    muster.write_queues(queue_file(team={"properties": {"budget.gpu-hours": 0}}))
    eventually(lambda: "budget" in muster.get("/api/v1/queues/root.team").json())
    cluster.submit(tfjob("new", 1, gpus=1, queue="root.team")).wait("Queued", saying="GPU-hours")

    cluster.kubectl("set", "image", "-n", cluster.namespace, "deployment/web", f"main={NEW_IMAGE}")
    wait_updated(cluster, "web", 2)

    def unbound():
        return [
            pod["metadata"]["name"] for pod in live_pods(cluster) if "nodeName" not in pod["spec"]
        ]

    cluster.patch("Deployment", "web", {"spec": {"replicas": 3}})
    (third,) = eventually(unbound, "a third replica")
    eventually(lambda: queued_reason(cluster, third).startswith("OverBudget"))


def test_a_budget_warns_as_it_runs_out(cluster, muster, api):
    cluster.add_node("a", gpus=8)
    muster.start(queue_file(team={"properties": {"budget.gpu-hours": 0.001}}))
    cluster.submit(tfjob("first", 1, gpus=8, queue="root.team")).wait("Running")

    def warnings():
        return cluster.list("Event", "muster-system", fields="reason=BudgetSpent")

    assert "Queue root.team has used" in eventually(warnings, "the warning")[0]["message"]
    assert api.metrics()['muster_queue_budget_gpu_seconds{queue="root.team"}'] == pytest.approx(3.6)
