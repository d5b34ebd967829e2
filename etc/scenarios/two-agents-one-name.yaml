about: >
  A cloned machine writes under a healthy host's name, and lists other VMs.
  When the host's nova-compute fails, the verdict is unknown.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: twin_writes, host: c1}
  - {at: 0, do: compute_crashes, host: c1}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: watching}
