package external

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// defaultTimeout bounds a reading on either side. It is also the default of
// [scaler.Config.Timeout].
const defaultTimeout = 3 * time.Second

// sleep waits for d, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// A signal remembers that something happened, however many times.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

// raise never blocks.
func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// inParallel calls f(0) to f(n-1), for an n of 1 or more, and waits for them. The
// first call costs no goroutine.
func inParallel(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := 1; i < n; i++ {
		wg.Go(func() { f(i) })
	}
	f(0)
	wg.Wait()
}

// retryDelay doubles with each failure in a row, from 1 second up to 30. Up to
// half of it is taken off at random, so that those who failed together do not
// return together.
func retryDelay(failures int) time.Duration {
	longest := min(time.Second<<min(failures, 5), 30*time.Second)
	return longest - rand.N(longest/2)
}
