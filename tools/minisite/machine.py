"""A Debian 13 machine under systemd, which shares the lab's loopback."""

from __future__ import annotations

import dataclasses
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tools.lab.daemons import Daemons
from tools.lab.report import Failure
from tools.minisite import build

# Its systemd needs a unified hierarchy, and a cgroup that no other one has.
_IN_CGROUP = """
mount -t cgroup2 own /sys/fs/cgroup
cgroup=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/$0
"""
_BOOT = f"""{_IN_CGROUP}
mkdir -p $cgroup && echo $$ >$cgroup/cgroup.procs
mount -t overlay -o lowerdir=$1,upperdir=$2/disk,workdir=$2/work own $2/root
shift 2 && exec "$@"
"""
_CLEAN_UP = (
    f"{_IN_CGROUP}[ ! -d $cgroup ] || find $cgroup -depth -type d -delete"
)
# No controller of the cgroups is delegated to it.
_PODMAN = '[containers]\ncgroups = "disabled"\npids_limit = 0\n'


@dataclasses.dataclass(frozen=True)
class Machine:
    """It is recorded as NAME.machine, and so dies with the host NAME."""

    name: str
    daemons: Daemons

    @property
    def _directory(self) -> Path:
        return self.daemons.directory / "data" / f"{self.name}.machine"

    @property
    def _id(self) -> str:
        return f"{self.daemons.directory.name}-{self.name}".replace("_", "-")

    def boot(self, binds: Mapping[str, Path]) -> None:
        """`binds` has this machine's folders, by their paths in that one."""
        own = self._directory
        for name in ("disk/etc", "work", "root", "containers"):
            (own / name).mkdir(parents=True, exist_ok=True)
        (own / "disk/etc/hostname").write_text(f"{self.name}\n")
        binds = {"/var/lib/containers": own / "containers", **binds}
        nspawn = [
            *["systemd-nspawn", "--boot", "--register=no", "--keep-unit"],
            *[f"--directory={own}/root", "--console=pipe"],
            *[f"--machine={self._id}"],
            # For its own containers.
            "--system-call-filter=add_key keyctl bpf",
            *(f"--bind={path}:{there}" for there, path in binds.items()),
        ]
        private = ["unshare", "--mount", "sh", "-ec", _BOOT, self._id]
        name = f"{self.name}.machine"
        self.daemons.spawn(name, [*private, build.HOST, own, *nspawn])
        self.daemons.wait_for("its systemd", self._is_up, name)
        self.write("/etc/containers/containers.conf", _PODMAN)

    def remove(self) -> None:
        self.daemons.stop([f"{self.name}.machine"])
        clean_up = ["unshare", "--mount", "sh", "-ec", _CLEAN_UP, self._id]
        subprocess.run(clean_up, check=True)
        shutil.rmtree(self._directory)

    def _is_up(self) -> bool:
        try:
            state = self.run("systemctl is-system-running || true")
        except Failure:
            return False
        return state.strip() in ("running", "degraded")

    def enter(self) -> list[str]:
        """Return the words to put before a command."""
        nspawn = self.daemons.running(f"{self.name}.machine")
        family = nspawn.family() if nspawn else []
        for each in family[1:2]:
            if Path(f"/proc/{each.pid}/comm").read_text() == "systemd\n":
                path = "PATH=/usr/local/bin:/usr/sbin:/usr/bin"
                env = ["env", "-i", path, "HOME=/root", "LANG=C.UTF-8"]
                return ["nsenter", f"--target={each.pid}", "--all", *env]
        raise Failure(f"{self.name} is not running")

    def run(self, script: str, given: str = "") -> str:
        done = subprocess.run(
            [*self.enter(), "bash", "-ec", f"cd; {script}"],
            input=given,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            said = done.stdout + done.stderr
            raise Failure(f"{script} exited with {done.returncode}: {said}")
        return done.stdout

    def write(self, path: str, text: str, mode: str = "644") -> None:
        self.run(f"install -D -m {mode} /dev/stdin {shlex.quote(path)}", text)


def _as_ssh(directory: str, *arguments: str) -> int:
    """Ansible calls this with ssh's options, a host and a command."""
    machine = Machine(arguments[-2], Daemons(Path(directory)))
    try:
        return subprocess.call([*machine.enter(), "sh", "-c", arguments[-1]])
    except Failure:
        return 255


if __name__ == "__main__":
    sys.exit(_as_ssh(*sys.argv[1:]))
