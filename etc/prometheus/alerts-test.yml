# For `promtool test rules`: each alert is quiet at first, and then fires.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_leader', values: 1 1 0x10}
    alert_rule_test:
      - {alertname: AvailNoLeader, eval_time: 3m}
      - alertname: AvailNoLeader
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No controller leads, so no host would be recovered.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_loop_age_seconds', values: 0.1 30 90}
    alert_rule_test:
      - {alertname: AvailLoopStuck, eval_time: 1m}
      - alertname: AvailLoopStuck
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The controller's loop is stuck.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_nova_up', values: 1 0 1 0x10}
    alert_rule_test:
      - {alertname: AvailNovaUnreachable, eval_time: 4m}
      - alertname: AvailNovaUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The controller cannot poll Nova, and decides nothing.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_host_incident{host="c1",state="held"}', values: _ _ 1}
      - {series: 'cloudmanager_avail_host_incident{host="c2",state="recovered"}', values: 1x3}
    alert_rule_test:
      - {alertname: AvailIncidentNeedsOperator, eval_time: 1m}
      - alertname: AvailIncidentNeedsOperator
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, host: c1, state: held}
            exp_annotations:
              summary: c1 waits for a decision; see `incident show c1`.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_host_incident{host="c1",state="evacuating"}', values: 1x20}
    alert_rule_test:
      - {alertname: AvailRecoverySlow, eval_time: 14m}
      - alertname: AvailRecoverySlow
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, host: c1, state: evacuating}
            exp_annotations:
              summary: The recovery of c1 is still evacuating.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_host_incident{host="c1",cause="unknown"}', values: _ _ 1x5}
      - {series: 'cloudmanager_avail_host_incident{host="c2",cause="alive"}', values: 1x7}
    alert_rule_test:
      - {alertname: AvailVerdictUnknown, eval_time: 1m}
      - alertname: AvailVerdictUnknown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, host: c1}
            exp_annotations:
              summary: c1 is down, and the check cannot tell if it is alive.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_host_incident{host="c1",state="watching"}', values: 1x20}
    alert_rule_test:
      - {alertname: AvailHostStaysDown, eval_time: 9m}
      - alertname: AvailHostStaysDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, host: c1}
            exp_annotations:
              summary: c1 stays down in Nova, and is not being recovered.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_host_unprotected{host="c1",status="false"}', values: 1x9}
      - {series: 'cloudmanager_avail_host_unprotected{host="c2",status="unknown"}', values: 1x9}
    alert_rule_test:
      - {alertname: AvailHostUnprotected, eval_time: 4m}
      - alertname: AvailHostUnprotected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, host: c1}
            exp_annotations:
              summary: c1 is unprotected; see `host show c1`.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_storage_up{storage="nfs1"}', values: 1x9}
      - {series: 'cloudmanager_avail_host_fault{host="c1",cause="record_stopped"}', values: 1x9}
    alert_rule_test:
      - {alertname: AvailStorageFailing, eval_time: 4m}
      - alertname: AvailStorageFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, host: c1}
            exp_annotations:
              summary: c1 does not write to a storage.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_recovery_enabled', values: 0x800}
    alert_rule_test:
      - {alertname: AvailRecoveryOff, eval_time: 11h}
      - alertname: AvailRecoveryOff
        eval_time: 13h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Recovery is paused, or in observe mode.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_journal_up', values: 1 1 0x10}
    alert_rule_test:
      - {alertname: AvailJournalFailing, eval_time: 2m}
      - alertname: AvailJournalFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The controller cannot use its journal, and acts on nothing.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_host_fault{host="c1",cause="power_wrong"}', values: 1x3}
    alert_rule_test:
      - {alertname: AvailPowerDeviceWrong, eval_time: 1m}
      - alertname: AvailPowerDeviceWrong
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, host: c1}
            exp_annotations:
              summary: A power device of c1 reads off while it runs.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_witness_up{witness="rbd"}', values: 0x10}
      - {series: 'cloudmanager_avail_witness_up{witness="record"}', values: 0x10}
      - {series: 'cloudmanager_avail_host_fault{host="c1",cause="witness_silent"}', values: 1x10}
    alert_rule_test:
      - {alertname: AvailWitnessFailing, eval_time: 4m}
      - alertname: AvailWitnessFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, witness: rbd}
            exp_annotations:
              summary: Witness rbd fails.
          - exp_labels: {severity: warning, host: c1}
            exp_annotations:
              summary: A witness does not hear c1.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_host_fault{host="c1",cause="room"}', values: _ _ 1}
      - {series: 'cloudmanager_avail_host_fault{host="c2",cause="left_behind"}', values: 1x3}
    alert_rule_test:
      - {alertname: AvailNoRoom, eval_time: 1m}
      - alertname: AvailNoRoom
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, host: c1}
            exp_annotations:
              summary: The servers of c1 would not fit elsewhere; run `capacity`.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_crashed_servers{state="given_up"}', values: 0 0 1}
      - {series: 'cloudmanager_avail_crashed_servers{state="restarted"}', values: 1x3}
    alert_rule_test:
      - {alertname: AvailServerKeepsCrashing, eval_time: 1m}
      - alertname: AvailServerKeepsCrashing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, state: given_up}
            exp_annotations:
              summary: A crashed server is no longer restarted; see `incident list`.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_maintenance_overdue_hosts', values: 1x70}
    alert_rule_test:
      - {alertname: AvailMaintenanceForgotten, eval_time: 50m}
      - alertname: AvailMaintenanceForgotten
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A host stays unprotected; see `maintenance list`.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_segment_paused{segment="a"}', values: 1x800}
      - {series: 'cloudmanager_avail_recovery_enabled', values: 1x800}
    alert_rule_test:
      - {alertname: AvailSegmentPaused, eval_time: 11h}
      - alertname: AvailSegmentPaused
        eval_time: 13h
        exp_alerts:
          - exp_labels: {severity: warning, segment: a}
            exp_annotations:
              summary: Segment a has been paused for twelve hours.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_notification_delay_seconds', values: 0+60x20}
    alert_rule_test:
      - {alertname: AvailNotificationsWait, eval_time: 14m}
      - alertname: AvailNotificationsWait
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Notifications cannot be sent, and wait in the journal.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_servers_run_twice', values: 0 0 1}
    alert_rule_test:
      - {alertname: AvailServerRunsTwice, eval_time: 1m}
      - alertname: AvailServerRunsTwice
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A server was seen to run on two hosts; see `status`.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_host_fault{host="c1",cause="impaired"}', values: _ _ 1}
      - {series: 'cloudmanager_avail_host_fault{host="c2",cause="compute_down"}', values: 1x3}
      - {series: 'cloudmanager_avail_migrations_total{result="moved"}', values: 0 1 2 2}
      - {series: 'cloudmanager_avail_migrations_total{result="left"}', values: 0 0 0 1}
    alert_rule_test:
      - {alertname: AvailHostImpaired, eval_time: 1m}
      - alertname: AvailHostImpaired
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, host: c1}
            exp_annotations:
              summary: >-
                The VMs of c1 have lost their disks. Mend its way to the storage,
                or run `host recover c1`.
      - {alertname: AvailComputeDown, eval_time: 1m}
      - alertname: AvailComputeDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, host: c2}
            exp_annotations:
              summary: >-
                Nobody can manage the servers of c2. Start its nova-compute, or
                mend its way to the message bus.
      - {alertname: AvailDrainIncomplete, eval_time: 2m}
      - alertname: AvailDrainIncomplete
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A drain or a refill could not move a server; the controller's log names it.
