"""The rule of the Masakari task, on real files."""

import itertools
import threading
import time

import pytest

from cloudmanager_avail.masakari import opinion
from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.helpers import cli, record, write_record

MASAKARI_CONF = """\
[DEFAULT]
debug = False
[taskflow_driver_recovery_flows]
host_auto_failure_recovery_tasks = pre:
    ['storage_availability_check'],
    main
[Extra_Availability_Check]
  DELAY = 0.3
attempts = 5
read_timeout = 0.5
[storage:nfs1]
controller_path = {}
[database]
password = a$b
"""


@pytest.fixture
def ask(tmp_path, root):
    (path := tmp_path / "masakari.conf").write_text(MASAKARI_CONF.format(root))
    return lambda: opinion.opinion(
        [f"--config-file={path}"], "c1", ["c1", "c2"]
    )


@pytest.fixture
def keep_writing(root, stack):
    def start(host, **fields):
        def write():
            for sequence in itertools.count(1):
                written = record(host, sequence, interval=0.3, **fields)
                write_record(root, written)
                if stopped.wait(0.05):
                    return

        stopped, writer = threading.Event(), threading.Thread(target=write)
        writer.start()
        stack.callback(writer.join)
        stack.callback(stopped.set)

    return start


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"domains": {"a": "running"}}, "alive (running)"),
        ({"domains": {"a": "crashed"}}, "lost (below_rate)"),
        ({"hypervisor_ok": False}, "unknown (hypervisor_silent)"),
    ],
)
def test_any_record_that_advances_stops_it(ask, keep_writing, fields, words):
    keep_writing("c1", **fields)
    keep_writing("c2")
    dead, why = ask()
    assert (dead, why.partition(":")[0]) == (False, words)


@pytest.mark.parametrize("witness", [False, True])
def test_a_stale_record_needs_a_witness(ask, root, keep_writing, witness):
    write_record(root, record("c1", interval=0.1))
    if witness:
        keep_writing("c2")
    dead, why = ask()
    words = "lost (stale)" if witness else "unknown (storage_blind)"
    assert (dead, why.partition(":")[0]) == (witness, words)


def test_a_storage_that_it_may_have_left_does_not_speak_for_a_blind_one(
    ask, root, keep_writing, tmp_path
):
    write_record(root, record("c1", interval=0.1))
    keep_writing("c2")
    with open(tmp_path / "masakari.conf", "a") as file:
        file.write(f"[storage:nfs2]\ncontroller_path = {tmp_path}/gone\n")
    dead, why = ask()
    assert (dead, why.partition(":")[0]) == (False, "unknown (storage_blind)")


def test_no_record_stops_it(ask, keep_writing):
    keep_writing("c2")
    assert ask() == (
        False,
        "lost (unreadable): no valid record was read (nfs1: missing)",
    )


def test_it_waits_for_a_dead_hosts_hung_file(
    ask, root, keep_writing, monkeypatch
):
    write_record(root, record("c1", interval=0.1))
    keep_writing("c2")
    read, released = files.read, time.monotonic() + 4

    def hanging(root, host):
        if host == "c1":
            time.sleep(max(released - time.monotonic(), 0))
        return read(root, host)

    monkeypatch.setattr(files, "read", hanging)
    assert ask()[0] is True


def test_verify_says_so_where_masakari_is_not_installed():
    done = cli(None, status=1, program="masakari")
    assert "Masakari is not installed" in done.stderr
