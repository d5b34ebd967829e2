"""Making Debian's bindings of Ceph importable in a virtual environment."""

from __future__ import annotations

from pathlib import Path

from tools.lab.report import Failure

_DEBIAN = Path("/usr/lib/python3/dist-packages")


def link(site_packages: Path) -> None:
    """They are not on PyPI. The environment needs Debian's Python version."""
    for module in ("rados", "rbd"):
        found = list(_DEBIAN.glob(f"{module}.*.so"))
        if not found:
            raise Failure(f"python3-{module} is not installed")
        for path in found:
            (site_packages / path.name).unlink(missing_ok=True)
            (site_packages / path.name).symlink_to(path)
