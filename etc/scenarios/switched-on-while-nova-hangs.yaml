about: >
  Somebody switches a fenced host on while its cell hangs in the middle of an
  evacuation. It is cut again without Nova. A paused server that has moved must
  still be paused again.
step: 0.5
idle_step: 0.0
config:
  agent: {interval: '1'}
  extra_availability_check: {witnesses: 'record, rbd, tcp', delay: '1', attempts: '3',
    read_timeout: '2', answer_timeout: '0.5', patrol_interval: '2'}
  node_tracker: {settle_time: '60', loop_time: '1', down_after: '10.5'}
nova: older
hosts:
  c1:
    servers: [active, grouped, paused, active]
  c2:
    servers: [active, grouped]
  c3:
    servers: [active]
  c4:
    servers: []
storages: {nfs1: '*'}
events:
- {at: 0.0, do: host_isolated, host: c1, for: 44.3}
- {at: 0.0, do: host_isolated, host: c4, for: 104.3, after: evacuate}
- {at: 35.1, do: cell_hung, cell: cell1, for: 155}
- {at: 45.3, do: host_switched_on, host: c1, for: 94.8}
expect:
  incidents: {c1: recovered}
  log: ["cutting it again", "end of cell_hung", "making it paused again"]
