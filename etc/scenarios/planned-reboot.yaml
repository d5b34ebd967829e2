about: >
  Slow reboots in maintenance, and after `host power off`, are not recovered.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: maintenance, host: c1, for: 300}
  - {at: 5, do: host_reboots, host: c1}
  - {at: 5, do: power_off, host: c2, for: 200}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: closed, c2: none}
