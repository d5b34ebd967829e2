about: >
  Recovery is paused, the controller restarts, and a host dies.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: pause}
  - {at: 5, do: controller_crashes, for: 5}
  - {at: 60, do: host_dies, host: c1}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: held}
