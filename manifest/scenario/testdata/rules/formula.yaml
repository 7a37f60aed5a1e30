# Model-written: each expected value was worked out from the rules, not recorded.
name: "a trigger that the formula does not name has no effect"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    fallback: {failureThreshold: 0, replicas: 9, behavior: static}
    advanced: {scalingModifiers: {formula: "a", target: "10"}}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
      - {type: prometheus, name: b, metadata: {serverAddress: "http://127.0.0.1:9", query: b, threshold: "10"}}
      - {type: cron, metadata: {timezone: UTC, start: "0 0 * * *", end: "0 12 * * *", desiredReplicas: "3"}}
steps:
  - {at: 0s, values: {b: 500}, expect: {replicas: 0}}
  - {at: 1m, values: {a: 20, b: error}, expect: {replicas: 2, fallback: false}}
  - {at: 2m, values: {a: 0}}
  - {at: 8m, expect: {replicas: 0, atMost: 2}}
---
name: "only the activationTarget wakes the workload"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    advanced: {scalingModifiers: {formula: "a + b", target: "10", activationTarget: "25"}}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10", activationThreshold: "100"}}
      - {type: prometheus, name: b, metadata: {serverAddress: "http://127.0.0.1:9", query: b, threshold: "10"}}
steps:
  - {at: 0s, values: {a: 5, b: 20}, expect: {replicas: 0}}
  - {at: 1m, values: {a: 26, b: 0}, expect: {replicas: 3}}
---
name: "cpu proposes beside a formula"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    advanced: {scalingModifiers: {formula: "a", target: "10"}}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
      - {type: cpu, metricType: Utilization, metadata: {value: "50"}}
replicas: 2
steps:
  - {at: 0s, values: {a: 10, cpu: 100}, expect: {replicas: 4}}
---
name: "a Value formula multiplies the ready replicas"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    advanced: {scalingModifiers: {formula: "a", target: "10", metricType: Value}}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
replicas: 4
steps:
  - {at: 0s, values: {a: 15}, pods: [{count: 3}, {ready: false}], expect: {replicas: 5}}
---
name: "a negative input counts as 0"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    advanced: {scalingModifiers: {formula: "a + b", target: "10"}}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
      - {type: prometheus, name: b, metadata: {serverAddress: "http://127.0.0.1:9", query: b, threshold: "10"}}
replicas: 1
steps:
  - {at: 0s, values: {a: -100, b: 40}, expect: {replicas: 4}}
---
name: "a trigger named replicas hides the count"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    advanced: {scalingModifiers: {formula: "replicas + readyReplicas", target: "10"}}
    triggers:
      - {type: prometheus, name: replicas, metadata: {serverAddress: "http://127.0.0.1:9", query: replicas, threshold: "10"}}
replicas: 1
steps:
  - {at: 0s, values: {replicas: 30}, expect: {replicas: 4}}
---
name: "cpu is 0 in a formula while the workload sleeps"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    advanced: {scalingModifiers: {formula: "a + cpu", target: "10"}}
    triggers:
      - {type: prometheus, name: a, metadata: {serverAddress: "http://127.0.0.1:9", query: a, threshold: "10"}}
      - {type: cpu, metricType: Utilization, metadata: {value: "50"}}
steps:
  - {at: 0s, values: {a: 20, cpu: 90}, expect: {replicas: 2}}
