about: >
  One VM crashes on a host that is up, and is restarted there.
config:
  instance_tasks: {restart_crashed: true}
hosts: {c1: 2, c2: 1}
events:
  - {at: 0, do: vm_crashes, host: c1}
expect:
  powered_off: []
  incidents: {c1: watching}
  log: ["its VM has crashed: restart 1", "restarted"]
until: 60
