# Five replicas in office hours, and two otherwise. It needs no metrics.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sample
spec:
  selector:
    matchLabels: {app: sample}
  template:
    metadata:
      labels: {app: sample}
    spec:
      containers:
        - name: app
          image: nginx
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: sample
spec:
  scaleTargetRef:
    name: sample
  minReplicaCount: 2
  maxReplicaCount: 10
  triggers:
    - name: office-hours
      type: cron
      metadata:
        timezone: Europe/Oslo
        start: 0 9 * * 1-5
        end: 0 17 * * 1-5
        desiredReplicas: "5"
