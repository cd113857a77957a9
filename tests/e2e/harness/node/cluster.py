"""A sandbox with two real nodes and nothing of muster's."""

from contextlib import ExitStack, closing, contextmanager

from harness.control_plane import control_plane, remove_musters_objects
from harness.node import network, registry
from harness.node.disk import node_system
from harness.node.machine import Machine


@contextmanager
def real_cluster(directory, images):
    """Gives the sandbox and the machine that has the GPUs. The other one, which tests leave alone,
    is for muster. Both pull from the registry that is kept in `images`."""
    system = node_system()
    with ExitStack() as stack:
        stack.enter_context(network.private_network())
        stack.enter_context(registry.serving(images, network.GATEWAY, network.REGISTRY_PORT))
        sandbox = stack.enter_context(
            control_plane(directory, ["kubelets", "kube-scheduler"], real_nodes=True, crds=[])
        )
        remove_musters_objects(sandbox)
        network.serve_machines(sandbox)
        plain = stack.enter_context(closing(Machine(sandbox, system, "plain", 1)))
        gpu = stack.enter_context(closing(Machine(sandbox, system, "gpu", 2, gpus=4)))
        network.ip(f"route add {network.SERVICES} via {plain.address}")
        plain.wait_ready()
        gpu.wait_ready()
        yield sandbox, gpu
