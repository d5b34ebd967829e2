"""For how long the controller has really been listening."""

import math

# Even with thousands of hosts down, its ticks are seldom further apart.
_LONGEST_TICK = 2.5


class Vigil:
    """A process that stands still hears nothing, and that is no silence.

    Only its latest pause is left out, so that even a controller whose every
    tick is slow comes to the end of a wait.
    """

    def __init__(self) -> None:
        self._ticked_at = math.inf
        self._pause = -math.inf, -math.inf

    def tick(self, now: float) -> float:
        """Return the length of the pause that has just ended, or 0."""
        before, self._ticked_at = self._ticked_at, now
        if now - before <= _LONGEST_TICK:
            return 0
        self._pause = before, now
        return now - before

    def since(self, moment: float, now: float) -> float:
        began, ended = self._pause
        return now - moment - max(ended - max(began, moment), 0)
