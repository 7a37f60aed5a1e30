package trigger

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trimtab-go/trimtab/internal/settings"
	"github.com/trimtab-go/trimtab/scaler"
)

const (
	// maxPartCalls bounds the goroutines lost to a part that ignores its context.
	maxPartCalls = 64
	// shortestPartSpan keeps parts from setting each other off. One part's push
	// polls them all; asked about a mere instant, a busy one would find itself
	// idle, and push in turn at its next request.
	shortestPartSpan = time.Second
)

type sumPart struct {
	name   string
	scaler scaler.Scaler
	calls  chan struct{} // holds a token for each call under way
	memory *partMemory
}

func byPartName(a, b sumPart) int { return strings.Compare(a.name, b.name) }

func newSumParts(scalers map[string]scaler.Scaler) ([]sumPart, error) {
	var parts []sumPart
	var problems settings.Problems
	for _, name := range slices.Sorted(maps.Keys(scalers)) {
		s, field := scalers[name], fmt.Sprintf("Parts[%q]", name)
		problems.CheckScaler(s, field)
		kind := scaler.KindOf(s)
		problems.Check(kind != scaler.KindCPU && kind != scaler.KindMemory, field, "measures "+string(kind)+", a mean over pods that cannot be added up")
		parts = append(parts, sumPart{name, s, make(chan struct{}, maxPartCalls), new(partMemory)})
	}
	return parts, problems.Err()
}

type partAnswer struct {
	reading scaler.Reading
	err     error
}

// pollParts returns an answer for each part by the timeout, whatever they do.
func pollParts(ctx context.Context, parts []sumPart, req scaler.Request, timeout time.Duration) []partAnswer {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pending := make([]chan partAnswer, len(parts))
	for i, p := range parts {
		answer := make(chan partAnswer, 1)
		pending[i] = answer
		go p.poll(ctx, req, answer)
	}
	answers := make([]partAnswer, len(parts))
	for i, answer := range pending {
		select {
		case answers[i] = <-answer:
			continue
		case <-ctx.Done():
		}
		select {
		case answers[i] = <-answer: // it came while a slower part was awaited
		default:
			answers[i].err = fmt.Errorf("no answer in %v: %w", timeout.Round(time.Millisecond), ctx.Err())
		}
	}
	return answers
}

func (p sumPart) poll(ctx context.Context, req scaler.Request, answer chan<- partAnswer) {
	select {
	case p.calls <- struct{}{}:
		defer func() { <-p.calls }()
	case <-ctx.Done():
		return
	}
	// The autoscaler cannot recover a panic on this goroutine.
	defer func() {
		if v := recover(); v != nil {
			answer <- partAnswer{err: fmt.Errorf("%w: %v", scaler.ErrPanic, v)}
		}
	}()
	reading, err := p.scaler.Measure(ctx, p.memory.widen(req))
	if err == nil {
		err = checkFinite(reading)
	}
	answer <- partAnswer{reading, err}
}

func checkFinite(r scaler.Reading) error {
	if math.IsNaN(r.Value) || math.IsInf(r.Value, 0) {
		return fmt.Errorf("the value is %v", r.Value)
	}
	for _, m := range r.Metrics {
		if math.IsNaN(m.Value) || math.IsInf(m.Value, 0) {
			return fmt.Errorf("metric %q is %v", m.Name, m.Value)
		}
	}
	return nil
}

// A partMemory is a part's last good reading.
type partMemory struct {
	mu      sync.Mutex
	reading scaler.Reading
	at      time.Time // zero until there is one
	failing bool
}

// widen asks about at least the shortest span, and about the polls that the part
// has missed.
func (m *partMemory) widen(req scaler.Request) scaler.Request {
	if latest := req.Now.Add(-shortestPartSpan); req.LastPoll.After(latest) {
		req.LastPoll = latest
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failing && m.at.Before(req.LastPoll) {
		req.LastPoll = m.at
	}
	return req
}

// settle returns the reading that counts for a part, given its answer.
func (m *partMemory) settle(a partAnswer, now time.Time, maxAge time.Duration) (scaler.Reading, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failing = a.err != nil
	if a.err == nil {
		m.reading, m.at = a.reading, now
		return a.reading, nil
	}
	if m.at.IsZero() || maxAge == 0 {
		return scaler.Reading{}, a.err
	}
	// Abs, so that a clock set back does not keep a reading fresh.
	age := now.Sub(m.at).Abs()
	if age > maxAge {
		return scaler.Reading{}, fmt.Errorf("last read %v ago: %w", age.Round(time.Millisecond), a.err)
	}
	held := m.reading
	held.Note = fmt.Sprintf("using its reading of %v ago: %v", age.Round(time.Millisecond), a.err)
	if !held.NextChange.After(now) {
		held.NextChange = time.Time{}
	}
	return held, nil
}
