import pytest

from cloudmanager_avail.db.database import Database
from cloudmanager_avail.tests.helpers import load_config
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
