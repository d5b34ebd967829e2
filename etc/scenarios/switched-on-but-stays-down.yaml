about: >
  An operator switches a host on that Nova does not yet show down, and it never
  comes up. That explains its being down for ten minutes, and no longer.
hosts: {c1: 3, c2: 0}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 10, do: power_on, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
