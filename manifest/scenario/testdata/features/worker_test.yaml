name: a manifest in another file needs no credentials
manifest: worker.yaml
steps:
  - {at: 0s, values: {jobs: 40}, expect: {replicas: 2}}
  - {at: 1m, values: {jobs: empty}}
  - {at: 8h59m, expect: {replicas: 0, fallback: false}}
  - {at: 2026-01-05 10:00:00+0100, expect: {replicas: 3}}
---
name: every step is a poll, and onlyAtSteps leaves out the rest
manifest: worker.yaml
replicas: 4
onlyAtSteps: true
steps:
  - {at: 0s, values: {jobs: error}}
  - {at: 1h, restart: warm}
  - {at: 1h, expect: {fallback: false}}
  - {at: 1h, expect: {fallback: true, replicas: 8}}
  - {at: 1h, restart: cold, expect: {fallback: false}}
---
name: external triggers bring their own targets
manifest: worker.yaml
replicas: 2
steps:
  - at: 0s
    patch:
      spec:
        triggers:
          - {type: external, metadata: {scalerAddress: "127.0.0.1:9"}}
          - {type: external, metricType: Value, metadata: {scalerAddress: "127.0.0.1:9"}}
    values: {external: {value: 20, target: 5}}
    expect: {replicas: 4}
  - {at: 20s, values: {external: 25}, expect: {replicas: 5}}
  - {at: 40s, values: {external-2: {value: 20, target: 10}}, expect: {replicas: 10}}
  - {at: 41s, values: {external: {value: 25, active: false}, external-2: 0}}
  - {at: 10m, expect: {replicas: 0}}
---
name: the latest of values and pods feeds memory
manifest: worker.yaml
replicas: 2
steps:
  - at: 0s
    patch:
      spec:
        minReplicaCount: 1
        fallback: null
        triggers: [{type: memory, metricType: AverageValue, metadata: {value: 100Mi, containerName: web}}]
    values: {memory: 150Mi}
    expect: {replicas: 3}
  - {at: 1s, pods: [{count: 3, usage: {memory: 130Mi}}], expect: {replicas: 4}}
  - {at: 2s, values: {memory: 125Mi}, expect: {replicas: 5}}
