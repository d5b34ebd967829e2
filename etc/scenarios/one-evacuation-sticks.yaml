about: >
  The first evacuation stays `accepted`. Two minutes after the host's death the
  other servers already run.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, do: evacuation_sticks, host: c1}
until: 120
expect:
  moved: 2
  incidents: {c1: evacuating}
