"""A host with 20 servers dies on the real cloud, with Nova's own timers."""

import contextlib
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.conf import nova as nova_conf
from cloudmanager_avail.tests.bench.site import (
    HOSTS,
    Site,
    fast_profile,
    first_evacuate_call,
    logged,
    start_cloud,
)
from cloudmanager_avail.tests.helpers import (
    load_config,
    wait_until,
)
from tools.minicloud.masakari import Masakari

SERVERS, VICTIM = 20, HOSTS[0]
_ARRIVED = """SELECT COUNT(*) FROM nova.instances WHERE deleted = 0
AND host != %s AND vm_state = 'active' AND task_state IS NULL"""


def all_arrived(rig):
    """Watch Nova's database, since polling its API would slow it down."""
    with contextlib.closing(rig.connect()) as database:

        def arrived():
            with database.cursor() as cursor:
                cursor.execute(_ARRIVED, [VICTIM])
                return cursor.fetchone()[0] == SERVERS

        wait_until(arrived, 300)
    return time.time()


def ours(rig, dice, *profile):
    """Return the time from the death to down, the first call and the end.

    The fourth figure is the time to move, from the confirmed power-off.
    """
    rig.layers += profile
    controller = rig.start_all()
    # It must have seen a report. A death can come anywhere between two.
    time.sleep(12 + dice.uniform(0, 10))
    killed = time.time()
    rig.kill_host(VICTIM)
    ended, log = all_arrived(rig), controller.log
    controller.wait_for_log(f"recovery ended: {SERVERS} moved")
    return (
        rig.nova_says_down(VICTIM) - killed,
        first_evacuate_call(killed) - killed,
        ended - killed,
        ended - logged(log, "power-off confirmed"),
    )


def _already_down(rig):
    rig.kill_compute(VICTIM)
    rig.set_service(VICTIM, forced_down=True)


def bare(rig):
    # Twenty calls at once wait for each other.
    conf = load_config(rig.directory, *rig.layers, {"nova": {"timeout": 120}})
    nova = Nova(nova_conf.read(conf))
    ids = [server.id for server in nova.servers(VICTIM)]
    _already_down(rig)
    began = time.time()
    with ThreadPoolExecutor(SERVERS) as pool:
        list(pool.map(nova.evacuate, ids))
    return all_arrived(rig) - began


def masakari(rig):
    rig.stack.callback((peer := Masakari(rig.cloud)).stop)
    peer.start()
    _already_down(rig)
    began = time.time()
    notification = peer.notify(VICTIM)
    ended = all_arrived(rig)
    peer.wait_ended(notification)
    return ended - began


def _trial(directory, work, *arguments):
    """Return the work's result, and the most servers on one destination."""
    directory.mkdir()
    with contextlib.ExitStack() as stack:
        rig = Site(directory, stack)
        rig.boot(VICTIM, SERVERS)
        result = work(rig, *arguments)
        most = max(Counter(rig.placement().values()).values())
    rig.reset()
    return result, most


def recoveries(directory, stack, runs):
    start_cloud(stack)
    for run in range(runs):
        dice = random.Random(run)
        usual, most = _trial(directory / f"usual{run}", ours, dice)
        yield "death to Nova's down, s", usual[0]
        yield "defaults: death to first evacuate call, s", usual[1]
        yield "defaults: that, less Nova's time, s", usual[1] - usual[0]
        yield "defaults: death to last server ACTIVE, s", usual[2]
        yield "most servers on one of two destinations", most
        fast, _ = _trial(directory / f"fast{run}", ours, dice, fast_profile())
        yield "fast: death to first evacuate call, s", fast[1]
        yield "fast: that beside Nova's time", fast[1] / fast[0]
        yield "fast: death to last server ACTIVE, s", fast[2]
        yield "power-off to last server ACTIVE, s", usual[3]
        for peer in (bare, masakari):
            name = peer.__name__
            seconds, most = _trial(directory / f"{name}{run}", peer)
            yield f"that beside {name}", usual[3] / seconds
            yield f"{name}: most servers on one destination", most
