import asyncio
import contextlib
import logging
import os
import sqlite3
import stat
import threading

import pytest

from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.errors import Error, JournalError
from cloudmanager_avail.model.incident import Entry
from cloudmanager_avail.tests.helpers import cli, free_port, load_config
from cloudmanager_avail.tests.journal_suite import (
    JournalSuite,
    lead,
    until,
    with_leader,
)

DOWN = Entry("c1", "down", "down")


def at(tmp_path, state):
    return Database(load_config(tmp_path, {"DEFAULT": {"state_path": state}}))


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def execute(file, statement):
    with contextlib.closing(sqlite3.connect(file)) as db, db:
        return db.execute(statement).fetchall()


def damage_table(file, name):
    query = f"SELECT rootpage FROM sqlite_master WHERE name = '{name}'"
    [(page,)], [(size,)] = (
        execute(file, query),
        execute(file, "PRAGMA page_size"),
    )
    with open(file, "r+b") as opened:
        opened.seek((page - 1) * size)
        opened.write(b"\xff" * size)


def complaints(caplog):
    assert not any(each.exc_info for each in caplog.records)
    return [r.getMessage() for r in caplog.records if r.levelno > logging.INFO]


@pytest.fixture
def database(tmp_path):
    made = at(tmp_path, tmp_path)
    made.sync()
    return made


class TestOnSqlite(JournalSuite):
    def test_a_file_that_is_no_database_is_reported_and_kept(self, database):
        database.file.write_text("precious" * 100)
        with pytest.raises(JournalError, match="not a database"):
            database.sync()
        assert database.file.read_text() == "precious" * 100


class Stalling(JournalStore):
    """Its writes hang on their way to the database, or on the way back."""

    def __init__(self, database, after_commit):
        super().__init__(database, "a")
        self.stalled, self.go = threading.Event(), threading.Event()
        self._after_commit = after_commit

    def append(self, *args):
        done = self._after_commit and super().append(*args)
        self.stalled.set()
        self.go.wait(60)
        return done or super().append(*args)


def test_the_lease_is_renewed_while_a_write_hangs(database):
    store = Stalling(database, after_commit=False)

    async def scenario(leader):
        write = asyncio.create_task(leader.write(DOWN))
        await until(store.stalled.is_set)
        beat = store.lease().beat
        await until(lambda: store.lease().beat > beat + 8 and leader.leading)
        store.go.set()
        await write

    with_leader(store, scenario)


def test_a_write_that_returns_after_a_takeover_leaves_no_copy(database):
    store = Stalling(database, after_commit=True)

    async def scenario(leader):
        write = asyncio.create_task(leader.write(DOWN))
        await until(store.stalled.is_set)
        await until(lambda: lead(database, "b")[1])
        await until(lambda: leader.epoch is None)
        store.go.set()
        await write
        assert (leader.incidents, leader.leading) == ({}, False)

    with_leader(store, scenario)


def test_a_new_journal_and_its_side_file_are_private(tmp_path):
    database = at(tmp_path, tmp_path / "state")
    database.sync()
    with database.engine.begin() as db:
        db.exec_driver_sql("UPDATE lease SET beat = 5")
        modes = {f.name: mode(f) for f in database.file.parent.iterdir()}
    assert modes == {"journal.sqlite": 0o600, "journal.sqlite-journal": 0o600}


@pytest.mark.parametrize(("old", "new"), [(0o644, 0o600), (0o664, 0o660)])
def test_a_readable_journal_is_private_once_opened(
    database, tmp_path, old, new
):
    side = tmp_path / "journal.sqlite-journal"
    side.touch()
    for file in (database.file, side):
        file.chmod(old)
    OperatorJournal(at(tmp_path, tmp_path), "ann").flags()
    assert (mode(database.file), mode(side)) == (new, new)


def test_a_link_to_another_file_does_not_change_that_file(tmp_path):
    other = tmp_path / "other"
    other.write_text("precious" * 100)
    other.chmod(0o644)
    (tmp_path / "journal.sqlite").symlink_to(other)
    with pytest.raises(JournalError):
        at(tmp_path, tmp_path).sync()
    assert mode(other) == 0o644


