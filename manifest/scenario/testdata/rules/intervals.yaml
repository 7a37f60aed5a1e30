# Model-written: each expected value was worked out from the rules, not recorded.
name: "asleep, a trigger is polled at pollingInterval"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    pollingInterval: 60
    fallback: {failureThreshold: 3, replicas: 3, behavior: static}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
steps:
  - {at: 0s, values: {jobs: error}}
  - {at: 110s, expect: {atMost: 0, fallback: false}} # the third poll
  - {at: 3m, expect: {replicas: 3, fallback: true}}
---
name: "awake, a trigger is polled every 15 seconds"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    pollingInterval: 60
    fallback: {failureThreshold: 3, replicas: 3, behavior: static}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 1
steps:
  - {at: 0s, values: {jobs: error}}
  - {at: 40s, expect: {replicas: 3, fallback: true}} # the fourth poll
---
name: "a shorter pollingInterval also applies awake"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    pollingInterval: 5
    fallback: {failureThreshold: 3, replicas: 3, behavior: static}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 1
steps:
  - {at: 0s, values: {jobs: error}}
  - {at: 12s, expect: {replicas: 3, fallback: true}}
---
name: "a cached trigger keeps to pollingInterval beside a faster one"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    pollingInterval: 60
    fallback: {failureThreshold: 3, replicas: 3, behavior: static}
    triggers:
      - {type: prometheus, name: jobs, useCachedMetrics: true, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
      - {type: prometheus, name: other, metadata: {serverAddress: "http://127.0.0.1:9", query: other, threshold: "10"}}
replicas: 1
steps:
  - {at: 0s, values: {jobs: error}}
  - {at: 110s, expect: {atMost: 1, fallback: false}}
  - {at: 3m, expect: {replicas: 3, fallback: true}}
---
name: "a cached ratio is not multiplied again"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    pollingInterval: 300
    triggers:
      - {type: prometheus, name: jobs, useCachedMetrics: true, metricType: Value, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
      - {type: prometheus, name: other, metadata: {serverAddress: "http://127.0.0.1:9", query: other, threshold: "10"}}
replicas: 2
steps:
  - {at: 0s, values: {jobs: 20}, expect: {replicas: 4}}
  - {at: 4m, values: {jobs: 10}, expect: {replicas: 4, atMost: 4}}
---
name: "a cron edge does not wait for the next poll"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    pollingInterval: 3600
    triggers:
      - {type: cron, metadata: {timezone: UTC, start: "10 0 * * *", end: "0 12 * * *", desiredReplicas: "20"}}
steps:
  - {at: 0s, expect: {replicas: 0}}
  - {at: 10m40s, expect: {replicas: 20}} # 5 at 10m, 10 at 10m15s and 20 at 10m30s
