"""Judging a guest by its disk and its console, and by nothing else.

`tools/minicompute/guest.s` says how the guest writes them.
"""

import itertools
import re
import struct
from typing import NamedTuple

from tools.minicompute.guest import ALARM, MAGIC, RECORDS, SECTOR

_FIELDS = struct.Struct("<5I")


class Record(NamedTuple):
    boot: int
    number: int
    #: The boot and the number of the last record when this boot began.
    found: tuple[int, int]


def read_log(disk, first=0, count=RECORDS):
    """Return the records by their place. Place 0 is the alarm."""
    data = disk((ALARM + first) * SECTOR, count * SECTOR)
    log = {}
    for place, offset in enumerate(range(0, len(data), SECTOR), first):
        magic, boot, number, *found = _FIELDS.unpack_from(data, offset)
        if magic == MAGIC:
            log[place] = Record(boot, number, tuple(found))
    return log


def synced(console):
    """Return each boot and number that the guest was told are on its disk."""
    lines = re.findall(r"([0-9a-f]{8}) ([0-9a-f]{8})\n", console)
    return [(int(boot, 16), int(number, 16)) for boot, number in lines]


def boots(log):
    """Return each unbroken run of one boot's records, in order."""
    records = (log[place] for place in sorted(log) if place)
    runs = itertools.groupby(records, lambda record: record.boot)
    return [list(run) for _, run in runs]


def faults(log, witnessed):
    """Return what is wrong, each under a short name.

    Take `witnessed` from `synced` before reading the log.
    """
    found = {}
    kept = {(log[place].boot, log[place].number) for place in log if place}
    if lost := sorted(set(witnessed) - kept):
        found["lost"] = f"{len(lost)} synced records are gone, from {lost[0]}"
    if 0 in log:
        found["two writers"] = f"a guest met another's record: {log[0]}"
    runs, last = boots(log), (0, 0)
    if len({run[0].boot for run in runs}) < len(runs):
        found["two writers"] = "a boot wrote again after a later one"
    for run in runs:
        if any(record.found != last for record in run):
            found["not resumed"] = f"{run[0]} does not follow {last}"
        last = run[-1].boot, run[-1].number
    numbers = [(place, log[place].number) for place in sorted(log) if place]
    if numbers != [(n, n) for n in range(1, len(numbers) + 1)]:
        found["gap"] = "the numbers do not count up from 1"
    return found
