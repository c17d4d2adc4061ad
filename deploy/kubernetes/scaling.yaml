# The metric comes from prometheus-adapter, whose default rules turn shutterline_busy_seconds_total
# into this rate: the share of the time that a pod's worker has work.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: shutterline
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shutterline}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric: {name: shutterline_busy}
        target: {type: AverageValue, averageValue: 700m}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shutterline
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: shutterline}
