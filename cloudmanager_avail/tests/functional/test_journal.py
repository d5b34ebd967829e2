import asyncio
import contextlib
import logging
import os
import shutil
import sqlite3
import stat
import threading

import pytest

from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.errors import Error, JournalError
from cloudmanager_avail.model.incident import Entry
from cloudmanager_avail.tests.helpers import (
    RELEASED,
    cli,
    free_port,
    load_config,
)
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
    assert modes == {
        f"journal.sqlite{suffix}": 0o600 for suffix in ("", "-wal", "-shm")
    }


@pytest.mark.parametrize("released", [False, True])
def test_a_reader_that_never_ends_holds_up_no_write(tmp_path, stack, released):
    database = at(tmp_path, tmp_path)
    if released:
        with contextlib.closing(sqlite3.connect(database.file)) as db:
            db.executescript((RELEASED / "journal.sql").read_text())
    database.sync()
    reader = stack.enter_context(at(tmp_path, tmp_path).engine.begin())
    count = "SELECT count(*) FROM incidents"
    before = reader.exec_driver_sql(count).scalar()
    store, epoch = lead(database)
    store.append(epoch, {}, [Entry("new", "down", "")])
    assert reader.exec_driver_sql(count).scalar() == before
    assert execute(database.file, count) == [(before + 1,)]


def test_between_writes_the_file_alone_is_the_whole_journal(database):
    store, epoch = lead(database)
    store.append(epoch, {}, [DOWN])
    assert os.path.getsize(f"{database.file}-wal") == 0
    copy = shutil.copy(database.file, database.file.with_name("copy"))
    assert execute(copy, "SELECT host FROM incidents") == [("c1",)]


def test_readers_that_always_overlap_do_not_make_the_log_grow(database):
    store, epoch = lead(database)

    def begin_reading():
        reader = database.engine.connect()
        reader.exec_driver_sql("SELECT * FROM lease").all()
        return reader

    reader, sizes = begin_reading(), []
    for _ in range(20):
        store.renew(epoch)
        sizes.append(os.path.getsize(f"{database.file}-wal"))
        for _ in range(2):
            last, reader = reader, begin_reading()
            last.close()
    reader.close()
    assert sizes[-1] == sizes[2] > 0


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


def misplaced(old):
    """Return a connection to a journal whose last event is in its log."""
    db = sqlite3.connect(old, isolation_level=None)
    db.executescript((RELEASED / "journal.sql").read_text())
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("UPDATE incidents SET host = 'last' WHERE id = 1")
    return db


@pytest.mark.parametrize(
    ("name", "old"), [("a?b", "a"), ("a%41", "aA/journal.sqlite")]
)
def test_sync_moves_a_journal_from_where_the_first_release_put_it(
    tmp_path, name, old
):
    with contextlib.closing(misplaced(first := tmp_path / "first")):
        # As a controller that was killed leaves it.
        (old := tmp_path / old).parent.mkdir(exist_ok=True)
        for suffix in ("", "-wal"):
            shutil.copy(f"{first}{suffix}", f"{old}{suffix}")
    database = at(tmp_path, tmp_path / name)
    journal = OperatorJournal(database, "ann")
    with pytest.raises(JournalError, match=r"is still at .* db sync"):
        journal.flags()
    assert not database.file.exists()
    for _ in range(2):
        database.sync()
        query = "SELECT host FROM incidents WHERE id = 1"
        assert execute(database.file, query) == [("last",)]
    assert database.file == tmp_path / name / "journal.sqlite"
    assert mode(database.file) == 0o600
    assert not any(os.path.exists(f"{old}{s}") for s in ("", "-wal"))


@pytest.mark.parametrize("in_use", [True, False])
def test_a_file_in_use_or_of_another_program_is_not_moved(
    tmp_path, stack, in_use
):
    if in_use:
        stack.callback(misplaced(tmp_path / "a").close)
    else:
        execute(tmp_path / "a", "CREATE TABLE theirs (id)")
    database = at(tmp_path, tmp_path / "a?b")
    with pytest.raises(JournalError, match="cannot be moved"):
        database.sync()
    assert (tmp_path / "a").exists()
    assert not database.file.exists()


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
