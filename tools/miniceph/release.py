"""The Ceph of another Debian release, which `MINICEPH_SUITE` names."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from tools.lab.report import Failure, say

_PACKAGES = ("ceph-common", "ceph-mds", "ceph-mgr", "ceph-mon", "ceph-osd")
_WITH_USR = 'mount --bind "$0" /usr; exec "$@"'


def _root() -> Path | None:
    suite = os.environ.get("MINICEPH_SUITE")
    if suite and not suite.isalpha():
        raise Failure("MINICEPH_SUITE must be a name such as trixie")
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "miniceph", suite).absolute() if suite else None


def install() -> None:
    """Make the release's root, unless none is named or it is there."""
    root = _root()
    if root is None or root.exists():
        return
    if os.getuid() or not shutil.which("debootstrap"):
        raise Failure("MINICEPH_SUITE needs root and debootstrap")
    say(f"installing Ceph in {root}")
    root.parent.mkdir(parents=True, exist_ok=True)
    # An interrupted install must not pass for a whole one.
    new, log = root.with_suffix(".new"), root.with_suffix(".log")

    def run(*command: str | Path) -> None:
        env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        with log.open("ab") as file:
            done = subprocess.run(command, stdout=file, stderr=file, env=env)
        if done.returncode:
            raise Failure(f"{command[0]} exited with {done.returncode}", log)

    run("rm", "-rf", "--one-file-system", new)
    run("debootstrap", "--variant=minbase", root.name, new)
    no_services = new / "usr/sbin/policy-rc.d"
    no_services.write_text("#!/bin/sh\nexit 101\n")
    no_services.chmod(0o755)
    apt = ("apt-get", "install", "-y", "--no-install-recommends")
    run("chroot", new, *apt, *_PACKAGES)
    new.rename(root)


def usr() -> Path | None:
    """Return the release's /usr, or None for this machine's own Ceph."""
    root = _root()
    if root and not root.exists():
        raise Failure(f"{root} is missing; run `miniceph install`")
    return root and root / "usr"


def enter(other_usr: Path) -> list[str]:
    """Return the words that give one command that /usr, and only that."""
    return ["unshare", "--mount", "sh", "-ec", _WITH_USR, str(other_usr)]
