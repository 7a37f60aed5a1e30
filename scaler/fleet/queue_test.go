package fleet_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/fleet"
)

// withSpentLimit runs test on a fleet whose next write is allowed in a second.
func withSpentLimit(t *testing.T, test func(*testing.T, *rig)) {
	withRunningFleet(t, fleet.Options{WritesPerSecond: 1, WriteBurst: 1}, func(t *testing.T, r *rig) {
		r.add("first", 1, 2)
		r.events = nil
		test(t, r)
	})
}

const moment = 10 * time.Millisecond

func TestWritesKeepTheRateAndTheirOrder(t *testing.T) {
	withSpentLimit(t, func(t *testing.T, r *rig) {
		var want []string
		for i := range 40 {
			r.add(fmt.Sprint(i), 1, 2)
			want = append(want, fmt.Sprint(i, "=2"))
		}
		assert.True(t, r.state("39").Queued)
		pass(moment)
		for i := range want {
			pass(time.Second)
			require.Equal(t, want[:i+1], r.written(), "being evaluated again costs no place")
		}
		assert.False(t, r.state("39").Queued)
	})
}

func TestAWakeGoesAheadOfRoutineWrites(t *testing.T) {
	withSpentLimit(t, func(t *testing.T, r *rig) {
		off, idling := r.add("off", 0, 0), newApp(1, 0)
		m := idling.member()
		m.Config.Min, m.Config.Idle = 3, new(1)
		r.set("idling", m)
		for i := range 20 {
			r.add(fmt.Sprint(i), 1, 2)
		}
		off.push(4)
		synctest.Wait()
		idling.push(5)
		pass(3*time.Second + moment)
		assert.Equal(t, []string{"off=4", "idling=5", "0=2"}, r.written())
	})
}

func TestBrokenWakesDoNotStarveRoutineWrites(t *testing.T) {
	withSpentLimit(t, func(t *testing.T, r *rig) {
		for i := range 40 {
			a := newApp(0, 1)
			a.onScale.Store(new(refuse))
			r.set(fmt.Sprint(i), a.member())
		}
		r.add("routine", 1, 2)
		pass(3 * time.Minute)
		assert.Equal(t, []string{"routine=2"}, r.written())
	})
}

func TestAQueuedWriteIsNeverAnOldDecision(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*rig, *app)
		want      []string
	}{
		"nothing":      {func(*rig, *app) {}, []string{"a=5"}},
		"a new count":  {func(_ *rig, a *app) { a.push(8) }, []string{"a=8"}},
		"no need":      {func(_ *rig, a *app) { a.push(1) }, nil},
		"status fails": {func(_ *rig, a *app) { a.onStatus.Store(new(refuse)); a.push(8) }, nil},
		"removal":      {func(r *rig, _ *app) { require.NoError(r.t, r.Remove(r.t.Context(), "a")) }, nil},
		"dry run":      {func(r *rig, _ *app) { r.SetDryRun(true) }, nil},
		"an update": {func(r *rig, a *app) {
			m := a.member()
			m.Config.Max = 3
			r.set("a", m)
		}, []string{"a=3"}},
		"an evaluation that outlasts its turn": {func(_ *rig, a *app) {
			a.onStatus.Store(new(func(context.Context) error { time.Sleep(2 * time.Second); return nil }))
			a.push(8)
		}, []string{"a=8"}},
	} {
		t.Run(name, func(t *testing.T) {
			withSpentLimit(t, func(t *testing.T, r *rig) {
				a := r.add("a", 1, 5)
				c.meanwhile(r, a)
				pass(5 * time.Second)
				assert.Equal(t, c.want, r.written())
				assert.Zero(t, a.overlaps.Load())
			})
		})
	}
}

func TestAMemberThatIsAlwaysBusyStillGetsItsTurn(t *testing.T) {
	withRunningFleet(t, fleet.Options{WritesPerSecond: 20, WriteBurst: 1}, func(t *testing.T, r *rig) {
		for i := range 200 {
			r.add(fmt.Sprint(i), 1, 2)
			r.Wake(fmt.Sprint(i))
		}
		a := newApp(1, 5)
		a.onMeasure.Store(new(func(context.Context) error { time.Sleep(730 * time.Millisecond); return nil }))
		m := a.member()
		m.Config.Interval = 100 * time.Millisecond
		r.set("busy", m)
		pass(time.Second)
		require.True(t, r.state("busy").Queued)
		for i := range 200 {
			r.add(fmt.Sprint("later", i), 1, 2)
		}
		pass(11 * time.Second)
		assert.EqualValues(t, 5, a.replicas.Load())
		a.onMeasure.Store(nil)
		pass(time.Second)
	})
}

func TestAFailedWriteIsDecidedAfreshWithBackoff(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := newApp(1, 5)
		a.onScale.Store(new(refuse))
		r.set("a", a.member())
		for range 120 {
			a.push(5) // pushes do not get around the backoff
			pass(time.Second)
		}
		failures := r.seen(fleet.ScaleFailed)
		for i := 1; i < len(failures); i++ {
			limit := min(250*time.Millisecond<<(i-1), 30*time.Second)
			gap := failures[i].Decision.At.Sub(failures[i-1].Decision.At)
			assert.True(t, gap >= limit*3/4 && gap <= limit+50*time.Millisecond, "gap %d is %v", i, gap)
		}
		assert.Greater(t, len(failures), 8)
		assert.Equal(t, len(failures), r.state("a").FailedWrites)
		assert.ErrorIs(t, r.state("a").Err, errRefused)

		a.onScale.Store(nil)
		a.replicas.Store(2)
		pass(30 * time.Second)
		require.Equal(t, []string{"a=5"}, r.written())
		assert.Equal(t, scaler.Status{Replicas: 2, Ready: 2}, r.seen(fleet.Scaled)[0].Decision.Status)
		assert.NoError(t, r.state("a").Err)
		assert.Zero(t, r.state("a").FailedWrites)
	})
}

func TestAWriteIsCutOffAtTheTimeout(t *testing.T) {
	withRunningFleet(t, fleet.Options{WorkloadTimeout: time.Second}, func(t *testing.T, r *rig) {
		a := newApp(1, 5)
		a.onScale.Store(new(untilCancelled))
		r.set("a", a.member())
		pass(time.Second)
		assert.ErrorIs(t, r.state("a").Err, context.DeadlineExceeded)
	})
}
