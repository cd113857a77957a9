"""Finds etcd and the Kubernetes programs, and fetches those that the machine lacks."""

import fcntl
import hashlib
import http.client
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from collections.abc import Callable
from pathlib import Path

from sandbox.errors import SandboxError

KUBERNETES_VERSION = "1.34.3"
ETCD_VERSION = "3.6.5"
KUBERNETES_RELEASES = "https://dl.k8s.io/release"
ETCD_RELEASES = "https://github.com/etcd-io/etcd/releases/download"
NAMES = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster"


def find_programs() -> dict[str, Path]:
    """The path of each of NAMES: from KUBEBUILDER_ASSETS, PATH or the cache, in that order."""
    search = os.pathsep.join(filter(None, map(os.environ.get, ("KUBEBUILDER_ASSETS", "PATH"))))
    found = {
        name: Path(path).absolute() for name in NAMES if (path := shutil.which(name, path=search))
    }
    if len(found) == len(NAMES):
        return found
    fetched = cached(f"kubernetes-{KUBERNETES_VERSION}", _fetch) / "bin"
    if "kube-apiserver" not in found:
        # kubectl is supported only within one minor version of its server.
        found.pop("kubectl", None)
    return {name: found.get(name, fetched / name) for name in NAMES}


def minor_version(apiserver: Path) -> int:
    """34 for Kubernetes 1.34.3, or 0 if the program does not say."""
    result = subprocess.run([apiserver, "--version"], capture_output=True, text=True, check=False)
    match = re.search(r"v1\.([0-9]+)", result.stdout)
    return int(match[1]) if match else 0


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder of the cache, filled by `fill` the first time that any process asks for it."""
    prefix = cache_dir() / name
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            fill(prefix)
            (prefix / "complete").touch()
    return prefix


def conda_environment(prefix: Path, packages: list[str]) -> bool:
    """Installs conda-forge packages under `prefix`. False if the machine has no installer."""
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not installer:
        return False
    print(f"Installing {' '.join(packages)} from conda-forge into {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    command = [installer, "create", "--yes", "--quiet", "--prefix", str(prefix)]
    command += ["--override-channels", "--channel", "conda-forge", *packages]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        shutil.rmtree(prefix, ignore_errors=True)
        raise SandboxError(f"{installer} failed: {(result.stderr or result.stdout).strip()}")
    return True


def _fetch(prefix: Path) -> None:
    packages = [f"kubernetes-{part}={KUBERNETES_VERSION}" for part in ("server", "client")]
    try:
        if conda_environment(prefix, [*packages, "etcd"]):
            return
    except SandboxError as error:
        print(f"{error}\nTrying the official releases instead.", file=sys.stderr)
    _download_releases(prefix / "bin")


def architecture() -> str:
    """As release files spell it."""
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


def _download_releases(target: Path) -> None:
    arch = architecture()
    print(f"Downloading {', '.join(NAMES)} into {target}", file=sys.stderr)
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target) as scratch:
        download = Path(scratch) / "download"
        for name in NAMES:
            if name == "etcd":
                _download_etcd(arch, download)
            else:
                url = f"{KUBERNETES_RELEASES}/v{KUBERNETES_VERSION}/bin/linux/{arch}/{name}"
                _download_checked(url, f"{url}.sha256", download)
            download.chmod(0o755)
            download.replace(target / name)


def _download_etcd(arch: str, target: Path) -> None:
    release = f"{ETCD_RELEASES}/v{ETCD_VERSION}"
    stem = f"etcd-v{ETCD_VERSION}-linux-{arch}"
    archive = target.with_suffix(".tar.gz")
    _download_checked(f"{release}/{stem}.tar.gz", f"{release}/SHA256SUMS", archive)
    with tarfile.open(archive) as tar:
        program = tar.extractfile(f"{stem}/etcd")
        if program is None:
            raise SandboxError(f"{stem}.tar.gz holds no etcd")
        target.write_bytes(program.read())


def _download_checked(url: str, sums_url: str, target: Path) -> None:
    """`sums_url` holds either one bare SHA-256 sum, or lines of a sum and a file name."""
    _download(sums_url, target)
    lines = [line.split() for line in target.read_text(errors="replace").splitlines()]
    published = [words[0] for words in lines if words and words[1:] in ([], [url.split("/")[-1]])]
    _download(url, target)
    with target.open("rb") as file:
        actual = hashlib.file_digest(file, "sha256").hexdigest()
    if actual not in published:
        raise SandboxError(f"{url} does not match its checksum in {sums_url}")


def _download(url: str, target: Path) -> None:
    try:
        with urllib.request.urlopen(url, timeout=60) as reply, target.open("wb") as file:
            shutil.copyfileobj(reply, file)
    except (OSError, http.client.HTTPException) as error:
        raise SandboxError(
            f"cannot download {url}: {error}\n"
            f"Put {', '.join(NAMES)} on PATH or in $KUBEBUILDER_ASSETS, or install micromamba."
        ) from error
