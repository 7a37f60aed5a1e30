package trigger_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/scalertest"
	"github.com/trimtab-go/trimtab/trigger"
)

func TestSumConforms(t *testing.T) {
	scalertest.Conform(t, func(t *testing.T) scalertest.Subject {
		var broken, hanging atomic.Bool
		part := &pushingPart{Func: func(ctx context.Context, req scaler.Request) (scaler.Reading, error) {
			switch {
			case broken.Load():
				return partDown(ctx, req)
			case hanging.Load():
				return partHanging(ctx, req)
			}
			return scaler.Reading{Value: 4}, nil
		}}
		lever := func(on *atomic.Bool) func() func() {
			return func() func() { on.Store(true); return func() { on.Store(false) } }
		}
		// The suite expects a failure to show, so nothing is held.
		s, err := trigger.NewSum(trigger.SumConfig{
			Parts: sumParts{"a": part, "b": partValue(3)}, MaxAge: new(time.Duration(0)), Timeout: time.Minute,
		})
		require.NoError(t, err)
		return scalertest.Subject{Scaler: s, Want: 7, Break: lever(&broken), Hang: lever(&hanging), Push: part.Notify}
	})
}

func TestAnyActiveConforms(t *testing.T) {
	scalertest.Conform(t, func(t *testing.T) scalertest.Subject {
		part := &pushingPart{Func: partValue(4)}
		s, err := trigger.NewSum(trigger.SumConfig{Parts: sumParts{"a": part, "b": scaler.Func(partDown)}, Timeout: time.Minute})
		require.NoError(t, err)
		return scalertest.Subject{Scaler: s.AnyActive(), Want: 1, Push: part.Notify}
	})
}
