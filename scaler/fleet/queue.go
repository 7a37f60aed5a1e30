package fleet

import (
	"container/list"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
)

// Every method of Fleet in this file needs Fleet.mu held. The queues hold
// entries and not decisions, so there is no old decision to write by mistake.

// urgentTries is how often a wake may fail before it loses its priority.
// Otherwise enough broken workloads at zero would take every token.
const urgentTries = 3

// waking reports whether e's decision brings up a workload that is off or asleep.
func (e *entry) waking() bool {
	d := &e.decision
	return e.writeFailures < urgentTries && (d.Status.Replicas == 0 ||
		slices.ContainsFunc(d.Steps, func(s scaler.Step) bool { return s.Reason == scaler.ReasonWake }))
}

func (f *Fleet) queue(urgent bool) *list.List {
	if urgent {
		return &f.urgent
	}
	return &f.routine
}

// mayWriteNow takes a token for e, if there is one and nobody is ahead of e.
func (f *Fleet) mayWriteNow(e *entry) bool {
	first := f.urgent.Len() == 0 && (f.routine.Len() == 0 || e.passed || e.waking())
	return first && f.limiter.Allow()
}

// enqueue keeps the place that e has, unless its urgency has changed.
func (f *Fleet) enqueue(e *entry) {
	urgent := e.waking()
	if e.ticket != nil && e.urgent == urgent {
		return
	}
	f.dequeue(e)
	if e.passed {
		e.ticket = f.queue(urgent).PushFront(e)
	} else {
		e.ticket = f.queue(urgent).PushBack(e)
	}
	e.urgent = urgent
	f.nudge()
}

func (f *Fleet) dequeue(e *entry) {
	if e.ticket != nil {
		f.queue(e.urgent).Remove(e.ticket)
		e.ticket = nil
	}
}

func (f *Fleet) dropWrite(e *entry) {
	f.dequeue(e)
	e.wantWrite, e.passed = false, false
}

// startWrites starts up to limit queued writes, and returns when to try again.
func (f *Fleet) startWrites(limit int) instant {
	for ; f.urgent.Len()+f.routine.Len() > 0; limit-- {
		e := f.queue(f.urgent.Len() > 0).Front().Value.(*entry)
		switch {
		case limit == 0:
			return f.now()
		case e.busy || e.updating || !e.wantWrite:
			// A newer decision is on its way. Nobody waits for it, and it comes
			// back in at the front.
			f.dequeue(e)
			e.passed = true
		case f.limiter.Allow():
			f.startWrite(e)
		default:
			seconds := (1 - f.limiter.Tokens()) / float64(f.limiter.Limit())
			return f.now() + time.Duration(min(seconds, 3600)*float64(time.Second)) + 1
		}
	}
	return never
}
