package trigger_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/push"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger"
)

const pollInterval = 15 * time.Second

var errBackendDown = errors.New("backend down")

// backend reads as the number of the call, so a reading tells which call made it.
type backend struct {
	calls     atomic.Int64
	listeners push.Listeners
	// during, if set, runs in each call, and may change the reading or fail.
	during func(ctx context.Context, call int64, r *scaler.Reading) error
}

func (b *backend) OnPush(wake func()) func() { return b.listeners.Add(wake) }

func (b *backend) Measure(ctx context.Context, _ scaler.Request) (scaler.Reading, error) {
	call := b.calls.Add(1)
	r := scaler.Reading{Value: float64(call)}
	if b.during != nil {
		err := b.during(ctx, call, &r)
		return r, err
	}
	return r, ctx.Err()
}

func slowBackend(latency time.Duration) *backend {
	return &backend{during: func(ctx context.Context, _ int64, _ *scaler.Reading) error {
		select {
		case <-time.After(latency):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
}

// asker polls as an autoscaler does, at times that are far from the real clock.
type asker struct {
	scaler.Scaler
	last time.Time
}

func virtual(offset time.Duration) time.Time {
	return time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC).Add(offset)
}

func (a *asker) poll(offset time.Duration) (float64, error) {
	req := scaler.Request{Now: virtual(offset), LastPoll: a.last}
	a.last = req.Now
	r, err := a.Measure(context.Background(), req)
	return r.Value, err
}

func (a *asker) value(t *testing.T, offset time.Duration) float64 {
	t.Helper()
	v, err := a.poll(offset)
	require.NoError(t, err)
	return v
}

func measureWithin(s scaler.Scaler, timeout time.Duration) (float64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	r, err := s.Measure(ctx, scaler.Request{Now: time.Now()})
	return r.Value, err
}

func TestShareGoesByTheRequestsTime(t *testing.T) {
	s := trigger.Share(&backend{}, pollInterval)
	for _, step := range []struct {
		at   time.Duration
		call float64
	}{{0, 1}, {pollInterval - 1, 1}, {pollInterval, 2}, {pollInterval - time.Second, 2}, {-time.Hour, 3}} {
		assert.Equal(t, step.call, (&asker{Scaler: s}).value(t, step.at), "at %v", step.at)
	}
}

func TestShareMakesOneCallAnIntervalAndRepeatsNone(t *testing.T) {
	const askers, rounds = 200, 20
	b := &backend{}
	s := trigger.Share(b, pollInterval)
	all, previous := make([]asker, askers), make([]float64, askers)
	for round := range rounds {
		for i := range all {
			all[i].Scaler = s
			jitter := time.Duration((i*7+round*13)%60) * time.Millisecond
			v := all[i].value(t, time.Duration(round)*pollInterval+time.Duration(i)*pollInterval/askers+jitter)
			require.Greater(t, v, previous[i], "asker %d got its previous reading in round %d", i, round)
			previous[i] = v
		}
	}
	assert.InDelta(t, rounds, b.calls.Load(), 1)
}

func TestShareDoesNotRepeatToAnAskerThatIsEarly(t *testing.T) {
	s := trigger.Share(&backend{}, pollInterval)
	(&asker{Scaler: s}).value(t, time.Second)
	a := &asker{Scaler: s}
	require.Equal(t, 1.0, a.value(t, 0), "it took its time just before the other did")
	assert.Equal(t, 2.0, a.value(t, pollInterval-4*time.Second))
}

func TestShareCachesForAFasterAsker(t *testing.T) {
	a := &asker{Scaler: trigger.Share(&backend{}, time.Minute)}
	var got []float64
	for i := range 6 {
		got = append(got, a.value(t, time.Duration(i)*(pollInterval-time.Millisecond)))
	}
	assert.Equal(t, []float64{1, 1, 1, 1, 2, 2}, got)
}

func TestShareEndsAReadingAtItsNextChange(t *testing.T) {
	s := trigger.Share(&backend{during: func(_ context.Context, call int64, r *scaler.Reading) error {
		r.NextChange = virtual(time.Duration(call) * time.Second)
		return nil
	}}, time.Hour)
	a := &asker{Scaler: s}
	assert.Equal(t, []float64{1, 1, 2}, []float64{a.value(t, 0), a.value(t, time.Second-1), a.value(t, time.Second)})
}

func TestShareGivesAFailureToEachAskerOnce(t *testing.T) {
	for name, fail := range map[string]func(*scaler.Reading) error{
		"error":      func(*scaler.Reading) error { return errBackendDown },
		"NaN":        func(r *scaler.Reading) error { r.Value = math.NaN(); return nil },
		"Inf metric": func(r *scaler.Reading) error { r.Metrics = []scaler.Metric{{Value: math.Inf(1)}}; return nil },
		"panic":      func(*scaler.Reading) error { panic("boom") },
		"Goexit":     func(*scaler.Reading) error { runtime.Goexit(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			b := &backend{during: func(_ context.Context, call int64, r *scaler.Reading) error {
				if call == 1 {
					return fail(r)
				}
				return nil
			}}
			s := trigger.Share(b, time.Hour)
			first, second := &asker{Scaler: s}, &asker{Scaler: s}
			_, err1 := first.poll(0)
			_, err2 := second.poll(time.Second)
			assert.Equal(t, err1, err2)
			assert.Equal(t, name == "NaN" || name == "Inf metric", err1 == nil)
			assert.Equal(t, name == "error", errors.Is(err1, errBackendDown))
			require.EqualValues(t, 1, b.calls.Load(), "a failing backend is spared too")

			assert.Equal(t, 2.0, second.value(t, 2*time.Second))
			assert.Equal(t, 2.0, first.value(t, 3*time.Second))
		})
	}
}

func TestShareAnswersAPushWithOneNewReading(t *testing.T) {
	b := &backend{}
	s := trigger.Share(b, time.Hour)
	var got []float64
	var stops []func()
	for range 3 {
		a := &asker{Scaler: s}
		stops = append(stops, scaler.Subscribe(s, func() { got = append(got, a.value(t, 0)) }))
	}
	require.Equal(t, 1.0, (&asker{Scaler: s}).value(t, 0))
	b.listeners.Notify()
	assert.Equal(t, []float64{2, 2, 2}, got)

	stops[0]()
	stops[0]()
	stops[1]()
	assert.Equal(t, 1, b.listeners.Len())
	stops[2]()
	assert.Zero(t, b.listeners.Len(), "the last listener ends the subscription")

	b.listeners.Notify()
	defer scaler.Subscribe(s, func() {})()
	assert.Equal(t, 3.0, (&asker{Scaler: s}).value(t, 0), "a push that nobody heard")
}

func TestShareDoesNotAnswerAPushFromTheCallInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := slowBackend(time.Second)
		s := trigger.Share(b, time.Hour)
		defer scaler.Subscribe(s, func() {})()
		var wg sync.WaitGroup
		for _, want := range []float64{1, 2, 2, 2} {
			wg.Go(func() { assert.Equal(t, want, (&asker{Scaler: s}).value(t, 0)) })
			synctest.Wait()
			b.listeners.Notify()
		}
		assert.EqualValues(t, 1, b.calls.Load(), "one call in flight")
		time.Sleep(1500 * time.Millisecond)
		b.listeners.Notify() // came after they asked, so it does not hold them up
		wg.Wait()
	})
}

