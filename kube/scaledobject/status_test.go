package scaledobject

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/kube"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/fleet"
)

func TestWhatKEDAsCRDDropsCallsForNoWrite(t *testing.T) {
	want := status{OriginalReplicaCount: new(2), OriginalTarget: "shop/deployment.apps/web", Conditions: []metav1.Condition{
		{Type: "Ready", Status: "True", Reason: "ScaledObjectReady", ObservedGeneration: 4, LastTransitionTime: metav1.Now()},
	}}
	stored := func(ready map[string]any) status {
		so := newScaledObject()
		so.Object["status"] = map[string]any{"originalReplicaCount": int64(2), "hpaName": "keda-hpa-web", "conditions": []any{ready}}
		return statusOf(so)
	}
	assert.True(t, stored(map[string]any{"type": "Ready", "status": "True", "reason": "ScaledObjectReady"}).covers(want))
	assert.False(t, stored(map[string]any{"type": "Ready", "status": "False", "reason": "ScaledObjectReady"}).covers(want))
	assert.False(t, stored(map[string]any{"type": "Ready", "status": "True", "reason": "ScaledObjectReady", "observedGeneration": int64(3)}).covers(want))
}

func TestAnErrorThatIsWordedAnewIsTheSameProblem(t *testing.T) {
	var h healthTracker
	fail := func(trigger string, err error) health {
		h.observe(fleet.Event{Type: fleet.Decided, Decision: scaler.Decision{Blind: true, Triggers: []scaler.TriggerReport{{Name: trigger, Err: err}}}})
		return h.health
	}
	first := fail("queue", errors.New("read tcp 127.0.0.1:50001: reset"))
	assert.Equal(t, first, fail("queue", errors.New("read tcp 127.0.0.1:50002: reset")))
	assert.NotEqual(t, first, fail("rps", errors.New("read tcp 127.0.0.1:50002: reset")))
	assert.False(t, fail("cpu", scaler.ErrStarting).blind.exists())
}

func TestActiveLastsForTheCooldown(t *testing.T) {
	h := healthTracker{activeFor: time.Minute}
	start := time.Now()
	activeAfter := func(d time.Duration, decision scaler.Decision) bool {
		decision.At = start.Add(d)
		h.observe(fleet.Event{Type: fleet.Decided, Decision: decision})
		return h.active
	}
	assert.False(t, activeAfter(0, scaler.Decision{}))
	assert.True(t, activeAfter(time.Second, scaler.Decision{Active: true}))
	assert.True(t, activeAfter(time.Minute, scaler.Decision{}))
	assert.False(t, activeAfter(61*time.Second, scaler.Decision{}))
	assert.True(t, activeAfter(62*time.Second, scaler.Decision{Active: true}))
	assert.False(t, activeAfter(63*time.Second, scaler.Decision{Asleep: true}))
}

func TestOnlyALastingFailureToScaleIsAProblem(t *testing.T) {
	var h healthTracker
	h.observe(fleet.Event{Type: fleet.ScaleFailed, Err: fmt.Errorf("scaling: %w", kube.ErrCountChanged)})
	assert.False(t, h.unwritable.exists())
	h.observe(fleet.Event{Type: fleet.ScaleFailed, Err: errors.New("denied by a webhook")})
	h.observe(fleet.Event{Type: fleet.Decided, Decision: scaler.Decision{Replicas: 2}})
	assert.Equal(t, "ScaleFailed", new(object).ready(h.health).Reason)
	h.observe(fleet.Event{Type: fleet.Scaled})
	assert.False(t, h.unwritable.exists())
}

func TestClip(t *testing.T) {
	for _, message := range []string{strings.Repeat("é", maxMessage), "bad \xff byte"} {
		clipped := clip(message)
		assert.True(t, utf8.ValidString(clipped))
		assert.LessOrEqual(t, len(clipped), maxMessage)
	}
}
