about: >
  One of two storages refuses all writes. Hosts that are up are not suspected,
  and one that goes down is heard on the other.
storages: {nfs1: '*', nfs2: '*'}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: storage_read_only, storage: nfs1}
  - {at: 60, do: compute_crashes, host: c1}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: watching, c2: none}
