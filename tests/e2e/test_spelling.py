"""A label or an annotation that is meant for muster, and that it would not read, gets a warning."""

import json
import subprocess

from harness import eventually, pod, queue_file, tfjob
from harness.serving import leader_worker_set
from harness.tenants import replicated
from harness.workloads import add_crd, add_jobset_crd, batch_job

RUNTIME = "muster ignores the annotation muster/expected-runtim; did you mean the annotation "
RUNTIME += "muster/expected-runtime?"


def apply(cluster, *manifests):
    """kubectl's warnings."""
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
    command = [cluster.sandbox.settings.programs["kubectl"], f"--kubeconfig={cluster.kubeconfig}"]
    command += [
        f"--cache-dir={cluster.kubeconfig.parent}/cache",
        "apply",
        "--validate=false",
        "-f-",
    ]
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return [line.removeprefix("Warning: ") for line in result.stderr.splitlines()]


def workloads(name):
    """Each kind's manifest, and the path of a template in it."""
    step = {"name": "step", "template": {"spec": batch_job("")["spec"]}}
    jobset = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet"}
    jobset |= {"metadata": {"name": name}, "spec": {"replicatedJobs": [step]}}
    cronjob = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}}
    cronjob["spec"] = {"schedule": "@yearly", "jobTemplate": {"spec": batch_job("")["spec"]}}
    return [
        (tfjob(name, queue="root.team"), "spec.tfReplicaSpecs.Worker.template."),
        (batch_job(name), "spec.template."),
        (batch_job(f"{name}-unqueued", queue=None), "spec.template."),
        (jobset, "spec.replicatedJobs[0].template.spec.template."),
        (cronjob, "spec.jobTemplate.spec.template."),
        (replicated("Deployment", name, 0) | {"apiVersion": "apps/v1"}, "spec.template."),
        (leader_worker_set(name), "spec.leaderWorkerTemplate.workerTemplate."),
        (pod(name), ""),
    ]


def misspell(manifest, path):
    for key in filter(None, path.replace("[", ".").replace("]", "").split(".")):
        manifest = manifest[int(key) if key.isdigit() else key]
    manifest["metadata"].setdefault("annotations", {})["muster/expected-runtim"] = "1h"


def test_kubectl_apply_warns_of_a_misspelt_key_on_every_kind(cluster, admission, api):
    add_jobset_crd(cluster)
    add_crd(cluster, "leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet")
    admission.start(queue_file(team={}))
    stray = batch_job("stray", queue=None)
    stray["metadata"]["labels"]["muster/qeueu"] = "root.team"
    names = (f"stray-{number}" for number in range(10000))

    def apply_stray():
        stray["metadata"]["name"] = next(names)
        return apply(cluster, stray)

    # The API server takes up the two webhook configurations in no order.
    assert eventually(apply_stray) == [
        "metadata: muster ignores the label muster/qeueu; did you mean the label muster/queue?"
    ]
    status, message = api.refusal("POST", "what-if", stray)
    assert (status, "did you mean the label muster/queue?" in message) == (422, True)

    assert apply(cluster, *(manifest for manifest, _ in workloads("right"))) == []
    for manifest, path in workloads("wrong"):
        misspell(manifest, path)
        assert f"{path}metadata: {RUNTIME}" in apply(cluster, manifest), manifest["kind"]
    for manifest, _ in workloads("right")[:2]:
        misspell(manifest, "")
        assert apply(cluster, manifest) == [f"metadata: {RUNTIME}"], manifest["kind"]
