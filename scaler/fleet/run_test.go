package fleet_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fallback"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/fleet"
)

func TestStartsAreSpreadAndIdleMembersHaveNoGoroutine(t *testing.T) {
	for name, runFirst := range map[string]bool{"added before Run": false, "added while running": true} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
				const members = 1500
				began, goroutines := time.Now(), runtime.NumGoroutine()
				if runFirst {
					defer running(t, r.Fleet)()
					synctest.Wait()
				}
				for i := range members {
					require.NoError(t, r.Set(fmt.Sprint("app-", i), newApp(1, 1).member()))
				}
				if !runFirst {
					defer running(t, r.Fleet)()
				}
				pass(interval - 1)

				var perSecond [15]int
				for _, e := range r.seen(fleet.Decided) {
					perSecond[e.Decision.At.Sub(began)/time.Second]++
				}
				assert.Len(t, r.seen(fleet.Decided), members)
				for second, n := range perSecond {
					assert.True(t, n > 30 && n < 350, "%d starts in second %d", n, second)
				}
				assert.Less(t, runtime.NumGoroutine(), goroutines+50)
			})
		})
	}
}

func TestAWakeDoesNotWaitForTheStagger(t *testing.T) {
	withFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		for i := range 1000 {
			r.add(fmt.Sprint(i), 0, 1)
		}
		require.True(t, r.Wake("1"))
		defer running(t, r.Fleet)()
		synctest.Wait()
		require.True(t, r.Wake("2"))
		synctest.Wait()
		assert.Equal(t, []string{"1=1", "2=1"}, r.written())
	})
}

func TestWakePollsAndReevaluateDoesNot(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := r.add("a", 0, 0)
		a.push(3)
		synctest.Wait()
		a.load.Store(4)
		require.True(t, r.Wake("a"))
		pass(time.Second)

		a.load.Store(5)
		a.replicas.Store(20)
		require.True(t, r.Reevaluate("a"))
		synctest.Wait()
		assert.Equal(t, []string{"a=3", "a=4", "a=4"}, r.written())
	})
}

func TestAPushDuringAWriteIsNotLost(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := newApp(1, 2)
		hang, release := deaf()
		a.onScale.Store(hang)
		r.set("a", a.member())
		a.push(3)
		release()
		synctest.Wait()
		assert.Equal(t, []string{"a=2", "a=3"}, r.written())
	})
}

func TestAFloodOfPushesIsPaced(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a := r.add("a", 1, 1)
		for i := range int64(1000) {
			a.push(i + 1)
			pass(time.Millisecond)
		}
		pass(100 * time.Millisecond)
		assert.InDelta(t, 22, a.reads.Load(), 2)
		assert.EqualValues(t, 1000, a.replicas.Load())
	})
}

func TestAHungTriggerReachesFallbackWhileAnotherPushes(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		a, hung := newApp(1, 1), newApp(0, 0)
		hung.onMeasure.Store(new(untilCancelled))
		m := a.member()
		m.Config.Triggers = append(m.Config.Triggers, scaler.Trigger{Name: "hung", Scaler: hung, Target: scaler.Replicas()})
		m.Config.Fallback = fallback.AtLeast(7)
		r.set("a", m)
		for range 90 {
			pass(time.Second)
			a.push(1)
		}
		assert.EqualValues(t, 7, a.replicas.Load())
	})
}

func TestABrokenMemberHarmsNoOtherAndRecovers(t *testing.T) {
	for _, where := range []string{"Measure", "Status", "Scale", "observer"} {
		for _, how := range []string{"hangs", "panics", "exits"} {
			t.Run(where+" "+how, func(t *testing.T) {
				withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
					hang, release := deaf()
					fault := map[string]*hook{
						"hangs":  hang,
						"panics": new(func(context.Context) error { panic("boom") }),
						"exits":  new(func(context.Context) error { runtime.Goexit(); return nil }),
					}[how]
					broken, observed := newApp(1, 2), newApp(0, 0)
					r.Observe(func(e fleet.Event) {
						if e.Key == "broken" {
							_ = runHook(t.Context(), &observed.onStatus)
						}
					})
					switch where {
					case "Measure":
						broken.onMeasure.Store(fault)
					case "Status":
						broken.onStatus.Store(fault)
					case "Scale":
						broken.onScale.Store(fault)
					default:
						observed.onStatus.Store(fault)
					}
					r.set("broken", broken.member())
					healthy := r.add("healthy", 1, 3)
					pass(4 * interval)
					assert.EqualValues(t, 5, healthy.polls.Load())
					assert.EqualValues(t, 3, healthy.replicas.Load())
					if want := map[string]error{"hangs": fleet.ErrStuck, "panics": scaler.ErrPanic, "exits": scaler.ErrPanic}[how]; where == "Status" || where == "Scale" {
						assert.ErrorIs(t, r.state("broken").Err, want)
					}

					for _, h := range []*app{broken, observed} {
						h.onMeasure.Store(nil)
						h.onStatus.Store(nil)
						h.onScale.Store(nil)
					}
					release()
					pass(time.Minute)
					assert.EqualValues(t, 2, broken.replicas.Load())
					assert.NoError(t, r.state("broken").Err)
					assert.Zero(t, broken.overlaps.Load())
				})
			})
		}
	}
}

