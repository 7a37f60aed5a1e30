package scalertest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
)

const secret = "hunter2+marker/="

// A defective scaler is a sound one with one method replaced.
type defective struct {
	sound *Scaler
	// after alters what Measure returns.
	after   func(scaler.Reading, error) (scaler.Reading, error)
	measure scaler.Func
	onPush  func(wake func()) (stop func())
	kind    func() scaler.Kind
	token   string
}

func (d *defective) Measure(ctx context.Context, req scaler.Request) (scaler.Reading, error) {
	return d.after(d.measure(ctx, req))
}
func (d *defective) OnPush(wake func()) func() { return d.onPush(wake) }
func (d *defective) Kind() scaler.Kind         { return d.kind() }

func subjectWith(defect func(*defective)) Subject {
	s := NewScaler(42)
	d := &defective{
		sound: s, measure: s.Measure, onPush: s.OnPush,
		after: func(r scaler.Reading, err error) (scaler.Reading, error) { return r, err },
		kind:  func() scaler.Kind { return scaler.KindLoad },
	}
	defect(d)
	return Subject{
		Scaler: d, Want: 42, Push: s.Push, Secrets: []string{secret}, Patience: time.Second,
		Break: func() func() { s.Fail(nil); return s.Recover },
		Hang:  func() func() { s.Hang(); return s.Recover },
	}
}

func reads(r scaler.Reading) func(*defective) {
	return func(d *defective) { d.sound.SetReading(r) }
}

// onError replaces every failure.
func onError(r scaler.Reading, replacement error) func(*defective) {
	return func(d *defective) {
		d.after = func(good scaler.Reading, err error) (scaler.Reading, error) {
			if err != nil {
				return r, replacement
			}
			return good, nil
		}
	}
}

func staysBroken(d *defective) {
	var broken error
	d.after = func(r scaler.Reading, err error) (scaler.Reading, error) {
		if err != nil {
			broken = err
		}
		return r, broken
	}
}

// runCheck runs in virtual time, so that waiting for a defect to show is free.
func runCheck(t *testing.T, c check, defect func(*defective)) (err error) {
	synctest.Test(t, func(t *testing.T) {
		p, invalid := newProbe(subjectWith(defect))
		require.NoError(t, invalid)
		err = c.run(p)
		time.Sleep(2 * time.Hour) // for the calls that the check gave up on
	})
	return err
}

