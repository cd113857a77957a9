"""The command line of `muster sandbox`."""

import argparse
import shlex
import signal
import sys
from pathlib import Path

from sandbox.api import NETWORK_ERRORS, ApiError
from sandbox.cluster import Options, Sandbox
from sandbox.components import COMPONENTS, OPTIONAL
from sandbox.demo import Demo
from sandbox.errors import SandboxError
from sandbox.fleet import fleet_down, fleet_up, members_of
from sandbox.kubelet.daemon import run_kubelets
from sandbox.layout import DEPLOY
from sandbox.nodes import DEFAULT_NODES, parse_nodes


def main() -> int:
    arguments = _parser().parse_args()
    # So that an `up` that is cut short still cleans up.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        status: int = arguments.run(Sandbox(arguments.dir), arguments)
    except (SandboxError, ApiError, *NETWORK_ERRORS) as error:
        print(f"muster sandbox: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="muster sandbox",
        description="A local cluster: a real control plane and muster, with stand-in kubelets.",
    )
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument(
        "--dir", type=Path, default=Path(".sandbox"), help="the sandbox's files (default .sandbox)"
    )
    commands = parser.add_subparsers(required=True, metavar="up|down|status|restart|demo")
    up = commands.add_parser("up", parents=[common], help="start a cluster; writes DIR/kubeconfig")
    up.set_defaults(run=_up)
    _add_up_options(up)
    down = commands.add_parser("down", parents=[common], help="stop it and delete its data")
    down.set_defaults(run=_down)
    status = commands.add_parser("status", parents=[common], help="exit 0 if all of it is healthy")
    status.set_defaults(run=_status)
    restart = commands.add_parser(
        "restart", parents=[common], help="stop and start one component, keeping all data"
    )
    restart.set_defaults(run=_restart)
    restart.add_argument(
        "component",
        nargs="?",
        default="muster",
        choices=COMPONENTS,
        metavar="COMPONENT",
        help=f"one of {', '.join(COMPONENTS)} (default muster)",
    )
    restart.add_argument("--kill", action="store_true", help="stop it with SIGKILL, as in a crash")
    demo = commands.add_parser("demo", parents=[common], help="start one, and run two jobs on it")
    demo.set_defaults(run=_demo)
    # Without a help text it is not listed: only `up` runs it.
    commands.add_parser("kubelets", parents=[common]).set_defaults(run=_kubelets)
    return parser


def _add_up_options(up: argparse.ArgumentParser) -> None:
    up.add_argument(
        "--nodes",
        default=DEFAULT_NODES,
        help=f"how many nodes of each kind, or none (default {DEFAULT_NODES})",
    )
    up.add_argument("--queues", type=Path, metavar="FILE", help="muster's queue file")
    up.add_argument(
        "--crds",
        action="append",
        metavar="PATH",
        help="a file or folder of CRDs in place of muster's own, or none; may be repeated",
    )
    up.add_argument(
        "--without",
        action="append",
        default=[],
        choices=OPTIONAL,
        metavar="COMPONENT",
        help=f"leave out one of {', '.join(OPTIONAL)}; may be repeated",
    )
    up.add_argument(
        "--real-pods", action="store_true", help="run pods' commands as processes on this machine"
    )
    up.add_argument(
        "--image",
        action="append",
        default=[],
        metavar="NAME=DIR",
        help="real pods of this image get DIR/bin first on their PATH; may be repeated",
    )
    up.add_argument(
        "--fleet",
        type=int,
        metavar="N",
        help="start a hub and N members; the other options then describe each member",
    )
    up.add_argument("serve_flags", nargs="*", metavar="-- FLAG", help="passed to muster serve")


def _existing(path: Path, flag: str) -> Path:
    if not path.exists():
        raise SandboxError(f"{flag}: {path} does not exist")
    return path.absolute()


def _image(text: str) -> tuple[str, Path]:
    name, _, directory = text.partition("=")
    if not name or not directory:
        raise SandboxError(f"--image: {text!r} is not NAME=DIR")
    return name, _existing(Path(directory), "--image")


