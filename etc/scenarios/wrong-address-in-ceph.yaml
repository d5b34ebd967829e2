about: >
  The address that is listed for a host is not the one that its VMs use, so
  nothing is blocklisted and nothing moves.
config:
  fencing: {methods: "power, blocklist"}
hosts:
  c1: {servers: 3, traits: [wrong_address]}
  c2: 2
events:
  - {at: 0, do: host_loses_power, host: c1}
expect:
  blocklisted: []
  moved: 0
  incidents: {c1: waiting}
