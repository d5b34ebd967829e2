"""Installing the cloud's software."""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import os
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.lab.report import say
from tools.minicloud.cloud import claim_state_dir
from tools.minicloud.places import (
    APT_PACKAGES,
    DASHBOARD_VENV,
    HERE,
    IRONIC_VENV,
    MASAKARI_VENV,
    VENV,
)
from tools.minicloud.processes import Command, run

PIP_PACKAGES = (
    "nova",
    "keystone",
    "openstack-placement",
    "PyMySQL",
    "python-memcached",  # Unused, but Keystone logs errors without it.
    "python-novaclient",
)
# The labs start their own daemons. A machine's own policy is left alone.
_WITHOUT_SERVICES = """
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
    trap 'rm -f $policy' EXIT
    trap 'exit 1' HUP INT TERM
    printf '#!/bin/sh\\nexit 101\\n' >$policy
    chmod 755 $policy
fi
DEBIAN_FRONTEND=noninteractive apt-get "$@"
"""


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    """Two clouds share their software, and may start at the same moment."""
    VENV.parent.mkdir(parents=True, exist_ok=True)
    with VENV.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install_venv(venv: Path, pins: Path, *packages: str) -> None:
    if not (venv / "bin/pip").exists():
        run("install", [sys.executable, "-m", "venv", venv], os.environ)
    pip: Command = [venv / "bin/python", "-m", "pip", "install"]
    run("install", [*pip, "--no-compile", "-c", pins, *packages], os.environ)


def install_masakari() -> None:
    """Install it with our task, which follows the checkout's edits."""
    install_venv(
        MASAKARI_VENV,
        HERE / "constraints-masakari.txt",
        "masakari",
        "PyMySQL",
        f"--editable={HERE.parents[1]}",
    )


@_alone()
def install_dashboard() -> None:
    """Install Horizon, and this checkout with all that the example runs."""
    install_debian(
        {
            "fence-agents": Path("/usr/sbin/fence_dummy"),
            "gcc": Path("/usr/bin/gcc"),
            "libvirt-dev": Path("/usr/include/libvirt"),
            "pkg-config": Path("/usr/bin/pkg-config"),
        }
    )
    say(f"installing Horizon in {DASHBOARD_VENV}")
    install_venv(
        DASHBOARD_VENV,
        HERE / "constraints-dashboard.txt",
        f"--editable={HERE.parents[1]}[api,dashboard,libvirt]",
    )


def install_debian(packages: Mapping[str, Path]) -> None:
    """Install each package whose file is missing, and start no service."""
    missing = [n for n, path in packages.items() if not path.exists()]
    if missing:
        say(f"installing {' '.join(missing)}")
        sudo = ["sudo"] if os.getuid() else []
        apt = [*sudo, "sh", "-ec", _WITHOUT_SERVICES, "sh"]
        install = ["install", "-y", "--no-install-recommends", *missing]
        run("install", [*apt, "update"], os.environ)
        run("install", [*apt, *install], os.environ)


@_alone()
def do_install(args: argparse.Namespace) -> None:
    claim_state_dir()
    install_debian(APT_PACKAGES)
    say(f"installing OpenStack in {VENV}")
    with ThreadPoolExecutor() as pool:
        pins = HERE / "constraints-ironic.txt"
        others = [
            pool.submit(install_masakari),
            pool.submit(install_venv, IRONIC_VENV, pins, "ironic"),
        ]
        install_venv(VENV, HERE / "constraints.txt", *PIP_PACKAGES)
        for each in others:
            each.result()
