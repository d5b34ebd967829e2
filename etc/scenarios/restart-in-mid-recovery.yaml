about: >
  The controller crashes between two evacuations, and carries on from the
  journal.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 67, do: controller_crashes, for: 2}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
