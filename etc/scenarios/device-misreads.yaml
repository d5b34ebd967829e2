about: >
  A host is cut off but runs, and its device reads off. It is sent the off all
  the same, and obeys, so no server runs twice.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_isolated, host: c1}
  - {at: 0, do: device_misreads, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
