about: >
  A host's agent is stopped in good order, and the host then loses its power.
  Its records promise nothing, so an operator must vouch.
config:
  fencing: {methods: "power, watchdog"}
  agent: {watchdog: /dev/watchdog}
storages: {nfs1: "*", nfs2: "*"}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: agent_stops, host: c1}
  - {at: 5, do: host_loses_power, host: c1}
expect:
  moved: 0
  incidents: {c1: waiting}
  log: ["does not say that it is armed"]
