"""All that an operator can ask or order, as functions that return values."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cloudmanager_avail.operations import capacity as capacity
    from cloudmanager_avail.operations import hosts as hosts
    from cloudmanager_avail.operations import incidents as incidents
    from cloudmanager_avail.operations import keys as keys
    from cloudmanager_avail.operations import maintenance as maintenance
    from cloudmanager_avail.operations import readiness as readiness
    from cloudmanager_avail.operations import region as region
    from cloudmanager_avail.operations import reports as reports
    from cloudmanager_avail.operations import reserves as reserves
    from cloudmanager_avail.operations import status as status
    from cloudmanager_avail.operations import storages as storages
else:

    def __getattr__(name):
        """Import on first use, so that printing the help stays quick."""
        return importlib.import_module(f"{__name__}.{name}")
