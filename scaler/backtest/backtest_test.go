package backtest_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/cron"
	"github.com/trimtab-go/trimtab/fallback"
	"github.com/trimtab-go/trimtab/formula"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/backtest"
)

var (
	monday  = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	unknown = math.NaN()
)

// live stands for a scaler that a backtest must leave alone.
type live scaler.Kind

func (l live) Kind() scaler.Kind { return scaler.Kind(l) }

func (live) Measure(context.Context, scaler.Request) (scaler.Reading, error) {
	panic("a backtest polled a real source")
}

func load(name string, target scaler.Target) scaler.Trigger {
	return scaler.Trigger{Name: name, Scaler: live(scaler.KindLoad), Target: target}
}

// instant follows its triggers with no window and no rate limit.
func instant(triggers ...scaler.Trigger) scaler.Config {
	return scaler.Config{
		Min: 1, Max: 100, Triggers: triggers,
		ScaleUp:   scaler.Behavior{Policies: []scaler.RatePolicy{{Replicas: 100, Period: time.Second}}},
		ScaleDown: scaler.Behavior{Window: new(time.Duration(0))},
	}
}

func queue() scaler.Config { return instant(load("queue", scaler.AverageValue(10))) }

func every(step time.Duration, values ...float64) (s backtest.Series) {
	for i, value := range values {
		s.Samples = append(s.Samples, backtest.Sample{Time: monday.Add(time.Duration(i) * step), Value: value})
	}
	return s
}

func only(name string, s backtest.Series) backtest.History {
	return backtest.History{Triggers: map[string]backtest.Series{name: s}}
}

func hourly(values ...float64) backtest.History { return only("queue", every(time.Hour, values...)) }

func run(t *testing.T, c scaler.Config, h backtest.History, opts backtest.Options) backtest.Summary {
	t.Helper()
	summary, err := backtest.Run(t.Context(), c, h, opts)
	require.NoError(t, err)
	return summary
}

func TestTotalsWorkedOutByHand(t *testing.T) {
	c := queue()
	c.Min, c.ScaleUp, c.ScaleDown = 0, scaler.Behavior{}, scaler.Behavior{}
	got := run(t, c, hourly(0, 40, 160, 0), backtest.Options{Startup: 45 * time.Second})

	// It wakes to 4 at 01:00, doubles at 02:00:00 and 02:00:15, and sleeps five
	// minutes after the last active poll, which was at 02:59:45.
	assert.InDelta(t, (4*3600+8*15+16*(3585+285))/3600.0, got.ReplicaHours, 1e-9)
	got.ReplicaHours = 0
	assert.Equal(t, backtest.Summary{
		Start: monday, End: monday.Add(4 * time.Hour), PeakReplicas: 16, Decisions: 960, Changes: 4,
		UnderProvisioned: (45 + 60) * time.Second, WorstShortfall: 12, Asleep: 2*time.Hour - 285*time.Second,
	}, got)
}

func TestTheRunStartsAtTheMinimumUnlessTold(t *testing.T) {
	c := queue()
	c.Min = 3
	assert.Zero(t, run(t, c, hourly(30, 30), backtest.Options{}).Changes)
	fromZero := run(t, c, hourly(30, 30), backtest.Options{Replicas: new(0), Startup: 7 * time.Second})
	assert.Equal(t, 1, fromZero.Changes)
	assert.Equal(t, 7*time.Second, fromZero.UnderProvisioned)
}

func TestScalingDownRemovesTheNewestReplicasFirst(t *testing.T) {
	var ready []int
	run(t, queue(), only("queue", every(time.Minute, 30, 60, 40, 40, 40, 20)), backtest.Options{
		Startup: 3 * time.Minute,
		OnSpan: func(s backtest.Span) {
			if s.Start.Second() == 0 {
				ready = append(ready, s.Ready)
			}
		},
	})
	assert.Equal(t, []int{1, 1, 1, 3, 4, 2}, ready)
}

func TestGaps(t *testing.T) {
	for missing, blind := range map[int]time.Duration{1: 0, 2: 0, 3: 3 * time.Minute, 5: 5 * time.Minute} {
		s := every(time.Minute, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)
		s.Samples = append(s.Samples[:3], s.Samples[3+missing:]...)
		assert.Equal(t, blind, run(t, queue(), only("queue", s), backtest.Options{}).Blind, "%d missing", missing)

		s.Step = time.Hour
		assert.Zero(t, run(t, queue(), only("queue", s), backtest.Options{}).Blind)
	}
}

func TestTheStepOfALongSeriesIgnoresItsGaps(t *testing.T) {
	var s backtest.Series
	for i := range 3 * 4096 {
		s.Samples = append(s.Samples, backtest.Sample{Time: monday.Add(time.Duration((i+2)/3)*time.Hour + time.Duration((i+2)%3)*time.Minute)})
	}
	_, end, err := only("queue", s).Bounds()
	require.NoError(t, err)
	assert.Equal(t, time.Minute, end.Sub(s.Samples[len(s.Samples)-1].Time))
}

