"""Real nodes for a sandbox: Debian machines under QEMU, with containerd, a kubelet and kube-proxy.

The control plane, the image registry and the machines' tap devices share a network namespace of
their own, from which nothing else can be reached. It all needs root, but no virtualisation.
"""
