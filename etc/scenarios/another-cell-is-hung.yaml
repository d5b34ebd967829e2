about: >
  Another cell hangs. Each listing takes a minute, and shows healthy hosts as
  down. Only the dead one is recovered.
hosts:
  c1: 3
  c2: 2
  d1: {servers: [grouped], cell: cell2}
events:
  - {at: 0, do: cell_hung, cell: cell2}
  - {at: 0, do: host_dies, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
