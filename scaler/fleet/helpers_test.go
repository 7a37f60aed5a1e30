package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/push"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/fleet"
)

const interval = 15 * time.Second

var errRefused = errors.New("refused")

type hook = func(context.Context) error

// app is a workload together with the load on it, which is a number of replicas.
type app struct {
	load, replicas         atomic.Int64
	polls, reads, attempts atomic.Int64
	inCall, overlaps       atomic.Int64
	listeners              push.Listeners
	// The hooks run at the start of each call, and can fail, hang or panic.
	onMeasure, onStatus, onScale atomic.Pointer[hook]
}

func newApp(replicas, load int64) *app {
	a := new(app)
	a.replicas.Store(replicas)
	a.load.Store(load)
	return a
}

func runHook(ctx context.Context, h *atomic.Pointer[hook]) error {
	if run := h.Load(); run != nil {
		return (*run)(ctx)
	}
	return nil
}

func (a *app) OnPush(wake func()) func() { return a.listeners.Add(wake) }

func (a *app) Measure(ctx context.Context, _ scaler.Request) (scaler.Reading, error) {
	a.polls.Add(1)
	load := a.load.Load()
	return scaler.Reading{Value: float64(load)}, runHook(ctx, &a.onMeasure)
}

func (a *app) enter() (leave func()) {
	if a.inCall.Add(1) > 1 {
		a.overlaps.Add(1)
	}
	return func() { a.inCall.Add(-1) }
}

func (a *app) Status(ctx context.Context) (scaler.Status, error) {
	defer a.enter()()
	a.reads.Add(1)
	n := int(a.replicas.Load())
	return scaler.Status{Replicas: n, Ready: n}, runHook(ctx, &a.onStatus)
}

func (a *app) Scale(ctx context.Context, from, to int) error {
	defer a.enter()()
	a.attempts.Add(1)
	if err := runHook(ctx, &a.onScale); err != nil {
		return err
	}
	if !a.replicas.CompareAndSwap(int64(from), int64(to)) {
		return fmt.Errorf("the count is no longer %d", from)
	}
	return nil
}

func (a *app) push(load int64) {
	a.load.Store(load)
	a.listeners.Notify()
}

// member follows the load at once, in both directions.
func (a *app) member() fleet.Member {
	instantly := scaler.Behavior{Window: new(time.Duration(0)), Policies: []scaler.RatePolicy{{Replicas: 1e6, Period: time.Second}}}
	return fleet.Member{Workload: a, Config: scaler.Config{
		Max: 1e6, ScaleUp: instantly, ScaleDown: instantly,
		Triggers: []scaler.Trigger{{Name: "load", Scaler: a, Target: scaler.Replicas()}},
	}}
}

func refuse(context.Context) error { return errRefused }

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// deaf returns a hook that ignores its context until release is called.
func deaf() (h *hook, release func()) {
	released := make(chan struct{})
	return new(func(context.Context) error { <-released; return nil }), sync.OnceFunc(func() { close(released) })
}

// rig is a fleet in a synctest bubble, with a record of its events.
type rig struct {
	*fleet.Fleet
	t      *testing.T
	mu     sync.Mutex
	events []fleet.Event
}

// withFleet runs test on a fleet that is not running yet.
func withFleet(t *testing.T, opts fleet.Options, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		f, err := fleet.New(opts)
		require.NoError(t, err)
		r := &rig{Fleet: f, t: t}
		f.Observe(func(e fleet.Event) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, e)
		})
		test(t, r)
	})
}

func withRunningFleet(t *testing.T, opts fleet.Options, test func(*testing.T, *rig)) {
	withFleet(t, opts, func(t *testing.T, r *rig) {
		defer running(t, r.Fleet)()
		synctest.Wait()
		test(t, r)
	})
}

func start(f *fleet.Fleet) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- f.Start(ctx) }()
	return sync.OnceValue(func() error { cancel(); return <-done })
}

// running is start for a fleet that must stop cleanly.
func running(tb testing.TB, f *fleet.Fleet) (stop func()) {
	stopped := start(f)
	return func() { assert.NoError(tb, stopped()) }
}

func (r *rig) set(key string, m fleet.Member) {
	r.t.Helper()
	require.NoError(r.t, r.Set(key, m))
	synctest.Wait()
}

func (r *rig) add(key string, replicas, load int64) *app {
	r.t.Helper()
	a := newApp(replicas, load)
	r.set(key, a.member())
	return a
}

func (r *rig) state(key string) fleet.State {
	r.t.Helper()
	s, ok := r.State(key)
	require.True(r.t, ok)
	return s
}

func (r *rig) seen(typ fleet.EventType) []fleet.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e fleet.Event) bool { return e.Type != typ })
}

func (r *rig) written() (writes []string) {
	for _, e := range r.seen(fleet.Scaled) {
		writes = append(writes, fmt.Sprintf("%s=%d", e.Key, e.Decision.Replicas))
	}
	return writes
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
