"""One guest: QEMU without KVM, and a way to run commands in it."""

from __future__ import annotations

import dataclasses
import os
import shlex
import uuid
from collections.abc import Sequence
from pathlib import Path

from tools.lab.daemons import Daemons
from tools.lab.report import Failure
from tools.minihost import network
from tools.minihost.kernel import Kernel

#: Where a guest sees its `shared` folder.
SHARED = Path("/run/shared")
INITRAMFS = "initramfs"
# Generous, since guests boot side by side on a machine that may be busy.
PATIENCE = 600.0


@dataclasses.dataclass(frozen=True)
class Host:
    name: str
    number: int
    daemons: Daemons
    network: network.Network
    kernel: Kernel
    #: Further arguments for QEMU, such as a disk or a watchdog.
    qemu: Sequence[str] = ()

    @property
    def address(self) -> str:
        return network.address(self.number)

    @property
    def shared(self) -> Path:
        """The only folder that both sides can write to."""
        return self.daemons.directory / self.name

    @property
    def _line(self) -> Path:
        return self.daemons.directory / f"{self.name}.line"

    def create(self) -> None:
        (self.shared / "jobs").mkdir(parents=True)
        (self.shared / "neighbours").write_text(network.neighbours())
        os.mkfifo(f"{self._line}.in")
        # QEMU wants an output too, which gets only the terminal's echo.
        Path(f"{self._line}.out").symlink_to(os.devnull)
        self.network.add_tap(self.name)

    def power_on(self) -> None:
        """Return once it takes commands. Its console goes to its log."""
        if self.daemons.running(self.name):
            raise Failure(f"{self.name} is on already")
        booted = self.shared / "booted"
        booted.unlink(missing_ok=True)
        self.daemons.spawn(self.name, self._command())
        self.daemons.wait_for(
            f"{self.name} to boot", booted.exists, self.name, timeout=PATIENCE
        )

    def cut_power(self) -> None:
        self.daemons.kill(self.name)

    def run(self, script: str, timeout: float = PATIENCE) -> str:
        """Run shell commands as root. Return their output, or raise."""
        job = self._submit(script)
        status, output = job.with_suffix(".status"), job.with_suffix(".out")
        self.daemons.wait_for(
            f"{self.name} to run: {script}",
            lambda: status.exists() and status.read_text(),
            self.name,
            timeout=timeout,
            interval=0.05,
        )
        if code := int(status.read_text()):
            raise Failure(f"{self.name}: exit {code} from: {script}", output)
        return output.read_text(errors="replace")

    def spawn(self, name: str, command: Sequence[str | Path]) -> None:
        """Start a daemon, with its id in the guest's /run/NAME.pid."""
        words = shlex.join(map(str, command))
        self.run(
            f"{words} >>{SHARED}/{name}.log 2>&1 &\necho $! >/run/{name}.pid"
        )

    def log(self, name: str) -> Path:
        return self.shared / f"{name}.log"

    def _submit(self, script: str) -> Path:
        if not self.daemons.running(self.name):
            raise Failure(f"{self.name} is off")
        job = Path("jobs", uuid.uuid4().hex[:12])
        (self.shared / job).with_suffix(".sh").write_text(script + "\n")
        line = os.open(f"{self._line}.in", os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(line, f"{job}\n".encode())
        finally:
            os.close(line)
        return self.shared / job

    def _command(self) -> list[str]:
        boot = (
            "console=ttyS0 quiet mitigations=off cryptomgr.notests "
            "no_timer_check tsc=reliable "
            f"name={self.name} address={self.address}/{network.PREFIX_LENGTH}"
        )
        folder = "local,security_model=none,multidevs=remap"
        mac = network.mac(self.number)
        options = [
            ("-accel", "tcg"),
            ("-m", "512"),
            ("-display", "none"),
            ("-kernel", str(self.kernel.image)),
            ("-initrd", str(self.daemons.directory / INITRAMFS)),
            ("-append", boot),
            ("-serial", "stdio"),
            ("-serial", f"pipe:{self._line}"),
            ("-virtfs", f"{folder},mount_tag=outside,path=/,readonly=on"),
            ("-virtfs", f"{folder},mount_tag=shared,path={self.shared}"),
            ("-netdev", f"tap,id=n,ifname={self.name},script=no"),
            ("-device", f"virtio-net-pci,netdev=n,mac={mac},romfile="),
            ("-device", "virtio-rng-pci"),
        ]
        return [
            *("ip", "netns", "exec", self.network.namespace),
            *("qemu-system-x86_64", "-nodefaults"),
            *(word for option in options for word in option),
            *self.qemu,
        ]
