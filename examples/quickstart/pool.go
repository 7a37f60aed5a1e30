package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
)

// A pool is a [scaler.Workload] whose replicas are goroutines. The autoscaler
// calls one method at a time, so quits needs no lock.
type pool struct {
	queue      *queue
	quits      []chan struct{} // one for each worker
	running    sync.WaitGroup
	busy, done atomic.Int64
}

func (p *pool) Status(context.Context) (scaler.Status, error) {
	return scaler.Status{Replicas: len(p.quits), Ready: len(p.quits)}, nil
}

func (p *pool) Scale(_ context.Context, _, to int) error {
	p.resize(to)
	return nil
}

func (p *pool) resize(n int) {
	for len(p.quits) < n {
		quit := make(chan struct{})
		p.quits = append(p.quits, quit)
		p.running.Go(func() { p.work(quit) })
	}
	for _, quit := range p.quits[n:] {
		close(quit)
	}
	p.quits = p.quits[:n]
}

// work does jobs until it is told to quit, and never drops one half done.
func (p *pool) work(quit <-chan struct{}) {
	for {
		select {
		case <-quit:
			return
		case job := <-p.queue.waiting:
			p.busy.Add(1)
			time.Sleep(time.Duration(job))
			p.busy.Add(-1)
			p.done.Add(1)
		}
	}
}

func (p *pool) close() {
	p.resize(0)
	p.running.Wait()
}
