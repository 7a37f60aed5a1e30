package scaler_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
)

func TestExplainShowsTheNumbersBehindACanary(t *testing.T) {
	const mebibyte = 1 << 20
	memory := &source{kind: scaler.KindMemory, reading: scaler.Reading{Pods: &scaler.Pods{
		Usage: 20 * 430 * mebibyte, Counted: scaler.PodGroup{Count: 20, Requests: 20 * 1000 * mebibyte},
		Unready: scaler.PodGroup{Count: 1, Requests: 1000 * mebibyte}, Gone: 2,
	}}}
	r := newRig(t, direct(scaler.Trigger{Name: "memory", Scaler: memory, Target: scaler.Utilization(70)}), 10)
	r.after(0)
	assert.Equal(t, `stays at 10 (Proposal) at 2026-01-05T00:00:00Z
  trigger memory proposes 10: 43% of 70%, ratio 0.614286 x 20 = 12.2857, but a ratio below 1 never scales up; `+
		`pods: 20 counted using 8.39844 GiB of 19.5312 GiB requested, 1 pending or warming up (idle on the way up, else left out), 2 terminating or finished (left out)
  1. memory proposes 10
`, r.last.Explain())
}

func TestABackendCannotBreakTheLine(t *testing.T) {
	r := newRig(t, defaults(&source{kind: scaler.KindLoad, err: errors.New("bad\ngateway\x1b[2J")}), 2)
	r.after(0)
	assert.Equal(t, "stays at 2: holding 2 while a is blind (unknown: bad gateway [2J)", r.last.String())
}

// Programs read these keys, so they never change.
func TestDecisionJSON(t *testing.T) {
	c := defaults(reads(30))
	c.Triggers = append(c.Triggers, perReplica("b", failing()))
	r := newRig(t, c, 3)
	r.after(0)
	data, err := json.Marshal(r.last)
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"replicas": 7, "reason": "ScaleUpPolicy", "at": "2026-01-05T00:00:00Z", "after": "15s",
		"explanation": "3 -> 7: a proposes 30 (30 / 1 each); the scale-up policy of 4 per 15s allows 7",
		"status": {"replicas": 3, "ready": 3}, "winner": "a", "proposal": 30,
		"active": true, "blind": true, "fallback": false, "asleep": false, "paused": false,
		"triggers": [
			{"name": "a", "kind": "load", "value": 30, "target": {"type": "AverageValue", "amount": 1},
			 "replicas": 30, "basis": "Quotient", "ratio": 10, "polled": true, "active": true},
			{"name": "b", "kind": "load", "error": "backend is down", "target": {"type": "AverageValue", "amount": 1},
			 "failures": 1, "polled": true, "active": false, "blind": true}
		],
		"steps": [
			{"reason": "Proposal", "replicas": 30, "trigger": "a"},
			{"reason": "ScaleUpPolicy", "replicas": 7, "policy": {"replicas": 4, "period": "15s"}}
		]
	}`, string(data))
}

func TestACloneOutlivesTheNextDecision(t *testing.T) {
	r := newRig(t, defaults(reads(30)), 3)
	r.after(0)
	clone, before := r.last.Clone(), r.last.Explain()
	r.Decide(&r.last, r.now, scaler.Status{Replicas: 2000}, nil)
	assert.Equal(t, before, clone.Explain())
}

func TestExplainShowsWhatUntrustedPodsDidToTheRatio(t *testing.T) {
	for _, c := range []struct {
		pods   scaler.Pods
		target scaler.Target
		want   string
	}{
		{scaler.Pods{Usage: 3, Counted: group(2), Unready: group(1)}, scaler.Utilization(50), "(150% of 50%, or 100% with the pods that have no trusted sample, ratio 2 x 3 = 6;"},
		{scaler.Pods{Usage: 1.5, Counted: group(2), Unready: group(1)}, scaler.Utilization(50), "(75% of 50%, or 50% with the pods that have no trusted sample, ratio 1 is within tolerance;"},
		{scaler.Pods{Usage: 0.5, Counted: group(2), Unmeasured: group(1)}, scaler.AverageValue(1), "(0.25 cores of 1 core, or 0.5 cores with the pods that have no trusted sample, ratio 0.5 x 3 = 1.5;"},
		{scaler.Pods{Usage: 0.5, Counted: group(2), Unready: group(1)}, scaler.Utilization(50), "(25% of 50%, ratio 0.5 x 2 = 1;"},
	} {
		cpu := &source{kind: scaler.KindCPU, reading: scaler.Reading{Pods: &c.pods}}
		r := newRig(t, direct(scaler.Trigger{Name: "cpu", Scaler: cpu, Target: c.target}), 3)
		r.after(0)
		assert.Contains(t, r.last.String(), c.want)
	}
}

func TestStayingAsleepThroughAnOutageSaysSo(t *testing.T) {
	r := newRig(t, sleepy(perReplica("a", failing())), 0)
	r.after(0)
	assert.Equal(t, "stays at 0: nothing is active, so the idle count of 0 applies, though a is blind (unknown: backend is down)", r.last.String())
}

func TestAPauseClaimsToHoldOnlyTheCountThatItHolds(t *testing.T) {
	c := sleepy(perReplica("a", reads(0)))
	c.Pause.ScaleDown = true
	r := newRig(t, c, 5)
	r.after(0)
	assert.Equal(t, "stays at 5: a proposes 0 (0 / 1 each); the minimum is 1; scale-down is paused, which holds 5", r.last.String())
	newRig(t, c, 1).want(0, 1, scaler.ReasonScaleDownPaused)
}

func TestAMoveIntoTheBoundsIsToldApartFromABoundedProposal(t *testing.T) {
	c := defaults(reads(0))
	c.Min = 2
	r := newRig(t, c, 1)
	r.after(0)
	assert.Equal(t, "1 -> 2: 1 is out of bounds, so sizing starts from 2; a proposes 0 (0 / 1 each); the minimum is 2", r.last.String())
}
