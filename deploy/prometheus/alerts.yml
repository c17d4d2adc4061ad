# docs/operations.md says what to do about each.
groups:
  - name: shutterline
    rules:
      - alert: ShutterlineDown
        # Kubernetes names its jobs itself, copies the pod's label, and forgets a pod that is gone.
        expr: >-
          up{job="shutterline"} == 0 or up{app="shutterline"} == 0
          or absent(up{job="shutterline"} or up{app="shutterline"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot reach the server.
      - alert: ShutterlineFailing
        expr: >-
          sum by (instance) (increase(shutterline_frames_total{outcome="failed"}[5m])) > 0
          or sum by (instance) (increase(shutterline_calls_total{outcome="failed"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The server failed on frames or streams; its log has the cause.
      - alert: ShutterlineDroppingFrames
        expr: sum by (instance) (increase(shutterline_dropped_frames_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Live clients are dropping frames.
      - alert: ShutterlineRefusingFrames
        expr: sum by (instance) (increase(shutterline_frames_total{outcome="refused"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Clients are sending frames that do not fit their settings.
      - alert: ShutterlineFull
        expr: sum by (instance) (increase(shutterline_calls_total{outcome="full"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Streams were turned away for lack of memory or places.
      - alert: ShutterlineSaturated
        expr: >-
          sum by (instance) (rate(shutterline_busy_seconds_total[5m]))
          / sum by (instance) (shutterline_workers) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The workers have had no rest for 15 minutes.
      - alert: ShutterlineSlowQueue
        expr: >-
          histogram_quantile(0.95,
          sum by (instance, le) (rate(shutterline_stage_seconds_bucket{stage="queue"}[5m]))) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Frames wait more than 10 s for a worker.
      - alert: ShutterlineClipping
        expr: >-
          sum by (instance) (rate(shutterline_clipped_pixels_total[5m]))
          / sum by (instance) (rate(shutterline_pixels_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of the pixels are saturated.
      - alert: ShutterlineGeneralModel
        expr: sum by (instance) (increase(shutterline_fallback_frames_total[5m])) > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: A camera with models of its own is getting the general one.
      - alert: ShutterlineModelsDiffer
        expr: count by (model) (count by (model, checksum) (shutterline_model_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Replicas have different versions of a model.
