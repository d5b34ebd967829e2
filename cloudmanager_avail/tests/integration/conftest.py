"""These tests need root, the packages of bindep.txt, and a running minicloud.

Whatever is missing is a failure, not a skip.
"""

import contextlib

import pytest

from cloudmanager_avail.tests.integration.rig import Rig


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
