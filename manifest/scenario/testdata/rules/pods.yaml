# Model-written: each expected value was worked out from the rules, not recorded.
name: "containerName leaves a sidecar out"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    triggers:
      - {type: cpu, metricType: Utilization, metadata: {value: "50", containerName: app}}
replicas: 2
steps:
  - {at: 0s, pods: [{count: 2, containers: [{name: app, requests: {cpu: "1"}, usage: {cpu: 500m}}, {name: proxy, usage: {cpu: "9"}}]}], expect: {replicas: 2}}
  - {at: 10s, pods: [{count: 2, containers: [{name: app, requests: {cpu: "1"}, usage: {cpu: "1"}}, {name: proxy, usage: {cpu: "0"}}]}], expect: {replicas: 4}}
---
name: "without containerName the containers add up"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    triggers:
      - {type: cpu, metricType: Utilization, metadata: {value: "50"}}
replicas: 2
steps:
  - {at: 0s, pods: [{count: 2, containers: [{name: app, requests: {cpu: "1"}, usage: {cpu: 500m}}, {name: proxy, requests: {cpu: "1"}, usage: {cpu: "1"}}]}], expect: {replicas: 3}}
---
name: "a container that no pod has holds the count"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    triggers:
      - {type: cpu, metricType: Utilization, metadata: {value: "50", containerName: gone}}
replicas: 2
steps:
  - {at: 0s, pods: [{count: 2, containers: [{name: app, requests: {cpu: "1"}, usage: {cpu: "0"}}, {name: proxy, usage: {cpu: "0"}}]}]}
  - {at: 1h, expect: {atLeast: 2, atMost: 2}}
---
name: "containerName keeps proposing under a formula"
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
      - {type: cpu, metricType: Utilization, metadata: {value: "50", containerName: app}}
replicas: 2
steps:
  - {at: 0s, pods: [{count: 2, containers: [{name: app, requests: {cpu: "1"}, usage: {cpu: "1"}}, {name: proxy, usage: {cpu: "0"}}]}], expect: {replicas: 4}}
---
name: "AverageValue needs no requests"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    triggers:
      - {type: memory, metricType: AverageValue, metadata: {value: "512Mi"}}
replicas: 2
steps:
  - {at: 0s, pods: [{count: 2, usage: {memory: 1Gi}}], expect: {replicas: 4}}
---
name: "with no ready pod a Value target asks for the ratio"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    minReplicaCount: 1
    triggers:
      - {type: prometheus, name: jobs, metricType: Value, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "10"}}
replicas: 2
steps:
  - {at: 0s, values: {jobs: 45}, pods: [{count: 2, ready: false}], expect: {replicas: 5}}
