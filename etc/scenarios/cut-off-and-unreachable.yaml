about: >
  A running host loses every network, its BMC's too. Its record is stale, but
  with no confirmed power-off its VMs are not started a second time.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_isolated, host: c1}
  - {at: 0, do: device_dead, host: c1}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: waiting}
