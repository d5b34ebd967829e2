about: >
  The controller loses the storage, and Nova every host, for minutes. One host
  returns a minute after the others: the hold outlasts its cause.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: bus_fails, for: 400}
  - {at: 0, do: storage_hung, storage: nfs1, for: 400}
  - {at: 0, do: host_isolated, host: c1, for: 460}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: closed}
