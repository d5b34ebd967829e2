"""Run the agent in guests with their own kernel, on real NFS and Ceph."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
import tempfile
from pathlib import Path

from tools.lab.report import Failure, dispatch, say
from tools.minihost.site import STORAGES, Site


def do_up(args: argparse.Namespace) -> None:
    if args.computes < 1:
        raise Failure("--computes must be at least 1")
    computes = [f"c{n + 1}" for n in range(args.computes)]
    site = Site(
        args.dir.absolute(),
        list(dict.fromkeys(args.storage)),
        computes,
        [f"ctl{n + 1}" for n in range(args.controllers)],
        dict.fromkeys(computes, shlex.split(args.qemu)),
    )
    site.up()
    say(f"up: {', '.join(site.clients)}; they use {site.config()}")


def do_down(args: argparse.Namespace) -> None:
    _site(args).down()


def do_run(args: argparse.Namespace) -> None:
    print(_site(args).host(args.guest).run(args.script), end="")


def do_power(args: argparse.Namespace) -> None:
    if args.state == "on":
        _site(args).power_on(args.guest)
    else:
        _site(args).host(args.guest).cut_power()


def do_cable(args: argparse.Namespace) -> None:
    network = _site(args).network
    (network.cut if args.state == "cut" else network.mend)(args.member)


def _site(args: argparse.Namespace) -> Site:
    return Site.load(args.dir.absolute())


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("minihost", description=__doc__)
    usual = Path(tempfile.gettempdir()) / f"minihost-{os.getuid()}"
    parser.add_argument("--dir", type=Path, default=usual, help="its state")
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    up = verbs.add_parser("up", help="start servers, guests and agents")
    up.set_defaults(handler=do_up)
    up.add_argument("--storage", nargs="+", choices=STORAGES, default=STORAGES)
    up.add_argument("--computes", type=int, default=2, help="c1, c2, ...")
    up.add_argument("--controllers", type=int, default=1, help="ctl1, ...")
    up.add_argument(
        "--qemu", default="", help="more arguments for each compute's QEMU"
    )
    down = verbs.add_parser("down", help="stop it, and drop its data")
    down.set_defaults(handler=do_down)
    run = verbs.add_parser("run", help="run shell commands in a guest")
    run.set_defaults(handler=do_run)
    run.add_argument("guest")
    run.add_argument("script")
    power = verbs.add_parser("power", help="cut a guest's power, or boot it")
    power.set_defaults(handler=do_power)
    power.add_argument("guest")
    power.add_argument("state", choices=["off", "on"])
    cable = verbs.add_parser("cable", help="cut off a guest or ceph, or mend")
    cable.set_defaults(handler=do_cable)
    cable.add_argument("member")
    cable.add_argument("state", choices=["cut", "mend"])
    return parser


if __name__ == "__main__":
    sys.exit(dispatch(build_parser()))
