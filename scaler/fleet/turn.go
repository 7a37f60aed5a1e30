package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
)

// A turn is one goroutine's work for one entry: an evaluation with the write
// that may follow it, or a write that was queued. It works from its own copy of
// the member, and records nothing once that is out of date.
type turn struct {
	fleet      *Fleet
	run        *run
	entry      *entry
	ctx        context.Context
	autoscaler *scaler.Autoscaler
	workload   scaler.Workload
	version    uint32
	pushed     bool
	next       instant // when the turn wants the next evaluation
}

// newTurn makes e busy. f.mu is held.
func (f *Fleet) newTurn(e *entry) *turn {
	f.timers.remove(e)
	t := &turn{
		fleet: f, run: f.run, entry: e, autoscaler: e.autoscaler, workload: e.workload, version: e.version,
		next: later(f.now(), e.interval), // in case the user's code ends the goroutine
	}
	if e.ctx == nil {
		e.ctx, e.cancel = context.WithCancel(f.run.ctx)
	}
	t.ctx, e.busy = e.ctx, true
	f.run.turns++
	return t
}

// startEvaluation needs f.mu held, and e free.
func (f *Fleet) startEvaluation(e *entry) {
	t, due, unwatched := f.newTurn(e), e.due, e.unwatched
	t.pushed = e.pushed
	e.due, e.pushed, e.unwatched = never, false, false
	f.voidWrite(e)
	go func() {
		defer t.end()
		if unwatched {
			t.autoscaler.MarkUnwatched()
		}
		if d, ok := t.evaluate(f.now() - due); ok && d.Changed() && t.claimWrite() {
			t.write(&d)
		}
	}()
}

// startWrite needs f.mu held, e free, and a token taken.
func (f *Fleet) startWrite(e *entry) {
	t, d := f.newTurn(e), e.decision
	t.next = never // e.due stands
	f.dropWrite(e)
	go func() {
		defer t.end()
		t.write(&d)
	}()
}

// current reports whether the turn's work still counts. Fleet.mu is held.
func (t *turn) current() bool { return t.entry.version == t.version && t.ctx.Err() == nil }

// record runs update under the lock, unless the turn's work no longer counts.
func (t *turn) record(update func(*entry)) bool {
	t.fleet.mu.Lock()
	defer t.fleet.mu.Unlock()
	if !t.current() {
		return false
	}
	update(t.entry)
	return true
}

func (t *turn) evaluate(late time.Duration) (d scaler.Decision, ok bool) {
	f := t.fleet
	event := Event{Key: t.entry.key, Late: late}

	var status scaler.Status
	err := t.call(func(ctx context.Context) (err error) {
		if status, err = t.workload.Status(ctx); err == nil {
			err = ctx.Err() // an answer after the timeout may be of any age
		}
		return err
	})
	if err != nil {
		t.autoscaler.MarkUnwatched()
		event.Type, event.Err = StatusFailed, fmt.Errorf("read status: %w", err)
		if t.record(func(e *entry) {
			e.err = event.Err
			e.statusFailures = min(e.statusFailures+1, maxFailures)
			t.next = f.now() + e.backoff(e.statusFailures, min(e.interval, maxBackoff))
		}) {
			f.emit(t.ctx, &event)
		}
		return d, false
	}

	now := time.Now()
	d = t.autoscaler.Evaluate(t.ctx, now, status)
	t.next = later(now.Sub(f.epoch), d.After)
	ok = t.record(func(e *entry) {
		event.DryRun = f.dryRun || e.dryRun
		if e.statusFailures > 0 {
			e.statusFailures, e.err = 0, nil
		}
		if !d.Changed() || event.DryRun {
			e.writeFailures, e.retryAt, e.err = 0, 0, nil
		}
		e.decision = d
	})
	if ok {
		event.Type, event.Decision = Decided, d
		f.emit(t.ctx, &event)
	}
	return d, ok && !event.DryRun
}

// maxFailures keeps the counts from overflowing.
const maxFailures = 1 << 30

// claimWrite reports whether the turn may write its decision now. If it may
// only later, it arranges that.
func (t *turn) claimWrite() (claimed bool) {
	f := t.fleet
	t.record(func(e *entry) {
		switch {
		case f.dryRun || e.updating:
		case f.now() < e.retryAt:
			t.next = min(t.next, e.retryAt)
		case f.mayWriteNow(e):
			f.dropWrite(e)
			claimed = true
		default:
			e.wantWrite = true
		}
	})
	return claimed
}

func (t *turn) write(d *scaler.Decision) {
	if t.ctx.Err() != nil {
		return
	}
	f := t.fleet
	event := Event{Type: Scaled, Key: t.entry.key, Decision: *d}
	from, to := d.Status.Replicas, d.Replicas
	if err := t.call(func(ctx context.Context) error { return t.workload.Scale(ctx, from, to) }); err != nil {
		event.Type, event.Err = ScaleFailed, fmt.Errorf("scale from %d to %d: %w", from, to, err)
	}
	t.record(func(e *entry) {
		if e.err = event.Err; e.err == nil {
			e.writeFailures = 0
			return
		}
		e.writeFailures = min(e.writeFailures+1, maxFailures)
		e.retryAt = f.now() + e.backoff(e.writeFailures, maxBackoff)
		t.next = min(t.next, e.retryAt)
	})
	// The workload was called, so the outcome is told even if the member has
	// changed since.
	f.emit(t.ctx, &event)
}

// call runs one method of the workload under the timeout, and turns a panic
// into an error.
func (t *turn) call(method func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(t.ctx, t.fleet.timeout)
	t.entry.calledAt.Store(int64(t.fleet.now()) + 1)
	returned := false
	defer func() {
		t.entry.calledAt.Store(0)
		cancel()
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", scaler.ErrPanic, cause)
		} else if !returned {
			// runtime.Goexit cannot be stopped, so this is all that the turn can still do.
			t.autoscaler.MarkUnwatched()
			t.record(func(e *entry) { e.err = errExited })
		}
	}()
	err, returned = method(ctx), true
	return err
}

var errExited = fmt.Errorf("%w: the workload ended its goroutine", scaler.ErrPanic)

// end frees the entry, and plans its next turn.
func (t *turn) end() {
	f, e := t.fleet, t.entry
	f.mu.Lock()
	defer f.mu.Unlock()

	if e.autoscaler != t.autoscaler {
		t.next, t.pushed = never, false // those were a removed member's
	}
	e.busy = false
	if e.turnEnded != nil {
		close(e.turnEnded)
		e.turnEnded = nil
	}
	if t.run.turns--; t.run.turns == 0 && t.run.stopping {
		close(t.run.drained)
	}

	now := f.now()
	if e.wantWrite {
		f.enqueue(e)
	} else if e.version == t.version {
		e.ticket = 0
	}
	if t.pushed {
		e.restUntil = now + rest
	}
	// A member that was always busy would never be free for its queued write.
	if e.wantWrite || (t.pushed && e.pushed) {
		e.due, t.next = max(e.due, now+rest), max(t.next, now+rest)
	}
	// When a push cuts an evaluation short, a slow poll goes on, and the decision
	// asks for the next at once. Were that poll cancelled, its successor would be
	// tied to no context, and outlive Remove. Otherwise a context is dead weight.
	if min(e.due-now, t.next-now, e.decision.After) > time.Second {
		e.cancelWork()
	}
	f.evaluateBy(e, t.next)
	f.sweep(e)
}
