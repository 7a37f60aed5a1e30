package fleet_test

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/fleet"
)

func TestNewRefusesBadOptions(t *testing.T) {
	for want, opts := range map[string]fleet.Options{
		"WritesPerSecond: must be positive, or 0 for the default, not -1":  {WritesPerSecond: -1},
		"WritesPerSecond: must be positive, or 0 for the default, not NaN": {WritesPerSecond: math.NaN()},
		"WriteBurst: must be positive, or 0 for the default, not -1":       {WriteBurst: -1},
		"WorkloadTimeout: must be positive, or 0 for the default, not -1s": {WorkloadTimeout: -time.Second},
	} {
		_, err := fleet.New(opts)
		assert.ErrorContains(t, err, want)
	}
}

func TestANewMemberIsDecidedAndWrittenAtOnce(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := r.add("a", 1, 5)
		assert.EqualValues(t, 5, a.replicas.Load())
		require.Len(t, r.events, 2)
		assert.Equal(t, []fleet.EventType{fleet.Decided, fleet.Scaled}, []fleet.EventType{r.events[0].Type, r.events[1].Type})
		assert.Equal(t, map[string]fleet.State{"a": {Decision: r.events[0].Decision}}, maps.Collect(r.All()))

		pass(4 * interval)
		assert.EqualValues(t, 5, a.polls.Load())
		assert.EqualValues(t, 5, a.reads.Load())
		assert.EqualValues(t, 1, a.attempts.Load())
	})
}

func TestARefusedMemberChangesNothing(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := r.add("a", 1, 5)
		bad := newApp(1, 9).member()
		bad.Config.Max, bad.DryRun = -1, true
		for _, key := range []string{"a", "new"} {
			var field *scaler.FieldError
			require.ErrorAs(t, r.Set(key, bad), &field)
			assert.Equal(t, "Max", field.Field)
			assert.ErrorContains(t, r.Set(key, fleet.Member{Config: a.member().Config}), "no Workload")
		}
		assert.Equal(t, []string{"a"}, r.Keys())
		assert.Equal(t, 1, r.Len())
		a.load.Store(7)
		pass(interval)
		assert.EqualValues(t, 7, a.replicas.Load())
	})
}

func TestUnknownKeys(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		_, hasState := r.State("x")
		_, hasSnapshot := r.Snapshot("x")
		assert.Equal(t, []bool{false, false, false, false}, []bool{r.Wake("x"), r.Reevaluate("x"), hasState, hasSnapshot})
		assert.NoError(t, r.Remove(t.Context(), "x"))
	})
}

func TestAnUpdateIsEvaluatedAtOnceAndKeepsTheWindows(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := newApp(1, 9)
		m := a.member()
		m.Config.ScaleDown = scaler.Behavior{}
		r.set("a", m)
		a.load.Store(2)
		pass(4 * time.Minute)

		m.Config.Max = 8
		r.set("a", m)
		assert.EqualValues(t, 8, a.replicas.Load())
		pass(time.Minute + interval)
		assert.EqualValues(t, 2, a.replicas.Load(), "a cold start would hold for five minutes more")
	})
}

func TestAnUpdateVoidsTheEvaluationInProgress(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		old, next := newApp(1, 5), newApp(2, 6)
		hang, release := deaf()
		old.onStatus.Store(hang)
		r.set("a", old.member())
		r.set("a", next.member())
		assert.Zero(t, next.reads.Load(), "one evaluation of a key at a time")
		release()
		synctest.Wait()
		assert.Zero(t, old.attempts.Load())
		assert.Equal(t, []string{"a=6"}, r.written())
	})
}

func TestRemoveCancelsAWriteAndWaitsForIt(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := newApp(1, 5)
		a.onScale.Store(new(func(ctx context.Context) error {
			defer time.Sleep(time.Second)
			return untilCancelled(ctx)
		}))
		r.set("a", a.member())
		began := time.Now()
		require.NoError(t, r.Remove(t.Context(), "a"))
		assert.Equal(t, time.Second, time.Since(began))
		assert.Len(t, r.seen(fleet.ScaleFailed), 1)
		assert.Zero(t, a.listeners.Len())
		assert.Zero(t, r.Len())

		pass(time.Hour)
		assert.EqualValues(t, 1, a.attempts.Load())
		assert.EqualValues(t, 1, a.reads.Load())
	})
}

