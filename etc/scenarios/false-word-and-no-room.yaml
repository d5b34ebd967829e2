about: >
  An operator wrongly vouches that a cut-off host is off, and there is no room
  for its servers. When it is heard again, the word ends. A server that was only
  asked to move is no second copy, so the host keeps its power.
hosts:
  c1: 2
  c2: {servers: 0, capacity: 0}
events:
  - {at: 0, do: host_isolated, host: c1, for: 150}
  - {at: 0, do: device_stuck, host: c1, for: 170}
  - {at: 120, do: confirm_off, host: c1}
expect:
  moved: 0
  incidents: {c1: watching}
  log: ["confirm-off holds no more"]
