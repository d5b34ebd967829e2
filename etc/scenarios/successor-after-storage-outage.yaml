about: >
  The controller restarts just as a storage outage ends, and knows nothing of it.
  The first hosts write again, while a healthy one is still reconnecting.
hosts: {c1: 2, c2: 1, c3: 1}
events:
  - {at: 0, do: compute_crashes, host: c1}
  - {at: 20, do: storage_hung, storage: nfs1, for: 110}
  - {at: 120, do: controller_crashes, for: 12}
expect:
  powered_off: []
  incidents: {c1: watching}
