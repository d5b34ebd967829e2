"""Power through Redfish."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import sushy
from oslo_config import cfg

from cloudmanager_avail.conf import types
from cloudmanager_avail.power.base import PowerDriver, PowerError, Target
from cloudmanager_avail.text import one_line


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sushy.exceptions.AccessError:
        raise PowerError("the user name or password was refused") from None
    except sushy.exceptions.UnknownDefaultError:
        raise PowerError(
            "it does not have exactly one system: name one in `plug`"
        ) from None
    except (sushy.exceptions.SushyError, OSError, ValueError) as error:
        raise PowerError(one_line(error)) from None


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
    )

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._system: Any = None

    @classmethod
    def validate(cls, values: Mapping[str, Any]) -> None:
        super().validate(values)
        if values["ca_file"] and not values["ca_file"].is_file():
            raise ValueError(f"ca_file: there is no file {values['ca_file']}")
        if "@" in (values["address"] or ""):
            raise ValueError("address: use username and password instead")

    def is_off(self, timeout: float) -> bool:
        with _translated():
            if self._system is None:
                self._system = self._connect(timeout)
            else:
                self._system.refresh()
        if self._system.power_state is None:
            raise PowerError("it reports no power state")
        return bool(self._system.power_state == sushy.PowerState.OFF)

    def switch(self, on: bool, timeout: float) -> None:
        reset = sushy.ResetType.ON if on else sushy.ResetType.FORCE_OFF
        with _translated():
            (self._system or self._connect(timeout)).reset_system(reset)

    def _connect(self, timeout: float) -> Any:
        target, options = self.target, self.target.options
        url = target.address or ""
        url = url if "://" in url else f"https://{url}"
        trusted = str(options["ca_file"]) if options["ca_file"] else True
        connector = sushy.connector.Connector(
            url,
            verify=False if options["insecure"] else trusted,
            # sushy reads 0 as its default of 3 tries.
            server_side_retries=1,
            server_side_retries_delay=0.5,
            default_request_timeout=timeout,
        )
        # Not a session: a device has only a few, and a crash would leak one.
        auth = sushy.auth.BasicAuth(
            target.username or "", target.password or ""
        )
        root = sushy.Sushy(url, auth=auth, connector=connector)
        return root.get_system(target.plug)
