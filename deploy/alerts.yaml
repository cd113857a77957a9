# Prometheus alert rules for muster.
groups:
  - name: muster
    rules:
      - alert: MusterHasNoLeader
        expr: absent(muster_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of muster is deciding, so no job starts. Running jobs go on.

      - alert: MusterQueueFileRefused
        expr: min(muster_queue_file_valid) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The latest queue file is refused. /healthz gives the line and the cause.

      - alert: MusterKubeErrors
        expr: sum(rate(muster_kube_errors_total[5m])) / sum(rate(muster_kube_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of muster's requests to the API server fail."

      - alert: MusterExtenderSlow
        expr: >-
          histogram_quantile(0.99,
            sum by (le, verb) (rate(muster_extender_duration_seconds_bucket[5m]))) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The extender's {{ $labels.verb }} verb is slow, which holds up kube-scheduler.

      - alert: MusterLaunchesFail
        expr: sum by (queue) (increase(muster_rollbacks_total{cause="LaunchFailed"}[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Gangs in {{ $labels.queue }} are admitted and then fail to bind.

      - alert: MusterEvictsOften
        expr: sum by (queue) (increase(muster_evictions_total[1h])) > 20
        labels: {severity: info}
        annotations:
          summary: More than 20 jobs in {{ $labels.queue }} were preempted within an hour.

      - alert: MusterGuaranteeNotMet
        expr: >-
          (muster_queue_guaranteed > 0) >= muster_queue_waiting
            + (muster_queue_used or 0 * muster_queue_waiting)
          and muster_queue_waiting{resource=~".*gpu.*"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            Jobs wait in {{ $labels.queue }} although its guarantee of {{ $labels.resource }}
            covers them all.

      - alert: MusterBudgetLow
        expr: muster_queue_budget_spent_gpu_seconds / (muster_queue_budget_gpu_seconds > 0) >= 0.8
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} has used {{ $value | humanizePercentage }} of its GPU-hours for this period."

      - alert: MusterUsageNotStored
        expr: min(muster_usage_store_ok) == 0 or max(muster_usage_damaged) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Past use cannot be read or written, or some of it is damaged. muster's log says why.

      - alert: MusterGpusIdleWhileJobsWait
        expr: >-
          sum(muster_gpus_idle) / sum(muster_gpus) > 0.2
          and sum(muster_jobs_waiting{reason=~"Fragmented|Reserved"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the GPUs idle, scattered or reserved, while jobs wait."

      - alert: MusterGpusStranded
        expr: sum by (product) (muster_gpus_stranded) / sum by (product) (muster_gpus) > 0.1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Over a tenth of the {{ $labels.product }} GPUs idle for lack of CPU or memory.

      - alert: MusterGpusUncharged
        expr: sum by (product) (muster_gpus_uncharged) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} {{ $labels.product }} GPUs are in use and charged to no queue."

      # An hour covers a gang's wait for its last node, and the autoscaler's usual delays after it.
      - alert: MusterBoughtGpusIdle
        expr: max(muster_gpus_bought_idle) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} GPUs were bought for jobs and stand idle. See why the autoscaler keeps
            their nodes.

      - alert: MusterNodeQuarantined
        expr: max(muster_nodes_quarantined) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes have the label muster/quarantined. Their events say why."
