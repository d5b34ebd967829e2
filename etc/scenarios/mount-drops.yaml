about: >
  The storage is unmounted while a live host goes down in Nova. An empty mount
  point does not testify.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: compute_crashes, host: c1}
  - {at: 30, do: storage_unmounted, storage: nfs1, for: 150}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: watching}
