"""A Ceph on the lab's switch, and what its clients need."""

from __future__ import annotations

import configparser
import dataclasses
from pathlib import Path

from tools.miniceph.cluster import FILE_SYSTEM, Cluster

POOL = "avail"
USER = "avail"


@dataclasses.dataclass(frozen=True)
class CephServer:
    cluster: Cluster

    @property
    def _secret(self) -> Path:
        return self.cluster.directory / f"{USER}.secret"

    def start(self) -> None:
        self.cluster.up(POOL, cephfs=True)
        keyring = self.cluster.add_key(
            f"client.{USER}",
            mon="allow r",
            mds="allow rw",
            osd=f"allow rw pool={POOL}, allow rw pool={FILE_SYSTEM}-data",
        )
        # A file keeps the key out of mount's arguments.
        keys = configparser.ConfigParser()
        keys.read(keyring)
        self._secret.touch(0o600)
        self._secret.write_text(keys[f"client.{USER}"]["key"])

    def mount_command(self, target: Path) -> str:
        cluster = self.cluster
        return (
            f"mount -t ceph -o name={USER},secretfile={self._secret},"
            "ms_mode=crc,recover_session=clean,nosuid,nodev,noexec "
            f"{cluster.address}:{cluster.port}:/ {target}"
        )

    def storage_section(self) -> dict[str, str]:
        return {
            "driver": "rados",
            "pool": POOL,
            "user": USER,
            "ceph_conf": str(self.cluster.conf),
        }
