package scalertest_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/scalertest"
)

func TestScalerConforms(t *testing.T) {
	scalertest.Conform(t, func(*testing.T) scalertest.Subject {
		s := scalertest.NewScaler(42)
		return scalertest.Subject{
			Scaler: s, Want: 42, Push: s.Push,
			Break: func() func() { s.Fail(nil); return s.Recover },
			Hang:  func() func() { s.Hang(); return s.Recover },
		}
	})
}

func TestGaugeConforms(t *testing.T) {
	scalertest.Conform(t, func(*testing.T) scalertest.Subject {
		return scalertest.Subject{Scaler: scaler.Gauge(func() int { return 7 }), Want: 7}
	})
}

func TestAHungPollGetsTheValueThatEndsTheHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s scalertest.Scaler
		s.Hang()
		got := make(chan float64, 1)
		go func() {
			r, err := s.Measure(t.Context(), scaler.Request{})
			assert.NoError(t, err)
			got <- r.Value
		}()
		synctest.Wait()
		require.Empty(t, got)
		s.Set(3)
		assert.Equal(t, 3.0, <-got)
	})
}

func TestWorkload(t *testing.T) {
	w := scalertest.NewWorkload(2)
	w.SetUnready(3)
	status, err := w.Status(t.Context())
	require.NoError(t, err)
	assert.Equal(t, scaler.Status{Replicas: 2}, status)

	require.NoError(t, w.Scale(t.Context(), 2, 5))
	status, err = w.Status(t.Context())
	require.NoError(t, err)
	assert.Equal(t, scaler.Status{Replicas: 5, Ready: 2}, status)

	require.ErrorContains(t, w.Scale(t.Context(), 2, 9), "has 5 replicas, not 2")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, w.Scale(cancelled, 5, 9), context.Canceled)
	assert.Equal(t, []int{5}, w.Writes())
}
