about: >
  A server shows an image, but its root device is a volume. It is moved.
hosts: {c1: [root_volume, active], c2: 0}
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  moved: 2
  incidents: {c1: recovered}
