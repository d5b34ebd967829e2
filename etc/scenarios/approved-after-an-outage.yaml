about: >
  Two hosts die and are held, and then the storage is out. Once it is back, they
  are checked anew, and the operator's approval recovers them.
hosts: {c1: 1, c2: 1, c3: 0, c4: 0}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, do: host_dies, host: c2}
  - {at: 100, do: storage_unmounted, storage: nfs1, for: 140}
expect:
  moved: 0
  incidents: {c1: held, c2: held}
