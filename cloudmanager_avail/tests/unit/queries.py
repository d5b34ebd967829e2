"""Questions that tests ask of a simulated world."""

from types import SimpleNamespace

import pytest

from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.service import ListOutages
from cloudmanager_avail.operations.outages import list_outages


def incident(world, host="c1"):
    return world.operator.history(host)[0]


def standing(world, host="c1"):
    found = incident(world, host)
    return found.state, found.cause


def moves(world, host="c1"):
    return {move.name: move for move in world.operator.history(host)[2]}


def outages(world, **filters):
    """Return the oldest first."""
    site = SimpleNamespace(database=world.database, journal=world.operator)
    return list_outages(site, ListOutages(**filters))["outages"][::-1]


def approve_regardless(world):
    """As if the approval had come just before observe mode."""
    with pytest.raises(Error, match="approve cannot help"):
        world.operator.approve(["c1"])
    world.sqlite.execute("UPDATE incidents SET approved_by = 'ann'")
    world.operator.note_restoring("c1")


def untouched(world):
    return not world.power_calls and not world.cloud.changes


def powered_off(world):
    return [host for _, host, on in world.power_calls if not on]


def evacuated(world):
    """Return the name of the server of each evacuate call, in order."""
    servers = world.cloud.instances
    return [servers[e.server_id].name for e in world.cloud.evacuations]


def said(world, text):
    return [at for at, line in world.timeline if text in line]


def run_until(world, condition, limit=600):
    for _ in range(limit * 10):
        if condition():
            return
        world.run(0.1)
    raise AssertionError("it did not happen")


def add(world, name, host="c1", **facts):
    facts.setdefault("boots_from_volume", True)
    return world.cloud.add_server(host, name, **facts)


def where(world, server_id):
    server = world.cloud.instances[server_id]
    return server.host, server.vm_state


def once(world, moment, call, work):
    """Do `work` just `before` or `after` the next such call to Nova."""
    pending = [work]

    def on_call(cue):
        if cue == (moment, call) and pending:
            pending.pop()()

    world.on_call = on_call
