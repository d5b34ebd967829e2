about: >
  A destination dies while Nova still shows it up. The evacuation that went
  there hangs, is reported and not repeated, and blocks no other.
hosts: {c1: 3, c2: 0, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 60, do: host_dies, host: c2}
expect:
  moved: 2
  incidents: {c1: incomplete}
