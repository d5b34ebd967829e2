about: >
  An owner starts a stopped server between the controller's look and its call.
  The server is moved, and runs.
hosts: {c1: [stopped, active], c2: 0}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, before: evacuate, do: owner_starts, host: c1}
expect:
  moved: 2
  incidents: {c1: recovered}
