# Model-written: each expected value was worked out from the rules, not recorded.
name: "a request rate outranks the other targets"
manifest:
  apiVersion: http.keda.sh/v1alpha1
  kind: HTTPScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app, service: app, port: 80}
    targetPendingRequests: 1
    scalingMetric: {concurrency: {targetValue: 2}, requestRate: {targetValue: 20, window: 30s}}
    scaledownPeriod: 60
steps:
  - {at: 0s, values: {http: 0.1}, expect: {replicas: 1}}
  - {at: 1m, values: {http: 70}, expect: {replicas: 4}}
  - {at: 2m, values: {http: 0}}
  - {at: 2m40s, expect: {atLeast: 4}}
  - {at: 3m10s, expect: {replicas: 0}}
---
name: "an HTTPScaledObject defaults to 100 in flight, and can be paused"
manifest:
  apiVersion: http.keda.sh/v1alpha1
  kind: HTTPScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app, service: app, port: 80}
steps:
  - {at: 0s, values: {http: 250}, expect: {replicas: 3}}
  - {at: 1m, patch: {metadata: {annotations: {autoscaling.keda.sh/paused-replicas: "0"}}}, expect: {replicas: 0}}
---
name: "an external target can change"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    triggers:
      - {type: external, metadata: {scalerAddress: "127.0.0.1:9"}}
steps:
  - {at: 0s, expect: {replicas: 0}}
  - {at: 10s, values: {external: {value: 20, target: 5}}, expect: {replicas: 4}}
  - {at: 1m, values: {external: {value: 20, target: 2.5}}, expect: {replicas: 8}}
---
name: "an external trigger follows metricType Value"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    triggers:
      - {type: external, metricType: Value, metadata: {scalerAddress: "127.0.0.1:9"}}
replicas: 3
steps:
  - {at: 0s, values: {external: {value: 10, target: 5}}, expect: {replicas: 6}}
---
name: "an external server that never answered falls back"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    fallback: {failureThreshold: 1, replicas: 3, behavior: static}
    triggers:
      - {type: external-push, metadata: {scalerAddress: "127.0.0.1:9"}}
steps:
  - {at: 0s, values: {external-push: error}, expect: {replicas: 0}}
  - {at: 10s, expect: {replicas: 3, fallback: true}}
---
name: "an external server decides its own activity"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    triggers:
      - {type: external, metadata: {scalerAddress: "127.0.0.1:9"}}
      - {type: external, metadata: {scalerAddress: "127.0.0.1:9"}}
steps:
  - {at: 0s, values: {external: {value: 20, target: 5, active: false}}, expect: {replicas: 0}}
  - {at: 10s, values: {external-2: {value: 0, target: 5, active: true}}, expect: {replicas: 4}}
---
name: "a formula reads the value of an external trigger"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    advanced: {scalingModifiers: {formula: "2 * queue", target: "10"}}
    triggers:
      - {type: external, name: queue, metadata: {scalerAddress: "127.0.0.1:9"}}
steps:
  - {at: 0s, values: {queue: {value: 20, target: 1}}, expect: {replicas: 4}}
