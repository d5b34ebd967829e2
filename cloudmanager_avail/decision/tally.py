"""How many hosts count toward one max_down_hosts."""

from dataclasses import dataclass

from cloudmanager_avail.common.text import counted
from cloudmanager_avail.model.verdict import Kind


@dataclass(slots=True)
class Tally:
    limit: int
    #: Empty for the whole cloud.
    segment: str = ""
    lost: int = 0
    pending: int = 0
    #: Down in Nova, the alive ones included.
    down: int = 0

    def add(self, kind: Kind) -> None:
        self.down += 1
        self.lost += kind is Kind.LOST
        self.pending += kind is Kind.PENDING

    @property
    def undecided(self) -> bool:
        return self.lost + self.pending > self.limit

    @property
    def where(self) -> str:
        return f" in segment {self.segment}" if self.segment else ""

    def __str__(self) -> str:
        return (
            f"{counted(self.lost, 'host')} lost"
            + (f" and {self.pending} undecided" if self.pending else "")
            + f"{self.where}, max_down_hosts is {self.limit}"
        )
