"""How templates and tables write times, messages, fixed words and links."""

import re
from datetime import datetime

from django import template
from django.http import HttpRequest
from django.urls import reverse
from django.utils import html, http, timezone
from django.utils.safestring import SafeString, mark_safe

from cloudmanager_avail.dashboard import wording

register = template.Library()


def moment(text: str | None) -> str:
    """In the time zone that the user chose in Horizon."""
    if not text:
        return ""
    local = timezone.localtime(datetime.fromisoformat(text))
    return f"{local:%Y-%m-%d %H:%M:%S %Z}"


def prose(message: object) -> SafeString:
    """Write a message of the journal as a sentence of the page."""
    text = wording.in_page_terms(str(message or ""))
    # The first word may be a host's or an option's name, which must stay.
    if re.match("([a-z]+|power-off)[ ,:]", text):
        text = text[0].upper() + text[1:]
    return mark_safe(
        re.sub("`([^`]+)`", r"<code>\1</code>", html.escape(text))
    )


def badge(word: wording.Word) -> SafeString:
    return html.format_html(
        '<span class="availability-word availability-{}">'
        '<span aria-hidden="true">{}</span> {}</span>',
        word.tone,
        word.sign,
        word.text,
    )


def person(actor: str | None) -> str:
    return re.sub(wording.USER_ID, "", actor or "")


def url(name: str, *arguments: object, **query: object) -> str:
    path = str(reverse(f"horizon:availability:{name}", args=arguments))
    return f"{path}?{http.urlencode(query)}" if query else path


def link(text: object, target: str) -> SafeString:
    return html.format_html('<a href="{}"><bdi>{}</bdi></a>', target, text)


def button(
    request: HttpRequest, label: str, subject: str, target: str
) -> SafeString:
    """Its order leads back to this very place in the list."""
    back = http.urlencode({"next": request.get_full_path()})
    return html.format_html(
        '<a class="btn btn-default btn-sm" aria-label="{0} of {1}" '
        'href="{2}{3}{4}">{0}</a>',
        label,
        subject,
        target,
        "&" if "?" in target else "?",
        back,
    )


_WORDS = wording.duration, wording.word, wording.of_host, wording.of_incident
for _each in (moment, prose, badge, person, *_WORDS):
    register.filter(_each)
