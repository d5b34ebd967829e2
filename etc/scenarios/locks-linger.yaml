about: >
  The dead host's locks make each first evacuation fail. The second tries
  work.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, do: rebuilds_fail_once, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
