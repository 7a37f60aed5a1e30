# Model-written: each expected value was worked out from the rules, not recorded.
name: "a warm restart keeps the failures, and a cold one loses them"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 2, replicas: 5, behavior: static}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 2
steps:
  - {at: 0s, values: {jobs: error}}
  - {at: 5s, expect: {fallback: false}}
  - {at: 10s, restart: warm, expect: {replicas: 5, fallback: true}}
  - {at: 20s, restart: cold, expect: {replicas: 5, fallback: false}}
---
name: "a warm restart keeps the initial cooldown running"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    initialCooldownPeriod: 600
    cooldownPeriod: 0
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 1
steps:
  - {at: 0s}
  - {at: 8m, restart: warm}
  - {at: 9m50s, expect: {atLeast: 1}}
  - {at: 10m10s, expect: {replicas: 0}}
---
name: "a warm restart keeps the rate history"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 300}]}}}}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 1
steps:
  - {at: 0s, values: {jobs: 90}, expect: {replicas: 3}}
  - {at: 5s, restart: warm, expect: {replicas: 3}}
  - {at: 4m50s, expect: {atMost: 3}}
  - {at: 5m, expect: {replicas: 5}}
---
name: "failures follow a name through a patch"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    fallback: {failureThreshold: 2, replicas: 5, behavior: static}
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 2
steps:
  - {at: 0s, values: {jobs: error}}
  - {at: 5s}
  - {at: 10s, patch: {spec: {triggers: [{type: prometheus, name: other, metadata: {serverAddress: "http://127.0.0.1:9", query: other, threshold: "10"}}, {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}]}}, expect: {fallback: true}}
  - {at: 20s, values: {renamed: error}, patch: {spec: {triggers: [{type: prometheus, name: renamed, metadata: {serverAddress: "http://127.0.0.1:9", query: renamed, threshold: "10"}}]}}, expect: {fallback: false}}
---
name: "new bounds apply at once"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    maxReplicaCount: 20
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 10
steps:
  - {at: 0s, values: {jobs: 100}}
  - {at: 10s, patch: {spec: {maxReplicaCount: 4}}, expect: {replicas: 4}}
  - {at: 20s, patch: {spec: {minReplicaCount: 30}}, expect: {replicas: 4, rejected: true}}
  - {at: 30s, patch: {spec: {minReplicaCount: 30, maxReplicaCount: null}}, expect: {replicas: 30}}
---
name: "a patch adds and removes a formula"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    triggers:
      - {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 2
steps:
  - {at: 0s, values: {jobs: 20}, expect: {replicas: 2}}
  - {at: 1m, patch: {spec: {advanced: {scalingModifiers: {formula: "3 * jobs", target: "10"}}}}, expect: {replicas: 6}}
  - {at: 2m, patch: {spec: {advanced: null}}, expect: {replicas: 6}}
  - {at: 7m, expect: {replicas: 2}}
