# promtool test rules deploy/prometheus/rules_test.yml
#
# Samples are a minute apart, so "0+60x30" is a counter that grows by 1 a second for half an hour.
# Beside each replica or service that should fire stand some that come close and should not.
rule_files:
  - rules.yml
evaluation_interval: 1m
group_eval_order:
  - warpstring.records
  - warpstring.availability
  - warpstring.calls
  - warpstring.gpu

tests:
  - name: queue time is a mean over each pod's methods, and 0 on an idle pod
    interval: 1m
    input_series:
      - series: warpstring_queue_duration_seconds_sum{namespace="n", pod="busy", method="Hash"}
        values: 0+15x5
      - series: warpstring_queue_duration_seconds_count{namespace="n", pod="busy", method="Hash"}
        values: 0+180x5
      - series: warpstring_queue_duration_seconds_sum{namespace="n", pod="busy", method="Search"}
        values: 0+45x5
      - series: warpstring_queue_duration_seconds_count{namespace="n", pod="busy", method="Search"}
        values: 0+60x5
      - series: warpstring_queue_duration_seconds_sum{namespace="n", pod="idle", method="Hash"}
        values: 7x5
      - series: warpstring_queue_duration_seconds_count{namespace="n", pod="idle", method="Hash"}
        values: 9x5
    promql_expr_test:
      - expr: pod:warpstring_queue_duration_seconds:mean2m
        eval_time: 5m
        exp_samples:
          - labels: pod:warpstring_queue_duration_seconds:mean2m{namespace="n", pod="busy"}
            value: 0.25
          - labels: pod:warpstring_queue_duration_seconds:mean2m{namespace="n", pod="idle"}
            value: 0

  - name: the last target goes, and another job's does not stand in for it
    interval: 1m
    input_series:
      - series: up{job="prod-warpstring", instance="a"}
        values: 1x9 stale
      - series: up{job="node", instance="b"}
        values: 1x20
    alert_rule_test:
      - {alertname: WarpstringAbsent, eval_time: 9m, exp_alerts: []}
      - {alertname: WarpstringAbsent, eval_time: 14m, exp_alerts: []}
      - alertname: WarpstringAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus finds no Warpstring replica.
              description: No scrape job with "warpstring" in its name has a target.
              runbook_url: docs/monitoring.md#warpstringabsent

  - name: a service that is down gives one alert, and one that is partly down another
    interval: 1m
    input_series:
      - series: up{namespace="down", job="warpstring", instance="a"}
        values: 0x10
      - series: up{namespace="down", job="warpstring", instance="b"}
        values: 0x10
      - series: up{namespace="partly", job="warpstring", instance="up"}
        values: 1x10
      - series: up{namespace="partly", job="warpstring", instance="down"}
        values: 0x10
      - series: up{namespace="partly", job="warpstring", instance="restarted"}
        values: 1 1 1 0 0 0 1x5
      - series: up{namespace="down", job="node", instance="c"}
        values: 0x10
    alert_rule_test:
      - {alertname: WarpstringDown, eval_time: 1m, exp_alerts: []}
      - alertname: WarpstringDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: down, job: warpstring}
            exp_annotations:
              summary: Every Warpstring replica is down.
              description: No replica of warpstring answers a scrape.
              runbook_url: docs/monitoring.md#warpstringdown
      - {alertname: WarpstringReplicaDown, eval_time: 4m, exp_alerts: []}
      - alertname: WarpstringReplicaDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: partly, job: warpstring, instance: down}
            exp_annotations:
              summary: A Warpstring replica is down.
              description: down does not answer scrapes, while other replicas do.
              runbook_url: docs/monitoring.md#warpstringreplicadown

  - name: three restarts in half an hour are a loop, and two are not
    interval: 1m
    input_series:
      - series: warpstring_process_start_time_seconds{instance="loop"}
        values: 0 0 120 _ 240 240 360x50
      - series: warpstring_process_start_time_seconds{instance="twice"}
        values: 0 0 120 120 240x50
    alert_rule_test:
      - alertname: WarpstringRestarting
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: loop}
            exp_annotations:
              summary: A Warpstring replica keeps restarting.
              description: loop has restarted 3 times in 30 minutes.
              runbook_url: docs/monitoring.md#warpstringrestarting
      - {alertname: WarpstringRestarting, eval_time: 40m, exp_alerts: []}

  - name: a stall is work without batches, not a full queue or an idle server
    interval: 1m
    input_series:
      - series: warpstring_queue_requests{instance="stuck"}
        values: 4x15
      - series: warpstring_batch_requests_count{instance="stuck", method="Hash", backend="cpu"}
        values: 0+60x5 300x10
      - series: warpstring_queue_requests{instance="busy"}
        values: 400x15
      - series: warpstring_batch_requests_count{instance="busy", method="Hash", backend="cpu"}
        values: 0x15
      - series: warpstring_batch_requests_count{instance="busy", method="Hash", backend="cuda"}
        values: 0+60x15
      - series: warpstring_queue_requests{instance="idle"}
        values: 0x15
      - series: warpstring_batch_requests_count{instance="idle", method="Hash", backend="cpu"}
        values: 9x15
    alert_rule_test:
      - {alertname: WarpstringStalled, eval_time: 7m, exp_alerts: []}
      - alertname: WarpstringStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, instance: stuck}
            exp_annotations:
              summary: A Warpstring replica holds requests and finishes none.
              description: stuck has had work for minutes, and has ended no batch.
              runbook_url: docs/monitoring.md#warpstringstalled

  - name: server errors add up over codes, and leave out clients' errors and idle services
    interval: 1m
    input_series:
      - series: warpstring_requests_total{job="faulty", code="OK"}
        values: 0+984x15
      - series: warpstring_requests_total{job="faulty", code="INTERNAL"}
        values: 0+8x15
      - series: warpstring_requests_total{job="faulty", code="UNKNOWN"}
        values: 0+8x15
      - series: warpstring_requests_total{job="misused", code="INTERNAL"}
        values: 0+8x15
      - series: warpstring_requests_total{job="misused", code="INVALID_ARGUMENT"}
        values: 0+500x15
      - series: warpstring_requests_total{job="misused", code="RESOURCE_EXHAUSTED"}
        values: 0+500x15
      - series: warpstring_requests_total{job="trickle", code="INTERNAL"}
        values: 0+1x15
      - series: warpstring_requests_total{job="idle", code="INTERNAL"}
        values: 5x15
    alert_rule_test:
      - {alertname: WarpstringServerErrors, eval_time: 5m, exp_alerts: []}
      - alertname: WarpstringServerErrors
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: faulty}
            exp_annotations:
              summary: Warpstring fails calls through its own fault.
              description: 1.6% of the calls to faulty end in a server error.
              runbook_url: docs/monitoring.md#warpstringservererrors

  - name: lasting refusals, missed deadlines and bad tokens fire, but a few or a burst do not
    interval: 1m
    input_series:
      - series: warpstring_requests_total{job="bad", code="OK"}
        values: 0+400x20
      - series: warpstring_requests_total{job="bad", code="UNAVAILABLE"}
        values: 0+100x20
      - series: warpstring_requests_total{job="bad", code="DEADLINE_EXCEEDED"}
        values: 0+200x20
      - series: warpstring_requests_total{job="bad", code="UNAUTHENTICATED"}
        values: 0+300x20
      - series: warpstring_requests_total{job="few", code="OK"}
        values: 0+880x20
      - series: warpstring_requests_total{job="few", code="UNAVAILABLE"}
        values: 0+40x20
      - series: warpstring_requests_total{job="few", code="DEADLINE_EXCEEDED"}
        values: 0+40x20
      - series: warpstring_requests_total{job="few", code="UNAUTHENTICATED"}
        values: 0+40x20
      - series: warpstring_requests_total{job="drain", code="OK"}
        values: 0+100x20
      - series: warpstring_requests_total{job="drain", code="UNAVAILABLE"}
        values: 0x9 5000x10
    alert_rule_test:
      - {alertname: WarpstringOverloaded, eval_time: 10m, exp_alerts: []}
      - alertname: WarpstringOverloaded
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, job: bad, code: UNAVAILABLE}
            exp_annotations:
              summary: Warpstring is full and refuses calls.
              description: 10% of the calls to bad are told to retry.
              runbook_url: docs/monitoring.md#warpstringoverloaded
      - {alertname: WarpstringDeadlinesMissed, eval_time: 10m, exp_alerts: []}
      - alertname: WarpstringDeadlinesMissed
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, job: bad, code: DEADLINE_EXCEEDED}
            exp_annotations:
              summary: Calls to Warpstring run out of time.
              description: 20% of the calls to bad miss their deadline.
              runbook_url: docs/monitoring.md#warpstringdeadlinesmissed
      - {alertname: WarpstringCallsUnauthenticated, eval_time: 10m, exp_alerts: []}
      - alertname: WarpstringCallsUnauthenticated
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, job: bad, code: UNAUTHENTICATED}
            exp_annotations:
              summary: Warpstring refuses its clients' tokens.
              description: 30% of the calls to bad have no valid token.
              runbook_url: docs/monitoring.md#warpstringcallsunauthenticated

  - name: one request in ten waiting long fires, and one in fifty does not
    interval: 1m
    input_series:
      - series: warpstring_queue_duration_seconds_bucket{instance="slow", method="Hash", le="0.25"}
        values: 0+90x15
      - series: warpstring_queue_duration_seconds_bucket{instance="slow", method="Hash", le="0.5"}
        values: 0+100x15
      - series: warpstring_queue_duration_seconds_bucket{instance="slow", method="Hash", le="+Inf"}
        values: 0+100x15
      - series: warpstring_queue_duration_seconds_bucket{instance="fine", method="Hash", le="0.25"}
        values: 0+98x15
      - series: warpstring_queue_duration_seconds_bucket{instance="fine", method="Hash", le="0.5"}
        values: 0+100x15
      - series: warpstring_queue_duration_seconds_bucket{instance="fine", method="Hash", le="+Inf"}
        values: 0+100x15
      - series: warpstring_queue_duration_seconds_bucket{instance="idle", method="Hash", le="0.5"}
        values: 0x15
      - series: warpstring_queue_duration_seconds_bucket{instance="idle", method="Hash", le="+Inf"}
        values: 7x15
    alert_rule_test:
      - {alertname: WarpstringQueueSlow, eval_time: 10m, exp_alerts: []}
      - alertname: WarpstringQueueSlow
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow}
            exp_annotations:
              summary: Requests wait long in a Warpstring replica's queue.
              description: One request in 20 waits over 375ms on slow.
              runbook_url: docs/monitoring.md#warpstringqueueslow

  - name: constant compiling fires, and warming the cache does not
    interval: 1m
    input_series:
      - series: warpstring_pattern_compile_seconds_sum{instance="thrashing"}
        values: 0+45x25
      - series: warpstring_pattern_compile_seconds_sum{instance="warming"}
        values: 0+60x5 300+1x20
    alert_rule_test:
      - {alertname: WarpstringCompilingPatterns, eval_time: 15m, exp_alerts: []}
      - alertname: WarpstringCompilingPatterns
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, instance: thrashing}
            exp_annotations:
              summary: A Warpstring replica keeps compiling pattern sets.
              description: thrashing spends 75% of a core on compiles.
              runbook_url: docs/monitoring.md#warpstringcompilingpatterns

  - name: a GPU fault fires at once, and a restart ends it
    interval: 1m
    input_series:
      - series: warpstring_device_healthy{instance="a", device="0"}
        values: 1 1 0 0 1
      - series: warpstring_device_healthy{instance="b", device="0"}
        values: 1x4
    alert_rule_test:
      - {alertname: WarpstringGpuFailed, eval_time: 1m, exp_alerts: []}
      - alertname: WarpstringGpuFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, device: "0"}
            exp_annotations:
              summary: A Warpstring replica has lost a GPU.
              description: GPU 0 of a has failed. Its work goes to the other GPUs, if any, and the CPU.
              runbook_url: docs/monitoring.md#warpstringgpufailed
      - {alertname: WarpstringGpuFailed, eval_time: 4m, exp_alerts: []}

  - name: a GPU replica is replaced by one without, beside a service that never had a GPU
    interval: 1m
    input_series:
      - series: warpstring_device_healthy{job="gpu", instance="old", device="0"}
        values: 1x4 stale
      - series: warpstring_cuda_streams{job="gpu", instance="old", device="0"}
        values: 8x4 stale
      - series: warpstring_cuda_streams{job="gpu", instance="new"}
        values: _x5 0x400
      - series: warpstring_cuda_streams{job="cpu", instance="plain"}
        values: 0x400
    alert_rule_test:
      - {alertname: WarpstringGpuMissing, eval_time: 14m, exp_alerts: []}
      - alertname: WarpstringGpuMissing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: gpu, instance: new}
            exp_annotations:
              summary: A replica of a Warpstring service with GPUs has none.
              description: new started without a GPU, though gpu has had one in the last six hours.
              runbook_url: docs/monitoring.md#warpstringgpumissing
      - {alertname: WarpstringGpuMissing, eval_time: 6h10m, exp_alerts: []}

  - name: many fallbacks fire, even if the GPU finishes nothing, but not a few or a failed GPU's
    interval: 1m
    input_series:
      - series: warpstring_device_healthy{instance="all", device="0"}
        values: 1x15
      - series: warpstring_cpu_fallbacks_total{instance="all", reason="device_memory"}
        values: 0+120x15
      - series: warpstring_batch_requests_sum{instance="all", method="Hash", backend="cuda"}
        values: 0x15
      - series: warpstring_batch_requests_sum{instance="all", method="Hash", backend="cpu"}
        values: 0+6000x15
      - series: warpstring_device_healthy{instance="few", device="0"}
        values: 1x15
      - series: warpstring_cpu_fallbacks_total{instance="few", reason="long_row"}
        values: 0+90x15
      - series: warpstring_batch_requests_sum{instance="few", method="Hash", backend="cuda"}
        values: 0+1000x15
      - series: warpstring_device_healthy{instance="failed", device="0"}
        values: 0x15
      - series: warpstring_cpu_fallbacks_total{instance="failed", reason="device_fault"}
        values: 0+120x15
      - series: warpstring_batch_requests_sum{instance="failed", method="Hash", backend="cuda"}
        values: 0x15
      - series: warpstring_device_healthy{instance="idle", device="0"}
        values: 1x15
      - series: warpstring_cpu_fallbacks_total{instance="idle", reason="long_row"}
        values: 3x15
      - series: warpstring_batch_requests_sum{instance="idle", method="Hash", backend="cuda"}
        values: 3x15
    alert_rule_test:
      - {alertname: WarpstringGpuFallingBack, eval_time: 10m, exp_alerts: []}
      - alertname: WarpstringGpuFallingBack
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, instance: all}
            exp_annotations:
              summary: A Warpstring replica hands its GPU's work to the CPU.
              description: all runs 2 pieces a second again on the CPU.
              runbook_url: docs/monitoring.md#warpstringgpufallingback

  - name: a GPU is full without its stream for small jobs, which it has from three streams up
    interval: 1m
    input_series:
      - series: warpstring_cuda_streams{instance="six", device="0"}
        values: 6x20
      - series: warpstring_cuda_streams_busy{instance="six", device="0"}
        values: 5x20
      - series: warpstring_cuda_streams{instance="six", device="1"}
        values: 6x20
      - series: warpstring_cuda_streams_busy{instance="six", device="1"}
        values: 4x20
      - series: warpstring_cuda_streams{instance="three", device="0"}
        values: 3x20
      - series: warpstring_cuda_streams_busy{instance="three", device="0"}
        values: 2x20
      - series: warpstring_cuda_streams{instance="two", device="0"}
        values: 2x20
      - series: warpstring_cuda_streams_busy{instance="two", device="0"}
        values: 2x20
      - series: warpstring_cuda_streams{instance="two", device="1"}
        values: 2x20
      - series: warpstring_cuda_streams_busy{instance="two", device="1"}
        values: 1x20
    alert_rule_test:
      - alertname: WarpstringGpuSaturated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: six, device: "0"}
            exp_annotations:
              summary: A Warpstring replica's GPU has no room for more load.
              description: GPU 0 of six is 100% busy.
              runbook_url: docs/monitoring.md#warpstringgpusaturated
          - exp_labels: {severity: warning, instance: three, device: "0"}
            exp_annotations:
              summary: A Warpstring replica's GPU has no room for more load.
              description: GPU 0 of three is 100% busy.
              runbook_url: docs/monitoring.md#warpstringgpusaturated
          - exp_labels: {severity: warning, instance: two, device: "0"}
            exp_annotations:
              summary: A Warpstring replica's GPU has no room for more load.
              description: GPU 0 of two is 100% busy.
              runbook_url: docs/monitoring.md#warpstringgpusaturated

  - name: streams that are always busy fire, but not ones that often are, or no streams
    interval: 1m
    input_series:
      - series: warpstring_cuda_streams{instance="full", device="0"}
        values: 8x20
      - series: warpstring_cuda_streams_busy{instance="full", device="0"}
        values: 8x20
      - series: warpstring_cuda_streams{instance="often", device="0"}
        values: 8x20
      - series: warpstring_cuda_streams_busy{instance="often", device="0"}
        values: 8 8 2 8 8 2 8 8 2 8 8 2 8 8 2 8 8 2 8 8 8
      - series: warpstring_cuda_streams{instance="cpu"}
        values: 0x20
      - series: warpstring_cuda_streams_busy{instance="cpu"}
        values: 0x20
    alert_rule_test:
      - {alertname: WarpstringGpuSaturated, eval_time: 14m, exp_alerts: []}
      - alertname: WarpstringGpuSaturated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: full, device: "0"}
            exp_annotations:
              summary: A Warpstring replica's GPU has no room for more load.
              description: GPU 0 of full is 100% busy.
              runbook_url: docs/monitoring.md#warpstringgpusaturated
