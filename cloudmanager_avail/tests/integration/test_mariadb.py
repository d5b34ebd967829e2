import contextlib

import pytest
import sqlalchemy as sa

from cloudmanager_avail.db import schema
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.tests.helpers import load_config
from cloudmanager_avail.tests.journal_suite import JournalSuite, lead


@pytest.fixture
def database(rig):
    made = Database(
        load_config(rig.directory, *rig.layers, rig.new_database())
    )
    made.sync()
    yield made
    made.engine.dispose()


class TestOnMariadb(JournalSuite):
    def test_a_leader_frozen_in_a_transaction_locks_nobody_out(self, database):
        lead(database)
        frozen = database.engine.connect()
        frozen.execute(
            schema.lease.update().values(beat=schema.lease.c.beat + 1)
        )
        assert lead(database, "b")[1] == 2
        with (
            contextlib.closing(frozen),
            pytest.raises(Exception, match=r"Lost|gone away"),
        ):
            frozen.execute(sa.text("SELECT 1"))
