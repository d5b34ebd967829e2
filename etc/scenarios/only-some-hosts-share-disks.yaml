about: >
  c1 and c2 share their disks; c3 does not, and is the scheduler's favourite.
  The servers go to c2 alone, since c3 would rebuild them from their images.
config:
  host_tasks: {shared_disk_hosts: 'c1, c2'}
hosts: {c1: [local_disk, local_disk], c2: 3, c3: 0}
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  moved: 2
  incidents: {c1: recovered}
