package resource

import (
	"slices"
	"time"
)

// marksPerWindow bounds a history's length, however often it is polled.
const marksPerWindow = 10

// A watch is the recent history of one replica's CPU counter.
type watch struct {
	birth    uint64
	starting bool
	began    time.Time // when the replica was first seen
	changed  time.Time // when it was first seen with this value of starting
	marks    []mark    // oldest first
}

type mark struct {
	at  time.Time
	cpu time.Duration
}

// record notes a look at the replica, and returns its mean CPU use since the
// latest mark that is at least a window old, or nil if there is none. Measuring
// from there, and not from the previous look, is what keeps one reader from
// shortening another's sample.
func (w *watch) record(at time.Time, c counters, starting bool, window time.Duration) (cores *float64, span time.Duration) {
	look := mark{at, c.cpu}
	switch {
	case len(w.marks) == 0 || c.birth != w.birth || c.cpu < w.marks[len(w.marks)-1].cpu:
		*w = watch{birth: c.birth, starting: starting, began: at, changed: at, marks: []mark{look}}
	case starting != w.starting:
		w.starting, w.changed, w.marks = starting, at, append(w.marks[:0], look)
	case at.Sub(w.marks[len(w.marks)-1].at) > window/marksPerWindow:
		w.marks = append(w.marks, look)
	}

	for len(w.marks) > 1 && at.Sub(w.marks[1].at) >= window {
		w.marks = slices.Delete(w.marks, 0, 1)
	}
	base := w.marks[0]
	if span = at.Sub(base.at); span < window {
		return nil, 0
	}
	return new(float64(c.cpu-base.cpu) / float64(span)), span
}
