about: >
  Nova's Ceph key may not break the lock of a dead VM. Nova shows the server
  active on its new host, but it never writes, so the recovery is incomplete.
hosts:
  c1: {servers: 1, traits: [locks_never_break]}
  c2: 1
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  moved: 1
  incidents: {c1: incomplete}
  log: [has not written to its disk]
