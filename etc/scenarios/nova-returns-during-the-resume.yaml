about: >
  Nova hangs just after the fence, and comes back while the recovery is being
  taken up again. That goes on from where it was.
step: 0.5
idle_step: 1.0
quiet_step: 5.0
config:
  extra_availability_check: {enabled: 'True', max_down_hosts: '1'}
  host_tasks: {reserve_hosts: r1}
nova: older
hosts:
  c1:
    servers: [active, pinned]
    zone: a
    aggregate: a
    traits: [no_resume]
  c2:
    servers: []
    capacity: 0
    zone: a
    aggregate: a
    traits: [no_resume]
  c3:
    servers: []
    capacity: 2
    traits: [no_resume]
  c4:
    servers: [active]
    capacity: 3
    traits: [no_resume]
  r1:
    servers: []
    zone: a
    traits: [disabled, no_resume]
storages: {nfs1: '*', nfs2: '*'}
events:
- {at: 4.7, do: host_turns_off, host: c1}
- {at: 27.6, do: nova_hung, for: 28.0}
expect:
  moved: 2
  incidents: {c1: recovered}
