package scalertest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/trimtab-go/trimtab/internal/push"
	"github.com/trimtab-go/trimtab/scaler"
)

// Scaler is a [scaler.Scaler] and [scaler.Pusher] that reads what it is told
// to. The zero Scaler reads 0. Its methods are safe for concurrent use.
//
// Changing it does not push, so the change is seen at the next poll unless you
// call [Scaler.Push].
type Scaler struct {
	listeners push.Listeners

	mu    sync.Mutex
	read  func(scaler.Request) scaler.Reading
	err   error
	hang  chan struct{} // closed when the hang ends
	polls int
}

// NewScaler returns a Scaler that reads value.
func NewScaler(value float64) *Scaler {
	s := new(Scaler)
	s.Set(value)
	return s
}

// Set makes s read value. It ends a failure or hang.
func (s *Scaler) Set(value float64) { s.SetReading(scaler.Reading{Value: value}) }

// SetReading is like [Scaler.Set], for the whole reading.
func (s *Scaler) SetReading(r scaler.Reading) {
	s.setRead(func(scaler.Request) scaler.Reading { return r })
}

// Follow is like [Scaler.Set], for a load that varies with the time of the poll.
func (s *Scaler) Follow(load func(now time.Time) float64) {
	s.setRead(func(req scaler.Request) scaler.Reading { return scaler.Reading{Value: load(req.Now)} })
}

func (s *Scaler) setRead(read func(scaler.Request) scaler.Reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.read = read
	s.setFault(nil)
}

// Fail makes every poll return err, or an error of its own if err is nil. It
// ends a hang.
func (s *Scaler) Fail(err error) {
	if err == nil {
		err = errors.New("the fake scaler was told to fail")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setFault(err)
}

// Hang makes every poll wait until its context is done or the hang ends. In a
// [Sim], the poll times out at once.
func (s *Scaler) Hang() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hang == nil {
		s.hang = make(chan struct{})
	}
}

// Recover ends a failure or hang, so that s reads what it did before.
func (s *Scaler) Recover() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setFault(nil)
}

func (s *Scaler) setFault(err error) {
	s.err = err
	if s.hang != nil {
		close(s.hang)
		s.hang = nil
	}
}

// Push wakes every listener.
func (s *Scaler) Push() { s.listeners.Notify() }

// Polls returns how many times Measure has been called.
func (s *Scaler) Polls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.polls
}

// OnPush implements [scaler.Pusher].
func (s *Scaler) OnPush(wake func()) (stop func()) { return s.listeners.Add(wake) }

// Measure implements [scaler.Scaler].
func (s *Scaler) Measure(ctx context.Context, req scaler.Request) (scaler.Reading, error) {
	s.mu.Lock()
	s.polls++
	for s.hang != nil {
		hang := s.hang
		s.mu.Unlock()
		if err := waitOut(ctx, hang); err != nil {
			return scaler.Reading{}, fmt.Errorf("the fake scaler hangs: %w", err)
		}
		s.mu.Lock()
	}
	read, err := s.read, s.err
	s.mu.Unlock()

	if err == nil {
		err = ctx.Err()
	}
	if err != nil || read == nil {
		return scaler.Reading{}, err
	}
	return read(req), nil
}

// inSim is the key that marks a Sim's context, in which waiting is pointless:
// nothing else happens until the poll returns.
type inSim struct{}

func waitOut(ctx context.Context, hang <-chan struct{}) error {
	if ctx.Value(inSim{}) != nil {
		return context.DeadlineExceeded
	}
	select {
	case <-hang:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
