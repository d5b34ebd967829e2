"""What a dead notification bus costs a recovery."""

import contextlib
import time

from cloudmanager_avail.tests.bench.site import logged, minicloud
from cloudmanager_avail.tests.helpers import CHECK, wait_until
from cloudmanager_avail.tests.integration.bus import Bus
from cloudmanager_avail.tests.integration.rig import Rig


def _recovery(directory, fault):
    """Return the time from the order that frees a held host to its end."""
    directory.mkdir()
    with contextlib.ExitStack() as stack:
        rig = Rig(directory, stack)
        (bus := Bus(rig)).start()
        heard = bus.listen()
        rig.boot("compute-1", 4)
        rig.layers.append({CHECK: {"max_down_hosts": 0}})
        controller = rig.start_all()
        rig.kill_host("compute-1")
        wait_until(lambda: len(heard()) >= 2, 120)
        fault(bus)
        rig.cli("incident", "approve", "1")
        began = time.time()
        controller.wait_for_log("recovery ended: 4 moved", 120)
        took = logged(controller.log, "recovery ended") - began
    rig.reset()
    return took


def dead_bus(directory, stack, runs):
    minicloud("up")
    stack.callback(minicloud, "down")
    faults = {"stopped": Bus.stop, "frozen": Bus.freeze}
    for run in range(runs):
        usual = _recovery(directory / f"up{run}", lambda bus: None)
        yield "recovery with the bus up, s", usual
        for name, fault in faults.items():
            took = _recovery(directory / f"{name}{run}", fault)
            yield f"with it {name}, beside that", took / usual
