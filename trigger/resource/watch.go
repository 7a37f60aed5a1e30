package resource

import "time"

// These bound a history's length, however often it is polled.
const marksPerWindow, windowsKept = 10, 30

// A watch is the recent history of one replica's CPU counter. Each reader picks
// its own stretch of it, so none takes anything from another.
type watch struct {
	birth    uint64
	starting bool
	began    time.Time // when the replica was first seen with this birth and starting
	marks    []mark    // oldest first
}

type mark struct {
	at  time.Time
	cpu time.Duration
}

func (w *watch) record(at time.Time, c counters, starting bool, window time.Duration) {
	look := mark{at, c.cpu}
	switch {
	case len(w.marks) == 0 || c.birth != w.birth || starting != w.starting || c.cpu < w.marks[len(w.marks)-1].cpu:
		*w = watch{birth: c.birth, starting: starting, began: at, marks: []mark{look}}
	case at.Sub(w.marks[len(w.marks)-1].at) >= window/marksPerWindow:
		w.marks = append(w.marks, look)
	}
	for len(w.marks) > 1 && at.Sub(w.marks[1].at)/windowsKept >= window {
		w.marks = w.marks[1:]
	}
}

// mean returns the CPU use up to end, over the span that is nearest to reach and
// no less than window. It is nil if the history is shorter than that.
func (w *watch) mean(end mark, window, reach time.Duration) (cores *float64, span time.Duration) {
	var used time.Duration
	for _, m := range w.marks {
		if age := end.at.Sub(m.at); age >= window && (span == 0 || (age-reach).Abs() < (span-reach).Abs()) {
			span, used = age, end.cpu-m.cpu
		}
	}
	if span == 0 {
		return nil, 0
	}
	return new(float64(used) / float64(span)), span
}
