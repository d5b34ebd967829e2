about: >
  A fenced host is switched on when all its servers have left, and one has yet
  to be seen to work. It can do no harm, and is left on.
hosts: {c1: 2, c2: 1, c3: 0}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, before: evacuate, do: all_disks_fail, for: 70}
  - {at: 110, do: host_switched_on, host: c1}
expect:
  moved: 2
  incidents: {c1: recovered}
