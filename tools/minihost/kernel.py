"""Debian's kernel, unpacked into a cache and never installed."""

from __future__ import annotations

import dataclasses
import lzma
import os
import re
import shutil
import tempfile
from pathlib import Path

from tools.lab.report import Failure, say
from tools.minihost.shell import call

# The cloud flavour is smaller, but has neither 9p nor a watchdog driver.
_PACKAGE = "linux-image-amd64"
_BUSYBOX = Path("/bin/busybox")
_XZ = b"\xfd7zXZ\0\0"
_EARLY_MODULES = (
    "virtio_pci",
    "virtio_net",
    "virtio_blk",
    "virtio-rng",
    "9pnet_virtio",
    "9p",
    "overlay",
)


def _unpack(image: Path) -> bytes:
    """A guest would spend seconds of each boot on this."""
    packed = image.read_bytes()
    return lzma.LZMADecompressor().decompress(packed[packed.index(_XZ) :])


@dataclasses.dataclass(frozen=True)
class Kernel:
    directory: Path

    @classmethod
    def fetch(cls) -> Kernel:
        """Return the one that apt offers, downloading it the first time."""
        offered = call("apt-cache", "depends", _PACKAGE)
        found = re.search(r"Depends: (linux-image-\S+)", offered)
        if not found:
            raise Failure(f"apt offers no {_PACKAGE}; run apt-get update")
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        kernel = cls(Path(home, "minihost", found[1]))
        if not kernel.directory.exists():
            kernel._download()
        return kernel

    @property
    def version(self) -> str:
        return self.directory.name.removeprefix("linux-image-")

    @property
    def image(self) -> Path:
        return self.directory / "vmlinux"

    def write_initramfs(self, target: Path) -> None:
        """It holds just enough to reach this machine's files."""
        if not _BUSYBOX.exists():
            raise Failure("busybox-static is not installed")
        plan = call(
            *("modprobe", "--show-depends", "--all", "-d", self.directory),
            *("-S", self.version, *_EARLY_MODULES),
        )
        modules = dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.M))
        with tempfile.TemporaryDirectory() as scratch:
            tree = Path(scratch)
            shutil.copy(_BUSYBOX, tree)
            shutil.copy(Path(__file__).with_name("init.sh"), tree / "init")
            (tree / "init").chmod(0o755)
            (tree / "kernel-directory").write_text(str(self.directory))
            for place, module in enumerate(modules):
                shutil.copy(module, tree / f"{place:02}.ko")
            call(
                *(_BUSYBOX, "cpio", "-o", "-H", "newc", "-F", target),
                cwd=tree,
                feed="\n".join(os.listdir(tree)),
            )

    def _download(self) -> None:
        say(f"fetching {self.directory.name}")
        cache = self.directory.parent
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            work = Path(scratch)
            call("apt-get", "download", self.directory.name, cwd=work)
            call("dpkg-deb", "-x", next(work.glob("*.deb")), work / "tree")
            call("depmod", "-b", work / "tree", self.version)
            packed = work / "tree" / "boot" / f"vmlinuz-{self.version}"
            (work / "tree" / self.image.name).write_bytes(_unpack(packed))
            try:
                (work / "tree").rename(self.directory)
            except OSError:
                # Another lab may have been quicker.
                if not self.image.exists():
                    raise
