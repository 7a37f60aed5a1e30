// Package fallback decides what a workload gets while a source of load cannot
// be read.
//
// A [Policy] says when to give up on the source and which count to use then. A
// [State] remembers how one source has been doing. Neither reads a clock, so
// both work in any loop, with or without package scaler:
//
//	policy := fallback.AtLeast(5).After(2 * time.Minute)
//	var state fallback.State
//
//	state.Record(now, err)
//	if policy.Tripped(state, now) {
//		replicas = policy.Replicas(current)
//	}
package fallback

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// defaultThreshold rides out a restart of the source at the usual intervals.
const defaultThreshold = 3

type behavior uint8

const (
	none behavior = iota
	static
	current
	atLeast
	atMost
	inFormula
)

// A Policy says when a source is given up on, and which count stands in for it.
// The zero Policy never trips. Any other trips on the fourth failure in a row,
// unless [Policy.AfterFailures] or [Policy.After] says otherwise.
//
// Policies are immutable and comparable. A negative count, threshold or duration
// is reported by [Policy.Validate].
type Policy struct {
	replicas   int
	threshold  int
	duration   time.Duration
	behavior   behavior
	byDuration bool
}

// Static falls back to exactly n replicas. KEDA calls this "static".
func Static(n int) Policy { return newPolicy(static, n) }

// Current falls back to the count that the workload has. KEDA calls this
// "currentReplicas".
func Current() Policy { return newPolicy(current, 0) }

// AtLeast falls back to n replicas, or the current count if that is higher.
// KEDA calls this "currentReplicasIfHigher".
func AtLeast(n int) Policy { return newPolicy(atLeast, n) }

// AtMost falls back to n replicas, or the current count if that is lower. KEDA
// calls this "currentReplicasIfLower".
func AtMost(n int) Policy { return newPolicy(atMost, n) }

// InFormula lets a formula route around a source that has tripped: the source
// becomes nil, as in "primary ?? spare". A formula that is left without a value
// falls back to exactly n replicas, as does a trigger that is not a formula.
// KEDA calls this "scalingModifiers".
func InFormula(n int) Policy { return newPolicy(inFormula, n) }

func newPolicy(b behavior, n int) Policy {
	return Policy{behavior: b, replicas: n, threshold: defaultThreshold}
}

// AfterFailures returns a copy of p that trips once the failures in a row exceed
// n: 3 trips on the fourth, and 0 on the first. It replaces [Policy.After].
func (p Policy) AfterFailures(n int) Policy {
	p.threshold, p.duration, p.byDuration = n, 0, false
	return p
}

// After returns a copy of p that trips once the source has been failing for d,
// however often it was read. It replaces [Policy.AfterFailures].
func (p Policy) After(d time.Duration) Policy {
	p.threshold, p.duration, p.byDuration = 0, d, true
	return p
}

// Validate reports everything that is wrong with p, joined by [errors.Join]. The
// zero Policy is valid.
func (p Policy) Validate() error {
	var errs []error
	if p.behavior == none && p != (Policy{}) {
		errs = append(errs, errors.New("no count to fall back to: start from Static, Current, AtLeast, AtMost or InFormula"))
	}
	if p.replicas < 0 || p.replicas > math.MaxInt32 {
		errs = append(errs, fmt.Errorf("replicas must be from 0 to %d, not %d", math.MaxInt32, p.replicas))
	}
	if p.threshold < 0 {
		errs = append(errs, fmt.Errorf("the failure threshold must not be negative, but is %d", p.threshold))
	}
	if p.duration < 0 {
		errs = append(errs, fmt.Errorf("the duration must not be negative, but is %v", p.duration))
	}
	return errors.Join(errs...)
}

// Tripped reports whether a source in state s is in fallback at now.
func (p Policy) Tripped(s State, now time.Time) bool {
	if at, ok := p.TripsAt(s); ok {
		return !now.Before(at)
	}
	return p.behavior != none && !p.byDuration && s.Failures > p.threshold
}

// TripsAt returns when p trips unless the source recovers first, so that a loop
// can wake then. It reports false if the source is healthy or p counts failures.
func (p Policy) TripsAt(s State) (time.Time, bool) {
	if p.behavior == none || !p.byDuration || s.Since.IsZero() {
		return time.Time{}, false
	}
	return s.Since.Add(p.duration), true
}

// Replicas returns the count to fall back to, given the count that the workload
// has. The zero Policy returns that count.
func (p Policy) Replicas(have int) int {
	switch p.behavior {
	case static, inFormula:
		return p.replicas
	case atLeast:
		return max(have, p.replicas)
	case atMost:
		return min(have, p.replicas)
	default:
		return have
	}
}

// NilInputs reports whether a source that has tripped is nil in a formula, rather
// than leaving it unknown. Only a policy made by [InFormula] says so.
func (p Policy) NilInputs() bool { return p.behavior == inFormula }

// String describes p, as in "at least 5 after 2m0s".
func (p Policy) String() string {
	var count string
	switch p.behavior {
	case none:
		return "none"
	case static:
		count = fmt.Sprintf("exactly %d", p.replicas)
	case current:
		count = "the current count"
	case atLeast:
		count = fmt.Sprintf("at least %d", p.replicas)
	case atMost:
		count = fmt.Sprintf("at most %d", p.replicas)
	case inFormula:
		count = fmt.Sprintf("nil in the formula, else exactly %d,", p.replicas)
	}
	if p.byDuration {
		return fmt.Sprintf("%s after %v", count, p.duration)
	}
	return fmt.Sprintf("%s after more than %d failures", count, p.threshold)
}

// State is the recent record of one source. The zero State is healthy. A State
// is not safe for concurrent use.
type State struct {
	// Failures counts the failed reads since the last good one.
	Failures int
	// Since is when the source began to fail. It is zero while it is healthy.
	Since time.Time
}

// Record notes one read of the source. A nil err makes it healthy again.
func (s *State) Record(now time.Time, err error) {
	if err == nil {
		*s = State{}
		return
	}
	if s.Since.IsZero() {
		s.Since = now
	}
	if s.Failures < math.MaxInt32 {
		s.Failures++
	}
}