func TestUnknownHoldsAndThenFallsBack(t *testing.T) {
	c := queue()
	c.Fallback = fallback.Static(9).AfterFailures(3)
	got := run(t, c, hourly(50, unknown, 50), backtest.Options{})
	assert.Equal(t, 45*time.Second, got.Blind)
	assert.Equal(t, time.Hour-45*time.Second, got.Fallback)
	assert.InDelta(t, 15+4*3555/3600.0, got.ReplicaHours, 1e-9)
	assert.Zero(t, got.UnderProvisioned)
}

func TestOutsideItsSamplesASeriesIsUnknown(t *testing.T) {
	h := hourly(50, 50)
	h.Start, h.End = monday.Add(-time.Hour), monday.Add(5*time.Hour)
	assert.Equal(t, 4*time.Hour, run(t, queue(), h, backtest.Options{}).Blind)

	h = hourly(10, 50, 90)
	h.Start, h.End = monday.Add(90*time.Minute), monday.Add(150*time.Minute)
	assert.InDelta(t, 7, run(t, queue(), h, backtest.Options{}).ReplicaHours, 1e-9)
}

func TestNoSettingHidesAShortfall(t *testing.T) {
	for name, restrain := range map[string]func(*scaler.Config){
		"maximum":    func(c *scaler.Config) { c.Max = 4 },
		"cap":        func(c *scaler.Config) { c.Triggers[0].Max = 4 },
		"tolerance":  func(c *scaler.Config) { c.ScaleUp.Tolerance = new(0.9) },
		"pause":      func(c *scaler.Config) { c.Pause.All = true },
		"slow polls": func(c *scaler.Config) { c.Interval = 2 * time.Hour },
		"ceiling": func(c *scaler.Config) {
			c.Triggers = append(c.Triggers, scaler.Trigger{Name: "cap", Formula: formula.MustCompile("4"), Target: scaler.Replicas(), Ceiling: true})
		},
	} {
		c := queue()
		restrain(&c)
		got := run(t, c, hourly(40, 70), backtest.Options{Replicas: new(4)})
		assert.Equal(t, time.Hour, got.UnderProvisioned, name)
		assert.Equal(t, 3, got.WorstShortfall, name)
		assert.Equal(t, name == "pause", got.Paused == 2*time.Hour, name)
	}

	c := queue()
	c.Min, c.Triggers[0].Activation = 0, 100
	assert.Equal(t, 7, run(t, c, hourly(40, 70), backtest.Options{}).WorstShortfall)
}

func TestSchedulesRunForRealAndAreDemandOnlyAlone(t *testing.T) {
	window, err := cron.ParseWindow("Mon 00:30-01:00 UTC", nil)
	require.NoError(t, err)
	office := scaler.Trigger{Name: "office", Scaler: window, Target: scaler.WhileActive(5)}
	opts := backtest.Options{Startup: time.Minute}

	alone := run(t, instant(office), backtest.History{Start: monday.Add(7 * time.Second), End: monday.Add(2*time.Hour + 7*time.Second)}, opts)
	assert.InDelta(t, 4, alone.ReplicaHours, 1e-9)
	assert.Equal(t, time.Minute, alone.UnderProvisioned)

	warming := run(t, instant(office, load("queue", scaler.AverageValue(10))), hourly(10, 10), opts)
	assert.InDelta(t, 4, warming.ReplicaHours, 1e-9)
	assert.Zero(t, warming.UnderProvisioned)
}

func TestValuesThatDependOnTheCount(t *testing.T) {
	pods := func(kind scaler.Kind, target scaler.Target) scaler.Trigger {
		return scaler.Trigger{Name: "x", Scaler: live(kind), Target: target}
	}
	computed := func(text string) scaler.Trigger {
		return scaler.Trigger{Name: "f", Formula: formula.MustCompile(text), Target: scaler.Value(30)}
	}
	input := load("x", scaler.Target{})
	for name, test := range map[string]struct {
		triggers   []scaler.Trigger
		asRecorded string
	}{
		"cpu":            {[]scaler.Trigger{pods(scaler.KindCPU, scaler.Utilization(30))}, "x"},
		"memory":         {[]scaler.Trigger{pods(scaler.KindMemory, scaler.Utilization(30))}, "x"},
		"bytes":          {[]scaler.Trigger{pods(scaler.KindMemory, scaler.AverageValue(30))}, "x"},
		"value":          {[]scaler.Trigger{load("x", scaler.Value(30))}, "x"},
		"formula":        {[]scaler.Trigger{input, computed("x")}, "f"},
		"formula of cpu": {[]scaler.Trigger{pods(scaler.KindCPU, scaler.Target{}), computed("x")}, "x"},
	} {
		// 90 on each of 2 replicas, then 15 on each of 20, need 6 and 10 at 30 each.
		h := only("x", every(time.Hour, 90, 15))
		runaway := run(t, instant(test.triggers...), h, backtest.Options{})
		assert.Equal(t, []string{test.asRecorded}, runaway.AsRecorded, name)
		assert.Equal(t, 100, runaway.PeakReplicas, name)

		h.Replicas = every(time.Hour, 2, 20)
		got := run(t, instant(test.triggers...), h, backtest.Options{Startup: time.Minute})
		assert.Empty(t, got.AsRecorded, name)
		assert.InDelta(t, 16, got.ReplicaHours, 1e-9, name)
		assert.Equal(t, 2*time.Minute, got.UnderProvisioned, name)
		assert.Equal(t, 5, got.WorstShortfall, name)

		h.Replicas = every(time.Hour, 2, unknown)
		assert.Equal(t, time.Hour, run(t, instant(test.triggers...), h, backtest.Options{}).Blind, name)
	}

	h := only("x", every(time.Hour, 180, 300))
	h.Replicas = every(time.Hour, 2, 20)
	assert.InDelta(t, 16, run(t, instant(input, computed("x / readyReplicas")), h, backtest.Options{}).ReplicaHours, 1e-9)
	assert.InDelta(t, 16, run(t, instant(load("x", scaler.AverageValue(30))), h, backtest.Options{}).ReplicaHours, 1e-9)
}

