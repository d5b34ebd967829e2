"""Power through Ironic, which then keeps a fenced host off.

Its API shows a recorded state, which may be days old. But a conductor that
takes a command asks the BMC, and records the state only once the BMC shows it.
So the one proof is a command that Ironic took, and ended with no error.
"""

import math
import re
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from keystoneauth1 import exceptions, http_basic, noauth
from keystoneauth1.adapter import Adapter
from keystoneauth1.session import Session
from oslo_config import cfg

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import nova, power
from cloudmanager_avail.power import outlets
from cloudmanager_avail.power.base import PowerDriver, PowerError

# Rocky's, the first that shows a node's fault.
_VERSION = {"X-OpenStack-Ironic-API-Version": "1.42"}
_FIELDS = "power_state,target_power_state,last_error,fault,power_interface"
_STATES = {True: "power on", False: "power off"}
# Others, such as fake and staging-wol, answer with the recorded state.
_ASK_A_DEVICE = (
    "ibmc",
    "idrac",
    "idrac-redfish",
    "idrac-wsman",
    "ilo",
    "ipmitool",
    "irmc",
    "redfish",
    "snmp",
    "xclarity",
)
_LOOK_EVERY = 0.5


class Api:
    """Threads may share it."""

    def __init__(self, conf: cfg.ConfigOpts, values: Mapping[str, Any]):
        """With no address, it is the Ironic in the catalog of [nova]."""
        if address := values["address"]:
            login = values["username"], values["password"]
            auth = (
                http_basic.HTTPBasicAuth(None, *login)
                if any(login)
                else noauth.NoAuth()
            )
            trusted = str(values["ca_file"]) if values["ca_file"] else True
            verify = False if values["insecure"] else trusted
            session = Session(auth, verify=verify)
            self._http = Adapter(session, endpoint_override=address)
        else:
            settings = nova.read(conf)
            self._http = Adapter(
                settings.session,
                service_type="baremetal",
                interface=settings.adapter["endpoint_type"],
                region_name=settings.adapter.get("region_name"),
            )

    def node(self, name: str, timeout: float) -> Any:
        return self._send("GET", f"{_path(name)}?fields={_FIELDS}", timeout)

    def command(self, name: str, on: bool, timeout: float) -> None:
        """Once this returns, the node has that target, and no last error."""
        body = {"target": _STATES[on], "timeout": math.ceil(timeout)}
        self._send("PUT", f"{_path(name)}/states/power", timeout, json=body)

    def names(self, timeout: float) -> list[str]:
        names, after = [], ""
        listing = "/nodes?fields=uuid,name"
        while page := self._send("GET", listing + after, timeout)["nodes"]:
            names += [each["name"] for each in page if each["name"]]
            after = f"&marker={quote(page[-1]['uuid'])}"
        return names

    def _send(self, verb: str, path: str, timeout: float, **more: Any) -> Any:
        try:
            if not (root := self._http.get_endpoint()):
                raise PowerError("[nova] has no catalog: set Ironic's address")
            response = self._http.request(
                root.rstrip("/").removesuffix("/v1") + "/v1" + path,
                verb,
                headers=dict(_VERSION),
                timeout=timeout,
                raise_exc=False,
                redirect=False,
                log=False,
                **more,
            )
        except exceptions.ClientException as error:
            raise PowerError(f"cannot ask Ironic: {one_line(error)}") from None
        status = response.status_code
        if status != (202 if verb == "PUT" else 200):
            said = one_line(_complaint(response.text))
            raise PowerError(f"Ironic answers {status}: {said}")
        try:
            return None if verb == "PUT" else response.json()
        except ValueError:
            raise PowerError("the answer is not Ironic's") from None


def _path(node: str) -> str:
    return f"/nodes/{quote(node, safe='')}"


def _complaint(text: str) -> str:
    """Ironic wraps it in JSON twice, and its authentication once."""
    found = re.search(
        r'"(?:faultstring|message)\\?": ?\\?"(.*?)\\?"[,}]', text
    )
    return found[1] if found else text


class Ironic(PowerDriver):
    OPTS = power.TLS_OPTS
    ONLY_REMEMBERS = True

    @classmethod
    def validate(cls, values: Mapping[str, Any]) -> None:
        if values["address_file"]:
            raise ValueError("address_file: write one address, and plug")
        if not values["plug"]:
            raise ValueError(
                "plug: must name the host's node, as {short_host} does"
            )
        own = ("username", "password", "password_file", "ca_file", "insecure")
        for name in () if values["address"] else filter(values.get, own):
            raise ValueError(f"{name}: needs address, or [nova] is used")
        power.require_ca_file(values)

    @classmethod
    def validate_outlet(
        cls, values: Mapping[str, Any], address: str, plug: str
    ) -> None:
        parts = outlets.checked(address or "http://catalog")
        if parts.scheme not in ("http", "https") or parts.query:
            raise ValueError("address: write Ironic's, as https://HOST:6385")
        if "{" in address:
            raise ValueError("address: is Ironic's; plug names each host")

    @classmethod
    def share(cls, conf: cfg.ConfigOpts, values: Mapping[str, Any]) -> Api:
        return Api(conf, values)

    def is_off(self, timeout: float) -> bool:
        node = self._node(timeout)
        if node["power_interface"] not in _ASK_A_DEVICE:
            kind = one_line(node["power_interface"], 40)
            raise PowerError(f"its node's power interface {kind} asks no BMC")
        known = node["power_state"] in _STATES.values()
        if node["fault"] == "power failure" or not known:
            raise PowerError("Ironic has not been able to read its BMC")
        return bool(node["power_state"] == _STATES[False])

    def switch(self, on: bool, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        self.target.shared.command(self.target.plug, on, timeout)
        while (left := deadline - time.monotonic()) > 0:
            node = self._node(left)
            if node["target_power_state"]:
                time.sleep(_LOOK_EVERY)
            elif node["last_error"] or node["power_state"] != _STATES[on]:
                said = node["last_error"] or "somebody has switched it back"
                raise PowerError(f"Ironic failed: {one_line(said)}")
            else:
                return
        raise PowerError("Ironic has not finished in time")

    def _node(self, timeout: float) -> Any:
        return self.target.shared.node(self.target.plug, timeout)
