# Model-written: each expected value was worked out from the rules, not recorded.
name: "a window crosses midnight, with its start inside and its end outside"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 0
    triggers:
      - {type: cron, metadata: {timezone: UTC, start: "0 22 * * *", end: "0 6 * * *", desiredReplicas: "3"}}
steps:
  - {at: 0s, expect: {replicas: 3}}
  - {at: 5h59m59s, expect: {replicas: 3}}
  - {at: 6h, expect: {replicas: 0}}
  - {at: 21h59m59s, expect: {replicas: 0}}
  - {at: 22h, expect: {replicas: 3}}
---
name: "weekday 7 is Sunday"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 0
    triggers:
      - {type: cron, metadata: {timezone: UTC, start: "0 0 * * 6", end: "0 0 * * 7", desiredReplicas: "3"}}
start: 2026-01-09T23:00:00Z
steps:
  - {at: 2026-01-09T23:59:00Z, expect: {replicas: 0}}
  - {at: 2026-01-10T00:00:00Z, expect: {replicas: 3}}
  - {at: 2026-01-10T23:59:00Z, expect: {replicas: 3}}
  - {at: 2026-01-11T00:00:00Z, expect: {replicas: 0}}
---
name: "a range of weekdays wraps"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 0
    triggers:
      - {type: cron, metadata: {timezone: UTC, start: "0 9 * * FRI-MON", end: "0 10 * * FRI-MON", desiredReplicas: "3"}}
start: 2026-01-11T00:00:00Z
steps:
  - {at: 2026-01-11T09:30:00Z, expect: {replicas: 3}}
  - {at: 2026-01-12T09:30:00Z, expect: {replicas: 3}}
  - {at: 2026-01-13T09:30:00Z, expect: {replicas: 0}}
---
name: "a range of hours wraps"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 0
    triggers:
      - {type: cron, metadata: {timezone: UTC, start: "0 22-2 * * *", end: "30 22-2 * * *", desiredReplicas: "3"}}
steps:
  - {at: 2h10m, expect: {replicas: 3}}
  - {at: 2h40m, expect: {replicas: 0}}
  - {at: 3h10m, expect: {replicas: 0}}
  - {at: 23h10m, expect: {replicas: 3}}
---
name: "a descriptor opens a window"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 0
    triggers:
      - {type: cron, metadata: {timezone: UTC, start: "@daily", end: "0 6 * * *", desiredReplicas: "3"}}
steps:
  - {at: 1h, expect: {replicas: 3}}
  - {at: 7h, expect: {replicas: 0}}
  - {at: 24h, expect: {replicas: 3}}
---
name: "a prefix overrides the zone"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 0
    triggers:
      - {type: cron, metadata: {timezone: Europe/Oslo, start: "TZ=Asia/Tokyo 0 18 * * *", end: "CRON_TZ=America/New_York 0 9 * * *", desiredReplicas: "3"}}
steps:
  - {at: 8h59m, expect: {replicas: 0}}
  - {at: 9h, expect: {replicas: 3}}
  - {at: 13h59m, expect: {replicas: 3}}
  - {at: 14h, expect: {replicas: 0}}
---
name: "an end wins a tie"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 0
    triggers:
      - {type: cron, metadata: {timezone: UTC, start: "0 9 * * *", end: "0 9,17 * * 1", desiredReplicas: "3"}}
steps:
  - {at: 10h, expect: {replicas: 0}}
  - {at: 34h, expect: {replicas: 3}}
---
name: "the larger of two windows wins, exactly"
manifest:
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: app}
  spec:
    scaleTargetRef: {name: app}
    cooldownPeriod: 0
    triggers:
      - {type: cron, metadata: {timezone: UTC, start: "0 0 * * *", end: "0 12 * * *", desiredReplicas: "10"}}
      - {type: cron, metadata: {timezone: UTC, start: "0 6 * * *", end: "0 8 * * *", desiredReplicas: "11"}}
steps:
  - {at: 1m, expect: {replicas: 5}}
  - {at: 5h, expect: {replicas: 10}}
  - {at: 6h, expect: {replicas: 11}}
  - {at: 8h4m, expect: {replicas: 11}}
  - {at: 8h6m, expect: {replicas: 10}}
