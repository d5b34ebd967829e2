about: >
  A recovered host is powered on and restored, twice over. No new incident
  opens on the old evidence.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 200, do: power_on, host: c1}
  - {at: 330, do: restore, host: c1}
  - {at: 400, do: restore, host: c1}
expect:
  opened: 1
  moved: 3
  incidents: {c1: closed}
