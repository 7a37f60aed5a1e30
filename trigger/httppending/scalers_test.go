package httppending_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/httppending"
)

// serveFor passes one request that takes d through c.
func serveFor(c *httppending.Counter, d time.Duration) {
	c.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(d) })).
		ServeHTTP(httptest.NewRecorder(), &http.Request{})
}

// A reader polls as an autoscaler does.
type reader struct {
	scaler scaler.Scaler
	last   time.Time
}

func (r *reader) poll(t *testing.T) scaler.Reading {
	t.Helper()
	now := time.Now()
	reading, err := r.scaler.Measure(t.Context(), scaler.Request{Now: now, LastPoll: r.last})
	require.NoError(t, err)
	r.last = now
	return reading
}

func active(value float64) scaler.Reading {
	return scaler.Reading{Value: value, Activity: scaler.Active}
}

var idle = scaler.Reading{Activity: scaler.Inactive}

func TestConcurrencyIsTheGreaterOfNowAndTheMean(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := httppending.NewCounter()
		r := reader{scaler: c.Concurrency()}
		assert.Equal(t, idle, r.poll(t))

		for range 8 {
			go serveFor(c, 5*time.Second)
		}
		go serveFor(c, 19*time.Second)
		time.Sleep(10 * time.Second)
		assert.Equal(t, active(5), r.poll(t), "8 for half the span and 1 for all of it")

		time.Sleep(7 * time.Second)
		for range 3 {
			go serveFor(c, 2*time.Second)
		}
		time.Sleep(time.Second)
		assert.Equal(t, active(4), r.poll(t), "4 now, above a mean of 11/8")

		time.Sleep(8 * time.Second)
		assert.Equal(t, active(0.5), r.poll(t))
		time.Sleep(time.Second)
		assert.Equal(t, idle, r.poll(t))
	})
}

func TestReadersDoNotDisturbEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := httppending.NewCounter()
		quick, slow := reader{scaler: c.Concurrency()}, reader{scaler: c.Concurrency()}
		slow.poll(t)
		serveFor(c, time.Second)
		for range 9000 {
			time.Sleep(time.Millisecond)
			quick.poll(t)
		}
		assert.Equal(t, idle, quick.poll(t))
		assert.Equal(t, active(0.1), slow.poll(t))
	})
}

func TestReadingKeepsNothing(t *testing.T) {
	c := httppending.NewCounter()
	serveFor(c, 0)
	s, ctx := c.Concurrency(), t.Context()
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		for i := range 10_000 {
			now := time.Now()
			_, _ = s.Measure(ctx, scaler.Request{Now: now, LastPoll: now.Add(-time.Duration(i) * time.Second)})
		}
	}))
}

func TestSpans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := httppending.NewCounter()
		time.Sleep(time.Hour)
		serveFor(c, 6*time.Second)
		time.Sleep(44 * time.Second)
		now := time.Now()
		ago := func(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }
		for _, tc := range []struct {
			name string
			req  scaler.Request
			want scaler.Reading
		}{
			{"a first poll looks back a minute", scaler.Request{Now: now}, active(0.1)},
			{"and no further", scaler.Request{Now: ago(-17)}, idle},
			{"no times at all", scaler.Request{}, active(0.1)},
			{"a trailing window", scaler.Request{Now: now, LastPoll: ago(120)}, active(0.05)},
			{"a window that cuts a request", scaler.Request{Now: now, LastPoll: ago(48)}, active(4.0 / 48)},
			{"a window that has passed it", scaler.Request{Now: now, LastPoll: ago(43)}, idle},
			{"stored times", scaler.Request{Now: now.Round(0).UTC(), LastPoll: ago(120).Round(0).UTC()}, active(0.05)},
			{"a request after Now is not missed", scaler.Request{Now: ago(55), LastPoll: ago(70)}, active(0)},
			{"an empty span", scaler.Request{Now: now, LastPoll: now}, idle},
			{"a clock set back", scaler.Request{Now: ago(45), LastPoll: now}, active(0)},
			{"a span older than the counter", scaler.Request{Now: now, LastPoll: time.Unix(-1e10, 0)}, active(6.0 / 3650)},
			{"the far future", scaler.Request{Now: now.AddDate(5000, 0, 0)}, idle},
		} {
			got, err := c.Concurrency().Measure(t.Context(), tc.req)
			require.NoError(t, err, tc.name)
			assert.Equal(t, tc.want, got, tc.name)
		}
	})
}

