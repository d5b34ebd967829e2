about: >
  Only a reserve shares the lost host's disks, and tells so only when it has
  booted. The server that was left for its disk then moves after all.
config:
  host_tasks: {shared_disk_hosts: '*', reserve_hosts: r1}
hosts:
  c1: {servers: [active, local_disk]}
  c2: {servers: [active], capacity: 1, disks: local}
  r1: {servers: [], traits: [disabled, long_off]}
events:
  - {at: 15, do: host_dies, host: c1}
expect:
  moved: 2
  incidents: {c1: recovered}
