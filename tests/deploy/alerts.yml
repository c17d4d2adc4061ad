# Each alert fires for the instance `bad`, and stays quiet for `good`.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="kubernetes-pods",app="shutterline",instance="bad"}'
        values: 0x10 stale
      - series: 'up{job="kubernetes-pods",app="other",instance="good"}'
        values: 0x30
    alert_rule_test:
      - alertname: ShutterlineDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, job: kubernetes-pods, app: shutterline}
            exp_annotations:
              summary: Prometheus cannot reach the server.
      - alertname: ShutterlineDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus cannot reach the server.
  - interval: 1m
    input_series:
      - series: 'up{job="shutterline",instance="good"}'
        values: 1x30
      - series: 'up{job="shutterline",instance="bad"}'
        values: 0x30
    alert_rule_test:
      - alertname: ShutterlineDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, job: shutterline}
            exp_annotations:
              summary: Prometheus cannot reach the server.
  - interval: 1m
    input_series:
      - series: 'shutterline_frames_total{outcome="failed",instance="good"}'
        values: 0x30
      - series: 'shutterline_frames_total{outcome="failed",instance="bad"}'
        values: 0+1x30
    alert_rule_test:
      - alertname: ShutterlineFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: The server failed on frames or streams; its log has the cause.
  - interval: 1m
    input_series:
      - series: 'shutterline_dropped_frames_total{instance="good"}'
        values: 5x30
      - series: 'shutterline_dropped_frames_total{instance="bad"}'
        values: 0+9x30
    alert_rule_test:
      - alertname: ShutterlineDroppingFrames
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Live clients are dropping frames.
  - interval: 1m
    input_series:
      - series: 'shutterline_frames_total{outcome="refused",instance="good"}'
        values: 0x30
      - series: 'shutterline_frames_total{outcome="refused",instance="bad"}'
        values: 0+1x30
    alert_rule_test:
      - alertname: ShutterlineRefusingFrames
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Clients are sending frames that do not fit their settings.
  - interval: 1m
    input_series:
      - series: 'shutterline_calls_total{outcome="full",instance="good"}'
        values: 0x30
      - series: 'shutterline_calls_total{outcome="full",instance="bad"}'
        values: 0+1x30
    alert_rule_test:
      - alertname: ShutterlineFull
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Streams were turned away for lack of memory or places.
  - interval: 1m
    input_series:
      - series: 'shutterline_busy_seconds_total{instance="good"}'
        values: 0+30x30
      - series: 'shutterline_busy_seconds_total{instance="bad"}'
        values: 0+59x30
      - series: 'shutterline_workers{instance="good"}'
        values: 1x30
      - series: 'shutterline_workers{instance="bad"}'
        values: 1x30
    alert_rule_test:
      - alertname: ShutterlineSaturated
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The workers have had no rest for 15 minutes.
  - interval: 1m
    input_series:
      - series: 'shutterline_stage_seconds_bucket{stage="queue",le="10.0",instance="good"}'
        values: 0+9x30
      - series: 'shutterline_stage_seconds_bucket{stage="queue",le="10.0",instance="bad"}'
        values: 0+1x30
      - series: 'shutterline_stage_seconds_bucket{stage="queue",le="20.0",instance="good"}'
        values: 0+9x30
      - series: 'shutterline_stage_seconds_bucket{stage="queue",le="20.0",instance="bad"}'
        values: 0+9x30
      - series: 'shutterline_stage_seconds_bucket{stage="queue",le="+Inf",instance="good"}'
        values: 0+9x30
      - series: 'shutterline_stage_seconds_bucket{stage="queue",le="+Inf",instance="bad"}'
        values: 0+9x30
    alert_rule_test:
      - alertname: ShutterlineSlowQueue
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Frames wait more than 10 s for a worker.
  - interval: 1m
    input_series:
      - series: 'shutterline_clipped_pixels_total{instance="good"}'
        values: 0+1x30
      - series: 'shutterline_clipped_pixels_total{instance="bad"}'
        values: 0+10x30
      - series: 'shutterline_pixels_total{instance="good"}'
        values: 0+100x30
      - series: 'shutterline_pixels_total{instance="bad"}'
        values: 0+100x30
    alert_rule_test:
      - alertname: ShutterlineClipping
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: More than 5% of the pixels are saturated.
  - interval: 1m
    input_series:
      - series: 'shutterline_fallback_frames_total{instance="good"}'
        values: 0x30
      - series: 'shutterline_fallback_frames_total{instance="bad"}'
        values: 0+1x30
    alert_rule_test:
      - alertname: ShutterlineGeneralModel
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations:
              summary: A camera with models of its own is getting the general one.
  - interval: 1m
    input_series:
      - series: 'shutterline_model_info{model="good",checksum="1",instance="a"}'
        values: 1x30
      - series: 'shutterline_model_info{model="good",checksum="1",instance="b"}'
        values: 1x30
      - series: 'shutterline_model_info{model="bad",checksum="2",instance="a"}'
        values: 1x30
      - series: 'shutterline_model_info{model="bad",checksum="3",instance="b"}'
        values: 1x30
    alert_rule_test:
      - alertname: ShutterlineModelsDiffer
        eval_time: 25m
        exp_alerts:
          - exp_labels: {model: bad, severity: warning}
            exp_annotations:
              summary: Replicas have different versions of a model.
