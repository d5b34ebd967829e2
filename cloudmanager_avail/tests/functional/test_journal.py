import pytest

from cloudmanager_avail.db.database import Database
from cloudmanager_avail.errors import JournalError
from cloudmanager_avail.tests.helpers import load_config
from cloudmanager_avail.tests.journal_suite import JournalSuite


@pytest.fixture
def database(tmp_path):
    made = Database(
        load_config(tmp_path, {"DEFAULT": {"state_path": tmp_path}})
    )
    made.sync()
    return made


class TestOnSqlite(JournalSuite):
    def test_a_file_that_is_no_database_is_reported_and_kept(self, database):
        database.file.write_text("precious" * 100)
        with pytest.raises(JournalError, match="not a database"):
            database.sync()
        assert database.file.read_text() == "precious" * 100