func TestShareWithoutAnAgeSharesOnlyTheCallInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := trigger.Share(slowBackend(time.Second), 0)
		var wg sync.WaitGroup
		for i := range 50 {
			wg.Go(func() { assert.Equal(t, 1.0, (&asker{Scaler: s}).value(t, time.Duration(i))) })
		}
		wg.Wait()
		assert.Equal(t, 2.0, (&asker{Scaler: s}).value(t, 0))
	})
}

func TestShareOutlivesTheAskerThatStartedTheCall(t *testing.T) {
	t.Run("cancelled", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := trigger.Share(slowBackend(2*time.Second), pollInterval)
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			go func() {
				_, err := s.Measure(ctx, scaler.Request{Now: time.Now()})
				assert.ErrorIs(t, err, context.Canceled)
			}()
			synctest.Wait()
			v, err := measureWithin(s, 3*time.Second)
			require.NoError(t, err)
			assert.Equal(t, 1.0, v)
		})
	})
	t.Run("out of time", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := trigger.Share(slowBackend(2*time.Second), pollInterval)
			go func() {
				_, err := measureWithin(s, time.Second)
				assert.ErrorIs(t, err, context.DeadlineExceeded)
			}()
			synctest.Wait()
			_, err := measureWithin(s, 10*time.Second)
			assert.NoError(t, err)
		})
	})
}

func TestShareCancelsACallThatNobodyWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ended atomic.Bool
		s := trigger.Share(scaler.Func(func(ctx context.Context, _ scaler.Request) (scaler.Reading, error) {
			<-ctx.Done()
			ended.Store(true)
			return scaler.Reading{}, ctx.Err()
		}), pollInterval)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := s.Measure(ctx, scaler.Request{})
		require.ErrorIs(t, err, context.Canceled)
		synctest.Wait()
		assert.True(t, ended.Load())
	})
}

func TestShareGetsPastAHungCallWhileAskersOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		s := trigger.Share(&backend{during: func(_ context.Context, call int64, _ *scaler.Reading) error {
			if call == 1 {
				<-release
			}
			return nil
		}}, pollInterval)
		var wg sync.WaitGroup
		for i := range 10 {
			wg.Go(func() {
				_, err := measureWithin(s, 3*time.Second)
				assert.Equal(t, i == 0, err != nil, "asker %d: %v", i, err)
			})
			time.Sleep(700 * time.Millisecond)
		}
		wg.Wait()
	})
}

func TestShareBoundsCallsThatNeverReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		b := &backend{during: func(context.Context, int64, *scaler.Reading) error { <-release; return nil }}
		s := trigger.Share(b, time.Hour)
		for range 20 {
			_, err := measureWithin(s, time.Second)
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		synctest.Wait()
		assert.EqualValues(t, 4, b.calls.Load())

		close(release)
		synctest.Wait()
		v, err := measureWithin(s, time.Second)
		require.NoError(t, err)
		assert.Equal(t, 5.0, v, "an answer that came too late is not served")
	})
}

func TestShareIsOneCallerToTheScalerInside(t *testing.T) {
	var got []time.Time
	s := trigger.Share(scaler.Func(func(_ context.Context, req scaler.Request) (scaler.Reading, error) {
		got = append(got, req.LastPoll)
		return scaler.Reading{}, nil
	}), pollInterval)
	(&asker{s, virtual(-time.Hour)}).value(t, 0)
	(&asker{s, virtual(time.Second)}).value(t, time.Minute)
	assert.Equal(t, []time.Time{{}, virtual(0)}, got)
}

// Each subscription costs time and memory, and a shared query can have 100,000 askers.
func TestShareIsAPusherOnlyIfItsScalerIs(t *testing.T) {
	assert.NotImplements(t, (*scaler.Pusher)(nil), trigger.Share(scaler.Gauge(func() int { return 1 }), pollInterval))
	assert.Implements(t, (*scaler.Pusher)(nil), trigger.Share(trigger.Share(new(backend), pollInterval), pollInterval))
}
