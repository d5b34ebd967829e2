"""Power through ipmitool, over IPMI 2.0."""

import re
from collections.abc import Mapping
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.conf import types
from cloudmanager_avail.power import program
from cloudmanager_avail.power.base import PowerDriver, PowerError
from cloudmanager_avail.text import one_line


class Ipmi(PowerDriver):
    OPTS = (
        cfg.Opt(
            "cipher_suite",
            types.Count(1, 17),
            help="ipmi only: the cipher suite, usually 17 or 3. When unset "
            "ipmitool asks the device, which is slow with older ones.",
        ),
    )

    @classmethod
    def validate(cls, values: Mapping[str, Any]) -> None:
        super().validate(values)
        if not program.find("ipmitool"):
            raise ValueError("driver: ipmitool is not installed")

    def is_off(self, timeout: float) -> bool:
        output = self._power("status", timeout)
        if match := re.search(r"^Chassis Power is (on|off)$", output, re.M):
            return match[1] == "off"
        raise PowerError(f"ipmitool said: {one_line(output)}")

    def switch(self, on: bool, timeout: float) -> None:
        self._power("on" if on else "off", timeout)

    def _power(self, verb: str, timeout: float) -> str:
        target = self.target
        address = target.address or ""
        with_port = re.fullmatch(r"([^:]+|\[.+\]):(\d+)", address)
        host, port = with_port.groups() if with_port else (address, "623")
        command = ["ipmitool", "-I", "lanplus", "-H", host.strip("[]")]
        command += ["-p", port, "-E", "-N", "2", "-R", "2"]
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
