about: >
  A dead host's power device is dead too, and then the storage is out. Once the
  storage is back, the host is checked anew, and the operator's word recovers it.
hosts: {c1: 2, c2: 0, c3: 0}
events:
  - {at: 0, do: host_loses_power, host: c1}
  - {at: 100, do: storage_unmounted, storage: nfs1, for: 140}
expect:
  moved: 0
  incidents: {c1: waiting}
