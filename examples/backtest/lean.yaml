# Follows the load closely, and sleeps when there is none.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: lean
spec:
  scaleTargetRef:
    name: checkout
  minReplicaCount: 0
  maxReplicaCount: 30
  fallback:
    failureThreshold: 3
    replicas: 8
  triggers:
    - type: prometheus
      name: requests
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: sum(rate(http_requests_total{service="checkout"}[2m]))
        threshold: "50"
