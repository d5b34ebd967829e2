about: >
  The host is given three minutes for its crash dump, and reboots by itself in
  two.
config:
  host_tasks: {power_off_delay: 180}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_reboots, host: c1}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: closed}
