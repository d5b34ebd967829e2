about: >
  The BMC accepts the power-off and does nothing. No server moves.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, do: device_stuck, host: c1}
expect:
  moved: 0
  incidents: {c1: waiting}
