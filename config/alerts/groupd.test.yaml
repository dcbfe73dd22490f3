# promtool test rules config/alerts/groupd.test.yaml
rule_files: [groupd.yaml]
evaluation_interval: 1m

tests:
  - name: groupd is down only once the last replica is
    interval: 1m
    input_series:
      - { series: 'up{job="groupd",instance="a"}', values: 0+0x20 }
      - { series: 'up{job="groupd",instance="b"}', values: 1+0x10 0+0x9 }
    promql_expr_test:
      - { eval_time: 10m, expr: &firing 'count by (alertname, severity, instance) (ALERTS{alertstate="firing"})' }
      - eval_time: 14m
        expr: *firing
        exp_samples: [{ labels: '{alertname="GroupdDown",severity="critical"}', value: 1 }]

  - name: a provider that stays down is named, and one that comes back is not
    interval: 1m
    input_series:
      - { series: 'groupd_provider_healthy{instance="a",provider="corp"}', values: 1 0+0x10 }
      - { series: 'groupd_provider_healthy{instance="a",provider="graph"}', values: 1+0x3 0+0x3 1+0x3 }
    alert_rule_test:
      - eval_time: 7m
        alertname: GroupdProviderDown
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, provider: corp }
            exp_annotations:
              summary: Provider corp fails on a
              description: Cached users are served until max_stale, and others fail. Run `groupd doctor`.

  - name: stale and partial answers alert while they go on, and a short run of them does not
    interval: 1m
    input_series:
      - &up { series: 'up{job="groupd"}', values: 1+0x40 }
      - { series: 'groupd_answers_stale_total{instance="a"}', values: 0+1x20 20+0x20 }
      - { series: 'groupd_answers_stale_total{instance="b"}', values: 0+0x10 9+0x30 }
      - { series: 'groupd_answers_partial_total{instance="a"}', values: 0+0x10 9+0x30 }
      - { series: 'groupd_answers_partial_total{instance="b"}', values: 0+1x20 20+0x20 }
    promql_expr_test:
      - eval_time: 13m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GroupdStaleAnswers",severity="warning",instance="a"}', value: 1 }
          - { labels: '{alertname="GroupdPartialAnswers",severity="warning",instance="b"}', value: 1 }
      - { eval_time: 30m, expr: *firing }

  - name: denials for a slow dependency alert, from the first, and those of a bad pod do not
    interval: 1m
    input_series:
      - *up
      - { series: 'groupd_admission_decisions_total{instance="a",decision="denied",rule="api_unavailable"}', values: _x10 852+0x30 }
      - { series: 'groupd_admission_decisions_total{instance="b",decision="denied",rule="chain_unavailable"}', values: 1+0x10 2+1x5 7+0x25 }
      - { series: 'groupd_admission_decisions_total{instance="c",decision="denied",rule="untrusted"}', values: 0+1x40 }
    promql_expr_test:
      - eval_time: 14m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GroupdDenyingPods",severity="critical",instance="a"}', value: 1 }
          - { labels: '{alertname="GroupdDenyingPods",severity="critical",instance="b"}', value: 1 }
      - { eval_time: 30m, expr: *firing }

  - name: a refused configuration, file or snapshot alerts until it is mended
    interval: 1m
    input_series:
      - *up
      - { series: 'groupd_config_healthy{instance="a"}', values: 0+0x35 1+0x5 }
      - { series: 'groupd_file_healthy{instance="b",key="admission.tls"}', values: 0+0x35 1+0x5 }
      - { series: 'groupd_snapshot_healthy{instance="c"}', values: 0+0x35 1+0x5 }
    promql_expr_test:
      - { eval_time: 4m, expr: *firing }
      - eval_time: 31m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GroupdReloadFailed",severity="warning",instance="a"}', value: 1 }
          - { labels: '{alertname="GroupdFileUnusable",severity="warning",instance="b"}', value: 1 }
          - { labels: '{alertname="GroupdSnapshotFailing",severity="warning",instance="c"}', value: 1 }
      - { eval_time: 38m, expr: *firing }

  - name: a lost log line alerts at once, and old losses do not
    interval: 1m
    input_series:
      - *up
      - { series: 'groupd_log_lines_lost_total{instance="a"}', values: 0+0x10 1+0x30 }
      - { series: 'groupd_log_lines_lost_total{instance="b"}', values: 7+0x40 }
    promql_expr_test:
      - { eval_time: 10m, expr: *firing }
      - eval_time: 12m
        expr: *firing
        exp_samples: [{ labels: '{alertname="GroupdLogLosingLines",severity="warning",instance="a"}', value: 1 }]
      - { eval_time: 30m, expr: *firing }

  - name: a certificate is quiet at 15 days, a warning at 13 and critical at 1
    interval: 1m
    input_series:
      - *up
      - { series: 'groupd_tls_certificate_expiry_timestamp_seconds{instance="15d"}', values: 1296000+0x20 }
      - { series: 'groupd_tls_certificate_expiry_timestamp_seconds{instance="13d"}', values: 1123200+0x20 }
      - { series: 'groupd_tls_certificate_expiry_timestamp_seconds{instance="1d"}', values: 86400+0x20 }
    promql_expr_test:
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GroupdCertificateExpiring",severity="warning",instance="13d"}', value: 1 }
          - { labels: '{alertname="GroupdCertificateExpiring",severity="warning",instance="1d"}', value: 1 }
          - { labels: '{alertname="GroupdCertificateExpiring",severity="critical",instance="1d"}', value: 1 }

  - name: queues that stay unreadable alert, and a restart of YuniKorn does not
    interval: 1m
    input_series:
      - *up
      - { series: 'groupd_yunikorn_healthy{instance="a"}', values: 0+0x20 }
      - { series: 'groupd_yunikorn_healthy{instance="b"}', values: 1+0x14 0+0x5 }
    promql_expr_test:
      - eval_time: 18m
        expr: *firing
        exp_samples: [{ labels: '{alertname="GroupdQueuesUnreadable",severity="warning",instance="a"}', value: 1 }]

  - name: usage that cannot be read alerts, unless the queues cannot either
    interval: 1m
    input_series:
      - *up
      - { series: 'groupd_yunikorn_usage_healthy{instance="a"}', values: 0+0x20 }
      - { series: 'groupd_yunikorn_usage_healthy{instance="b"}', values: 0+0x20 }
      - { series: 'groupd_yunikorn_healthy{instance="b"}', values: 0+0x20 }
    promql_expr_test:
      - eval_time: 18m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="GroupdUsageUnreadable",severity="warning",instance="a"}', value: 1 }
          - { labels: '{alertname="GroupdQueuesUnreadable",severity="warning",instance="b"}', value: 1 }

  - name: an audit alerts if its last run did not succeed, or none ever has
    interval: 1m
    input_series:
      - { series: 'kube_cronjob_status_last_schedule_time{namespace="clean",cronjob="groupd-audit"}', values: 100+0x70 }
      - { series: 'kube_cronjob_status_last_successful_time{namespace="clean",cronjob="groupd-audit"}', values: 110+0x70 }
      - { series: 'kube_cronjob_status_last_schedule_time{namespace="found",cronjob="groupd-audit"}', values: 200+0x70 }
      - { series: 'kube_cronjob_status_last_successful_time{namespace="found",cronjob="groupd-audit"}', values: 110+0x70 }
      - { series: 'kube_cronjob_status_last_schedule_time{namespace="never",cronjob="prod-groupd-audit"}', values: 200+0x70 }
      - { series: 'kube_cronjob_status_last_schedule_time{namespace="never",cronjob="backup"}', values: 200+0x70 }
    promql_expr_test:
      - eval_time: 65m
        expr: count by (namespace, cronjob) (ALERTS{alertname="GroupdAuditFailing",alertstate="firing"})
        exp_samples:
          - { labels: '{namespace="found",cronjob="groupd-audit"}', value: 1 }
          - { labels: '{namespace="never",cronjob="prod-groupd-audit"}', value: 1 }

  # The query of docs/recipes.md.
  - name: core-hours count a team once, however many replicas and limits it has
    interval: 1m
    input_series:
      - { series: 'groupd_group_used{instance="a",group="ml",queue="root",resource="vcore"}', values: 0+0x9 4+0x119 0+0x20 }
      - { series: 'groupd_group_used{instance="b",group="ml",queue="root",resource="vcore"}', values: 0+0x9 4+0x119 0+0x20 }
      - { series: 'groupd_group_used{instance="a",group="ml",queue="root.ml",resource="vcore"}', values: 0+0x9 4+0x119 0+0x20 }
      - { series: 'groupd_group_used{instance="a",group="ml",queue="root",resource="memory"}', values: 1000+0x150 }
      - { series: 'groupd_group_used{instance="a",group="etl",queue="root",resource="vcore"}', values: 0+0x89 0.5+0x59 0 }
    promql_expr_test:
      - eval_time: 150m
        expr: sum_over_time(max by (group) (groupd_group_used{queue="root",resource="vcore"})[7d:1m]) / 60
        exp_samples:
          - { labels: '{group="ml"}', value: 8 }
          - { labels: '{group="etl"}', value: 0.5 }
