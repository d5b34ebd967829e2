"""Keeping passwords out of what is shown."""

import re
import shlex
import traceback
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

_LOGIN = re.compile(r"(?:^|(?<=://))(?!\w[\w+.-]*://)(.*)@")
_SHORT = 4


def without_login(address: str) -> str:
    """Drop the `user:password@` and the query, which may hold a token."""
    return _LOGIN.sub("", address).partition("?")[0]


def hide(text: str, secrets: Iterable[str | None]) -> str:
    """Mask each secret, also as a shell, a URL or Python would quote it."""
    forms = {
        form
        for secret in secrets
        if secret
        for each in (secret, *password_in(secret))
        for form in (each, shlex.quote(each), quote(each), repr(each)[1:-1])
    }
    for form in sorted(forms, key=len, reverse=True):
        pattern = re.escape(form)
        if len(form) < _SHORT:
            # Masking it inside other words would garble them, and show it.
            pattern = rf"(?<!\w){pattern}(?!\w)"
        text = re.sub(pattern, "***", text)
    return text


def password_in(address: str) -> list[str]:
    """Return an address's password, as written and as meant."""
    login = _LOGIN.search(address)
    password = login[1].partition(":")[2] if login else ""
    return [password, unquote(password)] if password else []


def texts_in(value: object) -> Iterator[str]:
    """Yield what to hide of a secret option, which may be a list or a dict."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        yield from (text for each in value for text in texts_in(each))
    elif value is not None:
        yield str(value)


def without_text(error: BaseException) -> str:
    """Name an error whose text may quote a secret that we do not know."""
    at = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {at.filename}, line {at.lineno}"
