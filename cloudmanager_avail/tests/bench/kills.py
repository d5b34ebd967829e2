"""From a host's death to the first evacuate call, beside Nova's own time.

Two hosts of 20 servers die in turn under one controller. All but one of each
host's servers are marked never to move: they cost as much to list, and need
not be moved back.
"""

import contextlib
import os
import random
import subprocess
import time
from collections import defaultdict

from cloudmanager_avail.decision.eligibility import PRIORITY
from cloudmanager_avail.power import program
from cloudmanager_avail.tests.bench import site
from cloudmanager_avail.tests.helpers import wait_until
from tools.minicloud import compute

SERVERS, VICTIMS = 20, site.HOSTS[:2]
# The controller must have seen each host report, and each witness hear it.
_WARM_UP = site.REPORT_INTERVAL + 2
_OURS = "death to first evacuate call, s"
_NOVAS = "death to Nova's down, s"
_RATIO = "ours beside Nova's time"
_DIFFERENCE = "ours less Nova's time, s"


def _device_time(directory):
    """Time the three runs of the fence agent that a power-off takes."""
    outlet = directory / "spare-outlet"
    outlet.write_text("on")
    argv = [program.find("fence_dummy"), f"--status-file={outlet}", "-o"]
    began = time.monotonic()
    for action in ("status", "off", "status"):
        subprocess.run([*argv, action], capture_output=True)
    assert outlet.read_text() == "off"
    return time.monotonic() - began


def _measure(rig, host, killed, log):
    assert rig.powered_off() == [host]
    ours = site.first_evacuate_call(killed) - killed
    novas = rig.nova_says_down(host) - killed
    off = rig.outlet(host).stat().st_mtime - killed
    assert 0 < off < ours
    return {
        _OURS: ours,
        _NOVAS: novas,
        _RATIO: ours / novas,
        _DIFFERENCE: ours - novas,
        "death to the outlet's off, s": off,
        "death to the end of the last look, by our log, s": (
            site.logged(log, "power it off") - killed
        ),
        "the device's own time (fence_dummy), s": _device_time(rig.directory),
        "load average": os.getloadavg()[0],
    }


def _repair(rig, host):
    """Bring it back as an operator would; return its server that may move."""
    rig.power_on(host)
    compute.spawn_compute(host)
    rig.cli("host", "restore", host)
    [movable] = rig.boot(host, 1)
    rig.start_agent(host)
    return movable


def _delete(rig, server_id):
    rig.admin.nova("DELETE", f"/servers/{server_id}")
    wait_until(lambda: server_id not in rig.placement())


def _kills(rig, movable, dice, runs, overlap):
    """With `overlap`, a host is repaired while Nova waits for the next."""
    controller, dead = rig.start_all(), None
    time.sleep(_WARM_UP)
    for run in range(runs):
        host = VICTIMS[run % 2]
        # A death can come anywhere between two reports.
        time.sleep(dice.uniform(0, site.REPORT_INTERVAL))
        seen, killed = len(controller.log), time.time()
        rig.kill_host(host)
        if dead:
            movable[dead] = _repair(rig, dead)
        controller.wait_for_log("recovery ended: 1 moved", 180, run + 1)
        yield _measure(rig, host, killed, controller.log[seen:])
        _delete(rig, movable[host])
        if overlap:
            dead = host
        else:
            movable[host] = _repair(rig, host)


def both_profiles(directory, stack, runs):
    site.start_cloud(stack)
    movable = {}
    # The defaults come last, since they leave a host dead.
    for name, layers in (("fast", [site.fast_profile()]), ("defaults", [])):
        (directory / name).mkdir()
        figures = defaultdict(list)
        with contextlib.ExitStack() as daemons:
            rig = site.Site(directory / name, daemons)
            rig.layers += layers
            for host in VICTIMS:
                if host not in movable:
                    rig.boot(host, SERVERS - 1, metadata={PRIORITY: "0"})
                    [movable[host]] = rig.boot(host, 1)
            dice = random.Random(name)
            for found in _kills(rig, movable, dice, runs, overlap=not layers):
                for figure, value in found.items():
                    figures[figure].append(value)
                    yield f"{name}: {figure}", value
        for figure in (_OURS, _NOVAS, _RATIO, _DIFFERENCE):
            yield f"{name}: {figure}, least", min(figures[figure])
            yield f"{name}: {figure}, most", max(figures[figure])
