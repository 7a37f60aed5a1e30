package scalertest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
)

const (
	// pollTimeout is the default of Config.Timeout.
	pollTimeout = 3 * time.Second
	// workloadRetry stands in for Run's backoff, which is random.
	workloadRetry = time.Second
	// pushDelay is when a push that came during a decision is answered. Were it
	// at once, a scaler that pushes whenever it is polled would stop the clock.
	pushDelay = 20 * time.Millisecond
)

// runTo makes the decisions that are due up to end, as a new span.
func (s *Sim) runTo(end time.Time) {
	s.catchUp()
	s.span = span{from: s.now, to: end, replicas: s.workload.Replicas(), firstEvent: len(s.events)}
	for !s.next.After(end) {
		s.now = s.next
		s.pass()
	}
	s.now = end
}

// catchUp makes the decision that is owed at this instant, if one is.
func (s *Sim) catchUp() {
	if !s.next.After(s.now) || s.inbox.pending.Load() {
		s.pass()
	}
}

// pass reads, decides and writes once, and sets the time of the next pass.
func (s *Sim) pass() {
	s.inbox.deliver(s.decider)
	s.next = s.now.Add(workloadRetry)
	status, err := s.workload.Status(s.ctx)
	if err != nil {
		s.decider.MarkUnwatched()
		s.record(nil, fmt.Sprintf("cannot read the workload's status: %v", err))
		return
	}
	status.Ready = s.limitReady(status.Ready)

	s.polls = s.decider.Due(s.polls[:0], s.now, status)
	for i := range s.polls {
		poll := &s.polls[i]
		poll.Reading, poll.Err = s.measure(&s.config.Triggers[poll.Trigger], poll.Request)
	}
	d, before := &s.decision, gistOf(&s.decision)
	s.decider.Decide(d, s.now, status, s.polls)

	if d.Changed() {
		if err := s.workload.Scale(s.ctx, status.Replicas, d.Replicas); err != nil {
			s.record(d, fmt.Sprintf("cannot scale the workload to %d: %v", d.Replicas, err))
			return
		}
		s.limits = append(s.limits, readyLimit{replicas: min(status.Replicas, d.Replicas), until: s.now.Add(s.startup)})
	}
	if d.Changed() || gistOf(d) != before {
		s.record(d, "")
	}
	wait := d.After
	if s.inbox.deliver(s.decider) {
		wait = min(wait, pushDelay)
	}
	s.next = s.now.Add(wait)
}

func (s *Sim) measure(t *scaler.Trigger, req scaler.Request) (reading scaler.Reading, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %v", scaler.ErrPanic, r)
		}
	}()
	if fake, ok := t.Scaler.(*Scaler); ok { // it never waits here, and a timer would cost more than the decision
		return fake.Measure(s.ctx, req)
	}
	// The timeout is in real time, for a scaler that really waits.
	ctx, cancel := context.WithTimeout(s.ctx, cmp.Or(t.Timeout, s.config.Timeout, pollTimeout))
	defer cancel()
	return t.Scaler.Measure(ctx, req)
}

// A readyLimit is how many replicas can be ready while later ones are starting.
type readyLimit struct {
	replicas int
	until    time.Time
}

func (s *Sim) limitReady(ready int) int {
	s.limits = slices.DeleteFunc(s.limits, func(l readyLimit) bool { return !l.until.After(s.now) })
	for _, l := range s.limits {
		ready = min(ready, l.replicas)
	}
	return ready
}

// An inbox holds the pushes of one configuration's triggers, which may come from
// any goroutine, until the Sim answers them.
type inbox struct {
	pending atomic.Bool
	pushed  []atomic.Bool
	stops   []func()
}

func newInbox(triggers []scaler.Trigger) *inbox {
	in := &inbox{pushed: make([]atomic.Bool, len(triggers))}
	for i, t := range triggers {
		in.stops = append(in.stops, scaler.Subscribe(t.Scaler, func() {
			in.pushed[i].Store(true)
			in.pending.Store(true)
		}))
	}
	return in
}

// deliver passes the pushes on, and reports whether there were any.
func (in *inbox) deliver(d *scaler.Decider) bool {
	if !in.pending.Swap(false) {
		return false
	}
	for i := range in.pushed {
		if in.pushed[i].Swap(false) {
			d.Push(i)
		}
	}
	return true
}

func (in *inbox) close() {
	if in == nil {
		return
	}
	for _, stop := range in.stops {
		stop()
	}
}