func TestTimeUnwatchedShrinksNothing(t *testing.T) {
	for _, cause := range []string{"status fails", "status hangs", "fleet stops"} {
		t.Run(cause, func(t *testing.T) {
			withFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
				a := newApp(9, 2)
				m := a.member()
				m.Config.ScaleDown = scaler.Behavior{}
				r.set("a", m)
				stop := start(r.Fleet)
				defer func() { assert.NoError(t, stop()) }()
				pass(time.Second)

				switch cause {
				case "status fails":
					a.onStatus.Store(new(refuse))
					pass(10 * time.Minute)
					assert.ErrorIs(t, r.seen(fleet.StatusFailed)[0].Err, errRefused)
					assert.InDelta(t, 50, a.reads.Load(), 10, "it backs off to the interval")
					a.onStatus.Store(nil)
				case "status hangs":
					hang, release := deaf()
					a.onStatus.Store(hang)
					pass(10 * time.Minute)
					release()
				default:
					require.NoError(t, stop())
					pass(10 * time.Minute)
					stop = start(r.Fleet)
				}
				pass(4 * time.Minute)
				assert.EqualValues(t, 9, a.replicas.Load())
				pass(2 * time.Minute)
				assert.EqualValues(t, 2, a.replicas.Load())
			})
		})
	}
}

func TestShutdownIsPromptAndLeavesNothing(t *testing.T) {
	withFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		apps := []*app{r.add("poll", 1, 2), r.add("status", 1, 2), r.add("scale", 1, 2), r.add("idle", 1, 1)}
		apps[0].onMeasure.Store(new(untilCancelled))
		apps[1].onStatus.Store(new(untilCancelled))
		apps[2].onScale.Store(new(untilCancelled))
		assert.Zero(t, apps[0].listeners.Len(), "a standby opens no streams")
		stop := start(r.Fleet)
		pass(time.Second)
		assert.ErrorIs(t, r.Run(t.Context()), scaler.ErrRunning)

		began := time.Now()
		require.NoError(t, stop())
		assert.Zero(t, time.Since(began))
		for _, a := range apps {
			assert.Zero(t, a.inCall.Load())
			assert.Zero(t, a.listeners.Len())
			assert.EqualValues(t, 1, a.replicas.Load())
		}
		assert.Empty(t, r.seen(fleet.StatusFailed))
	})
}

func TestShutdownNamesACallThatItLeavesBehind(t *testing.T) {
	withFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		hang, release := deaf()
		a := r.add("deaf", 1, 2)
		a.onStatus.Store(hang)
		stop := start(r.Fleet)
		synctest.Wait()
		assert.ErrorContains(t, stop(), `"deaf"`)

		defer running(t, r.Fleet)()
		synctest.Wait()
		release()
		synctest.Wait()
		assert.Equal(t, []string{"deaf=2"}, r.written())
		assert.Zero(t, a.overlaps.Load())
	})
}

func TestLatenessCountsFromTheDueTime(t *testing.T) {
	withRunningFleet(t, fleet.Options{}, func(t *testing.T, r *rig) {
		stop := r.Observe(func(fleet.Event) { time.Sleep(interval + 2*time.Second) })
		r.add("a", 1, 1)
		stop()
		pass(2*interval + 2*time.Second)
		var late []time.Duration
		for _, e := range r.seen(fleet.Decided) {
			late = append(late, e.Late)
		}
		assert.Equal(t, []time.Duration{0, 2 * time.Second, 0}, late)
	})
}

func TestLogging(t *testing.T) {
	var log bytes.Buffer
	withRunningFleet(t, fleet.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}, func(_ *testing.T, r *rig) {
		r.add("quiet", 1, 1)
		r.add("grows", 1, 2)
		a, b := newApp(1, 2), newApp(1, 2)
		a.onScale.Store(new(refuse))
		b.onMeasure.Store(new(refuse))
		r.set("refuses", a.member())
		r.set("blind", b.member())
	})
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	require.Len(t, lines, 3)
	assert.Contains(t, lines[0], "level=INFO msg=scaled key=grows decision")
	assert.Regexp(t, `level=WARN .* key=refuses .* error="scale from 1 to 2: refused"`, lines[1])
	assert.Regexp(t, `level=WARN .* key=blind trigger=load failures=1 error=.*refused`, lines[2])
}
