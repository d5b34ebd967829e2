about: >
  A device has always read off, even while its host reported. When the host is
  cut off, that reading proves nothing, and no server moves.
hosts:
  c1: {servers: 3, traits: [device_always_off]}
  c2: 2
events:
  - {at: 0, do: host_isolated, host: c1}
expect:
  moved: 0
  incidents: {c1: waiting}
