about: >
  The power devices of c1 and c2 are swapped, and each tells which machine it
  is of. When c1 freezes, no command is sent, and an operator is called.
hosts:
  c1: {servers: 2, traits: [swapped]}
  c2: {servers: 1, traits: [swapped]}
  c3: 0
events:
  - {at: 0, do: host_freezes, host: c1}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: waiting}
  log: [it shows the identity of c2]
