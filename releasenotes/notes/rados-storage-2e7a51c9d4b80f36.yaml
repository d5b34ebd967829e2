---
features:
  - |
    A storage can be a pool of Ceph, with no shared file system: set
    ``driver = rados`` in its ``[storage:NAME]`` section. It needs the
    distribution's ``python3-rados``. Other packages can add storage drivers
    in the entry point namespace ``cloudmanager.storage``.
  - |
    ``storage list`` and a check's evidence can show ``unreachable``, which
    means that the storage itself failed. ``doctor`` has the warning
    ``storage_unhealthy``, and the controller logs why it cannot read a storage.
fixes:
  - |
    ``host restore`` also names the servers that stayed on the host when it lost
    power. Nova shows them as running for some minutes, although they are not.
