"""These tests need root, the packages of bindep.txt, and a running minicloud.

Whatever is missing is a failure, not a skip.
"""

import contextlib

import pytest

from cloudmanager_avail.tests.integration.rig import Rig

_APART = (
    "test_galera",
    "test_hung_mounts",
    "test_install",
    "test_ironic",
    "test_journal_owners",
    "test_kdump",
    "test_libvirt",
    "test_masakari_timeout",
    "test_monitoring",
    "test_power",
    "test_users",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Those on the cloud take turns, while the others run beside them."""
    for item in items:
        apart = item.path.stem in _APART and "rig" not in item.fixturenames
        item.add_marker(pytest.mark.xdist_group("apart" if apart else "cloud"))


@pytest.fixture
def rig(tmp_path):
    with contextlib.ExitStack() as stack:
        made = Rig(tmp_path, stack)
        yield made
    for log in sorted(tmp_path.glob("*.log")):
        print(f"--- {log.name}\n{log.read_text()[-8000:]}")
    made.reset()
    for log in tmp_path.glob("*.log"):
        assert made.cloud.password not in log.read_text()
        assert "Traceback" not in log.read_text()
