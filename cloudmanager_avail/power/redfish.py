"""Power through Redfish."""

import contextlib
import re
import ssl
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import sushy

from cloudmanager_avail.common.redaction import hide
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import power
from cloudmanager_avail.power import outlets
from cloudmanager_avail.power.base import PowerDriver, PowerError, Target

_REFUSED = "the user name or password was refused"
_STATES = ("on", "off", "poweringon", "poweringoff", "paused")
# Metal3 names its driver in the scheme. That makes no difference to power.
_SCHEME = re.compile(
    r"|https?|(redfish(-virtualmedia|-uefihttp)?"
    r"|(idrac|ilo5)-(redfish|virtualmedia))(\+https?)?"
)
_PATH = re.compile(r"(?:(.*?)/redfish/v1(?:/Systems(/[^/]+)?)?)?", re.I)


class _Place(NamedTuple):
    url: str
    #: What a proxy puts before /redfish/v1.
    prefix: str
    #: The system's path. None means the device's only one.
    system: str | None


def _place(address: str, plug: str) -> _Place:
    """Use every part of both, or raise ValueError."""
    parts = outlets.checked(address)
    if not _SCHEME.fullmatch(parts.scheme):
        raise ValueError(
            "address: Redfish takes https://, http:// or a scheme such as "
            "redfish://; ipmi:// needs driver = ipmi"
        )
    path = _PATH.fullmatch(parts.path)
    if not path or parts.query:
        raise ValueError(
            "address: it may end only in /redfish/v1 or /redfish/v1/Systems/ID"
        )
    if re.search(r"//|[?#]", plug):
        raise ValueError("plug: write the system's id or path, and no URL")
    prefix, system = path[1] or "", parts.path if path[2] else None
    if plug:
        if short := re.fullmatch(r"(?:/?Systems/)?([^/]+)/?", plug, re.I):
            plug = f"{prefix}/redfish/v1/Systems/{short[1]}"
        plug = "/" + plug.removeprefix("/")
        another = system and system != plug.rstrip("/")
        if another or not plug.startswith(f"{prefix}/"):
            raise ValueError("plug: the address names another system")
    scheme = "http" if parts.scheme.split("+")[-1] == "http" else "https"
    host = f"[{parts.host}]" if ":" in parts.host else parts.host
    port = f":{parts.port}" if parts.port else ""
    return _Place(f"{scheme}://{host}{port}", prefix, plug or system)


