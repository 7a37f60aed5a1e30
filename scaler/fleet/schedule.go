package fleet

import (
	"container/heap"
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// Every method of Fleet in this file needs Fleet.mu held.

const (
	// defaultInterval is that of scaler.Config.
	defaultInterval = 15 * time.Second
	// Members that start together are spread over staggerEach for each of them,
	// up to maxStagger.
	staggerEach = 20 * time.Millisecond
	maxStagger  = 30 * time.Second
	// rest follows an evaluation that answered a push, so that a stream of
	// pushes cannot become a stream of status reads.
	rest = 50 * time.Millisecond

	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
)

// phase places the key in [0, 1), the same in every process. Cheaper hashes
// bunch keys that differ only in a trailing number.
func (e *entry) phase() float64 {
	sum := sha256.Sum256([]byte(e.key))
	return float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
}

// stagger is how long e waits when it starts together with so many others.
func (e *entry) stagger(others int) time.Duration {
	span := min(time.Duration(others)*staggerEach, e.interval, maxStagger)
	return time.Duration(e.phase() * float64(span))
}

// backoff is the delay after so many failures in a row. It is up to a quarter
// shorter by key, so that members which failed together do not retry together.
func (e *entry) backoff(failures int32, limit time.Duration) time.Duration {
	delay := min(firstBackoff<<min(failures-1, 16), limit)
	return delay - time.Duration(e.phase()*float64(delay/4))
}

// begin plans e's first evaluation of this run.
func (f *Fleet) begin(e *entry, others int) {
	if !f.running() || e.vacant() {
		return
	}
	if !e.unstarted {
		e.unstarted = true
		f.unstarted++
	}
	f.evaluateBy(e, f.now()+e.stagger(others))
}

func (f *Fleet) markStarted(e *entry) {
	if e.unstarted {
		e.unstarted = false
		f.unstarted--
	}
}

// idle cancels e's work, and takes it off the timers and the queues.
func (f *Fleet) idle(e *entry) {
	e.cancelWork()
	f.markStarted(e)
	f.stopTimer(e)
	f.dropWrite(e)
	e.due = never
}

func (f *Fleet) push(e *entry) {
	if !e.vacant() {
		e.pushed = true
		f.evaluateBy(e, max(f.now(), e.restUntil))
	}
}

// evaluateBy makes sure that an evaluation of e starts at t, or as soon after
// it as e is free, unless one starts earlier.
func (f *Fleet) evaluateBy(e *entry, t instant) {
	if !f.running() || e.vacant() {
		return
	}
	e.due = min(e.due, t)
	switch {
	case e.busy || e.updating:
		// Whoever ends that calls again.
	case e.due <= f.now():
		f.startEvaluation(e) // not through the timers, which may have a backlog
	default:
		f.setTimer(e)
	}
}

func (f *Fleet) setTimer(e *entry) {
	if e.timer == 0 {
		heap.Push(&f.timers, e)
	} else {
		f.timers[e.timer-1].due = e.due
		heap.Fix(&f.timers, e.timer-1)
	}
	if e.timer == 1 {
		f.nudge()
	}
}

func (f *Fleet) stopTimer(e *entry) {
	if e.timer != 0 {
		heap.Remove(&f.timers, e.timer-1)
	}
}

func (f *Fleet) nudge() {
	select {
	case f.nudged <- struct{}{}:
	default:
	}
}

// startDue starts up to limit evaluations, and returns when the next is due.
func (f *Fleet) startDue(limit int) instant {
	for now := f.now(); len(f.timers) > 0; limit-- {
		next := f.timers[0]
		if next.due > now || limit == 0 {
			return next.due
		}
		f.stopTimer(next.entry)
		f.evaluateBy(next.entry, next.due)
	}
	return never
}

// timers is a heap of entries by due time. It keeps a copy of the time, so that
// comparing follows no pointer.
type timers []timer

type timer struct {
	due   instant
	entry *entry
}

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].due < t[j].due }

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].entry.timer, t[j].entry.timer = i+1, j+1
}

func (t *timers) Push(x any) {
	e := x.(*entry)
	*t = append(*t, timer{e.due, e})
	e.timer = len(*t)
}

func (t *timers) Pop() any {
	last := len(*t) - 1
	e := (*t)[last].entry
	(*t)[last] = timer{}
	*t, e.timer = (*t)[:last], 0
	return e
}
