about: >
  All hosts are declared to share their disks, but c1 keeps its own. Its agent
  has shown that, so only the server that boots from a volume moves.
config:
  host_tasks: {shared_disk_hosts: '*'}
hosts:
  c1: {servers: [active, local_disk], disks: local}
  c2: {servers: 1, disks: rbd}
  c3: {servers: 0, disks: rbd}
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  moved: 1
  incidents: {c1: incomplete}
