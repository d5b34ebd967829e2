"""The agent under ids of its own, after the manual's own commands."""

import codecs
import multiprocessing
import os
import re
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import libvirt
import pytest

from cloudmanager_avail.agent.hypervisor import HypervisorError
from cloudmanager_avail.agent.libvirt import Libvirt
from cloudmanager_avail.operations.doctor.agent import _of_storage
from cloudmanager_avail.storage import files
from cloudmanager_avail.storage.record import Unreadable
from cloudmanager_avail.tests.helpers import (
    CHECKOUT,
    Daemon,
    examples_in,
    load_config,
    read_record,
    record,
    storage_at,
    wait_until,
    write_record,
)

GID = 42600
UNITS = CHECKOUT / "packaging/systemd"


def commands_in(page, *programs):
    text = "".join(examples_in(page, "console")).replace("\\\n", "")
    lines = (line.split()[1:] for line in text.splitlines())
    return [words for words in lines if words and words[0] in programs]


# Loaded now, since another user may be unable to read this Python's library.
codecs.lookup("utf-8-sig")


def as_user(uid, gid, work, *arguments):
    """Fork, since the user may not be able to read this checkout."""

    def become():
        os.setgroups([])
        os.setgid(gid)
        os.setuid(uid)

    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, fork, become) as pool:
        return pool.submit(work, *arguments).result()


def write(root, sequence):
    """Return the error's text, if there is one."""
    try:
        return write_record(root, record("c1", sequence))
    except (Unreadable, OSError) as error:
        return str(error)


@pytest.fixture
def home(stack):
    path = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    path.chmod(0o755)
    return path


@pytest.fixture
def root(home):
    umask = os.umask(0o077)
    try:
        files.initialise(home / "nfs1", "nfs1")
    finally:
        os.umask(umask)
    return home / "nfs1"


def test_the_first_set_up_lets_in_the_agents_group_and_nobody_else(root):
    for words in commands_in("install/first-setup.rst", "chgrp", "chmod"):
        subprocess.run([*words[:-1], root / "hosts"], check=True)
    assert "mode 2775" in str(as_user(50001, 50001, write, root, 1))
    assert as_user(50001, GID, write, root, 2) is None
    assert as_user(50002, GID, write, root, 3) is None
    assert as_user(50003, 50003, read_record, root, "c1").sequence == 3


def test_the_packages_and_the_images_agree_on_the_group():
    packaging = CHECKOUT / "packaging"
    sysusers = (packaging / "common/cloudmanager-avail.sysusers").read_text()
    assert ["g", "cloudmanager-avail", str(GID)] in map(
        str.split, sysusers.splitlines()
    )
    assert (
        f"UID={GID}\n" in (packaging / "container/Containerfile").read_text()
    )


def examine(root):
    with tempfile.TemporaryDirectory() as own:
        return _of_storage(load_config(Path(own), {}), storage_at(root), "c1")


def test_a_record_of_an_earlier_uid_is_named_as_the_cause(root):
    root.chmod(0o755)
    (root / "hosts").chmod(0o1777)
    assert as_user(50001, GID, write, root, 1) is None
    said = as_user(50002, GID, write, root, 2)
    assert f"c1.json belongs to 50001:{GID} with mode 644" in said
    assert f"runs as 50002:{GID}" in said
    assert said in as_user(50002, GID, examine, root)["text"]


def count_domains(directory, uri):
    conf = load_config(directory, {"agent": {"connection_uri": uri}})
    return len(Libvirt(conf).domains())


def start_a_guest(uri):
    try:
        libvirt.open(uri).createXML("<domain/>")
    except libvirt.libvirtError as error:
        return str(error)
    return None


def setting(unit, name):
    text = (UNITS / f"cloudmanager-avail-{unit}").read_text()
    return re.findall(rf"^{name}=(.*)", text, re.M)[0]


def test_the_relay_lets_the_agent_read_a_libvirtd_as_kollas(home, stack):
    """It is root, and has neither polkit nor the agent's account."""
    for name in ("run", "drivers", "work"):
        (home / name).mkdir()
    (home / "work").chmod(0o777)
    script = """
        mount --bind "$1/run" /run
        for each in lib log cache; do mount -t tmpfs own /var/$each; done
        LIBVIRT_DRIVER_DIR="$1/drivers" exec /usr/sbin/libvirtd -f /dev/null
    """
    argv = ["unshare", "--mount", "sh", "-ec", script, "-", home]
    daemon = stack.enter_context(Daemon(argv, home / "log"))
    own = home / "run/libvirt/libvirt-sock-ro"
    wait_until(own.exists, describe=lambda: daemon.log)

    relay = home / "relay"
    program, target = setting("libvirt.service", "ExecStart").split()
    argv = ["systemd-socket-activate", "--listen", relay, "setpriv"]
    argv += ["--bounding-set=-all", program, f"{home}{target}"]
    stack.enter_context(Daemon(argv, home / "relay.out"))
    wait_until(relay.exists)
    os.chown(relay, 0, GID)
    relay.chmod(int(setting("libvirt.socket", "SocketMode"), 8))

    def ask(uid, socket):
        (home / "work/test.conf").unlink(missing_ok=True)
        uri = f"test+unix:///default?socket={socket}"
        return as_user(uid, uid, count_domains, home / "work", uri)

    for uid, socket in ((GID, own), (65534, own), (65534, relay)):
        with pytest.raises(HypervisorError):
            ask(uid, socket)
    assert ask(GID, relay) == 1
    uri = f"test+unix:///default?socket={relay}"
    assert "read only" in as_user(GID, GID, start_a_guest, uri)
    page = (CHECKOUT / "doc/source/install/install.rst").read_text()
    assert f"?socket={setting('libvirt.socket', 'ListenStream')}" in page


def test_the_collection_has_the_same_relay():
    """Its installer would not follow a link that leads out of it."""
    role = CHECKOUT / "packaging/ansible/roles/cloudmanager_avail"
    copies = {x.name: x.read_text() for x in role.glob("files/*")}
    assert copies == {x.name: x.read_text() for x in UNITS.glob("*-libvirt.*")}


@pytest.mark.parametrize(
    "unit", sorted(x.name for x in UNITS.glob("*.service"))
)
def test_every_unit_is_confined(unit):
    analyze = ["systemd-analyze", "security", "--offline=true"]
    subprocess.run([*analyze, "--threshold=30", UNITS / unit], check=True)
