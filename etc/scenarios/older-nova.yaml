about: >
  An older Nova refuses to evacuate a server that is being stopped. Its task
  state is cleared, and it is moved and stopped.
nova: older
hosts: {c1: 2, c2: 0}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 10, do: owner_stops, host: c1}
expect:
  moved: 2
  incidents: {c1: recovered}
