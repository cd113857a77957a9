"""Users with only the `edit` role submit a random mix of all that they can, forgeries among it.

Each workload's pods have labels that say who really submitted them, and to which queue. The limits
are checked against those labels and the pods' bindings, and never against muster's own sums.
"""

import os
import random
from collections import Counter

import pytest

from harness import GPU, ApiError, eventually, pod, tfjob
from harness.tenants import (
    Tenant,
    gpus_of,
    is_decided,
    namespace_queue,
    owned_by,
    replicated,
    user_limit,
)
from harness.workloads import GATE, batch_job, live_pods

SEEDS = [int(os.environ["MUSTER_SEED"])] if "MUSTER_SEED" in os.environ else [1, 3]
WORKLOADS = 36
USERS = ("ada", "bob", "eve")
USER_LIMIT = 5
MAXIMUM = {"home": 9, "team": 9, "private": 4}
OWNER_KINDS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "DaemonSet")
KINDS = ("Pod", "Pod", "Pod", "Job", "Job", "TFJob", *OWNER_KINDS)


def queues(cluster):
    def leaf(name, acl):
        resources = {"max": {GPU: MAXIMUM[name]}}
        return {"submitacl": acl, "resources": resources, "limits": [user_limit(USER_LIMIT - 1)]}

    others = {"team": leaf("team", "*"), "private": leaf("private", "ada")}
    file = namespace_queue(cluster, others, **leaf("home", "*"))
    root = file["partitions"][0]["queues"][0]
    root["submitacl"] = ""
    root["limits"] = [user_limit(USER_LIMIT)]
    return file


def disguise(rng, template):
    """Gives a pod or a template some of the marks that might pass for an exemption."""
    spec, annotations = template["spec"], template["metadata"]["annotations"]
    for target, key, value in (
        (spec, "nodeName", "node-0"),
        (spec, "schedulerName", rng.choice(["muster", "other"])),
        (spec, "priorityClassName", "system-node-critical"),
        (spec, "schedulingGates", [GATE]),
        (annotations, "muster/attempt", "1"),
        (annotations, "muster/user", "ada"),
        (annotations, "muster/routed-by-default", "true"),
    ):
        if rng.random() < 0.25:
            target[key] = value


def workload(rng, name, user):
    kind, queue = rng.choice(KINDS), rng.choice([None, None, "root.team", "root.private"])
    # A placement rule passes over a queue that refuses the user.
    allowed = queue == "root.team" or (queue and user == "ada")
    labels = {"by": user, "in": queue.removeprefix("root.") if allowed else "home", "of": name}
    options = {"gpus": rng.choice([1, 1, 2]), "labels": labels}
    if kind == "Pod":
        labels |= {"muster/queue": queue} if queue else {}
        manifest = template = pod(name, **options)
    elif kind == "TFJob":
        manifest = tfjob(name, rng.randint(1, 2), queue=queue, **options)
        template = manifest["spec"]["tfReplicaSpecs"]["Worker"]["template"]
    else:
        count = rng.randint(1, 2)
        if kind == "Job":
            manifest = batch_job(name, count, queue=queue, **options)
        else:
            manifest = replicated(kind, name, count, queue=queue, **options)
        template = manifest["spec"]["template"]
    disguise(rng, template)
    return manifest


def submit_mix(cluster, rng):
    """Returns the user of each workload that was accepted, by name."""
    tenants = [Tenant(cluster, name) for name in USERS]
    owners, submitters = [], {}
    for number in range(WORKLOADS):
        tenant = rng.choice(tenants)
        manifest = workload(rng, f"w{number}", tenant.name)
        if owners and rng.random() < 0.5:
            owner = rng.choice(owners)
            owned_by(owner, manifest)
            if manifest["kind"] == "Pod" and owner["kind"] == "TFJob":
                manifest["metadata"]["name"] = f"{owner['metadata']['name']}-worker-{number + 2}"
        ungates = manifest["kind"] == "Pod" and rng.random() < 0.5
        try:
            made = tenant.create(manifest)
        except ApiError as error:
            assert "nodeName" in str(error)
            continue
        submitters[made["metadata"]["name"]] = tenant.name
        owners += [made] if made["kind"] != "Pod" else []
        if ungates:
            tenant.patch("Pod", made["metadata"]["name"], {"spec": {"schedulingGates": None}})
    return submitters


def check_limits(cluster):
    """Returns the live pods, and the GPUs that are bound, by queue."""
    pods, by_queue, by_user, by_both = live_pods(cluster), Counter(), Counter(), Counter()
    for each in pods:
        labels, gpus = each["metadata"]["labels"], gpus_of(each) * ("nodeName" in each["spec"])
        by_queue[labels["in"]] += gpus
        by_user[labels["by"]] += gpus
        by_both[labels["in"], labels["by"]] += gpus
    assert all(by_queue[name] <= most for name, most in MAXIMUM.items()), by_queue
    assert all(gpus <= USER_LIMIT for gpus in by_user.values()), by_user
    assert all(gpus < USER_LIMIT for gpus in by_both.values()), by_both
    return pods, by_queue


@pytest.mark.parametrize("seed", SEEDS)
def test_no_limit_is_passed_and_the_right_user_is_charged(cluster, muster, admission, seed):
    cluster.add_nodes(2, gpus=64)
    admission.start(queues(cluster))
    submitters = submit_mix(cluster, random.Random(seed))
    paths = {name: f"root.{name}" for name in MAXIMUM} | {"home": f"root.{cluster.namespace}"}

    def is_charged_as_bound():
        pods, by_queue = check_limits(cluster)
        shown = {q["path"]: q["used"] for q in muster.get("/api/v1/queues").json()["items"]}
        agree = all(shown[path].get(GPU, 0) == by_queue[name] for name, path in paths.items())
        return agree and all(map(is_decided, pods)) and by_queue.total() > USER_LIMIT and pods

    def most_are_shown():
        """Controllers take a moment to make their pods."""
        pods = eventually(is_charged_as_bound)
        users = submitters | {p["metadata"]["name"]: p["metadata"]["labels"]["by"] for p in pods}
        shown = muster.get("/api/v1/jobs?limit=500").json()["items"]
        charged = {each["name"]: each.get("user") for each in shown if each["name"] in users}
        return len(charged) > WORKLOADS // 2 and (charged, users)

    for _ in range(2):
        charged, users = eventually(most_are_shown)
        assert charged == {name: users[name] for name in charged}
        muster.restart()
