"""Run a small, real OpenStack control plane on localhost, for tests.

Keystone, Placement and Nova come from Python packages, MariaDB and RabbitMQ
from Debian's. Each compute host is a nova-compute process with Nova's fake
virt driver. Glance and Neutron are stubs: one image, no networks.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable

from tools.lab.report import dispatch
from tools.minicloud.config import Option
from tools.minicloud.install import do_install
from tools.minicloud.verbs import (
    do_boot,
    do_down,
    do_env,
    do_kill_compute,
    do_start_compute,
    do_status,
    do_up,
)


def at_least(minimum: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return int(text)

    return integer


def option(text: str) -> Option:
    match = re.fullmatch(r"([\w:-]+)\.(\w+)=(.*)", text)
    if match is None:
        raise argparse.ArgumentTypeError("expected GROUP.NAME=VALUE")
    return match[1], match[2], match[3]


def add_options(parser: argparse.ArgumentParser, flag: str) -> None:
    parser.add_argument(
        flag,
        type=option,
        action="extend",
        nargs="+",
        default=[],
        metavar="GROUP.NAME=VALUE",
        help="set a configuration option (repeatable)",
    )


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("minicloud", description=__doc__)
    verbs = parser.add_subparsers(required=True, metavar="VERB")

    def verb(
        name: str, handler: Callable[[argparse.Namespace], None], text: str
    ) -> argparse.ArgumentParser:
        sub = verbs.add_parser(name, help=text, description=text)
        sub.set_defaults(handler=handler)
        return sub

    verb("install", do_install, "install the apt packages and the venv")
    up = verb("up", do_up, "start a new cloud, with servers on compute-1")
    up.add_argument(
        "--dashboard",
        action="store_true",
        help="also start cloudmanager-avail, its API and Horizon, and make "
        "three hosts fail; the first time, this installs Horizon",
    )
    up.add_argument(
        "--computes", type=at_least(1), help="default: 3; with --dashboard, 4"
    )
    up.add_argument(
        "--host-prefix",
        default="compute-",
        help="what comes before the number in each host's name",
    )
    up.add_argument("--servers", type=at_least(0), default=0)
    up.add_argument("--report-interval", type=at_least(1), default=2)
    up.add_argument("--service-down-time", type=at_least(1), default=8)
    add_options(up, "--nova-option")
    verb("env", do_env, "print an admin's OS_* variables")
    for sub in (
        verb("kill-compute", do_kill_compute, "SIGKILL a nova-compute"),
        verb("start-compute", do_start_compute, "start a killed one again"),
    ):
        sub.add_argument("host")
    boot = verb("boot", do_boot, "boot servers and print their ids")
    boot.add_argument("--host", required=True)
    boot.add_argument("--count", type=at_least(1), default=1)
    verb("status", do_status, "list processes, compute services and servers")
    verb("down", do_down, "stop every process that was started")
    return parser


if __name__ == "__main__":
    sys.exit(dispatch(build_parser()))
