package fleet_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/trimtab-go/trimtab/scaler/fleet"
)

var stressSeeds = flag.Uint64("seeds", 4, "how many seeds TestStress runs")

const slowCall = 50 * time.Millisecond

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestStress does everything to a fleet at once. Intervals are a day long, so
// that only a push can bring a count up to date, and a lost one shows. The seed
// fixes what each goroutine does; how they interleave is up to the runtime.
func TestStress(t *testing.T) {
	for seed := range *stressSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { stress(t, seed) })
		})
	}
}

func stress(t *testing.T, seed uint64) {
	const owners, keysEach, steps = 8, 3, 600
	f, err := fleet.New(fleet.Options{WritesPerSecond: 40, WriteBurst: 3})
	require.NoError(t, err)
	stop := start(f)

	subjects := make(map[string]*subject)
	for i := range owners * keysEach {
		key := fmt.Sprint(i)
		subjects[key] = &subject{t: t, fleet: f, key: key, app: newApp(1, 1)}
	}
	f.Observe(func(e fleet.Event) { subjects[e.Key].observe(e) })

	var wg sync.WaitGroup
	for owner := range owners {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(owner)))
			for range steps {
				subjects[fmt.Sprint(owner*keysEach+random.IntN(keysEach))].step(random)
				other := fmt.Sprint(random.IntN(len(subjects)))
				f.State(other)
				f.Snapshot(other)
				if random.IntN(20) == 0 {
					f.Reevaluate(other)
				}
				// Whole ticks, so that many things happen at one instant.
				time.Sleep(time.Duration(random.IntN(3)) * 25 * time.Millisecond)
			}
		})
	}
	wg.Go(func() {
		for i := range 10 {
			f.SetDryRun(i%2 == 0)
			time.Sleep(time.Second)
		}
	})
	wg.Wait()
	assert.NoError(t, stop())
	time.Sleep(slowCall) // a poll that ignores cancellation is left behind; any other goroutine fails the bubble

	for key, s := range subjects {
		assert.Zero(t, s.overlaps.Load(), "key %s had two calls at once", key)
		assert.Zero(t, s.listeners.Len(), "key %s is still subscribed", key)
		assert.Positive(t, s.checked, "key %s was never checked", key)
	}
}

// A subject is one key under stress. Only its owner calls step.
type subject struct {
	*app
	t       *testing.T
	fleet   *fleet.Fleet
	key     string
	present atomic.Bool
	latest  int // the count last decided; the race detector checks that events are ordered
	checked int
}

func (s *subject) observe(e fleet.Event) {
	assert.True(s.t, s.present.Load(), "%s for key %s after its removal", e.Type, s.key)
	switch e.Type {
	case fleet.Decided:
		s.latest = e.Decision.Replicas
	case fleet.Scaled, fleet.ScaleFailed:
		assert.Equal(s.t, s.latest, e.Decision.Replicas, "key %s wrote an old decision", s.key)
	}
}

func (s *subject) set() {
	m := s.member()
	m.Config.Interval = 24 * time.Hour
	s.present.Store(true)
	assert.NoError(s.t, s.fleet.Set(s.key, m))
}

func (s *subject) step(random *rand.Rand) {
	switch n := random.IntN(20); {
	case n < 3 || !s.present.Load():
		s.set()
	case n < 5:
		assert.NoError(s.t, s.fleet.Remove(s.t.Context(), s.key))
		s.present.Store(false)
		assert.Zero(s.t, s.inCall.Load(), "key %s is called after its removal", s.key)
	case n < 10:
		faults := []*hook{
			nil, new(refuse),
			new(func(context.Context) error { panic("boom") }),
			new(func(context.Context) error { time.Sleep(slowCall); return nil }),
		}
		hooks := []*atomic.Pointer[hook]{&s.onMeasure, &s.onStatus, &s.onScale}
		hooks[random.IntN(len(hooks))].Store(faults[random.IntN(len(faults))])
	case n < 18:
		s.wake(random)
	default:
		s.checkWake(random)
	}
}

func (s *subject) wake(random *rand.Rand) {
	s.load.Add(1)
	if random.IntN(2) == 0 {
		s.listeners.Notify()
	} else {
		assert.True(s.t, s.fleet.Wake(s.key))
	}
}

// checkWake mends the key in the middle of whatever it is doing, and wakes it once.
func (s *subject) checkWake(random *rand.Rand) {
	s.onMeasure.Store(nil)
	s.onStatus.Store(nil)
	s.onScale.Store(nil)
	s.wake(random)
	for deadline := time.Now().Add(time.Minute); s.replicas.Load() != s.load.Load() && time.Now().Before(deadline); {
		time.Sleep(25 * time.Millisecond)
	}
	assert.Equal(s.t, s.load.Load(), s.replicas.Load(), "key %s lost a wake", s.key)
	s.checked++
}
