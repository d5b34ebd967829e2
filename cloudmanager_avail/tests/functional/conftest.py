import pytest

from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.helpers import CHECK, write_config


@pytest.fixture
def root(tmp_path):
    files.initialise(tmp_path / "nfs1", "nfs1")
    return tmp_path / "nfs1"


@pytest.fixture
def config(tmp_path, root):
    """Write a configuration with one storage and short timers."""
    usual = {
        "DEFAULT": {"host": "c1", "state_path": tmp_path / "state"},
        CHECK: {"enabled": True, "delay": 0.3, "attempts": 3},
        "agent": {"interval": 0.1},
        "storage:nfs1": {"compute_path": root, "controller_path": root},
    }
    return lambda *layers: write_config(tmp_path / "a.conf", usual, *layers)
