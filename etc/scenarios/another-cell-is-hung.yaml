about: >
  Another cell hangs for ten minutes. Nova shows healthy hosts as down, and can
  list no host's servers. Only the dead host is recovered, once Nova can.
hosts:
  c1: 3
  c2: 2
  d1: {servers: [grouped], cell: cell2}
events:
  - {at: 0, do: cell_hung, cell: cell2, for: 600}
  - {at: 0, do: host_dies, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
