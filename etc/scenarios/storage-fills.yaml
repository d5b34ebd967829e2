about: >
  The storage fills up under a host that was found alive. Nobody advances on
  it, so the host's silence means nothing, however long it lasts.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: compute_crashes, host: c1}
  - {at: 100, do: storage_full, storage: nfs1, for: 900}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: watching}
