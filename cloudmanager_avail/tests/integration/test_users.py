"""The agent under ids of its own, after the manual's own commands."""

import codecs
import multiprocessing
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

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


def test_libvirtd_answers_the_containers_user(home, stack):
    """libvirtd looks its client up in its own passwd and group."""
    (etc := home / "etc").mkdir()
    for name in ("passwd", "group"):
        lines = Path("/etc", name).read_text().splitlines(keepends=True)
        others = (each for each in lines if "cloudmanager" not in each)
        (etc / name).write_text("".join(others))
    (own := home / "own").mkdir()
    os.chown(own, 1, 1)
    (work := home / "work").mkdir()
    work.chmod(0o777)
    script = """
        mount --bind "$1/etc/passwd" /etc/passwd
        mount --bind "$1/etc/group" /etc/group
        exec setpriv --reuid=1 --regid=1 --clear-groups env -i PATH=/usr/bin \\
            HOME="$1/own" XDG_RUNTIME_DIR="$1/own" /usr/sbin/libvirtd
    """
    edited = shutil.copytree(etc, home / "next/etc")
    argv = ["unshare", "--mount", "sh", "-ec", script, "-", home]
    daemon = stack.enter_context(Daemon(argv, home / "log"))
    socket = own / "libvirt/libvirt-sock"
    wait_until(socket.exists, describe=lambda: daemon.log)
    # As open as the read-only socket of a system's libvirtd.
    for path in (socket.parent, socket):
        path.chmod(0o777)

    def ask(uid):
        (work / "test.conf").unlink(missing_ok=True)
        uri = f"qemu+unix:///session?socket={socket}"
        return as_user(uid, uid, count_domains, work, uri)

    with pytest.raises(HypervisorError, match=f"uid '{GID}'"):
        ask(GID)
    assert ask(65534) == 0
    page = "install/install.rst"
    for program, *rest in commands_in(page, "groupadd", "useradd"):
        subprocess.run([program, "--prefix", edited.parent, *rest], check=True)
    for name in ("passwd", "group"):
        # In place, since the bind follows the file and not its name.
        shutil.copyfile(edited / name, etc / name)
    assert ask(GID) == 0
