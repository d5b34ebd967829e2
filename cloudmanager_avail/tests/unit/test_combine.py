"""The verdict that is drawn from what each witness saw."""

import itertools
import math

import pytest

from cloudmanager_avail.check import base
from cloudmanager_avail.check.base import Kind, Saw
from cloudmanager_avail.model.verdict import combine

#: What the record's witness sees, and the reason that it gives.
RECORD = {
    "running": (Saw.RUNNING, ""),
    "below_rate": (Saw.BELOW_RATE, ""),
    "no_libvirt": (Saw.HOST_ANSWERS, "hypervisor_silent"),
    "stale": (Saw.SILENT, "stale"),
    "unreadable": (Saw.BLIND, "unreadable"),
    "no_storage": (Saw.NOTHING_TO_ASK, "no_storage"),
    "hangs": (Saw.BLIND, ""),
    "blind": (Saw.BLIND, "storage_blind"),
    "listening": (Saw.LISTENING, ""),
}


def verdict(record, rbd, tcp):
    """A `+` after a word says that it heard the host later than the rest."""
    seen = []
    for name, word in (("record", record), ("rbd", rbd), ("tcp", tcp)):
        if word:
            heard, saw = 100 if word.endswith("+") else 0, word.rstrip("+")
            saw, reason = RECORD[saw] if name == "record" else (saw, "")
            seen.append(
                base.Testimony(
                    name,
                    Saw(saw),
                    "",
                    sees_guests=name != "tcp",
                    heard_at=heard,
                    heard_until=heard + 20,
                    reason=reason,
                )
            )
    return combine(seen)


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
        ("blind", "blind", "silent", "unknown storage_blind"),
        ("blind", "silent", "", "lost silent"),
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
    assert combine([never]).heard_until is None


def test_a_record_never_seen_to_advance_does_not_outweigh_a_blind_rbd():
    """As in `check`, which cannot know since when the agent is dead."""
    seen = [
        base.Testimony("record", Saw.SILENT, "", reason="stale"),
        base.Testimony("rbd", Saw.BLIND, ""),
    ]
    assert combine(seen).reason == "witness_blind"
