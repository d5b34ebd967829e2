"""How the templates write times and messages, and colour the fixed words."""

import re
from datetime import datetime

from django import template
from django.utils import html, safestring, timezone

from cloudmanager_avail.dashboard.history import standing, tone

register = template.Library()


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


def prose(text: str | None) -> safestring.SafeString:
    """Set the commands that a message of the journal names as code."""
    escaped = html.escape(text or "")
    marked = re.sub("`([a-z][a-z0-9 -]*)`", r"<code>\1</code>", escaped)
    return safestring.mark_safe(marked)


def words(word: str) -> str:
    return word.replace("_", " ")


for _each in (moment, duration, standing, tone, prose, words):
    register.filter(_each)
