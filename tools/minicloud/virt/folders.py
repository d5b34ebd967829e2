"""Nova's fake virt driver, with a real folder and disk for each server.

This runs inside nova-compute, which imports it as `nova.virt.folders`.
"""

from __future__ import annotations

import os
import secrets
import shutil
from pathlib import Path
from typing import Any

from nova.compute import power_state  # type: ignore[import-not-found]
from nova.conf import CONF  # type: ignore[import-not-found]
from nova.virt import fake  # type: ignore[import-not-found]


def folder(instance: Any) -> Path:
    return Path(CONF.instances_path, instance.uuid)


def note(call: str, instance: Any) -> None:
    with Path(CONF.state_path, "driver-calls").open("a") as log:
        log.write(f"{call} {instance.uuid}\n")


# The parent is the variant whose node identity survives a restart.
class Driver(fake.FakeDriverWithoutFakeNodes):  # type: ignore[misc]
    def instance_on_disk(self, instance: Any) -> bool:
        return os.access(folder(instance), os.W_OK)

    def spawn(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> None:
        """Use the disk that is there, or else make one from the image."""
        note("spawn", instance)
        disk = folder(instance) / "disk"
        if not disk.exists():
            note("create_disk", instance)
            disk.parent.mkdir(exist_ok=True)
            disk.write_text(f"{CONF.host} {secrets.token_hex(8)}")
        super().spawn(context, instance, *args, **kwargs)

    def destroy(
        self,
        context: Any,
        instance: Any,
        network_info: Any,
        block_device_info: Any = None,
        destroy_disks: bool = True,
        destroy_secrets: bool = True,
    ) -> None:
        note("destroy", instance)
        super().destroy(context, instance, network_info)
        if destroy_disks:
            shutil.rmtree(folder(instance), ignore_errors=True)

    def power_on(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> None:
        note("power_on", instance)
        # libvirt's driver defines the guest anew, so the disk is enough.
        if self.instance_on_disk(instance):
            guest = fake.FakeInstance(
                instance.name, power_state.SHUTDOWN, instance.uuid
            )
            self.instances.setdefault(instance.uuid, guest)
        super().power_on(context, instance, *args, **kwargs)

    def power_off(self, instance: Any, *args: Any, **kwargs: Any) -> None:
        note("power_off", instance)
        super().power_off(instance, *args, **kwargs)

    def resume(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> None:
        note("resume", instance)
        super().resume(context, instance, *args, **kwargs)
