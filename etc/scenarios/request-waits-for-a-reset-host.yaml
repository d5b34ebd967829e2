about: >
  An owner starts a server just after its host was cut off. The host will come
  back by itself and read that request, so this server stays.
config:
  fencing: {methods: "power, watchdog"}
  agent: {watchdog: /dev/watchdog}
storages: {nfs1: "*", nfs2: "*"}
hosts:
  c1: {servers: [active, stopped]}
  c2: 2
events:
  - {at: 0, do: device_dead, host: c1}
  - {at: 0, do: host_isolated, host: c1}
  - {at: 5, do: owner_starts, host: c1}
expect:
  moved: 1
  incidents: {c1: waiting}
  log: ["may start it when its host comes back"]
