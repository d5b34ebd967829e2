"""Questions that tests ask of a simulated world."""


def incident(world, host="c1"):
    return world.desk.story(host)[0]


def standing(world, host="c1"):
    found = incident(world, host)
    return found.state, found.cause


def moves(world, host="c1"):
    return {move.name: move for move in world.desk.story(host)[2]}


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
