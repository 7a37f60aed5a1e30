package main

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
)

// A pool is a [scaler.Workload] whose replicas are processes.
type pool struct {
	command []string
	workers []worker
	running sync.WaitGroup
}

type worker struct {
	life context.Context // ends when the process exits, or is told to
	stop context.CancelFunc
}

// Status leaves out the workers that have exited, so the autoscaler replaces them.
func (p *pool) Status(context.Context) (scaler.Status, error) {
	p.workers = slices.DeleteFunc(p.workers, func(w worker) bool { return w.life.Err() != nil })
	return scaler.Status{Replicas: len(p.workers), Ready: len(p.workers)}, nil
}

// Scale does not give its context to a worker, since that ends with the call.
func (p *pool) Scale(_ context.Context, _, to int) error {
	for len(p.workers) < to {
		if err := p.start(); err != nil {
			return err
		}
	}
	p.shrink(to)
	return nil
}

func (p *pool) start() error {
	life, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(life, p.command[0], p.command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second // to finish its job, before it is killed
	if err := cmd.Start(); err != nil {
		stop()
		return err
	}
	p.workers = append(p.workers, worker{life, stop})
	p.running.Go(func() {
		defer stop()
		_ = cmd.Wait() // however it ended, it is gone
	})
	return nil
}

func (p *pool) shrink(to int) {
	for _, w := range p.workers[to:] {
		w.stop()
	}
	p.workers = p.workers[:to]
}

func (p *pool) close() {
	p.shrink(0)
	p.running.Wait()
}
