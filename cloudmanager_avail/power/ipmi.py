"""Power through ipmitool, over IPMI 2.0."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import types
from cloudmanager_avail.power import outlets, program
from cloudmanager_avail.power.base import PowerDriver, PowerError


class Ipmi(PowerDriver):
    OPTS = (
        cfg.Opt(
            "cipher_suite",
            types.Count(1, 17),
            help="ipmi only: the cipher suite, usually 17 or 3. When unset "
            "ipmitool asks the device, which is slow with older ones.",
        ),
        cfg.StrOpt(
            "privilege",
            choices=("administrator", "operator"),
            ignore_case=True,
            default="administrator",
            help="ipmi only: the level to log in with. A device refuses a "
            "higher one than the user has.",
        ),
    )

    @classmethod
    def validate(cls, values: Mapping[str, Any]) -> None:
        super().validate(values)
        if not program.find("ipmitool"):
            raise ValueError("driver: ipmitool is not installed")

    @classmethod
    def validate_outlet(
        cls, values: Mapping[str, Any], address: str, plug: str
    ) -> None:
        outlets.refuse_bad(address)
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

    def _power(self, verb: str, timeout: float) -> str:
        target = self.target
        host, port, _ = outlets.split(target.address or "")
        command = ["ipmitool", "-I", "lanplus", "-H", host]
        command += ["-p", port or "623", "-E", "-N", "2", "-R", "2"]
        command += ["-L", target.options["privilege"].upper()]
        if target.username:
            command += ["-U", target.username]
        if target.options["cipher_suite"]:
            command += ["-C", str(target.options["cipher_suite"])]
        # ipmitool reads this name before IPMI_PASSWORD.
        env = {"IPMITOOL_PASSWORD": target.password or ""}
        result = program.run(
            [*command, "chassis", "power", verb], timeout, env=env
        )
        if result.status:
            raise result.failure(target.password)
        return result.output