func TestCPUIsBlindWhileEveryReplicaIsStarting(t *testing.T) {
	c := instant(scaler.Trigger{Name: "cpu", Scaler: live(scaler.KindCPU), Target: scaler.Utilization(50)})
	c.Fallback = fallback.Static(9)
	got := run(t, c, only("cpu", every(time.Hour, 50, 50)), backtest.Options{Replicas: new(0), Startup: 5 * time.Minute})
	assert.Equal(t, 285*time.Second, got.Blind)
	assert.Zero(t, got.Fallback)
}

func TestAReportedTargetComesFromTheSeries(t *testing.T) {
	c, s := instant(load("queue", scaler.Reported())), every(time.Hour, 20, 40)
	_, err := backtest.Run(t.Context(), c, only("queue", s), backtest.Options{})
	require.ErrorContains(t, err, "needs an AverageValue or Value Target")

	s.Target = scaler.AverageValue(5)
	assert.InDelta(t, 12, run(t, c, only("queue", s), backtest.Options{}).ReplicaHours, 1e-9)
	assert.Equal(t, scaler.Reported(), c.Triggers[0].Target, "the caller's Config changed")
}

func TestRefusals(t *testing.T) {
	within := func(from, to time.Duration) backtest.History {
		h := hourly(1, 1)
		h.Start, h.End = monday.Add(from), monday.Add(to)
		return h
	}
	const year = 365 * 24 * time.Hour
	for want, h := range map[string]backtest.History{
		"needs a start and an end": {},
		"has one sample":           hourly(1),
		"out of order":             only("queue", every(-time.Hour, 1, 2)),
		"repeats a time":           only("queue", every(0, 1, 2)),
		"outside the period":       within(2*time.Hour, 3*time.Hour),
		"does not end after":       within(time.Hour, time.Hour),
		"limit of 20 years":        within(-56*year, time.Hour),
		"the limit is 25000000":    within(0, 15*year),
	} {
		_, err := backtest.Run(t.Context(), queue(), h, backtest.Options{})
		assert.ErrorContains(t, err, want)
	}
	for want, opts := range map[string]backtest.Options{"startup": {Startup: -1}, "replicas at the start": {Replicas: new(-1)}} {
		_, err := backtest.Run(t.Context(), queue(), hourly(1, 1), opts)
		assert.ErrorContains(t, err, want)
	}

	_, err := backtest.Run(t.Context(), queue(), only("other", every(time.Hour, 1, 1)), backtest.Options{})
	assert.ErrorIs(t, err, backtest.ErrNoHistory)
	_, err = backtest.Run(t.Context(), scaler.Config{}, hourly(1, 1), backtest.Options{})
	assert.ErrorAs(t, err, new(*scaler.FieldError))
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := backtest.Run(ctx, queue(), only("queue", every(24*time.Hour, 1, 1)), backtest.Options{OnSpan: func(backtest.Span) { cancel() }})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestALongerHistoryAllocatesNoMore(t *testing.T) {
	c := instant(load("queue", scaler.AverageValue(10)), scaler.Trigger{Name: "cpu", Scaler: live(scaler.KindCPU), Target: scaler.Utilization(50)})
	allocations := func(samples int) float64 {
		values := make([]float64, samples)
		for i := range values {
			values[i] = [...]float64{10, 90, 30, unknown, 200}[i%5]
		}
		s := every(15*time.Second, values...)
		h := backtest.History{Triggers: map[string]backtest.Series{"queue": s, "cpu": s}, Replicas: s}
		return testing.AllocsPerRun(3, func() {
			run(t, c, h, backtest.Options{Startup: 20 * time.Second, OnSpan: func(backtest.Span) {}})
		})
	}
	// The margin is for the runtime's own, such as a pool that was emptied.
	assert.InDelta(t, allocations(500), allocations(10_000), 10)
}
