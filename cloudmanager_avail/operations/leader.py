"""A controller's settings as text, to tell when a file differs from them."""

from collections.abc import Sequence

from cloudmanager_avail.conf import policy
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.storage.sections import Storage


def describe(
    settings: Policy, storages: Sequence[Storage], devices: Devices
) -> dict[str, str]:
    """Hold no secret. A storage's path may differ between controllers."""
    must_sign = str(storages[0].must_sign) if storages else ""
    return (
        policy.as_texts(settings)
        | {f"[storage:{s.name}] hosts": str(s.hosts) for s in storages}
        | ({"[signing] required_hosts": must_sign} if must_sign else {})
        | {f"[power:{n}]": f for n, f in devices.fingerprints().items()}
    )
