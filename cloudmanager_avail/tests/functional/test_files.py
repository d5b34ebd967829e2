"""The writer and the hardened reader, on real files."""

import errno
import os
import threading
import time

import pytest

from cloudmanager_avail.check import pool
from cloudmanager_avail.check.questions import MARKER, Question
from cloudmanager_avail.check.storage_patrol import storage_pool
from cloudmanager_avail.storage import files
from cloudmanager_avail.storage.directory import Directory
from cloudmanager_avail.storage.record import Unreadable, encode
from cloudmanager_avail.tests.helpers import (
    cli_json,
    read_record,
    record,
    storage_at,
    wait_until,
    write_record,
)


def test_a_record_is_overwritten_in_place_and_readable_by_others(root):
    path = root / "hosts/c1.json"
    umask = os.umask(0o077)
    try:
        write_record(root, record("C1", domains={"a": "running"}))
    finally:
        os.umask(umask)
    before = path.stat()
    write_record(root, record("C1", 2))
    assert path.read_bytes() == encode(record("C1", 2))
    assert (path.stat().st_ino, before.st_mode & 0o777) == (
        before.st_ino,
        0o644,
    )


def test_nothing_is_written_without_the_marker(root):
    (root / files.MARKER).unlink()
    with pytest.raises(Unreadable, match="not mounted"):
        write_record(root, record())
    assert os.listdir(root / "hosts") == []


def test_a_write_that_fsync_refuses_has_failed(root, monkeypatch):
    def full(_fd):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_record(root, record())


def test_a_stale_handle_is_opened_again(root, monkeypatch):
    write_record(root, record())
    real_read = os.read

    def stale_once(_fd, _size):
        monkeypatch.setattr(os, "read", real_read)
        raise OSError(errno.ESTALE, "Stale file handle")

    monkeypatch.setattr(os, "read", stale_once)
    assert read_record(root, "c1") == record()


@pytest.mark.parametrize("host", ["../../c1", "a/b", "..", "a\nb"])
def test_a_hosts_name_stays_a_name(root, host):
    write_record(root, record(host))
    assert len(os.listdir(root / "hosts")) == 1
    assert read_record(root, host).host == host


def test_the_writer_follows_no_link(root, tmp_path):
    (tmp_path / "precious").write_text("keep")
    (root / "hosts/c1.json").symlink_to(tmp_path / "precious")
    with pytest.raises(Unreadable):
        write_record(root, record())
    assert (tmp_path / "precious").read_text() == "keep"


def _link(path):
    (path.parent / "elsewhere").write_bytes(encode(record()))
    path.symlink_to("elsewhere")


def _linked_directory(path):
    path.write_bytes(encode(record()))
    path.parent.symlink_to(path.parent.rename(path.parent.with_name("real")))


def _huge(path):
    with path.open("wb") as file:
        file.truncate(2**40)


@pytest.mark.parametrize(
    ("problem", "spoil"),
    [
        ("missing", lambda path: None),
        ("torn", lambda path: path.write_bytes(encode(record())[:60])),
        ("torn", lambda path: path.touch()),
        ("too_large", _huge),
        ("not_a_file", _link),
        ("not_a_file", _linked_directory),
        ("not_a_file", os.mkfifo),
        ("not_a_file", os.mkdir),
        ("foreign", lambda path: path.write_bytes(encode(record("c2")))),
    ],
)
def test_a_spoilt_record_is_unreadable(root, config, problem, spoil):
    spoil(root / "hosts/c1.json")
    found = cli_json(config(), "check", "c1", status=3)
    assert (found["reason"], found["attempts"]) == ("unreadable", 3)
    assert [read["result"] for read in found["evidence"]] == [problem] * 4


def test_a_storage_that_is_not_mounted_leaves_the_check_unknown(root, config):
    (root / files.MARKER).unlink()
    found = cli_json(config(), "check", "c1", status=4)
    assert found["detail"].endswith("this machine cannot read nfs1")
    assert {read["result"] for read in found["evidence"]} == {"unmounted"}


class Hanging:
    """A pool whose chosen files block until the test ends."""

    def __init__(self, root, monkeypatch, hangs, timeout):
        self.release, self.blocked, self.reads = threading.Event(), [], {}
        self.reader = storage_pool(storage_at(root, timeout).open())

        def read(_root, host=MARKER):
            if hangs(host):
                self.blocked.append(host)
                self.release.wait()
            return encode(record(host))

        monkeypatch.setattr(files, "read", read)
        monkeypatch.setattr(files, "check_marker", read)

    def exchange(self, wanted=()):
        for read in self.reader.exchange(
            map(Question, wanted), time.monotonic()
        ):
            self.reads[read.question.host] = read.problem
        return self.reads


def test_many_hung_files_delay_no_other(root, monkeypatch, stack):
    storage = Hanging(root, monkeypatch, lambda h: h.startswith("dead"), 600)
    stack.callback(storage.release.set)
    storage.exchange([*(f"dead-{n}" for n in range(40)), "good"])
    wait_until(lambda: "good" in storage.exchange())
    assert storage.reads == {MARKER: None, "good": None}


def test_uncollected_reads_are_bounded_and_none_times_out(root, monkeypatch):
    monkeypatch.setattr(pool, "BACKLOG", 10)
    storage = Hanging(root, monkeypatch, lambda host: False, 1)
    hosts = [f"c{n}" for n in range(100)]
    storage.exchange(hosts)
    time.sleep(1.5)
    assert len(storage.exchange()) <= 10 + Directory.READS_AT_ONCE
    wait_until(lambda: storage.exchange().keys() >= set(hosts))
    assert set(storage.reads.values()) == {None}


def test_slow_reads_run_side_by_side(root, monkeypatch):
    threads = set()

    def slowly(_host):
        threads.add(threading.get_ident())
        time.sleep(0.01)

    storage = Hanging(root, monkeypatch, slowly, 60)
    hosts = [f"c{n}" for n in range(200)]
    storage.exchange(hosts)
    wait_until(lambda: storage.exchange().keys() >= set(hosts))
    assert len(threads) >= Directory.READS_AT_ONCE


def test_a_hung_storage_piles_up_no_threads(root, monkeypatch, stack):
    storage = Hanging(root, monkeypatch, lambda host: True, 0.3)
    stack.callback(storage.release.set)
    hosts = [f"c{n}" for n in range(1000)]
    for _ in range(3):
        storage.reads.clear()
        storage.exchange(hosts)
        wait_until(lambda: storage.exchange().keys() >= set(hosts))
        assert set(storage.reads.values()) == {"hung"}
    assert len(storage.blocked) == Directory.READS_AT_ONCE + 1
    storage.release.set()
    wait_until(lambda: not any(map(storage.exchange(hosts).get, hosts)))
