groups:
  - name: outfitter-one-time-use
    rules:
      - alert: OtuCleanerDown
        expr: up{job="outfitter-device-cleaner"} == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The cleaner on {{ $labels.instance }} does not answer.
          description: Read its log. A damaged ledger stops it.

      - alert: OtuLedgerUnreadable
        expr: outfitter_otu_ledger_readable == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The ledger on {{ $labels.instance }} cannot be read.
          description: No device there is cleaned. The cleaner's log says why.

      # Allow for the slowest erase of your devices.
      - alert: OtuDeviceDirtyTooLong
        expr: outfitter_otu_oldest_dirty_age_seconds > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: A device on {{ $labels.instance }} has been dirty for six hours.
          description: Run outfitter-device-cleaner --dry-run there to see why.

      - alert: OtuDeviceWithheld
        expr: outfitter_otu_oldest_withheld_age_seconds > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A clean device on {{ $labels.instance }} is not offered to servers.
          description: It waits for the cleaner's check or for Placement. Read the logs of the cleaner and the compute service.

      - alert: OtuDeviceQuarantined
        expr: outfitter_otu_devices{state="quarantined"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A device on {{ $labels.instance }} is quarantined.
          description: See its reason, and then clean, release or retire it.

      - alert: OtuDeviceMissing
        expr: outfitter_otu_missing_devices > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A device has left {{ $labels.instance }} without an erase.
          description: It may hold a server's data. Put it back, or retire it.

      - alert: OtuCleansFailing
        expr: >-
          sum without (result) (
            increase(outfitter_otu_cleans_total{result!="succeeded"}[1h])
          ) > 1.5
        labels: {severity: warning}
        annotations:
          summary: Several cleans on {{ $labels.instance }} failed within an hour.
          description: The history of each device has the reasons.

      - alert: OtuEventsUnsent
        expr: outfitter_otu_oldest_unsent_age_seconds > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Events on {{ $labels.instance }} wait in the {{ $labels.channel }} channel.
          description: They are only on that host. Read the logs of its compute service and cleaner.
