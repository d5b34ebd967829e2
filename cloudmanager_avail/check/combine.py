"""The verdict on a host, drawn from all that its witnesses saw."""

import dataclasses
from collections.abc import Sequence

from cloudmanager_avail.model.verdict import (
    PENDING,
    RECORD,
    Kind,
    Reason,
    Saw,
    Testimony,
    Verdict,
)


def combine(by_record: Verdict, witnesses: Sequence[Testimony]) -> Verdict:
    """`by_record` is what the record alone gives; PENDING if it is not read.

    The record's own testimony comes first among the `witnesses`.
    """
    verdict = _decide(by_record, witnesses)
    if verdict.kind is Kind.PENDING:
        return PENDING
    heard_until = max((each.heard_until for each in witnesses), default=None)
    return dataclasses.replace(
        verdict,
        attempts=by_record.attempts,
        evidence=by_record.evidence,
        witnesses=tuple(witnesses),
        heard_until=None if heard_until == float("-inf") else heard_until,
    )


def _decide(by_record: Verdict, witnesses: Sequence[Testimony]) -> Verdict:
    if by_record.reason in (Reason.RUNNING, Reason.BELOW_RATE):
        return by_record
    for each in witnesses:
        if each.saw is Saw.RUNNING:
            return _by(each, Kind.ALIVE, Reason.RUNNING)
    if any(each.saw is Saw.LISTENING for each in witnesses):
        return PENDING
    for each in witnesses:
        if each.saw is Saw.BELOW_RATE:
            return _by(each, Kind.LOST, Reason.BELOW_RATE)
    for each in witnesses:
        if each.saw is Saw.HOST_ANSWERS:
            if each.witness == RECORD:
                return by_record
            unknown = _by(each, Kind.UNKNOWN, Reason.HOST_ANSWERS)
            detail = f"{unknown.detail}, but nothing shows its VMs"
            return dataclasses.replace(unknown, detail=detail)
    return _judge_silence(by_record, witnesses)


def _judge_silence(
    by_record: Verdict, witnesses: Sequence[Testimony]
) -> Verdict:
    """Nobody hears the host. Only a witness of its VMs can condemn it."""
    blind = [each for each in witnesses if each.saw is Saw.BLIND]
    of_guests = [each for each in witnesses if each.sees_guests]
    record = next((each for each in of_guests if each.witness == RECORD), None)
    accusers = [each for each in of_guests if each.saw is Saw.SILENT]
    # The record alone condemns on less, once it has waited out its grace.
    waited_out = by_record.kind is Kind.LOST and (
        by_record.reason != Reason.NO_STORAGE or len(of_guests) == 1
    )
    if record and waited_out:
        accusers.append(record)
    for each in accusers:
        # One that lost the host earlier knows less than one that is blind.
        if not any(other.heard_at > each.heard_until for other in blind):
            if each is record:
                return by_record
            lost = _by(each, Kind.LOST, Reason.SILENT)
            # A VM that it cannot ask about may still run.
            return dataclasses.replace(lost, testified=each.running == 0)
    if record and by_record.kind is not Kind.LOST:
        return by_record
    told = "; ".join(f"{each.witness}: {each.detail}" for each in witnesses)
    detail = f"no witness can tell ({told or 'none covers it'})"
    return Verdict(Kind.UNKNOWN, Reason.WITNESS_BLIND, detail)


def _by(seen: Testimony, kind: Kind, reason: Reason) -> Verdict:
    detail = f"by {seen.witness}, {seen.detail}"
    return Verdict(kind, reason, detail, seen.running, seen.expected)
