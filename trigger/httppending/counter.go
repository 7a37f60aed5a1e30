package httppending

import (
	"net/http"
	"sync"
	"time"

	"github.com/trimtab-go/trimtab/internal/push"
)

// A Counter counts the requests in flight for one workload. It is safe for
// concurrent use, runs no goroutine, and needs no closing. A zero Counter works
// too, and takes its age from its first use.
//
// Any number of readers may poll its scalers, each at its own pace: a reader
// names its span in the [scaler.Request], and the counter keeps nothing for it.
// Requests are timed with [time.Now], so to run a Counter in virtual time, use
// testing/synctest.
type Counter struct {
	create    sync.Once
	created   time.Time
	listeners push.Listeners
	writers   sync.Pool // of *hijackWatcher

	mu      sync.Mutex
	history history
	// pushed says that listeners have heard of a request since a reader last
	// found the counter idle. An autoscaler goes to sleep only on an idle
	// reading, so the request after that always pushes, and the rest need not.
	pushed bool
}

// NewCounter returns a Counter that has seen no request.
func NewCounter() *Counter {
	c := new(Counter)
	c.epoch()
	return c
}

// epoch returns the instant that the history counts from.
func (c *Counter) epoch() time.Time {
	c.create.Do(func() { c.created = time.Now() })
	return c.created
}

// Wrap returns a handler that counts each request until next returns or panics.
// If next hijacks the connection, the request also counts until that is closed.
// One Counter may wrap several handlers.
func (c *Counter) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.begin()
		if !canHijack(w) {
			defer c.end()
			next.ServeHTTP(w, r)
			return
		}
		watcher := c.watch(w)
		defer watcher.handlerReturned()
		next.ServeHTTP(watcher, r)
	})
}

// InFlight returns the number of requests that have begun and not ended.
func (c *Counter) InFlight() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.history.latest().inFlight
}

func (c *Counter) begin() {
	at := time.Since(c.epoch())
	c.mu.Lock()
	c.history.record(at, +1)
	pushed := c.pushed
	c.pushed = true
	c.mu.Unlock()
	if !pushed {
		c.listeners.Notify()
	}
}

func (c *Counter) end() {
	at := time.Since(c.epoch())
	c.mu.Lock()
	c.history.record(at, -1)
	c.mu.Unlock()
}

func (c *Counter) onPush(wake func()) (stop func()) {
	stop = c.listeners.Add(wake)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pushed = false // this listener has heard nothing yet
	return stop
}
