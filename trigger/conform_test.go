package trigger_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/time/rate"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/scalertest"
	"github.com/trimtab-go/trimtab/trigger"
)

func wrappers() map[string]func(scaler.Scaler) scaler.Scaler {
	share := func(s scaler.Scaler) scaler.Scaler { return trigger.Share(s, 20*time.Millisecond) }
	limit := func(s scaler.Scaler) scaler.Scaler { return trigger.RateLimit(s, rate.NewLimiter(5000, 10)) }
	return map[string]func(scaler.Scaler) scaler.Scaler{
		"Share": share, "RateLimit": limit,
		"both": func(s scaler.Scaler) scaler.Scaler { return share(limit(s)) },
	}
}

func TestWrappersConform(t *testing.T) {
	for name, wrap := range wrappers() {
		t.Run(name, func(t *testing.T) {
			scalertest.Conform(t, func(*testing.T) scalertest.Subject {
				var broken, hung atomic.Bool
				b := &backend{during: func(ctx context.Context, _ int64, r *scaler.Reading) error {
					for hung.Load() && ctx.Err() == nil {
						time.Sleep(time.Millisecond)
					}
					if broken.Load() {
						return errBackendDown
					}
					r.Value = 42
					return ctx.Err()
				}}
				lever := func(on *atomic.Bool) func() func() {
					return func() func() {
						on.Store(true)
						return func() { on.Store(false) }
					}
				}
				return scalertest.Subject{Scaler: wrap(b), Want: 42, Break: lever(&broken), Hang: lever(&hung), Push: b.listeners.Notify}
			})
		})
	}
}

type calendar struct{ scaler.Scaler }

func (calendar) Kind() scaler.Kind { return scaler.KindSchedule }

func TestWrappersKeepTheKindAndHideNoMissingScaler(t *testing.T) {
	for name, wrap := range wrappers() {
		assert.Equal(t, scaler.KindSchedule, scaler.KindOf(wrap(calendar{})), name)
		_, err := scaler.New(scaler.Config{Max: 1, Triggers: []scaler.Trigger{{Name: "q", Scaler: wrap(nil), Target: scaler.Replicas()}}})
		assert.ErrorContains(t, err, "Triggers[0]", name)
	}
}

func ExampleShare() {
	calls := 0
	backlog := trigger.Share(scaler.Gauge(func() int { calls++; return 900 }), 15*time.Second)

	now := time.Now()
	for _, perReplica := range []float64{300, 450} {
		a, err := scaler.New(scaler.Config{
			Max:      10,
			Triggers: []scaler.Trigger{{Name: "backlog", Scaler: backlog, Target: scaler.AverageValue(perReplica)}},
		})
		if err != nil {
			panic(err)
		}
		fmt.Println(a.Evaluate(context.Background(), now, scaler.Status{Replicas: 1}).Replicas, "replicas")
	}
	fmt.Println(calls, "call")
	// Output:
	// 3 replicas
	// 2 replicas
	// 1 call
}

func ExampleRateLimit() {
	budget := rate.NewLimiter(0.01, 1)
	depth := trigger.RateLimit(scaler.Gauge(func() int { return 7 }), budget)

	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	for range 2 {
		reading, err := depth.Measure(ctx, scaler.Request{Now: time.Now()})
		fmt.Println(reading.Value, err)
	}
	// Output:
	// 7 <nil>
	// 0 over the rate limit of 0.01 calls a second, in bursts of 1
}
