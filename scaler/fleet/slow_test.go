package fleet_test

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/fleet"
)

// withSecond adds a trigger that reads s.
func withSecond(m fleet.Member, s scaler.Scaler) fleet.Member {
	m.Config.Triggers = append(m.Config.Triggers, scaler.Trigger{Name: "second", Scaler: s, Target: scaler.Replicas()})
	return m
}

// A blackHole is a backend that never answers, and counts the polls that wait for it.
type blackHole struct{ waiting atomic.Int64 }

func (h *blackHole) Measure(ctx context.Context, _ scaler.Request) (scaler.Reading, error) {
	h.waiting.Add(1)
	defer h.waiting.Add(-1)
	return scaler.Reading{}, untilCancelled(ctx)
}

// Virtual time stands still while anything can run, so lateness here could only
// come from waiting for a hung member.
func TestAHungBackendMakesNobodyElseWait(t *testing.T) {
	withRunningFleet(t, fleet.Options{WritesPerSecond: math.Inf(1)}, func(t *testing.T, r *rig) {
		const members = 500
		var hole blackHole
		var polls, late atomic.Int64
		healthy := scaler.Func(func(ctx context.Context, req scaler.Request) (scaler.Reading, error) {
			if polls.Add(1); !req.LastPoll.IsZero() && time.Since(req.LastPoll) != interval {
				late.Add(1)
			}
			return wandering(ctx, req)
		})
		for i := range members {
			config := plainConfig(healthy)
			if i%2 == 0 {
				config = plainConfig(&hole)
				config.Timeout = time.Hour
			}
			require.NoError(t, r.Set(benchKey(i), fleet.Member{Config: config, Workload: &pool{}}))
		}
		pass(3*interval - 1)
		assert.EqualValues(t, members/2, hole.waiting.Load())
		assert.EqualValues(t, 3*members/2, polls.Load())
		assert.Zero(t, late.Load())
	})
}

func TestAQueuedWakeDoesNotWaitForAHungTrigger(t *testing.T) {
	withSpentLimit(t, func(t *testing.T, r *rig) {
		web := newApp(0, 0)
		r.set("web", withSecond(web.member(), new(blackHole)))
		for i := range 5 {
			r.add(fmt.Sprint(i), 1, 2)
		}
		web.push(4)
		pass(time.Second + moment)
		assert.Equal(t, []string{"web=4"}, r.written())
	})
}

func TestAQueuedWakeIsStillBroughtUpToDate(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*rig, *app)
		within    time.Duration
	}{
		"by an update":       {func(r *rig, a *app) { r.set("web", a.member()) }, 0},
		"by Reevaluate":      {func(r *rig, a *app) { a.push(7); r.Reevaluate("web") }, 0},
		"in a lengthy queue": {func(_ *rig, a *app) { a.push(7) }, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			withRunningFleet(t, fleet.Options{WritesPerSecond: 0.01, WriteBurst: 1}, func(t *testing.T, r *rig) {
				r.add("first", 1, 2)
				web := r.add("web", 0, 4)
				web.load.Store(7)
				c.meanwhile(r, web)
				pass(c.within)
				assert.Equal(t, 7, r.state("web").Decision.Replicas)
				assert.True(t, r.state("web").Queued)
			})
		})
	}
}

func TestAPollThatPushesLeftBehindEndsOnRemoval(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		web, hole := newApp(1, 1), new(blackHole)
		m := withSecond(web.member(), hole)
		m.Config.Timeout = time.Hour
		r.set("web", m)
		for range 2 {
			web.onStatus.Store(new(refuse))
			web.push(1)
			pass(10 * time.Second)
			require.Error(t, r.state("web").Err)
			web.onStatus.Store(nil)
			pass(interval)
		}
		web.onStatus.Store(new(refuse))
		web.push(1)
		synctest.Wait()
		require.EqualValues(t, 1, hole.waiting.Load())

		require.NoError(t, r.Remove(t.Context(), "web"))
		synctest.Wait()
		assert.Zero(t, hole.waiting.Load())
		pass(time.Hour)
	})
}

func TestNoWakeIsLostWhileRunSubscribes(t *testing.T) {
	withFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		apps := []*app{newApp(1, 1), newApp(1, 1)}
		for i, a := range apps {
			m := a.member()
			m.Config.Triggers[0].Scaler = slowToSubscribe{a}
			r.set(fmt.Sprint(i), m)
		}
		defer running(t, r.Fleet)()
		synctest.Wait()
		for load := int64(2); load < 5; load++ {
			for i, a := range apps {
				a.load.Store(load)
				r.Wake(fmt.Sprint(i))
			}
			pass(time.Second)
			for _, a := range apps {
				assert.Equal(t, load, a.replicas.Load())
			}
		}
	})
}

func TestARunThatEndsAtOnceSubscribesNoFurther(t *testing.T) {
	withFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		for i := range 5 {
			m := newApp(1, 1).member()
			m.Config.Triggers[0].Scaler = slowToSubscribe{m.Config.Triggers[0].Scaler}
			r.set(fmt.Sprint(i), m)
		}
		stop, began := start(r.Fleet), time.Now()
		synctest.Wait()
		require.NoError(t, stop())
		assert.Equal(t, time.Minute, time.Since(began))
	})
}

func TestANilPointerAsAnErrorHarmsNobody(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := newApp(1, 5)
		a.onMeasure.Store(new(func(context.Context) error { return (*fs.PathError)(nil) }))
		r.set("a", a.member())
		assert.True(t, r.state("a").Decision.Blind)
	})
}

func TestAnUpdateKeepsAWakeFromBeforeRun(t *testing.T) {
	withFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		for i := range 1000 {
			require.NoError(t, r.Set(fmt.Sprint(i), newApp(0, 1).member()))
		}
		r.Wake("1")
		r.set("1", newApp(0, 2).member())
		defer running(t, r.Fleet)()
		synctest.Wait()
		assert.Equal(t, []string{"1=2"}, r.written())
	})
}
