"""The machines' kernel and root disk, made once from Debian's packages and kept in the cache."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from sandbox.errors import SandboxError
from sandbox.programs import KUBERNETES_VERSION, cached, conda_environment

FILES = Path(__file__).with_name("root")
# Only systemd's logind can tell a kubelet that its machine is shutting down.
PACKAGES = (
    "linux-image-cloud-amd64,systemd-sysv,dbus,udev,kmod,iproute2,iptables,conntrack,"
    "containerd,runc,containernetworking-plugins"
)


def run(*command, **options):
    """Returns what it printed."""
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, f"{command}:\n{result.stdout}{result.stderr}"
    return result.stdout


def make_file_system(folder, file, size):
    run("mkfs.ext4", "-q", "-F", "-d", folder, file, size)


def node_system():
    """A folder with vmlinuz, initrd.img and root.img."""
    recipe = hashlib.sha256(Path(__file__).read_bytes())
    for file in sorted(FILES.rglob("*")):
        recipe.update(file.read_bytes() if file.is_file() else b"")
    return cached(f"node-{KUBERNETES_VERSION}-{recipe.hexdigest()[:8]}", _make_system)


def _make_system(prefix):
    print(f"Making a node's disk in {prefix}")
    prefix.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prefix) as scratch:
        root, programs = Path(scratch, "root"), Path(scratch, "programs")
        if not conda_environment(programs, [f"kubernetes-node={KUBERNETES_VERSION}"]):
            raise SandboxError("a real node needs micromamba, mamba or conda, for its kubelet")
        run("mmdebstrap", "--variant=minbase", f"--include={PACKAGES}", "bookworm", root)
        for name in ("kubelet", "kube-proxy"):
            shutil.copy(programs / "bin" / name, root / "usr/bin")
        shutil.copytree(FILES, root, dirs_exist_ok=True)
        (root / "etc/kubernetes").mkdir()
        # mmdebstrap copies both from this machine.
        (root / "etc/hostname").unlink(missing_ok=True)
        (root / "etc/resolv.conf").write_text("")
        run("chroot", root, "systemctl", "enable", "kubelet")
        for name in ("vmlinuz", "initrd.img"):
            shutil.copy(root / name, prefix)
        make_file_system(root, prefix / "root.img", "6G")
