"""A host with its own kernel, systemd and QEMU's watchdog device."""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from cloudmanager_avail.tests.labs.watchdog_rig import AGENT, PATIENCE, Rig

pytestmark = pytest.mark.slow
# The defaults.
LEASE, TIMEOUT, GATE = 60, 30, 90
SHORT = {
    "agent": {
        "interval": 1,
        "lease": 20,
        "watchdog_timeout": 10,
    },
    "nova": {"timeout": 5},
}


@pytest.fixture
def make_rig(stack):
    # Not pytest's folder, which the agent's user could not enter.
    directory = Path(tempfile.mkdtemp(prefix="watchdog-"))
    directory.chmod(0o755)
    stack.callback(shutil.rmtree, directory)
    return lambda *layers: Rig(directory, stack, *layers)


def test_it_resets_before_the_proof_is_reached(make_rig, record_property):
    """In every second run, a kill of the agent feeds the device once more."""
    rig, margins = make_rig(SHORT), []
    for run in range(10):
        rig.wait_armed()
        with contextlib.ExitStack() as stack:
            controller, api = rig.controller(f"run-{run}", stack)
            time.sleep(2 + run / 10)
            rig.cut_ceph()
            rig.cut_folder()
            cut = time.monotonic()
            with api.lock:
                api.cloud.set_reporting("c1", False)
            if run % 2:
                time.sleep(15)
                rig.systemctl(f"kill --signal=KILL {AGENT}")
            controller.wait_for_log("reset by its watchdog", PATIENCE)
            proved = time.monotonic()
            assert len(rig.resets) == run + 1
            margins.append((rig.resets[-1] - cut, proved - rig.resets[-1]))
            controller.wait_for_log("recovery ended: 1 moved")
        rig.mend()
        rig.boot()
    told = ", ".join(f"{reset:.1f} + {left:.1f}" for reset, left in margins)
    record_property("seconds from the cut to the reset + to the proof", told)


def test_only_the_loss_of_all_storages_resets_it(make_rig, record_property):
    rig = make_rig()
    rig.wait_armed()
    assert rig.record().watchdog.timeout == TIMEOUT
    for cut in (rig.cut_folder, rig.cut_ceph):
        cut()
        time.sleep(LEASE + 15)
        rig.mend()
        assert not rig.resets
    rig.systemctl(f"restart {AGENT}")
    rig.wait_armed()
    # An upgrade that takes its time.
    rig.systemctl(f"stop {AGENT}")
    assert rig.record().watchdog is None
    time.sleep(TIMEOUT + 10)
    rig.systemctl(f"start {AGENT}")
    rig.wait_armed()
    rig.systemctl(f"kill --signal=KILL {AGENT}")
    rig.wait(lambda: "that the last run left armed" in rig.log)
    rig.wait_armed()
    assert not rig.resets

    boot = rig.record().boot
    rig.cut_ceph()
    rig.cut_folder()
    rig.wait(lambda: rig.resets)
    rig.boot()
    time.sleep(GATE + TIMEOUT + 15)
    assert (len(rig.resets), rig.nova_has_started) == (1, False)
    rig.mend()
    mended = time.monotonic()
    rig.wait(lambda: rig.nova_has_started)
    held = time.monotonic() - mended
    assert held >= GATE
    rig.wait_armed()
    assert (len(rig.resets), rig.record().boot != boot) == (1, True)
    assert "Traceback" not in rig.log
    record_property("seconds for which the gate held", round(held))
