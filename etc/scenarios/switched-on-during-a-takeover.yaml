about: >
  The controller dies while a paused server is on its way, and someone switches
  the fenced host on. Recovery is paused, so it is not cut again. The next
  controller still pauses that server again.
hosts: {c1: [paused], c2: 0}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 62, do: pause}
  - {at: 64, do: controller_crashes, for: 10}
  - {at: 70, do: host_switched_on, host: c1}
expect:
  moved: 1
  incidents: {c1: watching}
