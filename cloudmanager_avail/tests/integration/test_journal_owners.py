"""Root and the controller's user share one SQLite journal."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.errors import JournalError
from cloudmanager_avail.tests.helpers import load_config
from cloudmanager_avail.tests.journal_suite import lead

ROOT, SERVICE, STRANGER = 0, 64001, 64002


@contextlib.contextmanager
def user(number):
    os.setresgid(number, number, ROOT)
    os.setresuid(number, number, ROOT)
    try:
        yield
    finally:
        os.setresuid(ROOT, ROOT, ROOT)
        os.setresgid(ROOT, ROOT, ROOT)


@pytest.mark.parametrize("order", [(ROOT, SERVICE), (SERVICE, ROOT)])
@pytest.mark.parametrize(
    ("owner", "mode", "below"),
    [(SERVICE, 0o755, ""), (SERVICE, 0o755, "a/b"), (ROOT, 0o775, "")],
)
def test_neither_locks_the_other_out(
    tmp_path, stack, order, owner, mode, below
):
    def made(state):
        layer = {"DEFAULT": {"state_path": state}}
        return Database(load_config(tmp_path, layer))

    # The other users may be unable to read the modules that this imports.
    made(tmp_path).sync()
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    os.chown(directory, owner, SERVICE)
    directory.chmod(mode)
    for epoch, number in enumerate(order * 2, 1):
        database = made(directory / below)
        with user(number):
            database.sync()
            assert lead(database)[1] == epoch
    with database.engine.begin() as db:
        db.exec_driver_sql("UPDATE lease SET beat = 5")
        with user(SERVICE):
            for side in (f"{database.file}-wal", f"{database.file}-shm"):
                assert os.access(side, os.R_OK | os.W_OK)
    database = made(directory / below)
    with user(STRANGER), pytest.raises(JournalError, match=r"private|denied"):
        OperatorJournal(database, "eve").flags()
