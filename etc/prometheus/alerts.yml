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
      - alert: AvailServerRunsTwice
        expr: cloudmanager_avail_servers_run_twice > 0
        labels: {severity: critical}
        annotations:
          summary: A server was seen to run on two hosts; see `status`.
      - alert: AvailIncidentNeedsOperator
        expr: >-
          max by (host, state) (
          cloudmanager_avail_host_incident{state=~"held|waiting|halted|incomplete"}
          or cloudmanager_avail_host_incident{cause="unmovable"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.host }} waits for a decision; see `incident show {{ $labels.host }}`."
      - alert: AvailRecoverySlow
        expr: max by (host, state) (cloudmanager_avail_host_incident{state=~"fencing|evacuating"})
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The recovery of {{ $labels.host }} is still {{ $labels.state }}.
      - alert: AvailVerdictUnknown
        expr: max by (host) (cloudmanager_avail_host_incident{cause="unknown"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.host }} is down, and the check cannot tell if it is alive."
      - alert: AvailHostImpaired
        expr: max by (host) (cloudmanager_avail_host_fault{cause="impaired"})
        labels: {severity: critical}
        annotations:
          summary: >-
            The VMs of {{ $labels.host }} have lost their disks. Mend its way to
            the storage, or run `host recover {{ $labels.host }}`.
      - alert: AvailComputeDown
        expr: max by (host) (cloudmanager_avail_host_fault{cause="compute_down"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            Nobody can manage the servers of {{ $labels.host }}. Start its
            nova-compute, or mend its way to the message bus.
      - alert: AvailDrainIncomplete
        expr: sum(increase(cloudmanager_avail_migrations_total{result!="moved"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A drain or a refill could not move a server; the controller's log names it.
      - alert: AvailHostStaysDown
        expr: max by (host) (cloudmanager_avail_host_incident{state="watching"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} stays down in Nova, and is not being recovered."
      - alert: AvailHostUnprotected
        # A host that is down or impaired has the alerts above.
        expr: max by (host) (cloudmanager_avail_host_unprotected{status="false", cause!~"host_down|impaired"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} is unprotected; see `host show {{ $labels.host }}`."
      - alert: AvailPowerDeviceWrong
        # A host that has just lost its power reads off until Nova shows it down.
        expr: max by (host) (cloudmanager_avail_host_fault{cause="power_wrong"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A power device of {{ $labels.host }} reads off while it runs.
      - alert: AvailStorageFailing
        expr: >-
          cloudmanager_avail_storage_up == 0
          or max by (host) (cloudmanager_avail_host_fault{cause=~"no_record|record_stopped|record_refused"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ if $labels.host }}{{ $labels.host }} does not write to a storage.{{ else }}Storage
            {{ $labels.storage }} is unreadable.{{ end }}
      - alert: AvailWitnessFailing
        # The record's failures are the alert above.
        expr: >-
          cloudmanager_avail_witness_up{witness!="record"} == 0
          or max by (host) (cloudmanager_avail_host_fault{cause=~"witness_fails|witness_silent"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ if $labels.host }}A witness does not hear {{ $labels.host }}.{{ else }}Witness
            {{ $labels.witness }} fails.{{ end }}
      - alert: AvailRecoveryOff
        expr: cloudmanager_avail_recovery_enabled == 0
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: Recovery is paused, or in observe mode.
      - alert: AvailNoRoom
        expr: max by (host) (cloudmanager_avail_host_fault{cause="room"})
        labels: {severity: warning}
        annotations:
          summary: The servers of {{ $labels.host }} would not fit elsewhere; run `capacity`.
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
