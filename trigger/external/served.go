package external

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
)

// maxOverdue bounds the goroutines lost to a scaler that ignores its context.
const maxOverdue = 64

// A served is a metric that a server offers.
type served struct {
	Metric
	overdue atomic.Int64 // calls of Measure that were given up, and have not returned
}

func newServed(metrics []Metric) []*served {
	all := make([]*served, len(metrics))
	for i, m := range metrics {
		all[i] = &served{Metric: m}
	}
	return all
}

// activity is true if any metric is active, and otherwise unknown if any is. next
// is the earliest change that a reading announced.
func (s *service) activity(ctx context.Context, metrics []*served) (active bool, next time.Time, err error) {
	type result struct {
		reading scaler.Reading
		err     error
	}
	results := make([]result, len(metrics))
	inParallel(len(metrics), func(i int) {
		results[i].reading, results[i].err = s.measure(ctx, metrics[i])
	})
	for i, r := range results {
		if r.err != nil {
			err = errors.Join(err, r.err)
			continue
		}
		next = earlier(next, r.reading.NextChange)
		active = active || r.reading.Activity == scaler.Active ||
			r.reading.Activity == scaler.ByValue && r.reading.Value > metrics[i].Activation
	}
	if active {
		return true, next, nil
	}
	return false, next, err
}

// measure returns a reading whose value is finite and not negative.
func (s *service) measure(ctx context.Context, m *served) (scaler.Reading, error) {
	now := time.Now()
	reading, err := s.ask(ctx, m, scaler.Request{Now: now, LastPoll: now.Add(-s.window)})
	for _, reported := range reading.Metrics {
		if m.isNamed(reported.Name) {
			reading.Value = reported.Value
		}
	}
	if err == nil && !finite(reading.Value) {
		err = fmt.Errorf("the value is %v", reading.Value)
	}
	if err != nil {
		return scaler.Reading{}, fmt.Errorf("metric %q is unknown: %w", m.Name, err)
	}
	reading.Value = max(reading.Value, 0)
	if !reading.NextChange.After(now) {
		reading.NextChange = time.Time{}
	}
	return reading, nil
}

// ask returns within the timeout, whatever the scaler does. Until then it waits
// even for a caller who has left, so that the source is not closed under Measure.
func (s *service) ask(ctx context.Context, m *served, req scaler.Request) (scaler.Reading, error) {
	if m.overdue.Load() >= maxOverdue {
		return scaler.Reading{}, fmt.Errorf("earlier readings have still not returned: %w", context.DeadlineExceeded)
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var reading scaler.Reading
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = errBug // stays if the scaler ends its goroutine
		err = guard(s.log, func() (failure error) {
			reading, failure = m.Scaler.Measure(ctx, req)
			return failure
		})
	}()
	select {
	case <-done:
		return reading, err
	case <-time.After(s.timeout):
		m.overdue.Add(1)
		go func() {
			<-done
			m.overdue.Add(-1)
		}()
		return scaler.Reading{}, noAnswer(s.timeout)
	}
}

func noAnswer(timeout time.Duration) error {
	return fmt.Errorf("no answer within %v: %w", timeout, context.DeadlineExceeded)
}

// errBug marks a fault in the code that the server was given.
var errBug = errors.New("bug in the scaler")

// guard makes an error of a panic, which gRPC would let end the process.
func guard(log *slog.Logger, f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			log.Error("the scaler panicked", "stack", string(debug.Stack()))
			err = fmt.Errorf("%w: panic: %v", errBug, value)
		}
	}()
	return f()
}

// earlier takes the zero time for "never".
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
