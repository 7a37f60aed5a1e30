package httppending

import (
	"context"
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
)

const (
	// firstSpan is how far a reader's first poll looks back, so that a rebuilt
	// autoscaler sees what its predecessor had not yet acted on.
	firstSpan = time.Minute
	// shortestAge keeps a new counter's first request from reading as a flood.
	shortestAge = time.Second
	// farthest keeps arithmetic on a reader's times from overflowing.
	farthest = 50 * 365 * 24 * time.Hour
)

// Concurrency returns a scaler whose value is the number of requests in flight,
// or their time-weighted mean from [scaler.Request.LastPoll] to
// [scaler.Request.Now] if that is greater. A first poll looks back one minute.
//
// It is active if any request was in flight since LastPoll, however briefly. It
// is a [scaler.Pusher]: the first request after an inactive reading pushes.
func (c *Counter) Concurrency() scaler.Scaler { return concurrency{c} }

// Rate returns a scaler whose value is the requests begun per second in the
// window that ends at [scaler.Request.Now]. A counter younger than the window
// divides by its age, or by one second if that is more. If the window is not
// positive, every reading is an error.
//
// It is active if any request was in flight during the window or since
// [scaler.Request.LastPoll], and pushes as [Counter.Concurrency] does.
func (c *Counter) Rate(window time.Duration) scaler.Scaler { return rate{c, window} }

type concurrency struct{ counter *Counter }

func (s concurrency) OnPush(wake func()) (stop func()) { return s.counter.onPush(wake) }

func (s concurrency) Measure(ctx context.Context, req scaler.Request) (scaler.Reading, error) {
	if err := ctx.Err(); err != nil {
		return scaler.Reading{}, err
	}
	c := s.counter
	from, to := c.span(req)
	c.mu.Lock()
	defer c.mu.Unlock()
	value := float64(c.history.latest().inFlight)
	if start := max(from, 0); start < to {
		value = max(value, c.history.between(start, to).busy/float64(to-start))
	}
	return c.reading(value, from), nil
}

type rate struct {
	counter *Counter
	window  time.Duration
}

func (s rate) OnPush(wake func()) (stop func()) { return s.counter.onPush(wake) }

func (s rate) Measure(ctx context.Context, req scaler.Request) (scaler.Reading, error) {
	if err := ctx.Err(); err != nil {
		return scaler.Reading{}, err
	}
	if s.window <= 0 {
		return scaler.Reading{}, fmt.Errorf("httppending: the window of a rate must be positive, not %v", s.window)
	}
	c := s.counter
	from, to := c.span(req)
	start := to - min(s.window, farthest)
	observed := min(s.window, max(to, shortestAge))
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reading(c.history.between(start, to).requests/observed.Seconds(), min(from, start)), nil
}

// reading needs c.mu, so that no request can slip in between finding the counter
// idle and arranging for the next one to push.
func (c *Counter) reading(value float64, since time.Duration) scaler.Reading {
	if c.history.usedSince(since) {
		return scaler.Reading{Value: value, Activity: scaler.Active}
	}
	c.pushed = false
	return scaler.Reading{Value: value, Activity: scaler.Inactive}
}

// span puts a reader's times on the history's scale. It goes by way of the
// present because a time that was stored or sent has lost its monotonic reading,
// and the wall clock may have been set since the counter was created.
func (c *Counter) span(req scaler.Request) (from, to time.Duration) {
	epoch := c.epoch()
	present := time.Now()
	offset := func(t time.Time) time.Duration {
		return present.Sub(epoch) + min(max(t.Sub(present), -farthest), farthest)
	}
	if req.Now.IsZero() {
		req.Now = present
	}
	to = offset(req.Now)
	if req.LastPoll.IsZero() {
		return to - firstSpan, to
	}
	return min(offset(req.LastPoll), to), to
}
