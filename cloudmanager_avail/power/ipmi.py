"""Power through ipmitool, over IPMI 2.0."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import power
from cloudmanager_avail.power import outlets, program
from cloudmanager_avail.power.base import PowerDriver, PowerError

# Metal3 writes libvirt:// for a virtual BMC, and the level as a query.
_SCHEMES = ("", "ipmi", "libvirt")
_LEVEL = re.compile(r"(?:\?privilegelevel=(administrator|operator))?", re.I)
_GET_SYSTEM_GUID = ("raw", "0x06", "0x37")


class Ipmi(PowerDriver):
    OPTS = power.IPMI_OPTS

    @classmethod
    def validate(cls, values: Mapping[str, Any]) -> None:
        super().validate(values)
        if not program.find("ipmitool"):
            raise ValueError("driver: ipmitool is not installed")

    @classmethod
    def validate_outlet(
        cls, values: Mapping[str, Any], address: str, plug: str
    ) -> None:
        parts = outlets.checked(address)
        if parts.scheme not in _SCHEMES or parts.path:
            raise ValueError(
                "address: IPMI takes HOST or HOST:PORT; another URL may need "
                "driver = redfish"
            )
        if not _LEVEL.fullmatch(parts.query):
            raise ValueError(
                "address: only ?privilegelevel=OPERATOR or ADMINISTRATOR may "
                "follow it"
            )
        if plug:
            raise ValueError(
                "plug: IPMI has none; give each host its own address"
            )

    def outlet(self) -> Hashable:
        return outlets.at(self.target.address or "")

    def is_off(self, timeout: float) -> bool:
        output = self._power("status", timeout)
        if match := re.search(r"^Chassis Power is (on|off)$", output, re.M):
            return match[1] == "off"
        raise PowerError(f"ipmitool said: {one_line(output)}")

    def switch(self, on: bool, timeout: float) -> None:
        self._power("on" if on else "off", timeout)

    def identity(self, timeout: float) -> Sequence[object]:
        """`mc guid` would guess at the order of the bytes."""
        result = self._run(_GET_SYSTEM_GUID, timeout)
        # A device that lacks the command answers with a completion code.
        if result.status and "rsp=" not in result.errors:
            raise result.failure(self.target.password)
        return () if result.status else [result.output]

    def _power(self, verb: str, timeout: float) -> str:
        result = self._run(["chassis", "power", verb], timeout)
        if result.status:
            raise result.failure(self.target.password)
        return result.output

    def _run(self, words: Sequence[str], timeout: float) -> program.Result:
        target = self.target
        _, host, port, _, query = outlets.split(target.address or "")
        # The lowest level that may switch. A device refuses a higher one than
        # the user has, and ipmitool would ask for the highest.
        level = query.partition("=")[2] or "operator"
        command = ["ipmitool", "-I", "lanplus", "-H", host]
        command += ["-p", port or "623", "-E", "-N", "2", "-R", "2"]
        command += ["-L", level.upper()]
        if target.username:
            command += ["-U", target.username]
        if target.options["cipher_suite"]:
            command += ["-C", str(target.options["cipher_suite"])]
        # ipmitool reads this name before IPMI_PASSWORD.
        env = {"IPMITOOL_PASSWORD": target.password or ""}
        return program.run([*command, *words], timeout, env=env)
