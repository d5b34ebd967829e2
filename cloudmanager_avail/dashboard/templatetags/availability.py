"""How the templates write times and messages, and colour the fixed words."""

import re
from datetime import datetime

from django import template
from django.utils import html, safestring, timezone

register = template.Library()
_TONES = {
    "danger": "held halted incomplete lost silent below_rate failed left down",
    "warning": "guard waiting fencing evacuating unknown blind skipped",
    "success": "recovered alive running host_answers moved up",
}


def moment(text: str | None) -> str:
    """In the time zone that the user chose in Horizon."""
    if not text:
        return ""
    local = timezone.localtime(datetime.fromisoformat(text))
    return f"{local:%Y-%m-%d %H:%M:%S %Z}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def tone(word: str) -> str:
    """Return the name of one of Bootstrap's colours."""
    found = (name for name, words in _TONES.items() if word in words.split())
    return next(found, "default")


def prose(text: str | None) -> safestring.SafeString:
    """Set the commands that a message of the journal names as code."""
    escaped = html.escape(text or "")
    marked = re.sub("`([a-z][a-z0-9 -]*)`", r"<code>\1</code>", escaped)
    return safestring.mark_safe(marked)


def words(word: str) -> str:
    return word.replace("_", " ")


for _each in (moment, duration, tone, prose, words):
    register.filter(_each)
