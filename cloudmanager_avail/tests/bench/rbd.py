"""The rbd witness on a real Ceph: what asking costs the OSD and a guest."""

import time

from cloudmanager_avail.tests.labs.rbd_rig import (
    Rig,
    cluster_in,
    disk,
    new_guest,
)

VMS, WINDOW = 50, 20


def requests_served(cluster):
    return cluster.ceph("tell", "osd.0", "perf", "dump", "osd")["osd"]["op"]


def _crowd(rig):
    witness, (guests, qemus) = rig.witness(), rig.crowd(VMS)

    def ask(title, field):
        began = time.monotonic()
        answer = witness.ask("c1", guests)
        seconds = time.monotonic() - began
        assert len(getattr(answer, field)) == VMS
        return f"{VMS} {title}, s", seconds

    yield ask("running VMs, first time", "running")
    yield ask("running VMs", "running")
    # Many asks, to drown the pings that keep the watches alive.
    before = requests_served(rig.cluster)
    for _ in range(40):
        ask("running VMs", "running")
    requests = (requests_served(rig.cluster) - before) / 40 / VMS
    yield "requests for a running VM, its answer included", requests
    qemus.kill()
    before = requests_served(rig.cluster)
    yield ask("dead VMs", "silent")
    yield (
        "requests for a dead VM",
        (requests_served(rig.cluster) - before) / VMS,
    )


def _write_rate(rig, asks):
    witness, vm = rig.witness(), new_guest()
    with rig.boot(disk(vm), ticks=0) as qemu:
        before, began = qemu.writes, time.monotonic()
        for _ in range(asks):
            assert witness.ask("c1", [vm]).running
            time.sleep(WINDOW / asks)
        time.sleep(0 if asks else WINDOW)
        return (qemu.writes - before) / (time.monotonic() - began)


def asks(directory, stack, runs):
    cluster = stack.enter_context(cluster_in(directory / "ceph", 26420))
    rig = Rig(cluster, directory, stack)
    for _ in range(runs):
        yield from _crowd(rig)
    for _ in range(runs):
        yield "writes a second, unasked", _write_rate(rig, 0)
        for every in (20, 2):
            rate = _write_rate(rig, WINDOW // every)
            yield f"writes a second, asked every {every} s", rate