func TestRequestAtTheInstantOfAPollIsSeenByTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := httppending.NewCounter()
		r := reader{scaler: c.Concurrency()}
		assert.Equal(t, idle, r.poll(t))
		serveFor(c, 0)
		time.Sleep(15 * time.Second)
		assert.Equal(t, active(0), r.poll(t))
	})
}

func TestRateIsPerSecondWhateverTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := httppending.NewCounter()
		for range 20 * 700 {
			time.Sleep(50 * time.Millisecond)
			serveFor(c, 0)
		}
		for _, window := range []time.Duration{100 * time.Millisecond, time.Second, time.Minute, 10 * time.Minute, time.Hour, 1<<63 - 1} {
			r := reader{scaler: c.Rate(window)}
			assert.InEpsilon(t, 20, r.poll(t).Value, 0.005, "%v", window)
		}
		r := reader{scaler: c.Rate(time.Minute)}
		time.Sleep(45 * time.Second)
		assert.InEpsilon(t, 5, r.poll(t).Value, 0.005)
		time.Sleep(16 * time.Second)
		assert.Equal(t, idle, r.poll(t))
	})
}

func TestRateActivity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := httppending.NewCounter()
		r := reader{scaler: c.Rate(2 * time.Second)}
		serveFor(c, time.Millisecond)
		assert.Equal(t, active(1), r.poll(t), "a new counter's first request is no flood")

		time.Sleep(time.Second)
		serveFor(c, 0)
		time.Sleep(14 * time.Second)
		assert.Equal(t, active(0), r.poll(t), "a request between polls, outside the window")

		go serveFor(c, time.Hour)
		time.Sleep(time.Minute)
		r.poll(t)
		time.Sleep(time.Minute)
		assert.Equal(t, active(0), r.poll(t), "a stream that is still open")
		time.Sleep(time.Hour)
	})
}

func TestZeroCounterStartsAtItsFirstUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c httppending.Counter
		serveFor(&c, time.Second)
		time.Sleep(time.Second)
		r := reader{scaler: c.Concurrency()}
		assert.Equal(t, active(0.5), r.poll(t))
	})
}

func TestRateNeedsAWindow(t *testing.T) {
	_, err := httppending.NewCounter().Rate(0).Measure(t.Context(), scaler.Request{})
	assert.ErrorContains(t, err, "must be positive, not 0s")
}

func TestOnlyTheFirstRequestAfterAnIdleReadingPushes(t *testing.T) {
	for name, scalerOf := range map[string]func(*httppending.Counter) scaler.Scaler{
		"concurrency": (*httppending.Counter).Concurrency,
		"rate":        func(c *httppending.Counter) scaler.Scaler { return c.Rate(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := httppending.NewCounter()
				r := reader{scaler: scalerOf(c)}
				serveFor(c, 0)
				var pushes atomic.Int32
				stop := scaler.Subscribe(r.scaler, func() {
					assert.Equal(t, 1, c.InFlight(), "the request is counted before it pushes")
					pushes.Add(1)
				})
				for round := range 3 {
					for range 5 {
						serveFor(c, time.Millisecond)
						require.Equal(t, scaler.Active, r.poll(t).Activity)
					}
					assert.EqualValues(t, round+1, pushes.Load())
					for r.poll(t).Activity == scaler.Active {
						time.Sleep(time.Second)
					}
				}
				stop()
				serveFor(c, 0)
				assert.EqualValues(t, 3, pushes.Load())
			})
		})
	}
}
