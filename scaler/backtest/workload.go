package backtest

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
)

// A workload obeys every decision at once, and readies its replicas after a delay.
type workload struct {
	scaler.Status
	startup time.Duration
	// starting holds the replicas that are not ready yet, oldest first.
	starting []batch
}

type batch struct {
	readyAt time.Duration
	count   int
}

func newWorkload(c scaler.Config, opts Options) (*workload, error) {
	count := c.Min
	if opts.Replicas != nil {
		count = *opts.Replicas
	}
	switch {
	case count < 0 || count > math.MaxInt32:
		return nil, fmt.Errorf("the replicas at the start must be from 0 to %d, not %d", math.MaxInt32, count)
	case opts.Startup < 0:
		return nil, fmt.Errorf("the startup time must not be negative, but is %v", opts.Startup)
	}
	return &workload{Status: scaler.Status{Replicas: count, Ready: count}, startup: min(opts.Startup, maxLength)}, nil
}

// scale removes the newest replicas first, as a ReplicaSet does.
func (w *workload) scale(now time.Duration, to int) {
	if to > w.Replicas {
		w.starting = append(w.starting, batch{now + w.startup, to - w.Replicas})
	}
	for surplus := w.Replicas - to; surplus > 0 && len(w.starting) > 0; {
		newest := &w.starting[len(w.starting)-1]
		removed := min(surplus, newest.count)
		surplus -= removed
		if newest.count -= removed; newest.count == 0 {
			w.starting = w.starting[:len(w.starting)-1]
		}
	}
	w.Replicas, w.Ready = to, min(w.Ready, to)
	w.advance(now)
}

func (w *workload) advance(now time.Duration) {
	for w.nextReady() <= now {
		w.Ready += w.starting[0].count
		w.starting = slices.Delete(w.starting, 0, 1)
	}
}

func (w *workload) nextReady() time.Duration {
	if len(w.starting) == 0 {
		return forever
	}
	return w.starting[0].readyAt
}
