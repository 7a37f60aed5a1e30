package scaler_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/push"
	"github.com/trimtab-go/trimtab/scaler"
)

// live is a scaler for concurrent tests. It pushes, and can be made to block.
type live struct {
	push.Listeners

	mu    sync.Mutex
	value float64
	polls int
	// block, if set, is called during a poll, after the value has been read.
	block func(ctx context.Context) error
}

func hangs(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (l *live) OnPush(wake func()) func() { return l.Add(wake) }

func (l *live) Measure(ctx context.Context, _ scaler.Request) (reading scaler.Reading, err error) {
	l.mu.Lock()
	l.polls++
	reading.Value = l.value
	block := l.block
	l.mu.Unlock()
	if block != nil {
		err = block(ctx)
	}
	return reading, err
}

func (l *live) push(value float64) {
	l.mu.Lock()
	l.value = value
	l.mu.Unlock()
	l.Notify()
}

func (l *live) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.polls
}

// wrapped hides its scaler's abilities but for Unwrap.
type wrapped struct{ scaler.Scaler }

func (w wrapped) Unwrap() scaler.Scaler { return w.Scaler }

// pool is a workload whose calls can be made to fail.
type pool struct {
	mu                  sync.Mutex
	replicas, writes    int
	statusErr, scaleErr error
}

func (p *pool) Status(context.Context) (scaler.Status, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return scaler.Status{Replicas: p.replicas, Ready: p.replicas}, p.statusErr
}

func (p *pool) Scale(_ context.Context, _, to int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writes++; p.scaleErr == nil {
		p.replicas = to
	}
	return p.scaleErr
}

func (p *pool) fail(status, scale error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.statusErr, p.scaleErr = status, scale
}

func (p *pool) state() (replicas, writes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.replicas, p.writes
}

func mustNew(t testing.TB, c scaler.Config) *scaler.Autoscaler {
	a, err := scaler.New(c)
	require.NoError(t, err)
	return a
}
