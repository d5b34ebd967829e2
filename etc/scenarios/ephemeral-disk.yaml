about: >
  A server boots from a volume, but also has an ephemeral disk on the dead
  host. It is left and reported. The one that has opted in is rebuilt.
hosts: {c1: [active, ephemeral, rebuildable], c2: 0}
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  moved: 2
  incidents: {c1: incomplete}
