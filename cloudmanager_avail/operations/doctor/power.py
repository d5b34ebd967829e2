"""Findings about power devices."""

from collections.abc import Iterator

from cloudmanager_avail.operations.doctor.facts import Facts
from cloudmanager_avail.operations.doctor.finding import (
    Finding,
    error,
    warning,
)


def of_host(facts: Facts, host: str) -> Iterator[Finding]:
    states, up = facts.power[host], facts.services[host].up
    if not states:
        remedy = "Add it to a [power:NAME] section."
        yield error("no_power", "it has no power device", remedy, host)
    usable = any(state in ("on", "off") for state in states.values())
    for name, state in states.items():
        remedy = f"Correct [power:{name}]."
        if other := facts.shared_outlets.get((name, host)):
            text = f"power device {name} has the same address for {other}"
            yield error("power_shared", text, remedy, host)
        elif state == "off" and up:
            text = (
                f"power device {name} says off while Nova hears the host: it "
                "is another machine's"
            )
            yield error("power_wrong", text, remedy, host)
        elif state != "on" and name in facts.flags.distrusted(host):
            text = f"power device {name} has read off while the host was up"
            yield error("power_wrong", text, remedy, host)
        elif state not in ("on", "off", None):
            text = f"power device {name} fails: {state}"
            yield (warning if usable else error)(
                "power_fails", text, remedy, host
            )
