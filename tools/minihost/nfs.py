"""The kernel's NFS server in a guest, with its default timers."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from tools.minihost.host import Host
from tools.minihost.shell import call

EXPORT = "/srv/disk/export"
_START = f"""\
modprobe -a ext4 crc32c_generic nfsd
mkdir -p /srv/disk
mount -t ext4 /dev/vda /srv/disk
mkdir -p {EXPORT} /srv/disk/clients /run/rpc_pipefs /run/rpcbind
mount -t nfsd nfsd /proc/fs/nfsd
mount -t rpc_pipefs pipes /run/rpc_pipefs
rpcbind
# It remembers the clients, so that they may reclaim after a restart.
nfsdcld --pipefsdir /run/rpc_pipefs --storagedir /srv/disk/clients
exportfs -i -o rw,sync,fsid=0,no_root_squash,no_subtree_check '*:{EXPORT}'
rpc.mountd
rpc.nfsd 8
sync"""


@dataclasses.dataclass(frozen=True)
class NfsServer:
    """Its disk outlives a power cut."""

    host: Host

    @staticmethod
    def qemu_arguments(disk: Path) -> list[str]:
        return ["-drive", f"file={disk},format=raw,if=virtio"]

    @staticmethod
    def create_disk(disk: Path) -> None:
        call("mkfs.ext4", "-q", "-m", "0", "-b", "4096", disk, "32M")

    def start(self) -> None:
        self.host.power_on()
        self.host.run(_START)

    def mount_command(self, version: str, target: Path) -> str:
        # The product takes no locks, so version 3 can do without rpc.statd.
        path, more = (EXPORT, ",nolock") if version == "3" else ("/", "")
        return (
            f"mount -t nfs -o vers={version},hard,nosuid,nodev,noexec{more} "
            f"{self.host.address}:{path} {target}"
        )
