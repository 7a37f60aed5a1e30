package scaler_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
)

const tick = 15 * time.Second

var (
	epoch   = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	errDown = errors.New("backend is down")
	// unhindered is a behavior with no window and no rate limit.
	unhindered = scaler.Behavior{
		Window:   new(time.Duration(0)),
		Policies: []scaler.RatePolicy{{Replicas: 1 << 30, Period: time.Millisecond}},
	}
)

// source is a scaler whose answer a single-threaded test sets.
type source struct {
	kind    scaler.Kind
	reading scaler.Reading
	err     error
	polls   int
	last    scaler.Request
}

func reads(value float64) *source {
	return &source{kind: scaler.KindLoad, reading: scaler.Reading{Value: value}}
}

func (s *source) set(value float64) { s.reading.Value, s.err = value, nil }
func (s *source) Kind() scaler.Kind { return s.kind }

func (s *source) Measure(_ context.Context, req scaler.Request) (scaler.Reading, error) {
	s.polls++
	s.last = req
	return s.reading, s.err
}

// usage is n counted pods that each request 1 and use level of it.
func usage(kind scaler.Kind, n int, level float64) *source {
	pods := &scaler.Pods{Usage: float64(n) * level, Counted: group(n)}
	return &source{kind: kind, reading: scaler.Reading{Value: level, Pods: pods}}
}

func group(n int) scaler.PodGroup { return scaler.PodGroup{Count: n, Requests: float64(n)} }

// calendar is open from one offset to another, and reads value then.
type calendar struct {
	from, to time.Duration
	value    float64
}

func (calendar) Kind() scaler.Kind { return scaler.KindSchedule }

func (c calendar) Measure(_ context.Context, req scaler.Request) (scaler.Reading, error) {
	switch at := req.Now.Sub(epoch); {
	case at < c.from:
		return scaler.Reading{Activity: scaler.Inactive, NextChange: epoch.Add(c.from)}, nil
	case at < c.to:
		return scaler.Reading{Value: c.value, Activity: scaler.Active, NextChange: epoch.Add(c.to)}, nil
	default:
		return scaler.Reading{Activity: scaler.Inactive}, nil
	}
}

// goFormula is a formula written in Go.
type goFormula struct {
	names []string
	eval  func(v []float64) float64
}

func (f goFormula) Variables() []string               { return f.names }
func (f goFormula) Eval(v []float64) (float64, error) { return f.eval(v), nil }

func sumOf(names ...string) goFormula {
	return goFormula{names, func(v []float64) (sum float64) {
		for _, x := range v {
			sum += x
		}
		return sum
	}}
}

func perReplica(name string, s scaler.Scaler) scaler.Trigger {
	return scaler.Trigger{Name: name, Scaler: s, Target: scaler.AverageValue(1)}
}

// direct follows the triggers from 1 to 1000 replicas with nothing in the way.
func direct(triggers ...scaler.Trigger) scaler.Config {
	return scaler.Config{Min: 1, Max: 1000, Triggers: triggers, ScaleUp: unhindered, ScaleDown: unhindered}
}

// A rig drives a Decider against a workload that follows at once.
type rig struct {
	t require.TestingT
	*scaler.Decider
	config   scaler.Config
	now      time.Time
	replicas int
	// ready, if set, replaces "every replica is ready".
	ready *int
	// dryRun leaves replicas as it is.
	dryRun bool
	last   scaler.Decision
}

func newRig(t require.TestingT, c scaler.Config, replicas int) *rig {
	d, err := scaler.NewDecider(c)
	require.NoError(t, err)
	return &rig{t: t, Decider: d, config: c, now: epoch, replicas: replicas}
}

// after moves the clock by d, decides, and returns the count.
func (r *rig) after(d time.Duration) int {
	r.now = r.now.Add(d)
	status := scaler.Status{Replicas: r.replicas, Ready: r.replicas}
	if r.ready != nil {
		status.Ready = *r.ready
	}
	polls := r.Due(nil, r.now, status)
	for i := range polls {
		p := &polls[i]
		p.Reading, p.Err = r.config.Triggers[p.Trigger].Scaler.Measure(context.Background(), p.Request)
	}
	r.last = scaler.Decision{}
	r.Decide(&r.last, r.now, status, polls)
	require.Positive(r.t, r.last.After)
	if !r.dryRun {
		r.replicas = r.last.Replicas
	}
	return r.last.Replicas
}

// want decides once after d, and checks the count and the reason.
func (r *rig) want(d time.Duration, replicas int, reason scaler.Reason) {
	if t, ok := r.t.(testing.TB); ok {
		t.Helper()
	}
	require.Equal(r.t, replicas, r.after(d), r.last.Explain())
	require.Equal(r.t, reason, r.last.Reason, r.last.Explain())
}

// holds decides every tick for d, and checks that the count stays at replicas.
func (r *rig) holds(d time.Duration, replicas int) {
	if t, ok := r.t.(testing.TB); ok {
		t.Helper()
	}
	for range d / tick {
		require.Equal(r.t, replicas, r.after(tick), r.last.Explain())
	}
}

func (r *rig) edit(change func(*scaler.Config)) {
	change(&r.config)
	require.NoError(r.t, r.Update(r.config))
}

func (r *rig) trigger(i int) scaler.TriggerReport { return r.last.Triggers[i] }
