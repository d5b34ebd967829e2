"""The file driver: a directory on a shared file system."""

import os
from pathlib import Path

from cloudmanager_avail.conf import storage
from cloudmanager_avail.storage import files
from cloudmanager_avail.storage.base import Section, StorageDriver
from cloudmanager_avail.storage.record import HOSTS, file_name, hosts_of


def _path_option(section: Section) -> str:
    return "compute_path" if section.for_agent else "controller_path"


class Directory(StorageDriver):
    OPTS = storage.FILE_OPTS

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        self._root: Path = section.options[_path_option(section)]

    @classmethod
    def validate(cls, section: Section) -> None:
        if section.options[_path_option(section)] is None:
            raise ValueError(f"{_path_option(section)}: must be set")

    @property
    def location(self) -> str:
        return str(self._root)

    @property
    def how_to_read(self) -> str:
        return f"Mount it at {_path_option(self.section)}."

    @property
    def how_to_write(self) -> str:
        return (
            f"Let the agents write to {self._root / HOSTS}: give it "
            "their group and mode 2775."
        )

    def initialise(self) -> bool:
        return files.initialise(self._root, self.section.name)

    def check_marker(self) -> None:
        files.check_marker(self._root)

    def hosts(self) -> list[str]:
        self.check_marker()
        return hosts_of(os.listdir(self._root / HOSTS))

    def read(self, host: str) -> bytes:
        return files.read(self._root, host)

    def write(self, host: str, data: bytes) -> None:
        files.write(self._root, host, data)

    def why_unwritable(self, host: str) -> str | None:
        record = self._root / HOSTS / file_name(host)
        path = record if os.path.lexists(record) else record.parent
        if os.access(path, os.W_OK):
            return None
        if os.statvfs(path).f_flag & os.ST_RDONLY:
            return "it is mounted read-only"
        return files.why_denied(self._root, host)
