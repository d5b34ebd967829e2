about: >
  Each server keeps its power state. The one with a local disk is left behind,
  and reported.
hosts:
  c1: [active, stopped, error, paused, suspended, rescued, local_disk]
  c2: 0
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  moved: 6
  incidents: {c1: incomplete}
