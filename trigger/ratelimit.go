package trigger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/trimtab-go/trimtab/scaler"
)

// ErrRateLimited is wrapped by the error of a poll that [RateLimit] turned away.
var ErrRateLimited = errors.New("over the rate limit")

// RateLimit returns a scaler that takes a token from limiter before each call
// to s. Give the same limiter to every scaler of one backend. A nil limiter
// limits nothing.
//
// A poll waits for its token, on the real clock, for at most half of the time
// that its context has left. If that will not do, it fails at once with
// [ErrRateLimited] and spends no token. That is an unknown reading like any
// other, so a budget that stays too small ends in fallback.
func RateLimit(s scaler.Scaler, limiter *rate.Limiter) scaler.Scaler {
	if s == nil || limiter == nil {
		return s
	}
	return &limited{s, limiter}
}

type limited struct {
	inner   scaler.Scaler
	limiter *rate.Limiter
}

func (l *limited) Unwrap() scaler.Scaler { return l.inner }

func (l *limited) Measure(ctx context.Context, req scaler.Request) (scaler.Reading, error) {
	if err := l.wait(ctx); err != nil {
		if ctx.Err() != nil {
			return scaler.Reading{}, ctx.Err()
		}
		return scaler.Reading{}, fmt.Errorf("%w of %g calls a second, in bursts of %d",
			ErrRateLimited, l.limiter.Limit(), l.limiter.Burst())
	}
	return l.inner.Measure(ctx, req)
}

// wait leaves half of the time for the call. Otherwise, under overload, every
// token would go to a poll that is about to time out, and none would succeed.
func (l *limited) wait(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	return l.limiter.Wait(ctx)
}
