# Prometheus alert rules. GroupdDown expects the scrape job to be called groupd, as the chart's ServiceMonitor does.
groups:
  - name: groupd
    rules:
      - alert: GroupdDown
        expr: absent(up{job="groupd"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No groupd replica answers
          description: While groupd enforces, new pods are refused.

      - alert: GroupdProviderDown
        expr: groupd_provider_healthy == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Provider {{ $labels.provider }} fails on {{ $labels.instance }}
          description: Cached users are served until max_stale, and others fail. Run `groupd doctor`.

      # A series begins with its first denial, which increase() does not see.
      - alert: GroupdDenyingPods
        expr: >-
          sum by (instance, rule) (
            increase(groupd_admission_decisions_total{decision="denied",rule=~".+_unavailable|unsealed"}[5m]) > 0
            or (groupd_admission_decisions_total{decision="denied",rule=~".+_unavailable|unsealed"}
              unless groupd_admission_decisions_total offset 5m)
          )
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: groupd on {{ $labels.instance }} denies pods through no fault of theirs ({{ $labels.rule }})
          description: A directory, the API server or groupd's mutating webhook is slow or down. Run `groupd doctor`.

      - alert: GroupdStaleAnswers
        expr: increase(groupd_answers_stale_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: groupd on {{ $labels.instance }} serves expired answers
          description: Changes in the directory are not reaching pods. Run `groupd doctor`.

      - alert: GroupdPartialAnswers
        expr: increase(groupd_answers_partial_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: groupd on {{ $labels.instance }} answers without a provider
          description: Users lack that provider's groups. Run `groupd status`.

      - alert: GroupdReloadFailed
        expr: groupd_config_healthy == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: groupd on {{ $labels.instance }} refused its new configuration
          description: It runs on the previous one, and may not survive a restart. Run `groupd check`.

      - alert: GroupdQueuesUnreadable
        expr: groupd_yunikorn_healthy == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: groupd on {{ $labels.instance }} cannot read YuniKorn's queues
          description: Pods are admitted as before, but warnings about queues may be missing or outdated. Run `groupd doctor`.

      - alert: GroupdFileUnusable
        expr: groupd_file_healthy == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: groupd on {{ $labels.instance }} cannot use the file of {{ $labels.key }}
          description: It runs on the last good content, and may not survive a restart. Run `groupd check`.

      - alert: GroupdSnapshotFailing
        expr: groupd_snapshot_healthy == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: groupd on {{ $labels.instance }} cannot save its cache
          description: A restart during a directory outage would lose the cached answers. See its log.

      - alert: GroupdLogLosingLines
        expr: increase(groupd_log_lines_lost_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: groupd on {{ $labels.instance }} has lost log lines
          description: Admission goes on, but its audit log has gaps. Check what reads groupd's standard error.

      - alert: GroupdCertificateExpiring
        expr: groupd_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.listener }} certificate on {{ $labels.instance }} expires within 14 days
          description: Renew it. groupd loads the new one without a restart.

      - alert: GroupdCertificateExpiring
        expr: groupd_tls_certificate_expiry_timestamp_seconds - time() < 2 * 86400
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: The {{ $labels.listener }} certificate on {{ $labels.instance }} expires within 2 days
          description: Once the webhook's has expired, new pods are refused.

      - alert: GroupdUsageUnreadable
        expr: groupd_yunikorn_usage_healthy == 0 unless groupd_yunikorn_healthy == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: groupd on {{ $labels.instance }} cannot read YuniKorn's usage
          description: The teams' use is not recorded, and a pod may join an application in a queue that its user has lost. See its log.

      # For the chart's `audit.enabled`. The series come from kube-state-metrics.
      - alert: GroupdAuditFailing
        expr: |
          max by (namespace, cronjob) (kube_cronjob_status_last_schedule_time{cronjob=~".*groupd-audit"})
          unless max by (namespace, cronjob) (kube_cronjob_status_last_successful_time)
            >= max by (namespace, cronjob) (kube_cronjob_status_last_schedule_time)
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The last run of {{ $labels.cronjob }} has findings, or could not finish
          description: The log of its newest Job in {{ $labels.namespace }} lists each finding with its remedy.
