"""Files on NFS 4 are opened with O_DIRECT, and no others are."""

import itertools
import os

import pytest

from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.helpers import read_record, record, write_record

PERIODS = itertools.count(-1000, -1000)


@pytest.mark.parametrize(
    ("kind", "direct"),
    [("nfs4", True), ("nfs", False), ("fuse.nfs4", False), (None, False)],
)
def test_only_nfs4_is_opened_directly(tmp_path, monkeypatch, kind, direct):
    files.initialise(tmp_path, "nfs1")
    device, mounts = tmp_path.stat().st_dev, tmp_path / "mountinfo"
    if kind:
        number = f"{os.major(device)}:{os.minor(device)}"
        mounts.write_text(
            "20 1 0:99999 / /other rw - nfs4 server:/ rw\n"
            f"21 1 {number} / /mnt rw shared:1 - {kind} server:/ rw\n"
        )
    now, real_open, asked = next(PERIODS), os.open, []

    def spy(path, flags, *more, **named):
        if not flags & os.O_PATH:
            asked.append(bool(flags & os.O_DIRECT))
        # The folder of this test may be on a file system that refuses it.
        return real_open(path, flags & ~os.O_DIRECT, *more, **named)

    with monkeypatch.context() as patch:
        patch.setattr(files, "_MOUNTS", mounts)
        patch.setattr(files.time, "monotonic", lambda: now)
        patch.setattr(os, "open", spy)
        write_record(tmp_path, record())
        assert read_record(tmp_path, "c1") == record()
    assert asked == [direct] * 3
