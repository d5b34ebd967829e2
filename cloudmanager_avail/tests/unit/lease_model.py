"""Every order in which a host, its storages and a controller can act.

Time passes in ticks. Between two ticks anyone may act, or fail to: so a host
can be frozen, a write or a read late, and an agent slow, for any time. Only
the device, and the deadline of a request to Nova, never wait. The host's
clock, with its device, may lose one tick or gain one. Each limit is taken
at its worst: what is allowed for N ticks can still happen after the Nth.

The timers come from the product's formulas; the steps are written anew.
"""

from collections import deque
from typing import NamedTuple


class Timers(NamedTuple):
    #: For how long after a write began a feed may be decided.
    feeds_for: int
    #: From a feed to the reset, at the latest. It may come at any time before.
    timeout: int
    #: How long the controller must see the records stand still.
    stillness: int
    proof_keeps: int
    nova_timeout: int
    gate: int


class Write(NamedTuple):
    age: int
    armed: bool
    landed: bool


class Storage(NamedTuple):
    write: Write | None
    armed: bool
    #: Whether the record has changed since the controller read it.
    unread: bool
    #: The age of its last read, if that found an armed record.
    read_age: int | None


class State(NamedTuple):
    #: gated, unarmed, armed, disarming, or killed; restarted if it has not yet
    #: opened the device that a killed agent left running.
    agent: str
    #: Ticks until the reset, while the device runs.
    device: int | None
    feed_decided: bool
    #: Since the last successful write began, by the host's clock.
    written: int
    #: For how long a gated host has held its lease.
    heard: int
    drifted: bool
    storages: tuple[Storage, ...]
    #: Since the controller saw a change, or took over.
    still: int
    #: The age of an evacuate request that is on its way.
    request: int | None


def _with(state, number, **changes):
    storages = list(state.storages)
    storages[number] = storages[number]._replace(**changes)
    return state._replace(storages=tuple(storages))


def _reset(state, timers):
    """A write that was on its way can still land, but nobody hears of it."""
    return state._replace(
        agent="gated",
        device=None,
        feed_decided=False,
        written=timers.feeds_for,
        heard=0,
        storages=_orphaned(state, timers),
    )


def _orphaned(state, timers):
    return tuple(
        each._replace(write=each.write._replace(age=timers.feeds_for))
        if each.write
        else each
        for each in state.storages
    )


def _host_tick(state, timers):
    lapsed = timers.feeds_for
    written = min(state.written + 1, lapsed)
    heard = min(state.heard + 1, timers.gate)
    state = state._replace(
        written=written,
        heard=heard if state.agent == "gated" and written < lapsed else 0,
        device=state.device and state.device - 1,
        storages=tuple(
            s._replace(
                write=s.write._replace(age=min(s.write.age + 1, lapsed))
            )
            if s.write
            else s
            for s in state.storages
        ),
    )
    return _reset(state, timers) if state.device == 0 else state


def _time_passes(state, timers):
    if state.request == timers.nova_timeout:
        return
    keeps = timers.proof_keeps
    later = state._replace(
        still=min(state.still + 1, timers.stillness + keeps),
        request=None if state.request is None else state.request + 1,
        storages=tuple(
            s._replace(read_age=s.read_age + 1 if s.read_age < keeps else None)
            if s.read_age is not None
            else s
            for s in state.storages
        ),
    )
    yield "tick", (ticked := _host_tick(later, timers))
    if not state.drifted:
        yield "slow tick", later._replace(drifted=True)
        yield "fast tick", _host_tick(ticked, timers)._replace(drifted=True)


def _agent_acts(state, timers):
    agent, valid = state.agent, state.written < timers.feeds_for
    if agent == "gated" and valid and state.heard >= timers.gate:
        yield "gate opens", state._replace(agent="unarmed", heard=0)
    if agent in ("unarmed", "restarted") and valid:
        then = "armed" if agent == "unarmed" else "disarming"
        yield (
            "device opened",
            state._replace(agent=then, device=timers.timeout),
        )
    if agent in ("armed", "disarming"):
        if valid:
            yield "feed decided", state._replace(feed_decided=True)
        if state.feed_decided:
            fed = state._replace(feed_decided=False, device=timers.timeout)
            yield "feed", fed
        # Linux feeds the device when its holder dies.
        killed = state._replace(
            agent="killed",
            device=timers.timeout,
            feed_decided=False,
            written=timers.feeds_for,
            storages=_orphaned(state, timers),
        )
        yield "agent killed", killed
    if agent == "armed":
        yield "agent stops", state._replace(agent="disarming")
    if agent == "killed":
        yield "agent restarted", state._replace(agent="restarted")
    yield "power cycle", _reset(state, timers)


def _writes_go_on(state, number, timers):
    write = state.storages[number].write
    if write is None:
        if state.agent != "killed":
            new = Write(0, state.agent == "armed", False)
            yield f"write {number} begins", _with(state, number, write=new)
    elif not write.landed:
        yield f"write {number} is lost", _with(state, number, write=None)
        landed = write._replace(landed=True)
        yield (
            f"write {number} lands",
            _with(state, number, write=landed, armed=write.armed, unread=True),
        )
    else:
        done = _with(state, number, write=None)
        done = done._replace(written=min(state.written, write.age))
        yield f"write {number} returns", done
        if state.agent == "disarming" and not write.armed:
            released = {"device": None, "feed_decided": False}
            yield "device released", done._replace(agent="unarmed", **released)


def _controller_acts(state, timers):
    for number, each in enumerate(state.storages):
        age = 0 if each.armed else None
        read = _with(state, number, unread=False, read_age=age)
        yield f"read {number}", read._replace(still=0) if each.unread else read
    forgotten = tuple(
        s._replace(unread=True, read_age=None) for s in state.storages
    )
    yield "takeover", state._replace(still=0, storages=forgotten)
    ages = [each.read_age for each in state.storages]
    if None not in ages and state.still - max(ages) >= timers.stillness:
        yield "evacuate sent", state._replace(request=0)
    if state.request is not None:
        yield "request ends", state._replace(request=None)


def _steps(state, timers):
    yield from _time_passes(state, timers)
    yield from _agent_acts(state, timers)
    for number in range(len(state.storages)):
        yield from _writes_go_on(state, number, timers)
    yield from _controller_acts(state, timers)


def _canonical(state):
    """The storages are alike, so their order is no difference."""
    return state._replace(storages=tuple(sorted(state.storages, key=hash)))


def search(timers, storages):
    """Return the states seen, and the steps to two copies, if there are any.

    There are two if Nova can take a request while the host's VMs may run.
    """
    timers = timers._replace(
        feeds_for=timers.feeds_for + 1, timeout=timers.timeout + 1
    )
    empty = (Storage(None, False, False, None),) * storages
    start = State("unarmed", None, False, 0, 0, False, empty, 0, None)
    came_from, todo = {start: None}, deque([start])
    while todo:
        state = todo.popleft()
        if state.request is not None and state.agent != "gated":
            steps = []
            while came_from[state]:
                step, state = came_from[state]
                steps.append(step)
            return came_from, steps[::-1]
        for step, after in _steps(state, timers):
            if (after := _canonical(after)) not in came_from:
                came_from[after] = step, state
                todo.append(after)
    return came_from, None
