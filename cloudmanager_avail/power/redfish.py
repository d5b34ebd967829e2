"""Power through Redfish."""

import contextlib
import ssl
import threading
from collections.abc import Hashable, Iterator, Mapping
from typing import Any
from urllib.parse import urljoin, urlsplit

import sushy
from oslo_config import cfg

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import types
from cloudmanager_avail.power import outlets
from cloudmanager_avail.power.base import PowerDriver, PowerError, Target
from cloudmanager_avail.power.redaction import hide

_REFUSED = "the user name or password was refused"
_STATES = ("on", "off", "poweringon", "poweringoff", "paused")


def _tls(options: Mapping[str, Any]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers(options["ciphers"])
    if options["insecure"]:
        context.check_hostname = False
    elif not options["ca_file"]:
        context.load_default_certs()
    return context


class Redfish(PowerDriver):
    OPTS = (
        cfg.Opt(
            "ca_file",
            types.AbsolutePath(),
            help="redfish only: the certificates that vouch for the devices. "
            "When unset, the usual public ones.",
        ),
        cfg.Opt(
            "insecure",
            types.Flag(),
            default=False,
            help="redfish only: accept any certificate. Whoever is on the "
            "network can then take the password, and feign a power-off.",
        ),
        cfg.Opt(
            "ciphers",
            types.Name(),
            help="redfish only: the TLS 1.2 ciphers to offer, in OpenSSL's "
            "notation, for a device that has only old ones. DEFAULT adds the "
            "common ones. When unset, only strong ones are offered.",
        ),
    )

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
        if values["ca_file"] and not values["ca_file"].is_file():
            raise ValueError(f"ca_file: there is no file {values['ca_file']}")
        if values["ciphers"]:
            try:
                _tls(values)
            except ssl.SSLError:
                raise ValueError("ciphers: OpenSSL has none of them") from None

    @classmethod
    def validate_outlet(
        cls, values: Mapping[str, Any], address: str, plug: str
    ) -> None:
        outlets.refuse_bad(address)
        if "@" in plug:
            raise ValueError("plug: use username and password instead")

    def outlet(self) -> Hashable:
        with self._translated():
            # A plug that is a whole URL replaces the address.
            url = urljoin(self._url(), self.target.plug or "")
        path = outlets.split(url)[2].lower()
        return outlets.at(url, [path] if path else [])

    def is_off(self, timeout: float) -> bool:
        with self._translated():
            state = str(self._read(timeout).get("PowerState")).lower()
        if state not in _STATES:
            raise PowerError("it reports no power state")
        return state == "off"

    def switch(self, on: bool, timeout: float) -> None:
        with self._translated():
            system = self._system or self._read(timeout)
            try:
                action = system["Actions"]["#ComputerSystem.Reset"]["target"]
            except (KeyError, TypeError):
                raise PowerError("its system has no reset action") from None
            reset = {"ResetType": "On" if on else "ForceOff"}
            self._connector.post(action, data=reset, timeout=timeout)

    def close(self) -> None:
        self._closed = True
        self._log_out()

    def _url(self) -> str:
        address = self.target.address or ""
        if "://" not in address:
            host, port, _ = outlets.split(address)
            if ":" in host and not port:
                address = f"[{host}]"
            address = f"https://{address}"
        parts = urlsplit(address)
        return f"{parts.scheme}://{parts.netloc}"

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
        url, options = self._url(), self.target.options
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
            url, auth=sushy.auth.BasicAuth(*login), connector=connector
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
        plug = self.target.plug
        paths = (
            [plug] if plug else root.get_system_collection().members_identities
        )
        if len(paths) != 1:
            raise PowerError(
                "it does not have exactly one system: name one in `plug`"
            )
        self._path = paths[0]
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
