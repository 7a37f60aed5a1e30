package scalertest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/trimtab-go/trimtab/scaler"
)

// Workload is a [scaler.Workload] that is only a number. The zero Workload has
// no replicas. Its methods are safe for concurrent use.
type Workload struct {
	mu                  sync.Mutex
	replicas, unready   int
	statusErr, scaleErr error
	writes              []int
}

// NewWorkload returns a Workload with that many replicas, all ready.
func NewWorkload(replicas int) *Workload { return &Workload{replicas: replicas} }

// Replicas returns the count.
func (w *Workload) Replicas() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.replicas
}

// Writes returns the count that each successful call of Scale set, in order.
func (w *Workload) Writes() []int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.writes)
}

// Set changes the count, as someone other than the autoscaler would.
func (w *Workload) Set(replicas int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replicas = replicas
}

// SetUnready makes up to n replicas unready, whatever the count becomes.
func (w *Workload) SetUnready(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unready = max(n, 0)
}

// FailStatus makes Status return err. Nil makes it work again.
func (w *Workload) FailStatus(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.statusErr = err
}

// FailScale makes Scale return err and change nothing. Nil makes it work again.
func (w *Workload) FailScale(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.scaleErr = err
}

// Status implements [scaler.Workload].
func (w *Workload) Status(ctx context.Context) (scaler.Status, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := cmp.Or(ctx.Err(), w.statusErr); err != nil {
		return scaler.Status{}, err
	}
	return scaler.Status{Replicas: w.replicas, Ready: max(w.replicas-w.unready, 0)}, nil
}

// Scale implements [scaler.Workload]. It fails if the count is no longer from.
func (w *Workload) Scale(ctx context.Context, from, to int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := cmp.Or(ctx.Err(), w.scaleErr); err != nil {
		return err
	}
	if from != w.replicas {
		return fmt.Errorf("the workload has %d replicas, not %d", w.replicas, from)
	}
	w.replicas, w.writes = to, append(w.writes, to)
	return nil
}
