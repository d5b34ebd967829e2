"""The times at which something was true."""

import math


class Spans:
    def __init__(self) -> None:
        # The beginning and the end of each. One that lasts ends at infinity.
        self._spans: list[list[float]] = []
        self.holds = False

    def set(self, now: float, holds: bool) -> None:
        if holds and not self.holds:
            self._spans.append([now, math.inf])
        elif self.holds and not holds:
            self._spans[-1][1] = now
        self.holds = holds

    def lasted(self, now: float) -> float:
        """Return for how long it has been true, or 0 if it is not."""
        return now - self._spans[-1][0] if self.holds else 0

    def last(self, by: float) -> float:
        """Return the last moment up to `by` at which it was true."""
        ends = (min(end, by) for began, end in self._spans if began <= by)
        return max(ends, default=-math.inf)

    def throughout(self, first: float, last: float) -> bool:
        return any(a <= first and last <= b for a, b in self._spans)

    def longest(self, first: float, last: float) -> float:
        """Return its longest stretch between the two moments."""
        return max(
            [0, *(min(b, last) - max(a, first) for a, b in self._spans)]
        )
