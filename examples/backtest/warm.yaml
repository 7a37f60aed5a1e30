# Keeps two replicas, warms up for the morning, and shrinks slowly.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: warm
spec:
  scaleTargetRef:
    name: checkout
  minReplicaCount: 2
  maxReplicaCount: 30
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          tolerance: "0"
        scaleDown:
          stabilizationWindowSeconds: 2700
  triggers:
    - type: prometheus
      name: requests
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: sum(rate(http_requests_total{service="checkout"}[2m]))
        threshold: "50"
    - type: cron
      name: morning
      metadata:
        timezone: UTC
        start: 30 6 * * 1-5
        end: 0 12 * * 1-5
        desiredReplicas: "14"
