# Model-written: each expected value was worked out from the rules, not recorded.
name: "a count outranks the bounds and paused: false"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused-replicas: "0", autoscaling.keda.sh/paused: "false"}}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 2
    maxReplicaCount: 5
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 3
steps:
  - {at: 0s, values: {jobs: 100}, expect: {replicas: 0}}
  - {at: 1m, replicas: 4, expect: {replicas: 0, atMost: 0}}
  - {at: 2m, patch: {metadata: {annotations: {autoscaling.keda.sh/paused-replicas: "9"}}}, expect: {replicas: 9}}
---
name: "a count outranks both one-way pauses"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused-replicas: "6", autoscaling.keda.sh/paused-scale-in: "true", autoscaling.keda.sh/paused-scale-out: "true"}}
  spec:
    scaleTargetRef: {name: app}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 3
steps:
  - {at: 0s, expect: {replicas: 6}}
  - {at: 1m, replicas: 9, expect: {replicas: 6}}
---
name: "a plain pause ignores the bounds"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused: "true"}}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    maxReplicaCount: 5
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 20
steps:
  - {at: 0s, values: {jobs: 30}, expect: {replicas: 20}}
  - {at: 1m, replicas: 0, expect: {replicas: 0}}
  - {at: 2m, patch: {metadata: {annotations: {autoscaling.keda.sh/paused: "false"}}}, expect: {replicas: 3}}
---
name: "a flag that does not parse pauses"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused: ""}}
  spec:
    scaleTargetRef: {name: app}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 2
steps:
  - {at: 0s, values: {jobs: 50}, expect: {replicas: 2}}
---
name: "paused scale-in blocks sleep, but not growth or the maximum"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused-scale-in: "true"}}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 60
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 4
steps:
  - {at: 0s, expect: {replicas: 4}}
  - {at: 20m, expect: {atLeast: 4}}
  - {at: 21m, values: {jobs: 70}, expect: {replicas: 7}}
  - {at: 22m, patch: {spec: {maxReplicaCount: 5}}, expect: {replicas: 5}}
---
name: "paused scale-in lets a workload wake"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused-scale-in: "true"}}
  spec:
    scaleTargetRef: {name: app}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
steps:
  - {at: 0s, expect: {replicas: 0}}
  - {at: 1m, values: {jobs: 30}, expect: {replicas: 3}}
---
name: "paused scale-out blocks even a forced wake"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused-scale-out: "true", autoscaling.keda.sh/force-activation: "true"}}
  spec:
    scaleTargetRef: {name: app}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
steps:
  - {at: 0s, values: {jobs: 100}, expect: {replicas: 0}}
  - {at: 10m, expect: {atMost: 0}}
  - {at: 11m, patch: {metadata: {annotations: {autoscaling.keda.sh/paused-scale-out: null}}}, expect: {replicas: 5}}
---
name: "paused scale-out still meets the minimum"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused-scale-out: "true"}}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 3
    maxReplicaCount: 10
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
steps:
  - {at: 0s, values: {jobs: 100}, expect: {replicas: 3}}
  - {at: 10m, expect: {atMost: 3}}
---
name: "paused scale-out leaves an idle workload below its minimum"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused-scale-out: "true"}}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 3
    maxReplicaCount: 10
    idleReplicaCount: 1
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 1
steps:
  - {at: 0s, values: {jobs: 100}, expect: {replicas: 1}}
  - {at: 10m, expect: {atLeast: 1, atMost: 1}}
---
name: "paused scale-out lets a workload shrink and sleep"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused-scale-out: "true"}}
  spec:
    scaleTargetRef: {name: app}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 6
steps:
  - {at: 0s, values: {jobs: 20}, expect: {replicas: 6}}
  - {at: 6m, expect: {replicas: 2}}
  - {at: 7m, values: {jobs: 0}}
  - {at: 13m, expect: {replicas: 0}}
---
name: "both one-way pauses hold the count within the bounds"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused-scale-in: "true", autoscaling.keda.sh/paused-scale-out: "true"}}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 0
    maxReplicaCount: 8
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 4
steps:
  - {at: 0s, values: {jobs: 100}, expect: {replicas: 4}}
  - {at: 1m, values: {jobs: 0}}
  - {at: 1h, expect: {atLeast: 4, atMost: 4}}
  - {at: 61m, replicas: 12, expect: {replicas: 8}}
---
name: "paused scale-out blocks a fallback"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused-scale-out: "true"}}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 0, replicas: 8, behavior: static}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 2
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 2, fallback: true}}
---
name: "resuming waits out the window and the cooldown"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 6
steps:
  - {at: 0s, values: {jobs: 60}, expect: {replicas: 6}}
  - {at: 1m, values: {jobs: 0}, patch: {metadata: {annotations: {autoscaling.keda.sh/paused: "true"}}}}
  - {at: 1h, patch: {metadata: {annotations: {autoscaling.keda.sh/paused: null}}}, expect: {atLeast: 6}}
  - {at: 1h4m50s, expect: {atLeast: 6}}
  - {at: 1h5m10s, expect: {replicas: 0}}
---
name: "no failure is counted while paused"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/paused: "true"}}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 1, replicas: 5, behavior: static}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 2
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 2, fallback: false}}
  - {at: 1h, patch: {metadata: {annotations: {autoscaling.keda.sh/paused: null}}}, expect: {replicas: 2, fallback: false}}
  - {at: 1h10s, expect: {replicas: 5, fallback: true}}
---
name: "a restart while paused still resumes cold"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 6
steps:
  - {at: 0s, values: {jobs: 60}}
  - {at: 1m, values: {jobs: 10}, patch: {metadata: {annotations: {autoscaling.keda.sh/paused-replicas: "8"}}}}
  - {at: 30m, restart: warm, patch: {metadata: {annotations: {autoscaling.keda.sh/paused-replicas: null}}}, expect: {replicas: 8}}
  - {at: 34m50s, expect: {atLeast: 8}}
  - {at: 35m10s, expect: {replicas: 1}}
