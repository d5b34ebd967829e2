about: >
  Two groups of hosts share two storages. A server stays in its group, and
  passes over the member that is full.
config:
  host_tasks: {shared_disk_hosts: 'c1, c2, c3 | c4, c5'}
hosts:
  c1: [local_disk, local_disk]
  c2: {servers: 1, capacity: 1}
  c3: 3
  c4: 0
  c5: 0
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  moved: 2
  incidents: {c1: recovered}
