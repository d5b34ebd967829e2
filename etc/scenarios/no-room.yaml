about: >
  There is room for one server of three. Nova accepts all three requests; only
  one counts as moved.
hosts:
  c1: 3
  c2: {servers: 2, capacity: 3}
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  moved: 1
  incidents: {c1: incomplete}
