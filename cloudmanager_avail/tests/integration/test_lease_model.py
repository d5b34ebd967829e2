"""The search of the unit tests, with two storages."""

import pytest

from cloudmanager_avail.tests.unit.test_lease_model import assert_safe


@pytest.mark.slow
def test_no_vm_runs_twice(record_property):
    assert_safe(2, record_property)
