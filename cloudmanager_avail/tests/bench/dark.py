"""Hosts lose their power while their BMCs live, with every default timer."""

import random
import time

from cloudmanager_avail.simulator.play import staged
from cloudmanager_avail.simulator.scenario import Host, Scenario
from cloudmanager_avail.tests.bench import site
from cloudmanager_avail.tests.helpers import CHECK, wait_until
from cloudmanager_avail.tests.integration.rig import Rig

_VICTIMS, _SPARES = 10, 3


def power_losses(directory, stack, _runs):
    """Ten hosts of the real cloud, one after the other."""
    site.minicloud(
        f"up --computes {_VICTIMS + _SPARES} "
        f"--report-interval {site.REPORT_INTERVAL} "
        f"--service-down-time {site.DOWN_TIME}"
    )
    stack.callback(site.minicloud, "down")
    rig, dice = Rig(directory, stack), random.Random(0)
    for section in ("node_tracker", "agent", "journal"):
        del rig.layers[0][section]
    # Each one counts as lost for an hour.
    rig.layers[0][CHECK] = {"enabled": True, "max_down_hosts": _VICTIMS}
    victims = rig.cloud.hosts[:_VICTIMS]
    for host in victims:
        rig.boot(host, 1)
    controller = rig.start_all()
    time.sleep(2 * site.REPORT_INTERVAL)
    for nth, host in enumerate(victims, 1):
        time.sleep(dice.uniform(0, site.REPORT_INTERVAL))
        died = time.time()
        rig.agents[host].kill()
        rig.kill_compute(host)
        rig.outlet(host).write_text("off")
        controller.wait_for_log("recovery ended", 120, nth)
        ours = site.first_evacuate_call(died) - died
        novas = site.Site.nova_says_down(rig, host) - died
        yield "death to first evacuate call, s", ours
        yield "death to Nova's down, s", novas
        yield "the first beside the second", ours / novas
    wait_until(
        lambda: not set(victims) & {h for h, _ in rig.placement().values()}
    )
    yield "taken as already off", controller.log.count("it has lost its power")


def device_load(_directory, _stack, _runs, hosts=1000):
    """All but three fall silent at once. Reads are counted in virtual time."""
    names = [f"c{number}" for number in range(hosts + _SPARES)]
    cloud = Scenario({name: Host(["active"]) for name in names}, [], step=0.5)
    with staged(cloud) as world:
        # Until the first patrol has read every device.
        world.run(hosts / 3)
        reads = []
        world.referee.device_read = lambda *_: reads.append(world.loop.time())
        for name in names[:hosts]:
            world.datacenter.switch(name, False)
        world.run(45)
        yield "reads in the 45 s before Nova says down", len(reads)
        world.run(75)
        reads.clear()
        world.run(120)
        yield "reads a second once all are held", len(reads) / 120
        yield "power commands", len(world.power_calls)
