# For promtool test rules. Each case lists all of the alerts that fire.
rule_files: [../../../../doc/source/samples/device-alerts.yaml]
evaluation_interval: 1m
tests:
  - name: A busy host with passing faults is quiet throughout
    interval: 1m
    input_series:
      - series: up{job="outfitter-device-cleaner", instance="a"}
        values: 1x9 0x4 1x105
      - series: up{job="another", instance="a"}
        values: 0x120
      - series: outfitter_otu_ledger_readable{instance="a"}
        values: 1x19 0x4 1x95
      - series: outfitter_otu_oldest_dirty_age_seconds{instance="a"}
        values: 10800+60x120
      - series: outfitter_otu_oldest_withheld_age_seconds{instance="a"}
        values: 0+60x20 0x99
      - series: outfitter_otu_devices{instance="a", state="quarantined"}
        values: 0x9 4x9 0x100
      - series: outfitter_otu_devices{instance="a", state="retired"}
        values: 2x120
      - series: outfitter_otu_missing_devices{instance="a"}
        values: 0x9 1x9 0x100
      - series: outfitter_otu_cleans_total{instance="a", result="succeeded"}
        values: 0+1x120
      # The cleaner restarts, and later one clean fails.
      - series: outfitter_otu_cleans_total{instance="a", result="failed"}
        values: 5x9 0x29 1x80
      # The history from before an upgrade is old, and takes minutes to send.
      - series: outfitter_otu_oldest_unsent_age_seconds{instance="a", channel="audit"}
        values: 9000000x4 0x115
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[3h])
        eval_time: 2h
        exp_samples: []

  - name: Each lasting fault fires its alert, until it is over
    interval: 1m
    input_series:
      - series: up{job="outfitter-device-cleaner", instance="a"}
        values: 0x40 1x80
      - series: outfitter_otu_ledger_readable{instance="b"}
        values: 0x40 1x80
      - series: outfitter_otu_oldest_dirty_age_seconds{instance="c"}
        values: 20000+60x40 0x80
      - series: outfitter_otu_devices{instance="d", state="quarantined"}
        values: 1x40 0x80
      - series: outfitter_otu_oldest_withheld_age_seconds{instance="h"}
        values: 0+60x40 0x80
      - series: outfitter_otu_missing_devices{instance="e"}
        values: 1x40 0x80
      - series: outfitter_otu_cleans_total{instance="f", result="failed"}
        values: 0x9 1x110
      - series: outfitter_otu_cleans_total{instance="f", result="interrupted"}
        values: 0x19 1x100
      - series: outfitter_otu_oldest_unsent_age_seconds{instance="g", channel="audit"}
        values: 0+60x40 0x80
    promql_expr_test:
      - expr: sum by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="OtuCleanerDown", instance="a"}', value: 1}
          - {labels: '{alertname="OtuLedgerUnreadable", instance="b"}', value: 1}
          - {labels: '{alertname="OtuDeviceDirtyTooLong", instance="c"}', value: 1}
          - {labels: '{alertname="OtuDeviceQuarantined", instance="d"}', value: 1}
          - {labels: '{alertname="OtuDeviceMissing", instance="e"}', value: 1}
          - {labels: '{alertname="OtuCleansFailing", instance="f"}', value: 1}
          - {labels: '{alertname="OtuEventsUnsent", instance="g"}', value: 1}
          - {labels: '{alertname="OtuDeviceWithheld", instance="h"}', value: 1}
      - expr: ALERTS
        eval_time: 2h
        exp_samples: []
    alert_rule_test:
      - alertname: OtuEventsUnsent
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: g, channel: audit, severity: warning}
            exp_annotations:
              summary: Events on g wait in the audit channel.
              description: They are only on that host. Read the logs of its compute service and cleaner.
