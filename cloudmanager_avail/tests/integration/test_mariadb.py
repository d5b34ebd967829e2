import contextlib
import itertools
import json
import re
import sqlite3

import pytest
import sqlalchemy as sa
from alembic import command, config

from cloudmanager_avail.db.database import Database
from cloudmanager_avail.errors import JournalError
from cloudmanager_avail.tests.helpers import (
    RELEASED,
    assert_contains,
    load_config,
)
from cloudmanager_avail.tests.journal_suite import ServerSuite

CHANGES = ("CREATE", "ALTER", "INSERT", "UPDATE")


@pytest.fixture
def empty(rig):
    rig.layers.append(rig.new_database())
    made = Database(load_config(rig.directory, *rig.layers))
    yield made
    made.engine.dispose()


@pytest.fixture
def database(empty):
    empty.sync()
    return empty


class TestOnMariadb(ServerSuite):
    pass


def fill_as_first_released(database):
    settings = config.Config()
    settings.set_main_option(
        "script_location", "cloudmanager_avail.db:migrations"
    )
    with contextlib.closing(sqlite3.connect(":memory:")) as released:
        released.executescript((RELEASED / "journal.sql").read_text())
        with database.engine.begin() as db:
            settings.attributes["connection"] = db
            command.upgrade(settings, "1")
            for table in ("incidents", "events", "moves", "marks"):
                rows = released.execute(f"SELECT * FROM {table}").fetchall()
                places = ", ".join(["%s"] * len(rows[0]))
                db.exec_driver_sql(
                    f"INSERT INTO {table} VALUES ({places})", rows
                )


def dump(database):
    def lines(definition):
        """The indexes are made in any order."""
        return sorted(re.split(",?\n", definition))

    with database.engine.connect() as db:
        ask = db.exec_driver_sql
        return {
            name: (
                lines(ask(f"SHOW CREATE TABLE {name}").one()[1]),
                ask(f"SELECT * FROM {name}").all(),
            )
            for name in ask("SHOW TABLES").scalars().all()
        }


def sync_is_cut_off(database, after):
    """End its session after so many changes, unless it makes fewer."""
    changes = itertools.count(1)

    def count(db, _cursor, statement, *_rest):
        is_change = statement.split()[0] in CHANGES
        if is_change and next(changes) == after:
            db.connection.driver_connection.close()
            raise SystemExit

    sa.event.listen(database.engine, "after_cursor_execute", count)
    try:
        database.sync()
    except SystemExit:
        return True
    finally:
        sa.event.remove(database.engine, "after_cursor_execute", count)
    return False


def test_the_first_releases_rows_survive_the_upgrade(rig, empty):
    fill_as_first_released(empty)
    rig.cli("db", "sync")
    for old in json.loads((RELEASED / "incidents.json").read_text()):
        assert_contains(rig.json("incident", "show", old["id"]), old)


@pytest.mark.parametrize("has_rows", [False, True])
def test_a_sync_that_dies_at_any_statement_can_be_run_again(empty, has_rows):
    def reset():
        with empty.engine.begin() as db:
            name = empty.engine.url.database
            for verb in ("DROP DATABASE", "CREATE DATABASE", "USE"):
                db.exec_driver_sql(f"{verb} {name}")
        if has_rows:
            fill_as_first_released(empty)

    reset()
    empty.sync()
    wanted = dump(empty)
    for after in itertools.count(1):
        reset()
        if not sync_is_cut_off(empty, after):
            break
        # What follows the first version is tried on the journal with rows.
        is_past_the_first = empty.version() and not has_rows
        empty.sync()
        assert dump(empty) == wanted, after
        if is_past_the_first:
            break
    assert after > (25 if has_rows else 10)


def test_a_sync_that_times_out_behind_a_backup_can_be_run_again(rig, empty):
    fill_as_first_released(empty)
    name = empty.engine.url.database
    with contextlib.closing(rig.connect()) as backup:
        ask = backup.cursor()
        ask.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        ask.execute(f"SELECT * FROM {name}.moves")
        with pytest.raises(JournalError, match=r"time"):
            empty.sync()
        # One that was left waiting would hold up every use of its table.
        assert not ask.execute(
            "SELECT 1 FROM information_schema.processlist "
            "WHERE db = %s AND info LIKE 'ALTER%%'",
            [name],
        )
    rig.cli("db", "sync")
    assert rig.json("incident", "show", "1")["id"] == 1


def test_another_programs_table_is_not_taken_for_the_journals(empty):
    with empty.engine.begin() as db:
        db.exec_driver_sql("CREATE TABLE notifications (id INT, payload TEXT)")
    before = dump(empty)
    with pytest.raises(JournalError, match="another program's table notif"):
        empty.sync()
    assert dump(empty) == before
