# Model-written: each expected value was worked out from the rules, not recorded.
name: "static"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 3, behavior: static}
    advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 6
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 6, fallback: false}}
  - {at: 10s, expect: {fallback: true}}
  - {at: 6m, expect: {replicas: 3}}
  - {at: 7m, replicas: 9, expect: {replicas: 3, fallback: true}}
  - {at: 8m, values: {jobs: 60}, expect: {replicas: 6, fallback: false}}
---
name: "currentReplicas"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 3, behavior: currentReplicas}
    advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 6
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 6, fallback: false}}
  - {at: 10s, expect: {fallback: true}}
  - {at: 6m, expect: {replicas: 6}}
  - {at: 7m, replicas: 9, expect: {replicas: 9, fallback: true}}
  - {at: 8m, values: {jobs: 60}, expect: {replicas: 6, fallback: false}}
---
name: "currentReplicasIfHigher"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 4, behavior: currentReplicasIfHigher}
    advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 6
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 6, fallback: false}}
  - {at: 10s, expect: {fallback: true}}
  - {at: 6m, expect: {replicas: 6}}
  - {at: 7m, replicas: 2, expect: {replicas: 4, fallback: true}}
  - {at: 8m, values: {jobs: 60}, expect: {replicas: 6, fallback: false}}
---
name: "currentReplicasIfLower"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 4, behavior: currentReplicasIfLower}
    advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 6
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 6, fallback: false}}
  - {at: 10s, expect: {fallback: true}}
  - {at: 6m, expect: {replicas: 4}}
  - {at: 7m, replicas: 2, expect: {replicas: 2, fallback: true}}
  - {at: 8m, values: {jobs: 60}, expect: {replicas: 6, fallback: false}}
---
name: "static under a formula"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 3, behavior: static}
    advanced:
      horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}
      scalingModifiers: {formula: "a + b", target: "10"}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
      - {type: prometheus, name: b, metadata: {serverAddress: "http://127.0.0.1:9", query: b, threshold: "10"}}
replicas: 6
steps:
  - {at: 0s, values: {a: error, b: 30}, expect: {replicas: 6, fallback: false}}
  - {at: 10s, expect: {fallback: true}}
  - {at: 6m, expect: {replicas: 3}}
  - {at: 7m, replicas: 9, expect: {replicas: 3, fallback: true}}
  - {at: 8m, values: {a: 30}, expect: {replicas: 6, fallback: false}}
---
name: "currentReplicas under a formula"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 3, behavior: currentReplicas}
    advanced:
      horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}
      scalingModifiers: {formula: "a + b", target: "10"}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
      - {type: prometheus, name: b, metadata: {serverAddress: "http://127.0.0.1:9", query: b, threshold: "10"}}
replicas: 6
steps:
  - {at: 0s, values: {a: error, b: 30}, expect: {replicas: 6, fallback: false}}
  - {at: 10s, expect: {fallback: true}}
  - {at: 6m, expect: {replicas: 6}}
  - {at: 7m, replicas: 9, expect: {replicas: 9, fallback: true}}
  - {at: 8m, values: {a: 30}, expect: {replicas: 6, fallback: false}}
---
name: "currentReplicasIfHigher under a formula"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 4, behavior: currentReplicasIfHigher}
    advanced:
      horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}
      scalingModifiers: {formula: "a + b", target: "10"}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
      - {type: prometheus, name: b, metadata: {serverAddress: "http://127.0.0.1:9", query: b, threshold: "10"}}
replicas: 6
steps:
  - {at: 0s, values: {a: error, b: 30}, expect: {replicas: 6, fallback: false}}
  - {at: 10s, expect: {fallback: true}}
  - {at: 6m, expect: {replicas: 6}}
  - {at: 7m, replicas: 2, expect: {replicas: 4, fallback: true}}
  - {at: 8m, values: {a: 30}, expect: {replicas: 6, fallback: false}}
---
name: "currentReplicasIfLower under a formula"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 4, behavior: currentReplicasIfLower}
    advanced:
      horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}
      scalingModifiers: {formula: "a + b", target: "10"}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
      - {type: prometheus, name: b, metadata: {serverAddress: "http://127.0.0.1:9", query: b, threshold: "10"}}