func TestRemoveDoesNotWaitForAPoll(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := newApp(1, 5)
		hang, release := deaf()
		defer release()
		a.onMeasure.Store(hang)
		r.set("a", a.member())
		began := time.Now()
		require.NoError(t, r.Remove(t.Context(), "a"))
		assert.Zero(t, time.Since(began))
		assert.Empty(t, r.events, "a decision that was cut short is not one")
	})
}

func TestAKeyThatComesBackWaitsForItsLastWrite(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := newApp(1, 5)
		hang, release := deaf()
		a.onScale.Store(hang)
		r.set("a", a.member())
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			assert.ErrorIs(t, r.Remove(ctx, "a"), context.DeadlineExceeded)
			cancel()
		}
		a.load.Store(7)
		r.set("a", a.member())
		assert.Zero(t, r.state("a").Decision)
		release()
		synctest.Wait()
		assert.Zero(t, a.overlaps.Load())
		assert.EqualValues(t, 7, a.replicas.Load())
	})
}

func TestDryRun(t *testing.T) {
	withRunningFleet(t, fleet.Options{DryRun: true}, func(t *testing.T, r *rig) {
		a, b := r.add("a", 1, 5), newApp(1, 6)
		m := b.member()
		m.DryRun = true
		r.set("b", m)
		pass(time.Minute + time.Second)
		assert.Zero(t, a.attempts.Load())
		assert.Equal(t, 5, r.state("a").Decision.Replicas)
		assert.True(t, r.state("a").DryRun)
		assert.True(t, r.seen(fleet.Decided)[0].DryRun)

		r.SetDryRun(false)
		pass(time.Second)
		assert.Equal(t, []string{"a=5"}, r.written())

		r.set("b", b.member())
		assert.Equal(t, []string{"a=5", "b=6"}, r.written())

		m.Config.Min = 50
		r.set("b", m)
		assert.EqualValues(t, 6, b.replicas.Load(), "the dry run holds from the same update on")
	})
}

func TestSnapshotsCarryTheWindowsToAnotherFleet(t *testing.T) {
	withFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := newApp(9, 2)
		m := a.member()
		m.Config.ScaleDown = scaler.Behavior{}
		r.set("a", m)
		stop := start(r.Fleet)
		pass(4 * time.Minute)
		require.NoError(t, stop())

		saved, err := json.Marshal(maps.Collect(r.Snapshots()))
		require.NoError(t, err)
		var loaded map[string]*scaler.Snapshot
		require.NoError(t, json.Unmarshal(saved, &loaded))
		next, err := fleet.New(fleet.Options{})
		require.NoError(t, err)
		m.Snapshot = loaded["a"]
		require.NoError(t, next.Set("a", m))
		defer running(t, next)()

		pass(30 * time.Second)
		assert.EqualValues(t, 9, a.replicas.Load())
		pass(time.Minute)
		assert.EqualValues(t, 2, a.replicas.Load())
	})
}

func TestADryRunStopsADecisionThatIsAboutToBeWritten(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		r.Observe(func(fleet.Event) { r.SetDryRun(true) })
		assert.Zero(t, r.add("a", 1, 5).attempts.Load())
	})
}

// slowToSubscribe makes an update take a minute.
type slowToSubscribe struct{ scaler.Scaler }

func (slowToSubscribe) OnPush(func()) func() {
	time.Sleep(time.Minute)
	return func() {}
}

func TestAnUpdateTakesEffectWhole(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		old, next := r.add("a", 1, 1), newApp(1, 50)
		m := next.member()
		m.Config.Triggers[0].Scaler = slowToSubscribe{next}
		r.set("a", m)
		assert.EqualValues(t, 1, old.replicas.Load(), "the new triggers scaled the old workload")
		assert.EqualValues(t, 50, next.replicas.Load())
	})
}
