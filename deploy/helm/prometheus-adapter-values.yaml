# Values for the prometheus-adapter chart, which give the autoscaler its metric: the mean time that
# each pod's requests waited in the last two minutes. An idle pod gives 0.
rules:
  custom:
    - seriesQuery: warpstring_queue_duration_seconds_count{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name:
        matches: ^warpstring_queue_duration_seconds_count$
        as: warpstring_queue_seconds
      metricsQuery: >-
        sum by (<<.GroupBy>>) (rate(warpstring_queue_duration_seconds_sum{<<.LabelMatchers>>}[2m]))
        / clamp_min(sum by (<<.GroupBy>>) (rate(<<.Series>>{<<.LabelMatchers>>}[2m])), 1e-9)
