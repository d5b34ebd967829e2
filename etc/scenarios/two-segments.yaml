about: >
  Two hosts die in a zone that allows two, and one in an aggregate that allows
  none.
config:
  extra_availability_check: {max_down_hosts: 3}
  segment:gpu: {aggregates: gpu, max_down_hosts: 0}
  segment:zone-a: {availability_zones: a, max_down_hosts: 2}
hosts:
  a1: {servers: 1, zone: a}
  a2: {servers: 1, zone: a}
  a3: {servers: 1, zone: a}
  g1: {servers: 1, zone: a, aggregate: gpu}
events:
  - {at: 0, do: host_dies, host: a1}
  - {at: 0, do: host_dies, host: a2}
  - {at: 0, do: host_dies, host: g1}
expect:
  powered_off: [a1, a2]
  incidents: {a1: recovered, a2: recovered, g1: held}
  log: ["max_down_hosts is 0 in segment gpu"]
