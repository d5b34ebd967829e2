about: >
  An owner stops a server between the controller's look and its call. The
  server is moved, and ends stopped.
hosts: {c1: 2, c2: 0}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, before: evacuate, do: owner_stops, host: c1}
expect:
  moved: 2
  incidents: {c1: recovered}
