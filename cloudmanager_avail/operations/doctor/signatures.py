"""Findings about signed records."""

from collections.abc import Iterator

from cloudmanager_avail.operations.doctor.facts import Facts
from cloudmanager_avail.operations.doctor.finding import (
    Finding,
    error,
    warning,
)
from cloudmanager_avail.operations.doctor.sampling import StorageSample
from cloudmanager_avail.storage.base import Problem
from cloudmanager_avail.storage.signed import Verifying

_GIVE_KEY = "Give its agent the file from `key derive` as [signing] key_file."
_REMEDIES = {
    Problem.UNSIGNED: _GIVE_KEY,
    Problem.UNKNOWN_KEY: "Compare `key list` on all controllers. " + _GIVE_KEY,
    Problem.FORGED: "Find out who else writes to this storage.",
    Problem.REPLAYED: "Give the storage the same NAME on all machines, and "
    "find out who else writes to it.",
    Problem.OUT_OF_DATE: "Set its clock and this machine's. If they agree, "
    "find out who else writes to this storage.",
}


def of_settings(facts: Facts) -> Iterator[Finding]:
    driver = facts.storages[0].driver if facts.storages else None
    if not isinstance(driver, Verifying):
        return
    if exposure := driver.key_file.exposure():
        yield warning("key_exposed", exposure, "Rotate the key as well.")
    required = driver.settings.required_hosts
    if required and not facts.policy.check.hold_unheard:
        yield warning(
            "signing_unheld",
            "a live host with a wrong key or clock is powered off if Nova "
            "shows it down",
            "Set [extra_availability_check] hold_unheard = True.",
        )
    if facts.services and (patterns := required.unmatched(facts.services)):
        yield warning(
            "unmatched_hosts",
            "[signing] required_hosts: no host of Nova's matches "
            + ", ".join(patterns[:10]),
            "Write host names whole, as `openstack compute service list` "
            "shows them.",
        )


def refusal(found: StorageSample, host: str) -> Finding | None:
    """Return why the host is not heard, if its signature is the cause."""
    sample = found.hosts.get(host)
    if not sample or sample.history.problem not in _REMEDIES:
        return None
    return error(
        "record_refused",
        f"it is not heard on {found.storage.name}: {sample.detail}",
        f"{_REMEDIES[sample.history.problem]} Until then, keep it out of "
        "[signing] required_hosts.",
        host,
    )


def of_writer(found: StorageSample, host: str) -> Iterator[Finding]:
    """Of a host that is heard on this storage."""
    driver = found.driver
    if not isinstance(driver, Verifying):
        return
    standing, newest = driver.standing(host), driver.key_file.keys[0].id
    required = host in driver.settings.required_hosts
    if standing.problem:
        text = "some of its records are refused"
        if not required:
            text = "it would not be heard if it were in required_hosts"
        yield warning(
            "bad_signature",
            f"on {found.storage.name} {text}: {standing.detail}",
            _REMEDIES[Problem.FORGED if required else standing.problem],
            host,
        )
        return
    if not required:
        yield warning(
            "signature_optional",
            "its signature is valid, but a forged record would count too",
            "Add it to [signing] required_hosts.",
            host,
        )
    if standing.key != newest:
        yield warning(
            "old_key",
            f"it does not sign with the newest key, {newest}",
            "Give it a new file from `key derive` before `key retire`.",
            host,
        )
