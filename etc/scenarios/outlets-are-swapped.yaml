about: >
  The outlets of c1 and c2 are swapped, and nothing can show that beforehand.
  When c1 freezes, c2 loses its power. Its silence then raises an alarm.
hosts:
  c1: {servers: 1, traits: [swapped, no_identity]}
  c2: {servers: 1, traits: [swapped, no_identity]}
  c3: 0
events:
  - {at: 0, do: host_freezes, host: c1}
expect:
  incidents: {c1: incomplete}
  log: [c2 fell silent at that moment]
