"""The roots, the packages and the images, as a site would build them."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from tools.lab.report import Failure, say
from tools.minicloud import install, places
from tools.minicloud.cloud import claim_state_dir

HOME = places.CACHE / "minisite"
#: A bare Debian 13, and one with what Ansible and Kolla need of a host.
BARE, HOST = HOME / "bare", HOME / "host"
PACKAGES, ANSIBLE = HOME / "packages", HOME / "ansible"
SERVICES = ("agent", "controller", "api")
CHECKOUT = places.HERE.parents[1]
BUILDAH = ["buildah", f"--root={HOME}/images", f"--runroot={HOME}/run"]
_APT_PACKAGES = {
    "buildah": Path("/usr/bin/buildah"),
    "crun": Path("/usr/bin/crun"),
    "debootstrap": Path("/usr/sbin/debootstrap"),
    "docker-registry": Path("/usr/bin/docker-registry"),
    "systemd-container": Path("/usr/bin/systemd-nspawn"),
}
_ON_HOST = "systemd-sysv dbus iproute2 python3 podman crun ca-certificates"


def everything() -> None:
    if os.getuid():
        raise Failure("it needs root, to make the machines' roots")
    claim_state_dir()
    HOME.mkdir(parents=True, exist_ok=True)
    install.install_debian(_APT_PACKAGES)
    say(f"installing Ansible and Kolla-Ansible in {ANSIBLE}")
    pins = Path(__file__).with_name("constraints.txt")
    tools = "ansible", "kolla-ansible", "netaddr", "openstacksdk", "PyMySQL"
    install.install_venv(ANSIBLE, pins, *tools)
    _make_roots()
    for target in ("packages", *SERVICES):
        say(f"building the image {target}")
        _run(
            *BUILDAH,
            *["build", "--layers", "--isolation=chroot", "--format=docker"],
            *["--build-arg=BASE=localhost/bare", f"--target={target}"],
            *[f"--tag={target}", "--file=packaging/container/Containerfile"],
            CHECKOUT,
        )
    shutil.rmtree(PACKAGES, ignore_errors=True)
    PACKAGES.mkdir()
    container = _run(*BUILDAH, "from", "localhost/packages")
    for each in Path(_run(*BUILDAH, "mount", container)).glob("build/*.deb"):
        shutil.copy(each, PACKAGES)
    _run(*BUILDAH, "rm", container)


def _make_roots() -> None:
    """The host's is renamed last, so that it marks a whole set."""
    if HOST.exists():
        return
    say(f"installing Debian 13 in {HOME}")
    draft = HOST.with_suffix(".new")
    _run("rm", "-rf", "--one-file-system", BARE, draft)
    _run("debootstrap", "--variant=minbase", "trixie", BARE)
    (BARE / "etc/dpkg/dpkg.cfg.d/disposable").write_text("force-unsafe-io\n")
    _run("chroot", BARE, "apt-get", "clean")
    container = _run(*BUILDAH, "from", "scratch")
    _run(*BUILDAH, "add", container, BARE, "/")
    _run(*BUILDAH, "commit", "--rm", container, "localhost/bare")
    _run("cp", "-a", BARE, draft)
    apt = f"apt-get install -qq --no-install-recommends {_ON_HOST}"
    nspawn = "systemd-nspawn", "--register=no", "--keep-unit", "--pipe"
    _run(*nspawn, "-D", draft, "sh", "-ec", f"apt-get update -qq; {apt}")
    draft.rename(HOST)


def _run(*command: str | Path) -> str:
    log = HOME / "build.log"
    with log.open("a") as file:
        done = subprocess.run(
            command,
            cwd=CHECKOUT,
            env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=file,
            text=True,
        )
        file.write(done.stdout)
    if done.returncode:
        raise Failure(f"{command[0]} exited with {done.returncode}", log)
    return done.stdout.strip()
