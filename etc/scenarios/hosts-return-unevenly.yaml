about: >
  The storage is cut off while a live host is down in Nova. Each host's TCP has
  backed off by the time it returns, so c2 writes again long before c1 does.
  That is no proof that c1 could have.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: compute_crashes, host: c1}
  - {at: 30, do: storage_hung, storage: nfs1, for: 100}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: watching}
