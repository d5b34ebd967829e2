about: >
  An owner starts a server on a host that has just died. The request waits on
  the bus, and would start a second copy, so the host may be powered on only
  after the queue has been purged.
hosts: {c1: [stopped, active], c2: 0}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 10, do: owner_starts, host: c1}
  - {at: 200, do: power_on, host: c1}
  - {at: 400, do: clear_requests, host: c1}
  - {at: 410, do: power_on, host: c1}
  - {at: 600, do: restore, host: c1}
expect:
  moved: 2
  incidents: {c1: closed}
