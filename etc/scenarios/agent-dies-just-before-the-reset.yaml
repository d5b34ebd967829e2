about: >
  A host with a dead BMC is cut off, and its agent is killed just before the
  reset. Linux then feeds the device, which resets only at its second expiry.
  The servers still move only after that.
config:
  fencing: {methods: "power, watchdog"}
  agent: {watchdog: /dev/watchdog}
storages: {nfs1: "*", nfs2: "*"}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: device_dead, host: c1}
  - {at: 0, do: host_isolated, host: c1}
  - {at: 115, do: agent_killed, host: c1}
expect:
  reset: [c1]
  moved: 3
  incidents: {c1: recovered}
  log: ["c1 resets itself", "reset by its watchdog", "evacuating"]