replicas: 6
steps:
  - {at: 0s, values: {a: error, b: 30}, expect: {replicas: 6, fallback: false}}
  - {at: 10s, expect: {fallback: true}}
  - {at: 6m, expect: {replicas: 4}}
  - {at: 7m, replicas: 2, expect: {replicas: 2, fallback: true}}
  - {at: 8m, values: {a: 30}, expect: {replicas: 6, fallback: false}}
---
name: "currentReplicas leaves a sleeping workload asleep"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    fallback: {failureThreshold: 0, replicas: 3, behavior: currentReplicas}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 0, fallback: true}}
  - {at: 1h, expect: {atMost: 0}}
---
name: "currentReplicasIfHigher wakes a sleeping workload"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    fallback: {failureThreshold: 0, replicas: 3, behavior: currentReplicasIfHigher}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 3, fallback: true}}
---
name: "a fallback of 0 lets the workload sleep"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    fallback: {failureThreshold: 1, replicas: 0, behavior: static}
    cooldownPeriod: 60
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 3
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 3}}
  - {at: 50s, expect: {atLeast: 3}}
  - {at: 2m, expect: {replicas: 0, fallback: true}}
---
name: "a fallback stops at the maximum"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    maxReplicaCount: 4
    fallback: {failureThreshold: 0, replicas: 9, behavior: static}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 2
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 4, fallback: true}}
---
name: "cpu has no fallback, and holds the count"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 0, replicas: 9, behavior: static}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
      - {type: cpu, metricType: Utilization, metadata: {value: "50"}}
replicas: 4
steps:
  - {at: 0s, values: {jobs: 10, cpu: error}}
  - {at: 1h, expect: {atLeast: 4, atMost: 4, fallback: false}}
---
name: "scalingModifiers falls back once the formula has no value"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 7, behavior: scalingModifiers}
    advanced: {scalingModifiers: {formula: "a ?? b", target: "10"}}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
      - {type: prometheus, name: b, metadata: {serverAddress: "http://127.0.0.1:9", query: b, threshold: "10"}}
replicas: 3
steps:
  - {at: 0s, values: {a: error, b: 50}, expect: {replicas: 3, fallback: false}}
  - {at: 10s, expect: {replicas: 5}}
  - {at: 1m, values: {b: error}, expect: {replicas: 5}}
  - {at: 1m10s, expect: {replicas: 7, fallback: true}}
  - {at: 2m, values: {a: 90, b: 0}, expect: {replicas: 9, fallback: false}}
---
name: "scalingModifiers falls back when nil breaks the formula"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 7, behavior: scalingModifiers}
    advanced: {scalingModifiers: {formula: "a + b", target: "10"}}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
      - {type: prometheus, name: b, metadata: {serverAddress: "http://127.0.0.1:9", query: b, threshold: "10"}}
replicas: 3
steps:
  - {at: 0s, values: {a: error}, expect: {replicas: 3, fallback: false}}
  - {at: 10s, expect: {replicas: 7, fallback: true}}
---
name: "inputs that fail in turn trip the formula"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 2, replicas: 5, behavior: static}
    advanced: {scalingModifiers: {formula: "a + b", target: "10"}}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
      - {type: prometheus, name: b, metadata: {serverAddress: "http://127.0.0.1:9", query: b, threshold: "10"}}
replicas: 2
steps:
  - {at: 0s, values: {a: error, b: 0}}
  - {at: 5s, values: {a: 0, b: error}, expect: {fallback: false}}
  - {at: 10s, values: {a: error, b: 0}, expect: {replicas: 5, fallback: true}}
---
name: "no data is a failure once ignoreNullValues is off"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 5, behavior: static}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10", ignoreNullValues: false}}
replicas: 2
steps:
  - {at: 0s, values: {jobs: empty}, expect: {replicas: 2, fallback: false}}
  - {at: 10s, values: {jobs: .nan}, expect: {replicas: 5, fallback: true}}
