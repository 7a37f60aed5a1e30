package main

import (
	"errors"
	"sync/atomic"
	"time"
)

// A job is how long its work takes.
type job time.Duration

// A queue stands in for a message broker, whose statistics can fail while its
// jobs keep flowing.
type queue struct {
	waiting   chan job
	statsDown atomic.Bool
}

func newQueue() *queue { return &queue{waiting: make(chan job, 1000)} }

func (q *queue) add(n int) {
	for range n {
		q.waiting <- job(250 * time.Millisecond)
	}
}

func (q *queue) depth() (int, error) {
	if q.statsDown.Load() {
		return 0, errors.New("statistics are unavailable")
	}
	return len(q.waiting), nil
}
