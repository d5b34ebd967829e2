"""A process, known by its id and its start time."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path


def proc_stat(pid: int) -> list[str] | None:
    """Return a live process's stat fields, from the state field on."""
    try:
        text = Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return None
    fields = text.rpartition(")")[2].split()
    # A zombie leader holds its sockets until its other threads are gone.
    return None if fields[0] in "ZX" and int(fields[17]) <= 1 else fields


@dataclasses.dataclass(frozen=True)
class Process:
    """A pid and its start time, so a reused pid is never signalled."""

    pid: int
    started: str

    @classmethod
    def find(cls, pid: int) -> Process | None:
        fields = proc_stat(pid)
        return cls(pid, fields[19]) if fields else None

    def alive(self) -> bool:
        return self.find(self.pid) == self

    def family(self) -> list[Process]:
        """Return this process and its descendants, parents first."""
        children: dict[int, list[Process]] = {}
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            if fields := proc_stat(pid):
                child = Process(pid, fields[19])
                children.setdefault(int(fields[1]), []).append(child)
        found = [self]
        for member in found:
            found.extend(children.get(member.pid, []))
        return found

    def resident_mib(self) -> int:
        fields = proc_stat(self.pid)
        pages = int(fields[21]) if fields else 0
        return pages * os.sysconf("SC_PAGE_SIZE") // 2**20
