import contextlib
import json
import sqlite3

import pytest
from alembic import command, config

from cloudmanager_avail.db.database import Database
from cloudmanager_avail.tests.helpers import (
    RELEASED,
    assert_contains,
    load_config,
)
from cloudmanager_avail.tests.journal_suite import ServerSuite


@pytest.fixture
def database(rig):
    made = Database(
        load_config(rig.directory, *rig.layers, rig.new_database())
    )
    made.sync()
    yield made
    made.engine.dispose()


class TestOnMariadb(ServerSuite):
    pass


def test_the_first_releases_rows_survive_the_upgrade(rig):
    rig.layers.append(rig.new_database())
    database = Database(load_config(rig.directory, *rig.layers))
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
    database.engine.dispose()
    rig.cli("db", "sync")
    for old in json.loads((RELEASED / "incidents.json").read_text()):
        assert_contains(rig.json("incident", "show", old["id"]), old)
