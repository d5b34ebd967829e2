about: >
  A host dies. It is powered off, and its servers start elsewhere.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
