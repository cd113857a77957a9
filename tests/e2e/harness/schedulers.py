"""Runs one of a sandbox's kube-schedulers with another configuration for a while."""

import json
from contextlib import contextmanager
from pathlib import Path

import yaml

from sandbox import components

_CONFIG = "--config="


@contextmanager
def reconfigured(sandbox, name, **fields):
    """`name` is "kube-scheduler" or "default-scheduler". `fields` replace those of its
    KubeSchedulerConfiguration."""
    words = components.command(name, sandbox.layout, sandbox.settings)
    file = sandbox.layout.state / f"{name}-reconfigured.json"
    file.write_text(json.dumps(_configuration(sandbox, words) | fields))
    words = [word for word in words if not word.startswith(_CONFIG)]
    sandbox.stop(name, grace=0)
    try:
        sandbox.daemon(name).start([*words, f"{_CONFIG}{file}"])
        sandbox.wait_for(name, lambda: sandbox.healthy(name))
        yield
    finally:
        sandbox.restart(name, kill=True)


def _configuration(sandbox, words):
    for word in words:
        if word.startswith(_CONFIG):
            return yaml.safe_load(Path(word.removeprefix(_CONFIG)).read_text())
    connection = {"kubeconfig": str(sandbox.layout.kubeconfig), "qps": 1000, "burst": 2000}
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": connection,
    }


def profile(scheduler_name, **plugin_arguments):
    """One that never preempts: profile("muster", NodeAffinity={"addedAffinity": ...})."""
    return {
        "schedulerName": scheduler_name,
        "plugins": {"postFilter": {"disabled": [{"name": "DefaultPreemption"}]}},
        "pluginConfig": [{"name": name, "args": args} for name, args in plugin_arguments.items()],
    }
