package httppending_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/scalertest"
	"github.com/trimtab-go/trimtab/trigger/httppending"
)

// loaded returns a counter with n requests in flight until the test ends.
func loaded(t *testing.T, n int) *httppending.Counter {
	c := httppending.NewCounter()
	h := c.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	for range n {
		go h.ServeHTTP(httptest.NewRecorder(), &http.Request{})
	}
	await(t, n, c.InFlight)
	return c
}

// firstRequest returns a function that sends a request which is news to c's
// listeners: a new subscription makes the next request push to them all.
func firstRequest(c *httppending.Counter) func() {
	return func() {
		scaler.Subscribe(c.Concurrency(), func() {})()
		serveFor(c, 0)
	}
}

func TestConcurrencyConforms(t *testing.T) {
	scalertest.Conform(t, func(t *testing.T) scalertest.Subject {
		c := loaded(t, 3)
		return scalertest.Subject{Scaler: c.Concurrency(), Want: 3, Push: firstRequest(c)}
	})
}

func TestRateConforms(t *testing.T) {
	scalertest.Conform(t, func(t *testing.T) scalertest.Subject {
		c := loaded(t, 30)
		// A rate is steady only at a fixed instant, or under steady load.
		now := time.Now().Add(3000 * time.Second)
		return scalertest.Subject{
			Scaler: c.Rate(time.Hour), Want: 30.0 / 3000, Within: 1e-4,
			Now: func() time.Time { return now }, Push: firstRequest(c),
		}
	})
}
