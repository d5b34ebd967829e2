"""The first server is chosen while the power goes off."""

import dataclasses

from cloudmanager_avail.decision.eligibility import PRIORITY
from cloudmanager_avail.tests.unit.queries import (
    add,
    evacuated,
    moves,
    once,
    standing,
)


def test_the_first_server_does_not_wait_for_the_last_listing(make_world):
    world, calls = make_world(), []
    world.on_call = lambda cue: calls.append(cue[1])
    world.datacenter.crash("c1")
    world.run(120)
    after = calls[calls.index("force_down") :]
    assert after.index("server") < after.index("evacuate")
    assert after.index("evacuate") < after.index("servers")
    assert evacuated(world) == ["vm-1", "vm-2", "vm-3"]


def test_what_changes_after_the_choice_is_heeded(make_world):
    world = make_world(servers=(1, 0, 0))
    chosen = add(world, "chosen", metadata={PRIORITY: "10"})

    def change():
        servers = world.cloud.instances
        servers[chosen] = dataclasses.replace(
            servers[chosen], metadata={PRIORITY: "0"}
        )
        add(world, "late", vm_state="stopped")

    once(world, "after", "disable", change)
    world.datacenter.crash("c1")
    world.run(120)
    assert evacuated(world) == ["late", "vm-1"]
    assert moves(world)["chosen"].cause == "never"
    assert standing(world) == ("recovered", "skipped")
