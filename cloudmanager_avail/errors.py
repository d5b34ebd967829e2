"""Errors whose text is one line that an operator can act on."""


class Error(Exception):
    """An expected failure: shown as it is, without a traceback."""


class NotFound(Error):
    """There is no such host, incident or segment."""


class ApiError(Error):
    """The API refused a request, or did not answer."""

    #: The HTTP status, if there was an answer.
    status: int | None = None
    #: The API's word for it, such as no_leader.
    code = ""


class ConfigError(Error):
    """The configuration is wrong. The text names the option."""


class NovaError(Error):
    """Nova or Keystone failed. A command may still have taken effect."""


class NovaRefused(NovaError):
    """Nova answered 4xx, so the request took no effect."""

    #: The HTTP status.
    status = 400
    #: The API's word for it, such as no_leader.
    code = ""


class PowerError(Error):
    """A power device failed, or did not answer in time."""


class JournalError(Error):
    """The journal could not be read or written."""


class NotLeader(JournalError):
    """This controller does not hold the lease, and must not act."""


class IncidentClosed(Error):
    """An operator closed the incident that was being worked on."""