func TestEachCheckCatchesItsDefects(t *testing.T) {
	defects := map[string]map[string]func(*defective){
		"ReadsTheLoad": {
			"got 41 and no error, want 42": reads(scaler.Reading{Value: 41}),
			"the Activity 9":               reads(scaler.Reading{Value: 42, Activity: 9}),
			"NextChange":                   reads(scaler.Reading{Value: 42, NextChange: time.Unix(1, 0)}),
			"has the target none":          reads(scaler.Reading{Metrics: []scaler.Metric{{Value: 42}}}),
			"needs Pods":                   func(d *defective) { d.kind = func() scaler.Kind { return scaler.KindCPU } },
			"Measure panicked: oops":       func(d *defective) { d.sound.Follow(func(time.Time) float64 { panic("oops") }) },
		},
		"ConsumesNothing": {
			"the same load again: got 0": func(d *defective) {
				d.sound.Follow(func(time.Time) float64 { d.sound.Set(0); return 42 })
			},
		},
		"ServesConcurrentCalls": {
			"callers at once": func(d *defective) {
				var inside atomic.Int64
				d.sound.Follow(func(time.Time) float64 {
					defer inside.Add(-1)
					n := inside.Add(1)
					time.Sleep(time.Millisecond)
					return 42 * float64(n)
				})
			},
		},
		"ReturnsWhenAlreadyCancelled": {
			"got 0 and no error":                onError(scaler.Reading{}, nil),
			"no recovery from a cancelled call": staysBroken,
			"did not return": func(d *defective) {
				d.measure = func(context.Context, scaler.Request) (scaler.Reading, error) {
					time.Sleep(500 * time.Millisecond)
					return scaler.Reading{Value: 42}, nil
				}
			},
		},
		"ReturnsWhenCancelledMidCall": {
			"hangs, but got 0":        onError(scaler.Reading{}, nil),
			"no recovery from a hang": staysBroken,
			"did not return": func(d *defective) {
				d.measure = func(ctx context.Context, req scaler.Request) (scaler.Reading, error) {
					return d.sound.Measure(context.WithoutCancel(ctx), req)
				}
			},
		},
		"FailsWhenBackendIsDown": {
			"is down, but got 0":     onError(scaler.Reading{}, nil),
			"repeats its last value": onError(scaler.Reading{Value: 42}, nil),
			"wraps ErrStarting":      onError(scaler.Reading{}, scaler.ErrStarting),
		},
		"Recovers": {"no recovery from an outage": staysBroken},
		"LeavesReadingsAlone": {
			"a later call changed": func(d *defective) {
				shared := new(scaler.Pods)
				d.after = func(r scaler.Reading, err error) (scaler.Reading, error) {
					shared.Usage, r.Pods = r.Value, shared
					return r, err
				}
			},
		},
		"KeepsSecrets": {
			"in the reading":              reads(scaler.Reading{Value: 42, Note: "as " + secret}),
			"error of an outage":          onError(scaler.Reading{}, fmt.Errorf("GET /?token=%s failed", secret)),
			"of a cancelled call":         onError(scaler.Reading{}, errors.New(secret)),
			"a secret shows in the error": onError(scaler.Reading{}, &url.Error{Op: "Get", URL: "/?" + url.Values{"key": {secret}}.Encode(), Err: os.ErrClosed}),
			"when it is printed":          func(d *defective) { d.token = secret },
		},
		"KeepsItsKind": {
			`"disk" is none`: func(d *defective) { d.kind = func() scaler.Kind { return "disk" } },
			"the kind changed": func(d *defective) {
				d.kind = func() scaler.Kind { return [...]scaler.Kind{scaler.KindLoad, scaler.KindSchedule}[d.sound.Polls()] }
			},
		},
		"SubscribesWithoutBlocking": {
			"OnPush did not return": func(d *defective) { d.onPush = func(func()) func() { time.Sleep(time.Hour); return nil } },
			"stop panicked": func(d *defective) {
				d.onPush = func(func()) func() {
					done := make(chan struct{})
					return func() { close(done) }
				}
			},
		},
		"PushesToEveryListener": {
			"the first listener was not woken": func(d *defective) {
				stop := func() {}
				d.onPush = func(wake func()) func() { // each listener evicts the last
					stop()
					stop = d.sound.OnPush(wake)
					return stop
				}
			},
			"after all others had stopped": func(d *defective) {
				var closed bool
				d.onPush = func(wake func()) func() {
					if closed {
						return nil
					}
					stop := d.sound.OnPush(wake)
					return func() { stop(); closed = true }
				}
			},
		},
		"StopsPushing": {
			"still woken after its stop": func(d *defective) {
				d.onPush = func(wake func()) func() { d.sound.OnPush(wake); return func() {} }
			},
			"the second listener was not woken": func(d *defective) {
				var stopped atomic.Bool
				d.onPush = func(wake func()) func() {
					d.sound.OnPush(func() {
						if !stopped.Load() {
							wake()
						}
					})
					return func() { stopped.Store(true) }
				}
			},
		},
	}
	for _, c := range checks() {
		t.Run(c.name, func(t *testing.T) {
			require.NoError(t, runCheck(t, c, func(*defective) {}), "a sound scaler")
			require.NotEmpty(t, defects[c.name], "every check needs a scaler that fails it")
			for want, defect := range defects[c.name] {
				assert.ErrorContains(t, runCheck(t, c, defect), want)
			}
		})
	}
}

func TestAnInvalidSubjectIsRefused(t *testing.T) {
	for want, s := range map[string]Subject{
		"no Scaler":       {Want: 1},
		"Want is 0,":      {Scaler: new(Scaler)},
		"above 0":         {Scaler: new(Scaler), Want: -1},
		"0 would pass":    {Scaler: new(Scaler), Want: 1, Within: 1},
		"not be negative": {Scaler: new(Scaler), Want: 1, Patience: -1},
	} {
		_, err := newProbe(s)
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyDescendantsAreLeaks(t *testing.T) {
	var running sync.WaitGroup
	defer running.Wait()
	release, releaseStranger := make(chan struct{}), make(chan struct{})
	defer close(releaseStranger)
	goroutines := trackGoroutines(func() {
		running.Go(func() { running.Go(func() { <-release }) })
	})
	running.Go(func() { <-releaseStranger })

	assert.ErrorContains(t, goroutines.await(20*time.Millisecond), "goroutines are still running")
	close(release)
	assert.NoError(t, goroutines.await(time.Minute))
}

// Conform fails a real *testing.T, so this runs it in another process.
func TestConformFailsTheTest(t *testing.T) {
	const inChild = "SCALERTEST_BROKEN"
	if os.Getenv(inChild) != "" {
		Conform(t, func(*testing.T) Subject {
			go func() { select {} }()
			s := subjectWith(onError(scaler.Reading{}, nil))
			s.Push = nil
			return s
		})
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestConformFailsTheTest$", "-test.v")
	child.Env = append(os.Environ(), inChild+"=1")
	output, err := child.CombinedOutput()
	require.Error(t, err)
	for _, want := range []string{
		"--- PASS: TestConformFailsTheTest/ReadsTheLoad",
		"--- FAIL: TestConformFailsTheTest/FailsWhenBackendIsDown",
		"--- SKIP: TestConformFailsTheTest/StopsPushing",
		"--- FAIL: TestConformFailsTheTest/LeaksNoGoroutine",
		"conform_test.go", // in the leak's stack
	} {
		assert.Contains(t, string(output), want)
	}
}
