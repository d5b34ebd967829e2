about: >
  The message bus fails twice, and every host goes down in Nova. One of them
  has had a dead agent all along.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: agent_crashes, host: c1}
  - {at: 120, do: bus_fails, for: 150}
  - {at: 290, do: bus_fails, for: 150}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: closed}
