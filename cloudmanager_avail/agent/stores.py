"""Finding this host's store: where Nova keeps the servers' own disks."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from oslo_config import cfg

from cloudmanager_avail.agent.hypervisor import Disk
from cloudmanager_avail.common.text import printable
from cloudmanager_avail.model import shown
from cloudmanager_avail.model.shown import LOCAL

MOUNTS = Path("/proc/self/mountinfo")
_CEPH_CONF = "/etc/ceph/ceph.conf"
# Of any other type, such as GFS2 or ceph-fuse, the mount tells nothing.
_LOCAL_TYPES = ("btrfs", "ext3", "ext4", "f2fs", "tmpfs", "xfs", "zfs")
# As NFS, CephFS, GlusterFS and SMB write it.
_NAMES_A_SERVER = re.compile(r"[^/]*[:=]|//")
_LOOPBACK = re.compile(r"(//)?(localhost|127\.|\[::1\])")


class Nova(NamedTuple):
    """What nova-compute's configuration says, if it can be read."""

    #: Where it would put a new server's disk.
    disk: Disk | None = None
    ceph_conf: str = _CEPH_CONF


def read_nova() -> Nova:
    """Look where nova-compute does by default, and keep nothing else."""
    conf = cfg.ConfigOpts()
    conf.register_opt(cfg.StrOpt("state_path", default="/var/lib/nova"))
    folder = cfg.StrOpt("instances_path", default="$state_path/instances")
    conf.register_opt(folder)
    usual = {"type": "", "rbd_pool": "rbd", "rbd_ceph_conf": ""}
    opts = [cfg.StrOpt(f"images_{k}", default=v) for k, v in usual.items()]
    conf.register_opts(opts, "libvirt")
    # An error's text may quote a password.
    with contextlib.suppress(cfg.Error, OSError, ValueError):
        conf([], "nova", "nova-compute", use_env=False)
        kind, images = conf.libvirt.images_type, conf.libvirt
        if conf.config_file or conf.config_dir:
            disk = {"rbd": Disk(pool=images.images_rbd_pool), "lvm": Disk()}
            return Nova(
                disk.get(kind, Disk(folder=conf.instances_path)),
                images.images_rbd_ceph_conf or _CEPH_CONF,
            )
    return Nova()


def store(disks: Iterable[Disk], nova: Nova) -> str:
    """It blocks for as long as a file system hangs."""
    if nova.disk and nova.disk.pool:
        # Nova's own ceph.conf needs no monitor to vouch for it.
        disks = (each._replace(monitors=()) for each in disks)
    samples = {each._replace(own=""): each for each in disks}.values()
    used = {_of_disk(each, nova.ceph_conf) for each in samples}
    meant = _of_disk(nova.disk, nova.ceph_conf) if nova.disk else ""
    found = shown.agreed([*used, meant])
    # A disk that cannot be placed may be anywhere.
    return "" if "" in used and found not in shown.UNSHARED else found


def _of_disk(disk: Disk, ceph_conf: str) -> str:
    try:
        if disk.pool:
            return _fitted(_of_pool(disk, Path(ceph_conf)))
        if not disk.folder:
            return LOCAL
        # A libvirtd in a container may have another folder at that path.
        os.stat(os.path.join(disk.folder, disk.own))
        return _fitted(_of_folder(disk.folder))
    except OSError:
        return ""


def _fitted(word: str) -> str:
    if len(word := printable(word)) <= shown.LONGEST_STORE:
        return word
    digest = hashlib.sha256(word.encode()).hexdigest()[:32]
    return f"{word[: shown.LONGEST_STORE - 40]}...{digest}"


def _of_pool(disk: Disk, ceph_conf: Path) -> str:
    """Monitors come and go, so only the cluster's id names it for good."""
    text = ceph_conf.read_text(errors="replace")
    fsid = re.search(r"^\s*fsid\s*=\s*([0-9a-f-]{36})", text, re.M | re.I)
    named = set(re.findall(r"[\w.-]+", text))
    ours = not disk.monitors or any(
        each in named or f"[{each}]" in text for each in disk.monitors
    )
    return shown.rbd_store(fsid[1], disk.pool) if fsid and ours else ""


def _of_folder(folder: str) -> str:
    # Its link is followed, and a mount that waits for its first use is made.
    with contextlib.ExitStack() as stack:
        opened = os.open(f"{folder}/.", os.O_PATH)
        stack.callback(os.close, opened)
        path = Path(os.readlink(f"/proc/self/fd/{opened}"))
        about = Path(f"/proc/self/fdinfo/{opened}").read_text()
    [mount] = re.findall(r"^mnt_id:\s*(\d+)", about, re.M)
    return of_mount(mount, path, MOUNTS.read_text(errors="replace"))


def of_mount(mount: str, path: Path, table: str) -> str:
    """`path` lies on the mount of that id, in the table of proc(5)."""
    for line in table.splitlines():
        fields = list(map(_unescaped, line.split(" ")))
        if fields[0] == mount:
            kind, source = fields[fields.index("-", 6) + 1 :][:2]
            if not _NAMES_A_SERVER.match(source) or kind == "zfs":
                return LOCAL if kind in _LOCAL_TYPES else ""
            # Each cluster's own hosts may call its storage that.
            if _LOOPBACK.match(source):
                return ""
            # For a part of an export that is bound elsewhere, NFS adds that
            # part to the source, and the others give it as the root.
            parts = [source, fields[3], path.relative_to(fields[4])]
            return os.path.normpath("/".join(map(str, parts)))
    return ""


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), field)