@pytest.mark.parametrize(
    "url",
    [
        "mysql+pymysql://u:a@127.0.0.1/hunter2@{server}/x",
        "mysql+pymysql://u:a@127.0.0.1?hunter2@{server}/x",
        "mariadb+pymysql://u:hunter2@{server}/x",
        "mysql+pymysql://u:hunter2\u20ac@{server}/x",
        "mysql+pymysql://u:hunter2@{server}/x?unknown=1",
        "mysql+pymysql://u:hunter2@{server}/x?read_timeout=soon",
        "sqlite://u@{server}/x?password=hunter2",
    ],
)
def test_a_bad_url_is_an_error_without_its_password(tmp_path, caplog, url):
    caplog.set_level(logging.DEBUG)
    text = url.format(server=f"127.0.0.1:{free_port()}")
    conf = load_config(tmp_path, {"database": {"connection": text}})

    def use():
        database = Database(conf)
        assert text.count("@") == 1, "a part of the password became the host"
        database.sync()

    with pytest.raises(Error) as caught:
        use()
    for secret in ("hunter2", "20ac", "\u20ac"):
        assert secret not in f"{caught.value} {caplog.text}"


@pytest.mark.parametrize("name", ["a?b", "a%41", "a#b@c d", "%2541?x=y"])
def test_state_path_is_taken_as_written(tmp_path, name):
    (tmp_path / "a").write_text("another program's")
    database = at(tmp_path, tmp_path / name)
    database.sync()
    assert execute(tmp_path / name / "journal.sqlite", "SELECT id FROM lease")
    assert set(os.listdir(tmp_path)) == {"a", name, "test.conf"}


@pytest.mark.parametrize(
    ("name", "old"), [("a?b", "a"), ("a%41", "aA/journal.sqlite")]
)
def test_a_journal_where_the_first_release_put_it_is_used_until_moved(
    database, tmp_path, caplog, name, old
):
    store, epoch = lead(database)
    store.append(epoch, {}, [DOWN])
    old, right = tmp_path / old, tmp_path / name / "journal.sqlite"
    for file in (old, right):
        file.parent.mkdir(exist_ok=True)
    database.file.rename(old)
    for place in (old, right):
        old.rename(place)
        opened = at(tmp_path, tmp_path / name)
        opened.sync()
        assert opened.file == place
        assert [
            i.host for i in OperatorJournal(opened, "ann").incidents()
        ] == ["c1"]
    [warning] = complaints(caplog)
    assert f"move it to {right}" in warning


def test_damage_to_one_table_ends_the_lead_until_it_is_mended(
    database, caplog
):
    async def scenario(leader):
        assert leader.works
        backup = database.file.read_bytes()
        copy = database.file.with_name("copy")
        copy.write_bytes(backup)
        damage_table(copy, "events")
        copy.rename(database.file)
        with pytest.raises(JournalError, match="is damaged"):
            await leader.write(DOWN)
        await until(lambda: not leader.leading)
        assert not leader.works
        copy.write_bytes(backup)
        copy.rename(database.file)
        await until(lambda: leader.leading)
        await leader.write(DOWN)
        assert leader.works

    with_leader(JournalStore(database, "a"), scenario)
    [error] = complaints(caplog)
    assert f"{database.file} is damaged" in error


def test_failing_writes_are_one_fault_although_the_lease_works(
    database, caplog
):
    async def scenario(leader):
        execute(database.file, "ALTER TABLE events RENAME TO gone")
        for _ in range(3):
            with pytest.raises(JournalError):
                await leader.write(DOWN)
            await leader.refresh()
            assert len(complaints(caplog)) == 1
            assert not leader.works
        execute(database.file, "ALTER TABLE gone RENAME TO events")
        await leader.write(DOWN)
        assert leader.works

    with_leader(JournalStore(database, "a"), scenario)


def test_a_journal_that_is_removed_is_not_replaced_by_an_empty_file(database):
    store, epoch = lead(database)
    database.file.unlink()
    with pytest.raises(JournalError, match="does not exist"):
        store.renew(epoch)
    assert not database.file.exists()


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda file: file.write_text("x" * 5000), "incident list"),
        (lambda file: damage_table(file, "incidents"), "incident show c1"),
        (lambda file: damage_table(file, "events"), "db sync"),
    ],
)
def test_the_command_line_reports_damage_in_one_line(
    database, tmp_path, harm, words
):
    store, epoch = lead(database)
    store.append(epoch, {}, [DOWN])
    harm(database.file)
    done = cli(tmp_path / "test.conf", *words.split(), status=1)
    [line] = done.stderr.splitlines()
    assert f"{database.file} is damaged" in line


def test_a_stored_value_that_makes_no_sense_is_a_journal_error(database):
    store, epoch = lead(database)
    store.append(epoch, {}, [DOWN])
    execute(database.file, "UPDATE incidents SET state = 'wxtching'")
    with pytest.raises(JournalError, match="wxtching"):
        store.load()
