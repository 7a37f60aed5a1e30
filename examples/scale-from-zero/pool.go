package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/httppending"
)

// A pool is a [scaler.Workload] of child processes behind a gate.
type pool struct {
	gate *httppending.Gate
	out  *log.Logger
	wg   sync.WaitGroup

	mu      sync.Mutex
	wanted  []*replica // oldest first
	running int        // includes the replicas that are draining
}

type replica struct {
	retire chan struct{}
	ready  bool
}

func (p *pool) Status(context.Context) (scaler.Status, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status(), nil
}

// Scale does not wait for replicas to start or drain, so the autoscaler is free
// to change its mind at once.
func (p *pool) Scale(_ context.Context, _, to int) error {
	p.resize(to)
	return nil
}

func (p *pool) resize(to int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.wanted) < to {
		r := &replica{retire: make(chan struct{})}
		p.wanted = append(p.wanted, r)
		p.running++
		p.wg.Go(func() {
			if err := p.live(r); err != nil {
				p.out.Printf("a replica failed: %v", err)
			}
			p.forget(r)
		})
	}
	for _, r := range p.wanted[to:] {
		close(r.retire)
	}
	p.wanted = p.wanted[:to]
}

// live takes a replica through its life: start, serve, drain, stop.
func (p *pool) live(r *replica) error {
	child, err := startProcess()
	if err != nil {
		return err
	}
	defer child.stop()
	if err := p.gate.AddBackend(child.url); err != nil {
		return err
	}
	p.out.Printf("started process %d", child.pid)
	p.mu.Lock()
	r.ready = true
	p.mu.Unlock()

	var died error
	select {
	case <-r.retire:
	case <-child.exited:
		died = fmt.Errorf("process %d died", child.pid)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if err := p.gate.Drain(ctx, child.url); err != nil {
		return err
	}
	p.out.Printf("stopping process %d, drained", child.pid)
	return died
}

// forget also lowers the count if the replica died, and the autoscaler's next
// decision replaces it.
func (p *pool) forget(r *replica) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running--
	p.wanted = slices.DeleteFunc(p.wanted, func(other *replica) bool { return other == r })
}

func (p *pool) status() scaler.Status {
	s := scaler.Status{Replicas: len(p.wanted)}
	for _, r := range p.wanted {
		if r.ready {
			s.Ready++
		}
	}
	return s
}

// settledAt reports whether n processes are serving, and no other is running.
func (p *pool) settledAt(n int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.running == n && p.status().Ready == n
}

func (p *pool) close() {
	p.resize(0)
	p.wg.Wait()
}