def _up(sandbox: Sandbox, arguments: argparse.Namespace) -> int:
    options = Options(
        nodes=parse_nodes(arguments.nodes),
        without=arguments.without,
        muster_arguments=arguments.serve_flags,
        real_pods=arguments.real_pods,
        images=dict(map(_image, arguments.image)),
    )
    if options.images and not options.real_pods:
        raise SandboxError("--image needs --real-pods")
    if arguments.queues:
        options.muster_arguments += ["--queues", str(_existing(arguments.queues, "--queues"))]
    if arguments.crds:
        options.crds = [_existing(Path(p), "--crds") for p in arguments.crds if p != "none"]
    if arguments.fleet is not None:
        fleet_up(sandbox, arguments.fleet, options)
        print(f"The hub is up, and each member has {len(options.nodes)} nodes.\n")
        for member in members_of(sandbox):
            print(f"  {member.layout.directory.name}: --kubeconfig={member.layout.kubeconfig}")
        print(f"\n{usage(sandbox)}")
        return 0
    sandbox.up(options)
    print(f"The sandbox is up, with {len(options.nodes)} nodes.\n\n{usage(sandbox)}")
    return 0


def usage(sandbox: Sandbox) -> str:
    """How to use a running sandbox, and how to stop it."""
    layout = sandbox.layout
    muster = shlex.quote(sandbox.settings.programs.get("muster", "muster"))
    ui = f"\nThe web UI, signed in as its administrator:\n  {sandbox.ui_address()}"
    return (
        f"To use it:\n"
        f"  export KUBECONFIG={shlex.quote(str(layout.kubeconfig))}\n"
        f'  export PATH={shlex.quote(str(layout.bin))}:"$PATH"  # if you have no kubectl\n'
        f"To stop it:\n"
        f"  {muster} sandbox down --dir {shlex.quote(str(layout.directory))}"
        f"{'' if 'muster' in sandbox.settings.without else ui}"
    )


def _down(sandbox: Sandbox, _arguments: argparse.Namespace) -> int:
    if fleet_down(sandbox):
        print(f"The sandbox is down. Its logs are in {sandbox.layout.logs}")
    else:
        print(f"No sandbox is running in {sandbox.layout.directory}")
    return 0


def _restart(sandbox: Sandbox, arguments: argparse.Namespace) -> int:
    sandbox.restart(arguments.component, arguments.kill)
    print(f"{arguments.component} is up again.")
    return 0


def _member_state(member: Sandbox) -> str:
    if not member.running():
        return "stopped"
    names = (name for name in COMPONENTS if name not in member.settings.without)
    return "healthy" if all(map(member.healthy, names)) else "unhealthy"


def _status(sandbox: Sandbox, _arguments: argparse.Namespace) -> int:
    if not sandbox.running():
        print(f"No sandbox is running in {sandbox.layout.directory}")
        return 1
    states = set()
    print(f"{'COMPONENT':<25}{'STATE':<11}{'PID':<9}ADDRESS")
    for name in (name for name in COMPONENTS if name not in sandbox.settings.without):
        pid = sandbox.daemon(name).pid()
        state = "stopped" if not pid else "healthy" if sandbox.healthy(name) else "unhealthy"
        states.add(state)
        print(f"{name:<25}{state:<11}{pid or '-':<9}127.0.0.1:{sandbox.settings.ports[name]}")
    for member in members_of(sandbox):
        state = _member_state(member)
        states.add(state)
        print(f"{member.layout.directory.name:<25}{state}")
    print(f"\nLogs are in {sandbox.layout.logs}\n{usage(sandbox)}")
    return 0 if states == {"healthy"} else 1


def _demo(sandbox: Sandbox, _arguments: argparse.Namespace) -> int:
    Demo(sandbox).run()
    print(f"\nThe cluster is still up. More jobs to try are in {DEPLOY / 'examples'}\n")
    print(usage(sandbox))
    return 0


def _kubelets(sandbox: Sandbox, _arguments: argparse.Namespace) -> int:
    run_kubelets(sandbox.layout, sandbox.settings)
    return 0
