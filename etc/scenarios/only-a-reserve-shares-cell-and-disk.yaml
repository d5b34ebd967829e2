about: >
  Of the hosts that see the server's disk, the one in service is in another
  cell, which Nova's API does not tell. When Nova has turned it down twice,
  the reserve is woken.
config:
  host_tasks: {reserve_hosts: r1, shared_disk_hosts: '*'}
hosts:
  c1: {servers: [local_disk]}
  c2: {servers: 0, disks: local}
  d1: {servers: 0, cell: cell2}
  r1: {servers: 0, traits: [disabled]}
events:
  - {at: 20, do: host_dies, host: c1}
expect:
  moved: 1
  incidents: {c1: recovered}
