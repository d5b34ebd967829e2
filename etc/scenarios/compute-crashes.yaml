about: >
  Only nova-compute fails. The host writes on, and is left alone.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: compute_crashes, host: c1}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: watching}
