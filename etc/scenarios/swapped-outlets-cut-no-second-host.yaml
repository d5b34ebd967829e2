about: >
  With swapped outlets, the power-off of c1 hits c2. Once that is an alarm, c1
  has no proof and no witness, but it still counts as lost, so c2 is held.
config:
  extra_availability_check: {witnesses: rbd}
hosts:
  c1: {servers: [active, local_disk], traits: [swapped]}
  c2: {servers: 1, traits: [swapped]}
  c3: 0
events:
  - {at: 0, do: host_dies, host: c1}
until: 1000
expect:
  powered_off: [c1]
  incidents: {c1: incomplete, c2: held}
