import contextlib
import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloudmanager_avail.storage.record import Unreadable, decode, encode
from cloudmanager_avail.tests.helpers import record

# As the first release writes it. Every later one must read it.
FORMAT_1 = (
    b'{"format":1,"host":"c1","run":"run-1","sequence":7,"interval":2,'
    b'"time":"2030-01-01T00:00:00+00:00","hypervisor_ok":true,'
    b'"domains":{"a":"running"},"checksum":"e46a4305"}\n'
)


def signed(**changes):
    fields = json.loads(FORMAT_1) | changes
    del fields["checksum"]
    body = json.dumps(fields).encode()[:-1]
    return body + b',"checksum":"%08x"}\n' % zlib.crc32(body)


def problem(data):
    with pytest.raises(Unreadable) as caught:
        decode(data, "c1")
    return caught.value.problem


def test_format_1_is_read_and_written():
    expected = record(sequence=7, domains={"a": "running"})
    assert decode(FORMAT_1, "C1") == expected
    assert encode(expected) == FORMAT_1


@given(st.text(min_size=1), st.dictionaries(st.text(), st.text()))
def test_any_record_reads_back_from_one_line(host, domains):
    written = record(host, domains=domains)
    assert encode(written).count(b"\n") == 1
    assert decode(encode(written), host) == written


def test_no_mix_of_two_writes_reads_as_a_third_record():
    old = record(sequence=19, domains={"a": "running", "b": "crashed"})
    new = record(sequence=20, domains={"a": "stopped"})
    results = set()
    for cut in range(len(encode(new)) + 1):
        with contextlib.suppress(Unreadable):
            found = decode(encode(new)[:cut] + encode(old)[cut:], "c1")
            assert found in (old, new)
            results.add(found.sequence)
    assert results == {19, 20}


def test_contested_is_an_optional_field_of_format_1():
    data = encode(record(contested=True))
    assert json.loads(data)["format"] == 1
    assert decode(data, "c1").contested is True
    assert decode(FORMAT_1, "c1").contested is False


def test_unknown_fields_are_ignored():
    assert decode(signed(load=0.5), "c1").sequence == 7


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"", "torn"),
        (FORMAT_1[:50], "torn"),
        (FORMAT_1.replace(b":7", b":8"), "torn"),
        (b"\0" * 200, "torn"),
        (b"[" * 200_000, "torn"),
        (b"[1]", "malformed"),
        (b'{"format":2}', "newer_format"),
        (signed(format=True), "malformed"),
        (signed(host="c2"), "foreign"),
        (signed(sequence=-1), "malformed"),
        (signed(sequence=10**400), "malformed"),
        (signed(interval=float("nan")), "malformed"),
        (signed(interval=3600), "malformed"),
        (signed(time="\x1b[2J"), "malformed"),
        (signed(hypervisor_ok=1), "malformed"),
        (signed(contested="no"), "malformed"),
        (signed(domains={"a": []}), "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_refused_by_kind(data, expected):
    assert problem(data) == expected


@given(st.binary())
def test_any_bytes_are_refused_cleanly(data):
    assert problem(data) in ("torn", "malformed")
