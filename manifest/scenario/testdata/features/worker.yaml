apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker}
spec:
  scaleTargetRef: {name: worker}
  fallback: {failureThreshold: 3, replicas: 8}
  triggers:
    - type: prometheus
      name: jobs
      metadata:
        serverAddress: http://127.0.0.1:9090
        query: sum(jobs_waiting)
        threshold: "20"
        authModes: bearer
      authenticationRef: {name: not-in-this-file}
    - type: cron
      metadata: {timezone: UTC, start: 0 9 * * *, end: 0 17 * * *, desiredReplicas: "3"}
