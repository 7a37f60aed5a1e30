package backtest

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/fallback"
	"github.com/trimtab-go/trimtab/scaler"
)

// A player answers polls from the history. It serves two deciders: the policy,
// and the same triggers with every restraint removed, which gauge the demand.
type player struct {
	sources []source
	cursors []*cursor
	// recorded is nil if the history does not say how many replicas ran.
	recorded   *cursor
	asRecorded []string

	policy, gauge seat
	demand        demand
	// serving is how many replicas share the load in the decision under way.
	serving int
}

// A source is where one trigger's readings come from.
type source struct {
	scaler.Trigger
	kind scaler.Kind
	// series is nil for a schedule or a formula.
	series *cursor
	// rescaled values fall as replicas are added.
	rescaled bool
	isDemand bool
}

// A seat is a decider and the buffers that its decisions reuse.
type seat struct {
	*scaler.Decider
	decision scaler.Decision
	polls    []scaler.Poll
	pods     []scaler.Pods
}

func newPlayer(c scaler.Config, h History, start time.Time) (*player, error) {
	p := &player{sources: make([]source, len(c.Triggers))}
	var err error
	if len(h.Replicas.Samples) > 0 {
		if p.recorded, err = newCursor(h.Replicas, start); err != nil {
			return nil, fmt.Errorf("the history of the replicas %w", err)
		}
		p.cursors = append(p.cursors, p.recorded)
	}
	c.Triggers = slices.Clone(c.Triggers)
	for i := range c.Triggers {
		if p.sources[i], err = p.newSource(&c.Triggers[i], h, start); err != nil {
			return nil, err
		}
	}
	p.markRescaled(c.Triggers)
	p.markDemand()

	if p.policy, err = newSeat(c); err != nil {
		return nil, err
	}
	p.gauge, err = newSeat(unrestrained(c.Triggers))
	return p, err
}

// newSource also gives t its recorded target, if it has none of its own.
func (p *player) newSource(t *scaler.Trigger, h History, start time.Time) (source, error) {
	s := source{Trigger: *t, kind: scaler.KindOf(t.Scaler)}
	if !needsSeries(*t) {
		return s, nil
	}
	series := h.Triggers[t.Name]
	if len(series.Samples) == 0 {
		return s, fmt.Errorf("trigger %q has %w", t.Name, ErrNoHistory)
	}
	if t.Target.Type() == scaler.TargetReported {
		if typ := series.Target.Type(); typ != scaler.TargetAverageValue && typ != scaler.TargetValue {
			return s, fmt.Errorf("trigger %q is told its target by its scaler, so its series needs an AverageValue or Value Target", t.Name)
		}
		t.Target, s.Target = series.Target, series.Target
	}
	var err error
	if s.series, err = newCursor(series, start); err != nil {
		return s, fmt.Errorf("the history of %q %w", t.Name, err)
	}
	p.cursors = append(p.cursors, s.series)
	return s, nil
}

func (p *player) markDemand() {
	hasLoad := false
	for i := range p.sources {
		s := &p.sources[i]
		s.isDemand = s.Target != scaler.Target{} && !s.Ceiling
		hasLoad = hasLoad || (s.isDemand && s.kind != scaler.KindSchedule)
	}
	for i := range p.sources {
		if s := &p.sources[i]; hasLoad && s.kind == scaler.KindSchedule {
			s.isDemand = false
		}
	}
}

// unrestrained returns a Config whose proposals are the plain arithmetic of the
// triggers' values and targets.
func unrestrained(triggers []scaler.Trigger) scaler.Config {
	triggers = slices.Clone(triggers)
	for i := range triggers {
		triggers[i].Max, triggers[i].Fallback = 0, new(fallback.Policy)
	}
	exact := scaler.Behavior{Window: new(time.Duration(0)), Tolerance: new(0.0), Select: scaler.SelectDisabled}
	return scaler.Config{Min: 1, Max: 1, Triggers: triggers, ScaleUp: exact, ScaleDown: exact}
}

func newSeat(c scaler.Config) (seat, error) {
	d, err := scaler.NewDecider(c)
	return seat{Decider: d, pods: make([]scaler.Pods, len(c.Triggers))}, err
}

// seek moves every series on to now, and returns when the next one may change.
func (p *player) seek(now time.Duration) time.Duration {
	next := forever
	for _, c := range p.cursors {
		next = min(next, c.seek(now))
	}
	return next
}

func (p *player) decide(ctx context.Context, s *seat, now time.Time, status scaler.Status) {
	p.serving = max(status.Ready, 1)
	s.polls = s.Due(s.polls[:0], now, status)
	for i := range s.polls {
		poll := &s.polls[i]
		poll.Err = p.read(ctx, poll, &s.pods[poll.Trigger])
	}
	s.Decide(&s.decision, now, status, s.polls)
}

// A demand stands until the status, a series or a schedule changes.
type demand struct {
	replicas int
	known    bool
	status   scaler.Status
	until    time.Duration
}

// gaugeDemand brings p.demand up to now, which is elapsed into the replay.
func (p *player) gaugeDemand(ctx context.Context, now time.Time, elapsed, nextSample time.Duration, status scaler.Status) {
	// Replicas that are starting carry no load, and would only damp the answer.
	if status.Replicas > 0 {
		status.Ready = max(status.Ready, 1)
		status.Replicas = status.Ready
	}
	if elapsed < p.demand.until && status == p.demand.status {
		return
	}
	p.gauge.Refresh()
	p.decide(ctx, &p.gauge, now, status)
	d := demand{status: status, until: nextSample}
	for i := range p.sources {
		if report := &p.gauge.decision.Triggers[i]; p.sources[i].isDemand && report.Err == nil {
			d.replicas, d.known = max(d.replicas, report.Replicas), true
		}
	}
	for i := range p.gauge.polls {
		// A schedule that announces no edge is asked again at once.
		if poll := &p.gauge.polls[i]; p.sources[poll.Trigger].series == nil {
			d.until = min(d.until, elapsed+min(max(poll.Reading.NextChange.Sub(now), 0), maxLength))
		}
	}
	p.demand = d
}

// read fills in poll.Reading, which may point to pods.
func (p *player) read(ctx context.Context, poll *scaler.Poll, pods *scaler.Pods) (err error) {
	s := &p.sources[poll.Trigger]
	if s.series == nil {
		poll.Reading, err = s.Scaler.Measure(ctx, poll.Request)
		return err
	}
	if s.measuresPods() && poll.Request.Status.Ready == 0 {
		return scaler.ErrStarting
	}
	value := s.series.value
	if math.IsNaN(value) {
		return ErrNoHistory
	}
	if s.rescaled {
		if value, err = p.rescale(value); err != nil {
			return err
		}
	}
	poll.Reading.Value = value
	if s.measuresPods() {
		s.account(&poll.Reading, pods, poll.Request.Status)
	}
	return nil
}
