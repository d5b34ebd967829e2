about: >
  An empty host has been off for months, and Ironic's nova-compute fails.
  Neither counts toward max_down_hosts when a real host dies.
hosts:
  c1: 3
  c2: 2
  old: {servers: 0, traits: [long_off]}
  metal: {servers: 1, traits: [ironic]}
events:
  - {at: 0, do: host_dies, host: metal}
  - {at: 0, do: host_dies, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered, metal: none}
