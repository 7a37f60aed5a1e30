package httppending

import (
	"sort"
	"time"
)

const (
	// finestGrain is the length below which events always share a burst.
	finestGrain = 10 * time.Millisecond
	// grainsPerAge lets a burst grow to this fraction of its age. So the edge of
	// any span is blurred by the same small share of its length, and the number
	// of bursts grows only with the logarithm of the uptime.
	grainsPerAge = 32
)

// A history answers for any past instant how much load there had been until
// then. Readers subtract two answers, so it keeps nothing for any of them.
//
// Instants are offsets from the counter's creation.
type history struct {
	bursts []burst // oldest first
}

// A burst is a run of starts and ends of requests. Between bursts nothing
// happened, and the history is exact; within one it interpolates.
type burst struct {
	first, last   time.Duration
	before, after totals // just before the first event, and just after the last
	inFlight      int    // after the last event
}

type totals struct {
	requests float64 // how many have started
	busy     float64 // their nanoseconds in flight
}

// record notes that a request started (+1) or ended (-1).
func (h *history) record(at time.Duration, change int) {
	b := h.open(at)
	// The clock is read outside the lock, so events can come slightly out of order.
	at = max(at, b.last)
	b.after = b.extend(at)
	b.last = at
	b.inFlight += change
	if change > 0 {
		b.after.requests++
	}
}

// open returns the burst that an event at this instant belongs to.
func (h *history) open(at time.Duration) *burst {
	latest := h.latest()
	if len(h.bursts) == 0 || at-latest.first >= finestGrain {
		if len(h.bursts) == cap(h.bursts) {
			h.coarsen(at)
		}
		sofar := latest.extend(at)
		h.bursts = append(h.bursts, burst{first: at, last: at, before: sofar, after: sofar, inFlight: latest.inFlight})
	}
	return &h.bursts[len(h.bursts)-1]
}

// coarsen joins the neighbours that have become old enough.
func (h *history) coarsen(now time.Duration) {
	kept := h.bursts[:0]
	for _, b := range h.bursts {
		if n := len(kept); n > 0 && b.last-kept[n-1].first <= (now-b.last)/grainsPerAge {
			b.first, b.before = kept[n-1].first, kept[n-1].before
			kept = kept[:n-1]
		}
		kept = append(kept, b)
	}
	h.bursts = kept
}

// latest returns the newest burst, or the zero one before the first request.
func (h *history) latest() burst {
	if len(h.bursts) == 0 {
		return burst{}
	}
	return h.bursts[len(h.bursts)-1]
}

// usedSince reports whether a request was in flight at or after an instant. It
// is exact however coarse the history has become.
func (h *history) usedSince(at time.Duration) bool {
	latest := h.latest()
	return latest.inFlight > 0 || len(h.bursts) > 0 && latest.last >= at
}

// between returns the load after from, up to and including to.
func (h *history) between(from, to time.Duration) totals {
	start, end := h.until(from), h.until(to)
	return totals{requests: end.requests - start.requests, busy: end.busy - start.busy}
}

func (h *history) until(at time.Duration) totals {
	begun := sort.Search(len(h.bursts), func(i int) bool { return h.bursts[i].first > at })
	if begun == 0 {
		return totals{}
	}
	b := &h.bursts[begun-1]
	if at >= b.last {
		return b.extend(at)
	}
	share := float64(at-b.first) / float64(b.last-b.first)
	return totals{
		requests: b.before.requests + share*(b.after.requests-b.before.requests),
		busy:     b.before.busy + share*(b.after.busy-b.before.busy),
	}
}

// extend returns the totals at a later instant, if nothing happens until then.
func (b *burst) extend(at time.Duration) totals {
	return totals{requests: b.after.requests, busy: b.after.busy + float64(b.inFlight)*float64(at-b.last)}
}
