apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef:
    name: worker
  maxReplicaCount: 30
  fallback:
    failureThreshold: 3
    replicas: 8
  triggers:
    - type: prometheus
      name: jobs
      metadata:
        serverAddress: http://127.0.0.1:9090
        query: sum(jobs_waiting)
        threshold: "20"
    - type: cron
      name: office
      metadata:
        timezone: Europe/Berlin
        start: 0 9 * * 1-5
        end: 0 17 * * 1-5
        desiredReplicas: "3"
