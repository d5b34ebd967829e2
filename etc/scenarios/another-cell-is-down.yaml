about: >
  Another cell is down, so Nova cannot list the server groups that reach into
  it. The host is recovered without them.
hosts:
  c1: 3
  c2: 2
  d1: {servers: [grouped], cell: cell2}
events:
  - {at: 0, do: cell_down, cell: cell2}
  - {at: 0, do: host_dies, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
