package trigger_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger"
)

func TestRateLimitPacesEveryScalerOfABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, start := rate.NewLimiter(10, 1), time.Now()
		for range 11 {
			_, err := trigger.RateLimit(&backend{}, budget).Measure(t.Context(), scaler.Request{})
			require.NoError(t, err)
		}
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestRateLimitSpendsEveryTokenWellUnderOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := slowBackend(time.Second)
		s := trigger.RateLimit(b, rate.NewLimiter(10, 1))
		var wg sync.WaitGroup
		var answered atomic.Int64
		for range 1000 {
			wg.Go(func() {
				start := time.Now()
				if _, err := measureWithin(s, 3*time.Second); err != nil {
					assert.ErrorIs(t, err, trigger.ErrRateLimited)
					assert.Zero(t, time.Since(start), "turned away at once")
					return
				}
				answered.Add(1)
			})
			time.Sleep(11 * time.Millisecond)
		}
		wg.Wait()
		assert.Equal(t, b.calls.Load(), answered.Load())
		assert.InDelta(t, 125, answered.Load(), 2, "11 s of asking and 1.5 s of waiting, at 10 a second")
	})
}

func TestRateLimitReportsCancellationAsSuch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, budget := &backend{}, rate.NewLimiter(rate.Every(time.Hour), 1)
		budget.Allow()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := trigger.RateLimit(b, budget).Measure(ctx, scaler.Request{})
		assert.Equal(t, context.Canceled, err)
		assert.Zero(t, b.calls.Load())
	})
}

func TestRateLimitNamesABudgetThatAllowsNothing(t *testing.T) {
	_, err := trigger.RateLimit(&backend{}, rate.NewLimiter(5, 0)).Measure(t.Context(), scaler.Request{})
	assert.EqualError(t, err, "over the rate limit of 5 calls a second, in bursts of 0")
}
