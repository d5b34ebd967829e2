"""The signed end of a record, and the order of signed records."""

import hashlib
import hmac
import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloudmanager_avail.storage import signature
from cloudmanager_avail.storage.keys import Key
from cloudmanager_avail.storage.record import Unreadable, encode
from cloudmanager_avail.storage.signature import Stamp, Succession
from cloudmanager_avail.tests.helpers import record

MASTER = Key("0000aaaa", bytes(range(32)))
NEXT = Key("0000bbbb", bytes(range(1, 33)))
PLAIN = encode(record(domains={"signed": "running", "signatures": "off"}))
STAMP = Stamp(7, 1_900_000_000)
SIGNED = signature.sign(PLAIN, "nfs1", STAMP, [MASTER.derive("C1")])
BODY = SIGNED.rpartition(b',"checksum"')[0]


def sealed(body):
    return body + b',"checksum":"%08x"}\n' % zlib.crc32(body)


def outcome(data, storage="nfs1", host="c1", master=MASTER):
    try:
        return signature.verify(data, storage, [master.derive(host)])[1]
    except Unreadable as error:
        return error.problem


def test_it_is_signed_as_the_manual_says():
    key = hmac.digest(MASTER.secret, b"cloudmanager-avail host c1", "sha256")
    covered = SIGNED.partition(b'},"signatures":"0')[0] + b"}"
    mac = hmac.new(key, covered, hashlib.sha256).hexdigest()
    fields = json.loads(SIGNED)
    assert fields["signatures"] == f"0000aaaa:{mac}"
    assert fields["signed"] == {"serial": 7, "at": STAMP.at, "storage": "nfs1"}


def test_a_reader_of_format_1_finds_all_that_it_knows():
    known, fields = json.loads(PLAIN), json.loads(SIGNED)
    del known["checksum"]
    assert known["format"] == 1
    assert known.items() <= fields.items()
    assert sealed(BODY) == SIGNED


def test_it_counts_for_one_host_one_storage_and_one_key():
    assert outcome(SIGNED) == STAMP
    assert outcome(SIGNED + b"the tail of a longer one\n") == STAMP
    assert outcome(SIGNED, host="c2") == "forged"
    assert outcome(SIGNED, storage="nfs2") == "replayed"
    assert outcome(SIGNED, master=NEXT) == "unknown_key"
    assert outcome(SIGNED, master=Key(MASTER.id, NEXT.secret)) == "forged"
    assert outcome(PLAIN) == "unsigned"
    assert outcome(SIGNED[:-9]) == outcome(b"") == "torn"


def test_either_key_of_a_rotation_verifies_it():
    keys = [NEXT.derive("c1"), MASTER.derive("c1")]
    both = signature.sign(PLAIN, "nfs1", STAMP, keys)
    assert outcome(both) == outcome(both, master=NEXT) == STAMP


@pytest.mark.parametrize(
    "added", [b',"contested":true', b',"boot":"b"', b',"format":2']
)
def test_no_field_can_follow_the_signature(added):
    assert outcome(sealed(BODY + added)) == "unsigned"
    again = BODY[BODY.rindex(b',"signatures"') :]
    assert outcome(sealed(BODY + added + again)) == "forged"


def test_no_byte_can_be_changed_or_dropped():
    for at in range(len(BODY)):
        for other in (b"", bytes([BODY[at] ^ 1])):
            changed = sealed(BODY[:at] + other + BODY[at + 1 :])
            assert outcome(changed) in ("forged", "unsigned", "unknown_key")


@given(st.text(min_size=1))
def test_a_storage_may_have_any_name(name):
    data = signature.sign(PLAIN, name, STAMP, [MASTER.derive("c1")])
    assert outcome(data, name) == STAMP


EPOCH = 1_900_000_000


def outcomes(*reads):
    """Each read: when, the record's serial and time, and our clock's error."""
    succession = Succession(30)
    for now, count, at, *error in reads:
        stamp = Stamp(10**6 * (EPOCH + count), EPOCH + at)
        try:
            timely = succession.take(stamp, now, now, EPOCH + now + sum(error))
        except Unreadable as refusal:
            yield refusal.problem
        else:
            yield "timely" if timely else "old"


ORDERS = {
    "a host writes, and dies": (
        [(0, 0, 0), (20, 19, 19), (900, 19, 19)],
        "timely timely timely",
    ),
    "it died before the reader began": (
        [(0, -99, -99), (9, -99, -99), (20, 20, 20)],
        "old old timely",
    ),
    "its last record is read long after": (
        [(0, 0, 0), (600, 8, 8)],
        "timely timely",
    ),
    "an earlier record is put back": (
        [(0, 0, 0), (4, 4, 4), (5, 2, 2), (6, 4, 4)],
        "timely timely replayed timely",
    ),
    "an old run is played to a new reader": (
        [(0, -99, -99), (2, -97, -97), (99, 2, 2), (100, 2, 2)],
        "old out_of_date timely timely",
    ),
    "two old records alternate": (
        [(0, -99, -99), (2, -97, -97), (4, -99, -99), (6, -97, -97)],
        "old out_of_date replayed out_of_date",
    ),
    "records that were held back are played slowly": (
        [(0, 0, 0), (20, 2, 2), (40, 4, 4), (60, 6, 6)],
        "timely timely timely out_of_date",
    ),
    "the tolerance holds on both sides": (
        [(0, -99, -99), (0, -31, -31), (0, -30, -30), (0, 99, 31)],
        "old out_of_date timely out_of_date",
    ),
    "the host's clock is set": (
        [(0, 0, 0), (20, 20, -20), (22, 22, -18), (24, 24, 9999)],
        "timely timely timely timely",
    ),
    "the reader's clock is set": (
        [(0, 0, 0), (2, 2, 2, 9999), (4, 4, 4, -9999)],
        "timely timely timely",
    ),
    "a wrong clock is mended": (
        [(0, 999, 999), (2, 1001, 1001), (4, 1003, 4)],
        "old out_of_date timely",
    ),
    "the host loses count": (
        [(0, 999, 0), (9, 9, 9), (11, 11, 11), (99, 11, 11), (99, 999, 0)],
        "timely timely timely timely out_of_date",
    ),
}


@pytest.mark.parametrize("story", ORDERS)
def test_an_order_of_records(story):
    reads, expected = ORDERS[story]
    assert " ".join(outcomes(*reads)) == expected


@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(-120, 0)), max_size=30)
)
def test_a_dead_hosts_records_are_no_news_once_the_tolerance_is_over(steps):
    """The host died at 0. Someone plays any of its records, at any time."""
    reads, now = [], 31
    for wait, signed in steps:
        now += wait
        reads.append((now, signed, signed))
    results = zip(reads, outcomes(*reads), strict=True)
    believed = {(read[1], r) for read, r in results if r in ("old", "timely")}
    assert believed == {(read[1], "old") for read in reads[:1]}
