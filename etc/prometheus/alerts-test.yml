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
      - {series: 'cloudmanager_avail_incidents{state="held"}', values: 0 0 1}
      - {series: 'cloudmanager_avail_incidents{state="recovered"}', values: 1x3}
    alert_rule_test:
      - {alertname: AvailIncidentNeedsOperator, eval_time: 1m}
      - alertname: AvailIncidentNeedsOperator
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, state: held}
            exp_annotations:
              summary: An incident is held; see `incident list`.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_incidents{state="evacuating"}', values: 1x20}
    alert_rule_test:
      - {alertname: AvailRecoverySlow, eval_time: 14m}
      - alertname: AvailRecoverySlow
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, state: evacuating}
            exp_annotations:
              summary: A recovery is still evacuating; see `incident list`.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_hosts{state="unknown"}', values: 0 0 1x5}
      - {series: 'cloudmanager_avail_hosts{state="alive"}', values: 1x7}
    alert_rule_test:
      - {alertname: AvailVerdictUnknown, eval_time: 1m}
      - alertname: AvailVerdictUnknown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, state: unknown}
            exp_annotations:
              summary: A host is down, and the check cannot tell if it is alive.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_incidents{state="watching"}', values: 1x20}
    alert_rule_test:
      - {alertname: AvailHostStaysDown, eval_time: 9m}
      - alertname: AvailHostStaysDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, state: watching}
            exp_annotations:
              summary: A host stays down in Nova, and is not being recovered.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_host_unprotected{instance="a",host="c1"}', values: 1x9}
      - {series: 'cloudmanager_avail_leader{instance="a"}', values: 1x9}
      - {series: 'cloudmanager_avail_host_unprotected{instance="b",host="c2"}', values: 1x9}
      - {series: 'cloudmanager_avail_leader{instance="b"}', values: 0x9}
    alert_rule_test:
      - {alertname: AvailHostUnprotected, eval_time: 4m}
      - alertname: AvailHostUnprotected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, host: c1}
            exp_annotations:
              summary: c1 is unprotected; run `doctor`.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_storage_up{storage="nfs1"}', values: 1x9}
      - {series: 'cloudmanager_avail_storage_silent_hosts{storage="nfs1"}', values: 3x9}
    alert_rule_test:
      - {alertname: AvailStorageFailing, eval_time: 4m}
      - alertname: AvailStorageFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, storage: nfs1}
            exp_annotations:
              summary: Storage nfs1 is unreadable, or not written to.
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
      - {series: 'cloudmanager_avail_distrusted_devices', values: 0 0 1}
    alert_rule_test:
      - {alertname: AvailPowerDeviceWrong, eval_time: 1m}
      - alertname: AvailPowerDeviceWrong
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A power device reads off while its host runs; run `doctor`.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_witness_up{witness="rbd"}', values: 0x10}
      - {series: 'cloudmanager_avail_witness_up{witness="record"}', values: 0x10}
    alert_rule_test:
      - {alertname: AvailWitnessFailing, eval_time: 4m}
      - alertname: AvailWitnessFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, witness: rbd}
            exp_annotations:
              summary: Witness rbd fails, or does not hear a host.
  - interval: 1m
    input_series:
      - {series: 'cloudmanager_avail_capacity_hosts{outlook="no_room"}', values: 0 0 1}
      - {series: 'cloudmanager_avail_capacity_hosts{outlook="tight"}', values: 1x3}
    alert_rule_test:
      - {alertname: AvailNoRoom, eval_time: 1m}
      - alertname: AvailNoRoom
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, outlook: no_room}
            exp_annotations:
              summary: Some host's servers would not fit elsewhere; run `capacity`.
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
