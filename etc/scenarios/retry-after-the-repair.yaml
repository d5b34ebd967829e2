about: >
  A recovered host is repaired and on again, and somebody retries its incident.
  No server that is left may move, so it keeps its power.
hosts: {c1: [active, active, never], c2: 0}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 140, do: host_switched_on, host: c1}
  - {at: 280, do: retry, host: c1}
expect:
  moved: 2
  incidents: {c1: watching}
  log: ["checking anew"]
