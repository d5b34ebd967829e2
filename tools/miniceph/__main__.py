"""Run a small, real Ceph on localhost, for tests. It needs Debian's ceph-*."""

from __future__ import annotations

import argparse
import os
import sys
import sysconfig
import tempfile
from pathlib import Path

from tools.lab.report import dispatch, say
from tools.miniceph import bindings, release
from tools.miniceph.cluster import DEFAULT_PORT, PORTS, Cluster


def do_up(args: argparse.Namespace) -> None:
    cluster = Cluster(args.dir.absolute(), args.port)
    cluster.up(*args.pool, cephfs=args.cephfs)
    say(f"up; use it with CEPH_CONF={cluster.conf}")


def do_down(args: argparse.Namespace) -> None:
    Cluster.load(args.dir.absolute()).down()


def do_install(_args: argparse.Namespace) -> None:
    release.install()


def do_link(_args: argparse.Namespace) -> None:
    bindings.link(Path(sysconfig.get_path("platlib")))


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("miniceph", description=__doc__)
    usual = Path(tempfile.gettempdir()) / f"miniceph-{os.getuid()}"
    parser.add_argument("--dir", type=Path, default=usual, help="its state")
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    up = verbs.add_parser("up", help="start a new cluster")
    up.set_defaults(handler=do_up)
    up.add_argument(
        "--port", type=int, default=DEFAULT_PORT, help=f"the first of {PORTS}"
    )
    up.add_argument("--pool", nargs="+", default=[], help="pools to create")
    up.add_argument("--cephfs", action="store_true", help="start an MDS too")
    down = verbs.add_parser("down", help="stop it, and drop its data")
    down.set_defaults(handler=do_down)
    install = verbs.add_parser(
        "install", help="fetch the Debian release in MINICEPH_SUITE, if any"
    )
    install.set_defaults(handler=do_install)
    link = verbs.add_parser("link", help="let this Python import rados, rbd")
    link.set_defaults(handler=do_link)
    return parser


if __name__ == "__main__":
    sys.exit(dispatch(build_parser()))
