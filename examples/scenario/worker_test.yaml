name: an outage holds the count, and then falls back
manifest: worker.yaml
replicas: 2
steps:
  - {at: 0s, values: {jobs: 120}, expect: {replicas: 6}}
  - {at: 1m, values: {jobs: error}, expect: {replicas: 6, fallback: false}}
  - {at: 2m, expect: {replicas: 8, fallback: true, atLeast: 6}}
---
name: office hours start on time on the day after the clocks change
manifest: worker.yaml
start: 2026-03-28T00:00:00+01:00
steps:
  - {at: 0s, expect: {replicas: 0}}
  - {at: 2026-03-30T08:59:59+02:00, expect: {atMost: 0}}
  - {at: 2026-03-30T09:00:00+02:00, expect: {replicas: 3}}
  - {at: 2026-03-30T17:04:00+02:00, expect: {atLeast: 3}}
  - {at: 2026-03-30T17:05:00+02:00, expect: {replicas: 0}}
