about: >
  The first reserve is in another zone and the second in another aggregate.
  Only the third, which can take the servers, is powered on.
config:
  host_tasks: {reserve_hosts: 'r1, r2, r3'}
hosts:
  c1: {servers: [pinned, tied], zone: a, aggregate: gpu}
  c2: {servers: 1, zone: b}
  r1: {servers: 0, zone: b, traits: [disabled, long_off]}
  r2: {servers: 0, zone: a, aggregate: small, traits: [disabled, long_off]}
  r3: {servers: 0, zone: a, aggregate: gpu, traits: [disabled, long_off]}
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  powered_on: [r3]
  moved: 2
  incidents: {c1: recovered}
