"""The verdict that is drawn from what each witness saw."""

import itertools
import math

import pytest

from cloudmanager_avail.check import base
from cloudmanager_avail.check.base import PENDING, Kind, Saw, Verdict
from cloudmanager_avail.check.combine import combine

#: What the record alone gives, and what that is as a testimony.
RECORD = {
    "running": (Verdict(Kind.ALIVE, "running"), Saw.RUNNING),
    "below_rate": (Verdict(Kind.LOST, "below_rate"), Saw.BELOW_RATE),
    "no_libvirt": (
        Verdict(Kind.UNKNOWN, "hypervisor_silent"),
        Saw.HOST_ANSWERS,
    ),
    "stale": (Verdict(Kind.LOST, "stale", testified=True), Saw.SILENT),
    "unreadable": (Verdict(Kind.LOST, "unreadable"), Saw.BLIND),
    "no_storage": (Verdict(Kind.LOST, "no_storage"), Saw.NOTHING_TO_ASK),
    "hangs": (PENDING, Saw.BLIND),
    "listening": (PENDING, Saw.LISTENING),
}


def verdict(record, rbd, tcp):
    """A `+` after a word says that it heard the host later than the rest."""
    by_record, seen = PENDING, []
    for name, word in (("record", record), ("rbd", rbd), ("tcp", tcp)):
        if word:
            heard, saw = 100 if word.endswith("+") else 0, word.rstrip("+")
            if name == "record":
                by_record, saw = RECORD[saw]
            seen.append(
                base.Testimony(
                    name,
                    Saw(saw),
                    "",
                    sees_guests=name != "tcp",
                    heard_at=heard,
                    heard_until=heard + 20,
                )
            )
    return combine(by_record, seen)


@pytest.mark.parametrize(
    ("record", "rbd", "tcp", "expected"),
    [
        ("running", "silent", "silent", "alive running"),
        ("running", "below_rate", "listening", "alive running"),
        ("below_rate", "running", "host_answers", "lost below_rate"),
        ("stale", "running", "silent", "alive running"),
        ("hangs", "running", "", "alive running"),
        ("listening", "running", "", "alive running"),
        ("no_libvirt", "running", "", "alive running"),
        ("no_libvirt", "silent", "silent", "unknown hypervisor_silent"),
        ("stale", "below_rate", "host_answers", "lost below_rate"),
        ("listening", "below_rate", "", "pending"),
        ("stale", "silent", "host_answers", "unknown host_answers"),
        ("stale", "", "host_answers", "unknown host_answers"),
        ("no_storage", "", "host_answers", "unknown host_answers"),
        ("stale", "listening", "silent", "pending"),
        ("stale", "silent", "listening", "pending"),
        ("listening", "silent", "silent", "pending"),
        ("stale", "silent", "silent", "lost stale"),
        ("stale", "blind", "blind", "lost stale"),
        ("stale", "nothing_to_ask", "", "lost stale"),
        ("hangs", "silent", "", "lost silent"),
        ("unreadable", "silent", "", "lost silent"),
        ("", "silent", "", "lost silent"),
        ("hangs", "blind", "silent", "pending"),
        ("", "blind", "silent", "unknown witness_blind"),
        ("", "nothing_to_ask", "silent", "unknown witness_blind"),
        ("no_storage", "", "silent", "lost no_storage"),
        ("no_storage", "blind", "", "unknown witness_blind"),
        ("stale", "blind+", "", "unknown witness_blind"),
        ("stale", "", "blind+", "unknown witness_blind"),
        ("hangs+", "silent", "", "pending"),
        ("stale", "silent+", "blind+", "lost silent"),
    ],
)
def test_verdict(record, rbd, tcp, expected):
    found = verdict(record, rbd, tcp)
    assert f"{found.kind} {found.reason}".strip() == expected


def test_a_host_that_any_witness_hears_is_never_lost_for_silence():
    of_host = ("", "host_answers", "silent", "blind", "listening")
    for words in itertools.product(["", *RECORD], ["", *Saw], of_host):
        found = verdict(*words)
        if found.kind is Kind.LOST and found.reason != "below_rate":
            heard = {"running", "below_rate", "host_answers", "no_libvirt"}
            assert heard.isdisjoint(words), words
            # Neither a witness's failure nor the probe's silence is enough.
            assert words[0] or words[1] == "silent", words


def test_it_was_heard_for_as_long_as_any_witness_heard_it():
    assert verdict("stale", "silent+", "silent").heard_until == 120
    never = base.Testimony("rbd", Saw.SILENT, "", heard_until=-math.inf)
    assert combine(PENDING, [never]).heard_until is None
