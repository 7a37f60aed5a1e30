apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
  namespace: shop
  annotations:
    autoscaling.keda.sh/paused-scale-in: "true"
spec:
  scaleTargetRef:
    kind: StatefulSet
    name: worker
    envSourceContainerName: main
  pollingInterval: 60
  cooldownPeriod: 120
  idleReplicaCount: 0
  minReplicaCount: 2
  maxReplicaCount: 40
  fallback:
    failureThreshold: 2
    replicas: 6
    behavior: currentReplicasIfHigher
  advanced:
    restoreToOriginalReplicaCount: true
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 0
          tolerance: 50m
          selectPolicy: Min
          policies:
            - type: Percent
              value: 10
              periodSeconds: 60
            - type: Pods
              value: 2
              periodSeconds: 30
  triggers:
    - type: queue
      name: jobs
      metricType: Value
      useCachedMetrics: true
      metadata:
        queueLength: "2.5"
        activation: "3"
      authenticationRef:
        name: broker
    - type: cron
      metadata:
        timezone: Europe/Berlin
        start: 0 8 * * 1-5
        end: 0 18 * * 1-5
        desiredReplicas: "5"
    - type: cpu
      metricType: Utilization
      metadata:
        value: "70"
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: broker
  namespace: shop
spec:
  secretTargetRef:
    - parameter: password
      name: broker
      key: password
---
apiVersion: v1
kind: Secret
metadata:
  name: broker
  namespace: shop
stringData:
  password: not-a-real-password
---
apiVersion: v1
kind: Service
metadata:
  name: worker
  namespace: shop
spec:
  ports:
    - port: 80
