"""Moments, as people type them."""

import argparse
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def moment(direction: int) -> Callable[[str], datetime]:
    """Return a parser. A span such as 4h lies ahead if `direction` is 1."""

    def parse(text: str) -> datetime:
        span = re.fullmatch(r"(\d{1,5}) ?([smhdw])", text.strip().lower())
        try:
            if span:
                seconds = direction * int(span[1]) * _UNITS[span[2]]
                found = datetime.now(UTC) + timedelta(seconds=seconds)
            else:
                found = datetime.fromisoformat(text.strip().upper())
            found = found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC)
        except (ValueError, OverflowError):
            raise argparse.ArgumentTypeError(
                f"{text[:40]!r} is neither a time, such as 2027-01-31T18:00 "
                "(in UTC, unless it has an offset), nor a span, such as 90m, "
                "4h or 7d"
            ) from None
        return found.replace(tzinfo=None, microsecond=0)

    return parse
