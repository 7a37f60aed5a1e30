# Model-written: each expected value was worked out from the rules, not recorded.
name: "forced activation holds the floor, and the cooldown follows it"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app, annotations: {autoscaling.keda.sh/force-activation: "true"}}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 60
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
steps:
  - {at: 0s, expect: {replicas: 1}}
  - {at: 1h, patch: {metadata: {annotations: {autoscaling.keda.sh/force-activation: "false"}}}, expect: {atLeast: 1, atMost: 1}}
  - {at: 1h40s, expect: {atLeast: 1}}
  - {at: 1h1m20s, expect: {replicas: 0}}
---
name: "forced activation lifts an idle workload to its minimum, even blind"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 4
    maxReplicaCount: 9
    idleReplicaCount: 1
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 1
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 1}}
  - {at: 1m, patch: {metadata: {annotations: {autoscaling.keda.sh/force-activation: "true"}}}, expect: {replicas: 4}}
---
name: "an idle count is restored, and waking grows from the minimum"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 5
    maxReplicaCount: 50
    idleReplicaCount: 2
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
steps:
  - {at: 0s, expect: {replicas: 2}}
  - {at: 1m, values: {jobs: 400}, expect: {replicas: 10}}
  - {at: 1m15s, expect: {replicas: 20}}
  - {at: 2m, values: {jobs: 0}, expect: {replicas: 40}}
  - {at: 6m30s, expect: {atLeast: 40}}
  - {at: 7m10s, expect: {replicas: 2}}
---
name: "a count between idle and the minimum is awake"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 3
    maxReplicaCount: 9
    idleReplicaCount: 0
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 1
steps:
  - {at: 0s, expect: {replicas: 3}}
  - {at: 4m50s, expect: {atLeast: 3}}
  - {at: 5m10s, expect: {replicas: 0}}
---
name: "activation is strictly above its threshold"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10", activationThreshold: "5"}}
steps:
  - {at: 0s, values: {jobs: 5}, expect: {replicas: 0}}
  - {at: 1m, values: {jobs: 5.0001}, expect: {replicas: 1}}
---
name: "an inactive trigger proposes until the workload sleeps"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10", activationThreshold: "50"}}
replicas: 2
steps:
  - {at: 0s, values: {jobs: 40}, expect: {replicas: 4}}
  - {at: 4m50s, expect: {atLeast: 4}}
  - {at: 5m10s, expect: {replicas: 0}}
---
name: "blindness neither wakes a workload nor lets it sleep"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 60
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
steps:
  - {at: 0s, values: {jobs: error}, expect: {replicas: 0}}
  - {at: 10m, replicas: 3, expect: {replicas: 3}}
  - {at: 1h, values: {jobs: 0}, expect: {atLeast: 3}}
  - {at: 1h40s, expect: {atLeast: 3}}
  - {at: 1h1m20s, expect: {replicas: 0}}
---
name: "an initial cooldown of 0 lets a new, quiet workload sleep at once"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    initialCooldownPeriod: 0
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 3
steps:
  - {at: 0s, expect: {replicas: 0}}
---
name: "the initial cooldown holds after early activity"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    initialCooldownPeriod: 600
    cooldownPeriod: 30
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
steps:
  - {at: 0s, values: {jobs: 10}, expect: {replicas: 1}}
  - {at: 20s, values: {jobs: 0}}
  - {at: 9m50s, expect: {atLeast: 1}}
  - {at: 10m10s, expect: {replicas: 0}}
---
name: "a short initial cooldown does not shorten the cooldown"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    initialCooldownPeriod: 60
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 1
steps:
  - {at: 0s, values: {jobs: 10}}
  - {at: 10s, values: {jobs: 0}}
  - {at: 4m50s, expect: {atLeast: 1}}
  - {at: 5m20s, expect: {replicas: 0}}
---
name: "a cooldown of 0 sleeps at the first quiet poll, past any policy"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 0
    advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {selectPolicy: Disabled}}}}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 9
steps:
  - {at: 0s, values: {jobs: 90}, expect: {replicas: 9}}
  - {at: 10s, values: {jobs: 0}, expect: {replicas: 0}}
---
name: "sleeping clears the rate history"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 0
    advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 600}]}}}}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
steps:
  - {at: 0s, values: {jobs: 90}, expect: {replicas: 3}}
  - {at: 1m, expect: {atMost: 3}}
  - {at: 2m, values: {jobs: 0}, expect: {replicas: 0}}
  - {at: 3m, values: {jobs: 90}, expect: {replicas: 3}}
---
name: "cpu alone never sleeps"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    triggers:
      - {type: cpu, metricType: Utilization, metadata: {value: "50"}}
replicas: 2
steps:
  - {at: 0s, values: {cpu: 0}}
  - {at: 1h, expect: {replicas: 1, atLeast: 1}}
