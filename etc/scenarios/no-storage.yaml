about: >
  No storage is assigned to a host, so it has no second opinion and is lost
  when only nova-compute fails. The verdict names the cause.
storages: {nfs1: 'c2, c3'}
config:
  extra_availability_check: {hold_unheard: false}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: compute_crashes, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
