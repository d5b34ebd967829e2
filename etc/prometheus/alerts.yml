# The runbook in the manual has a section for each of these.
groups:
  - name: cloudmanager-avail
    rules:
      - alert: AvailNoLeader
        expr: absent(cloudmanager_avail_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so no host would be recovered.
      - alert: AvailLoopStuck
        expr: cloudmanager_avail_loop_age_seconds > 60
        labels: {severity: critical}
        annotations:
          summary: The controller's loop is stuck.
      - alert: AvailJournalFailing
        expr: cloudmanager_avail_journal_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The controller cannot use its journal, and acts on nothing.
      - alert: AvailNovaUnreachable
        expr: cloudmanager_avail_nova_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The controller cannot poll Nova, and decides nothing.
      - alert: AvailIncidentNeedsOperator
        expr: cloudmanager_avail_incidents{state=~"held|waiting|halted|incomplete"} > 0
        labels: {severity: critical}
        annotations:
          summary: An incident is {{ $labels.state }}; see `incident list`.
      - alert: AvailRecoverySlow
        expr: cloudmanager_avail_incidents{state=~"fencing|evacuating"} > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: A recovery is still {{ $labels.state }}; see `incident list`.
      - alert: AvailVerdictUnknown
        expr: cloudmanager_avail_hosts{state="unknown"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A host is down, and the check cannot tell if it is alive.
      - alert: AvailHostStaysDown
        expr: cloudmanager_avail_incidents{state="watching"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A host stays down in Nova, and is not being recovered.
      - alert: AvailHostUnprotected
        # A standby does not know which hosts are in maintenance.
        expr: cloudmanager_avail_host_unprotected and on (instance) cloudmanager_avail_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} is unprotected; run `doctor`."
      - alert: AvailPowerDeviceWrong
        expr: cloudmanager_avail_distrusted_devices > 0
        labels: {severity: warning}
        annotations:
          summary: A power device reads off while its host runs; run `doctor`.
      - alert: AvailStorageFailing
        expr: cloudmanager_avail_storage_up == 0 or cloudmanager_avail_storage_silent_hosts > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Storage {{ $labels.storage }} is unreadable, or not written to.
      - alert: AvailWitnessFailing
        # The record's failures are the alert above.
        expr: cloudmanager_avail_witness_up{witness!="record"} == 0 or cloudmanager_avail_witness_silent_hosts{witness!="record"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Witness {{ $labels.witness }} fails, or does not hear a host.
      - alert: AvailRecoveryOff
        expr: cloudmanager_avail_recovery_enabled == 0
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: Recovery is paused, or in observe mode.
      - alert: AvailNoRoom
        expr: cloudmanager_avail_capacity_hosts{outlook="no_room"} > 0
        labels: {severity: warning}
        annotations:
          summary: Some host's servers would not fit elsewhere; run `capacity`.
      - alert: AvailServerKeepsCrashing
        expr: cloudmanager_avail_crashed_servers{state="given_up"} > 0
        labels: {severity: warning}
        annotations:
          summary: A crashed server is no longer restarted; see `incident list`.
      - alert: AvailMaintenanceForgotten
        expr: cloudmanager_avail_maintenance_overdue_hosts > 0 or cloudmanager_avail_maintenance_age_seconds > 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A host stays unprotected; see `maintenance list`.
      - alert: AvailSegmentPaused
        expr: cloudmanager_avail_segment_paused == 1 and on (instance) cloudmanager_avail_recovery_enabled == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: Segment {{ $labels.segment }} has been paused for twelve hours.
      - alert: AvailNotificationsWait
        expr: cloudmanager_avail_notification_delay_seconds > 900
        labels: {severity: warning}
        annotations:
          summary: Notifications cannot be sent, and wait in the journal.