def _tls(options: Mapping[str, Any]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers(options["ciphers"])
    if options["insecure"]:
        context.check_hostname = False
    elif not options["ca_file"]:
        context.load_default_certs()
    return context


class Redfish(PowerDriver):
    OPTS = power.REDFISH_OPTS

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._connector: Any = None
        self._path = ""
        self._system: dict[str, Any] | None = None
        self._session: str | None = None
        self._session_lock = threading.Lock()
        self._closed = False

    @classmethod
    def validate(cls, values: Mapping[str, Any]) -> None:
        super().validate(values)
        power.require_ca_file(values)
        if values["ciphers"]:
            try:
                _tls(values)
            except ssl.SSLError:
                raise ValueError("ciphers: OpenSSL has none of them") from None

    @classmethod
    def validate_outlet(
        cls, values: Mapping[str, Any], address: str, plug: str
    ) -> None:
        if "@" in plug:
            raise ValueError("plug: use username and password instead")
        _place(address, plug)

    def outlet(self) -> Hashable:
        with self._translated():
            url, prefix, system = self._where()
        systems = [system.strip("/").lower()] if system else []
        outlet = outlets.at(url, systems)
        if prefix:
            return outlet._replace(port=(outlet.port, prefix.lower()))
        return outlet

    def is_off(self, timeout: float) -> bool:
        with self._translated():
            state = str(self._read(timeout).get("PowerState")).lower()
        if state not in _STATES:
            raise PowerError("it reports no power state")
        return state == "off"

    def identity(self, timeout: float) -> Sequence[object]:
        with self._translated():
            system = self._system or self._read(timeout)
        return system.get("UUID"), system.get("SerialNumber")

    def switch(self, on: bool, timeout: float) -> None:
        with self._translated():
            system = self._system or self._read(timeout)
            try:
                action = system["Actions"]["#ComputerSystem.Reset"]["target"]
            except (KeyError, TypeError):
                raise PowerError("its system has no reset action") from None
            reset = {"ResetType": "On" if on else "ForceOff"}
            self._connector.post(
                self._own(action), data=reset, timeout=timeout
            )

    def close(self) -> None:
        self._closed = True
        self._log_out()

    def _where(self) -> _Place:
        return _place(self.target.address or "", self.target.plug or "")

    def _own(self, link: str) -> str:
        """Behind a proxy, a link without the prefix is another device's."""
        prefix = self._where().prefix
        if prefix and not urlsplit(link).path.startswith(f"{prefix}/"):
            raise PowerError("its links lead out of the path of its address")
        return link

    def _read(self, timeout: float) -> dict[str, Any]:
        # Not through sushy's System. It needs parts that some devices lack,
        # and withholds a command that the device does not list just then.
        if self._system is None:
            system = self._connect(timeout)
        else:
            system = self._connector.get(self._path, timeout=timeout).json()
        if not isinstance(system, dict):
            raise PowerError("its answer is not a Redfish system")
        self._system = system
        return system

    def _connect(self, timeout: float) -> Any:
        """Log in, and return the system."""
        self._log_out()
        (url, prefix, _), options = self._where(), self.target.options
        trusted = str(options["ca_file"]) if options["ca_file"] else True
        self._connector = connector = sushy.connector.Connector(
            url,
            verify=False if options["insecure"] else trusted,
            # sushy reads 0 as its default of 3 tries.
            server_side_retries=1,
            server_side_retries_delay=0.5,
            default_request_timeout=timeout,
        )
        if options["ciphers"]:
            # The oldest sushy that we support has no argument for them.
            adapter = connector._session.get_adapter("https://")
            adapter.init_poolmanager(1, 1, ssl_context=_tls(options))
        login = self.target.username or "", self.target.password or ""
        root = sushy.Sushy(
            url,
            root_prefix=f"{prefix}/redfish/v1/",
            auth=sushy.auth.BasicAuth(*login),
            connector=connector,
        )
        # A session comes second: a device has few, and a crash would leak one.
        with contextlib.suppress(sushy.exceptions.AccessError):
            return self._find_system(root)
        # Or sushy would answer each refusal with yet another session.
        connector.set_auth(None)
        try:
            token, self._session = root.create_session(*login)
        except sushy.exceptions.HTTPError as error:
            if error.status_code in (404, 405, 501):
                raise PowerError(_REFUSED) from None
            raise
        connector.set_http_session_auth(token)
        return self._find_system(root)

    def _find_system(self, root: Any) -> Any:
        path = self._where().system
        if not path:
            paths = root.get_system_collection().members_identities
            if len(paths) != 1:
                raise PowerError(
                    "it does not have exactly one system: name one in `plug`"
                )
            path = paths[0]
        self._path = self._own(path)
        return self._connector.get(self._path).json()

    def _log_out(self) -> None:
        with self._session_lock:
            session, self._session = self._session, None
        if session:
            # The device ends it by itself in time.
            with contextlib.suppress(sushy.exceptions.SushyError):
                self._connector.delete(session)

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sushy.exceptions.AccessError:
            # The session may have ended: the next call logs in again.
            self._system = None
            raise PowerError(_REFUSED) from None
        except (sushy.exceptions.SushyError, OSError, ValueError) as error:
            said = hide(str(error), [self.target.password])
            raise PowerError(one_line(said)) from None
        finally:
            # A call that was given up on may have logged in after close().
            if self._closed:
                self._log_out()
