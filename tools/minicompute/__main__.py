"""Run a small OpenStack with real guests on localhost, for tests.

It is minicloud's control plane with Glance, Cinder and Ceph. Each compute
host is a nova-compute with the libvirt driver, and a libvirtd of its own.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from tools.lab.report import dispatch

DEFAULT_PORT = 24200
_VERBS = {
    "install": "install the apt packages, and add to minicloud's venv",
    "up": "start a new cloud",
    "env": "print an admin's OS_* variables",
    "status": "list processes, compute services and servers",
    "down": "stop every process that was started",
}


def handle(args: argparse.Namespace) -> None:
    # minicloud's modules read these when they are imported.
    os.environ["MINICLOUD_DIR"] = str(args.dir)
    os.environ["MINICLOUD_PORT"] = str(getattr(args, "port", DEFAULT_PORT))
    verbs = importlib.import_module("tools.minicompute.verbs")
    getattr(verbs, f"do_{args.verb}")(args)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("minicompute", description=__doc__)
    parser.set_defaults(handler=handle)
    usual = Path(tempfile.gettempdir()) / f"minicompute-{os.getuid()}"
    parser.add_argument("--dir", type=Path, default=usual, help="its state")
    verbs = parser.add_subparsers(required=True, metavar="VERB", dest="verb")
    for name, text in _VERBS.items():
        verbs.add_parser(name, help=text, description=text)
    verbs.choices["install"].add_argument(
        "--neutron", action="store_true", help="install Neutron and OVN too"
    )
    up = verbs.choices["up"]
    up.add_argument(
        "--port", type=int, default=DEFAULT_PORT, help="the first of 57"
    )
    for kind, count, where in (
        ("rbd", 2, "on RBD"),
        ("shared", 2, "in one shared folder"),
        ("local", 1, "to themselves"),
    ):
        up.add_argument(
            f"--{kind}",
            type=int,
            default=count,
            metavar="COUNT",
            help=f"hosts that keep their servers' disks {where}",
        )
    up.add_argument(
        "--addresses",
        action="store_true",
        help="give each host its own address towards Ceph, and its own boot "
        "id; only inside a network namespace",
    )
    up.add_argument(
        "--neutron",
        action="store_true",
        help="run Neutron with OVN instead of a stub; implies --addresses",
    )
    up.add_argument(
        "--libvirtd-conf",
        type=lambda text: Path(text).absolute(),
        metavar="FILE",
        help="run each libvirtd as root, with these settings",
    )
    up.add_argument("--report-interval", type=int, default=2)
    up.add_argument("--service-down-time", type=int, default=8)
    return parser


if __name__ == "__main__":
    sys.exit(dispatch(build_parser()))
