# Recording rules and alerts. docs/monitoring.md has the runbook, and rules_test.yml the tests.
#
# The scrape job's name must contain "warpstring", and it must scrape at least once a minute.
# A service is one (namespace, job). A replica's series keep all of their target's labels.
groups:
  - name: warpstring.records
    rules:
      # What autoscaling follows. An idle replica gives 0, where a plain division would give NaN.
      - record: pod:warpstring_queue_duration_seconds:mean2m
        expr: |
          sum without (method) (rate(warpstring_queue_duration_seconds_sum[2m]))
          /
          clamp_min(sum without (method) (rate(warpstring_queue_duration_seconds_count[2m])), 1e-9)

      - record: job_code:warpstring_requests:rate5m
        expr: sum by (namespace, job, code) (rate(warpstring_requests_total[5m]))

      # Each code's share of a service's calls. Below one call in ten seconds a share is noise.
      - record: job_code:warpstring_requests:ratio_rate5m
        expr: |
          job_code:warpstring_requests:rate5m
          / ignoring (code) group_left ()
          (sum without (code) (job_code:warpstring_requests:rate5m) > 0.1)

  - name: warpstring.availability
    rules:
      - alert: WarpstringAbsent
        expr: absent(up{job=~".*warpstring.*"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus finds no Warpstring replica.
          description: No scrape job with "warpstring" in its name has a target.
          runbook_url: docs/monitoring.md#warpstringabsent

      - alert: WarpstringDown
        expr: max by (namespace, job) (up{job=~".*warpstring.*"}) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Every Warpstring replica is down.
          description: No replica of {{ $labels.job }} answers a scrape.
          runbook_url: docs/monitoring.md#warpstringdown

      - alert: WarpstringReplicaDown
        expr: |
          up{job=~".*warpstring.*"} == 0
          and on (namespace, job) up{job=~".*warpstring.*"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A Warpstring replica is down.
          description: "{{ $labels.instance }} does not answer scrapes, while other replicas do."
          runbook_url: docs/monitoring.md#warpstringreplicadown

      - alert: WarpstringRestarting
        expr: changes(warpstring_process_start_time_seconds[30m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: A Warpstring replica keeps restarting.
          description: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."
          runbook_url: docs/monitoring.md#warpstringrestarting

      - alert: WarpstringStalled
        expr: |
          min_over_time(warpstring_queue_requests[3m]) > 0
          and
          sum without (method, backend) (rate(warpstring_batch_requests_count[3m])) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A Warpstring replica holds requests and finishes none.
          description: "{{ $labels.instance }} has had work for minutes, and has ended no batch."
          runbook_url: docs/monitoring.md#warpstringstalled

  - name: warpstring.calls
    rules:
      - alert: WarpstringServerErrors
        expr: |
          sum without (code) (
            job_code:warpstring_requests:ratio_rate5m{code=~"INTERNAL|UNKNOWN|DATA_LOSS|ABORTED"}
          ) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Warpstring fails calls through its own fault.
          description: "{{ $value | humanizePercentage }} of the calls to {{ $labels.job }} end in a server error."
          runbook_url: docs/monitoring.md#warpstringservererrors

      # The wait outlasts the window of the rate, so that one drain or one burst stays quiet.
      - alert: WarpstringOverloaded
        expr: job_code:warpstring_requests:ratio_rate5m{code="UNAVAILABLE"} > 0.05
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Warpstring is full and refuses calls.
          description: "{{ $value | humanizePercentage }} of the calls to {{ $labels.job }} are told to retry."
          runbook_url: docs/monitoring.md#warpstringoverloaded

      - alert: WarpstringDeadlinesMissed
        expr: job_code:warpstring_requests:ratio_rate5m{code="DEADLINE_EXCEEDED"} > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Calls to Warpstring run out of time.
          description: "{{ $value | humanizePercentage }} of the calls to {{ $labels.job }} miss their deadline."
          runbook_url: docs/monitoring.md#warpstringdeadlinesmissed

      - alert: WarpstringCallsUnauthenticated
        expr: job_code:warpstring_requests:ratio_rate5m{code="UNAUTHENTICATED"} > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Warpstring refuses its clients' tokens.
          description: "{{ $value | humanizePercentage }} of the calls to {{ $labels.job }} have no valid token."
          runbook_url: docs/monitoring.md#warpstringcallsunauthenticated

      - alert: WarpstringQueueSlow
        expr: |
          histogram_quantile(
            0.95, sum without (method) (rate(warpstring_queue_duration_seconds_bucket[5m]))
          ) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Requests wait long in a Warpstring replica's queue.
          description: One request in 20 waits over {{ $value | humanizeDuration }} on {{ $labels.instance }}.
          runbook_url: docs/monitoring.md#warpstringqueueslow

      - alert: WarpstringCompilingPatterns
        expr: rate(warpstring_pattern_compile_seconds_sum[5m]) > 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A Warpstring replica keeps compiling pattern sets.
          description: "{{ $labels.instance }} spends {{ $value | humanizePercentage }} of a core on compiles."
          runbook_url: docs/monitoring.md#warpstringcompilingpatterns

  - name: warpstring.gpu
    rules:
      # No wait: a GPU fault lasts until the process ends.
      - alert: WarpstringGpuFailed
        expr: warpstring_device_healthy == 0
        labels:
          severity: critical
        annotations:
          summary: A Warpstring replica has lost a GPU.
          description: GPU {{ $labels.device }} of {{ $labels.instance }} has failed. Its work goes to the other GPUs, if any, and the CPU.
          runbook_url: docs/monitoring.md#warpstringgpufailed

      # Under `--backend auto`, a replica that cannot open its GPU starts all the same.
      - alert: WarpstringGpuMissing
        expr: |
          warpstring_cuda_streams == 0
          and on (namespace, job) last_over_time(warpstring_device_healthy[6h])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A replica of a Warpstring service with GPUs has none.
          description: "{{ $labels.instance }} started without a GPU, though {{ $labels.job }} has had one in the last six hours."
          runbook_url: docs/monitoring.md#warpstringgpumissing

      # Pieces handed to the CPU, for each request that the GPU served. A failed GPU has its own alert.
      - alert: WarpstringGpuFallingBack
        expr: |
          sum without (reason) (rate(warpstring_cpu_fallbacks_total[5m]))
          > 0.1 * sum without (method, backend) (rate(warpstring_batch_requests_sum{backend="cuda"}[5m]))
          and ignoring (device) warpstring_device_healthy == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A Warpstring replica hands its GPU's work to the CPU.
          description: "{{ $labels.instance }} runs {{ $value | humanize }} pieces a second again on the CPU."
          runbook_url: docs/monitoring.md#warpstringgpufallingback

      # Of three streams or more, one takes only small jobs, and is idle on a GPU full of large ones.
      - alert: WarpstringGpuSaturated
        expr: |
          clamp_max(
            avg_over_time(warpstring_cuda_streams_busy[10m])
            / (warpstring_cuda_streams - (warpstring_cuda_streams >= bool 3) > 0),
            1
          ) > 0.9
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A Warpstring replica's GPU has no room for more load.
          description: GPU {{ $labels.device }} of {{ $labels.instance }} is {{ $value | humanizePercentage }} busy.
          runbook_url: docs/monitoring.md#warpstringgpusaturated
