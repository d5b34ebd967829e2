about: >
  A host whose power device is stuck is fenced by its watchdog, and comes back
  in the middle of the evacuation. It cannot be fenced a second time. A paused
  server that has moved must still be paused again.
step: 0.5
idle_step: 1.0
config:
  node_tracker: {settle_time: 60}
  fencing: {kdump_wait: 180, methods: 'power, watchdog'}
  host_tasks: {shared_disk_hosts: '*'}
  agent: {watchdog: /dev/watchdog, watchdog_timeout: 11}
hosts:
  c1: {servers: [active, active, paused, active, grouped, local_disk], disks: rbd}
  c2: {servers: [active, grouped], disks: rbd}
  c3: {servers: [active], disks: rbd}
  c4: {servers: [], disks: rbd}
storages: {nfs1: '*', rados1: '*'}
events:
- {at: 0, do: device_stuck, host: c1}
- {at: 3.2, do: host_dies, host: c1}
expect:
  incidents: {c1: watching}
  log: ["it writes its record again", "making it paused again"]
