about: >
  The host's cell fails just after the fence, and Nova lists no servers on it.
  The recovery ends only when they have been seen elsewhere.
hosts:
  c1: 3
  c2: 2
  d1: {servers: 1, cell: cell2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, after: evacuate, do: cell_down, cell: cell1, for: 20}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
