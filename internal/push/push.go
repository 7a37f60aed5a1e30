// Package push keeps the listeners of something that can push.
package push

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Listeners is a set of callbacks. The zero value is empty, and all methods are
// safe for concurrent use, from within a callback too. Adding and stopping take
// constant time on average, since a whole fleet may listen to one scaler.
type Listeners struct {
	mu sync.Mutex
	// list is only appended to or replaced, so that Notify can walk it unlocked.
	// A listener that has stopped holds nil.
	list []*listener
	live int
}

type listener = atomic.Pointer[func()]

// Add registers wake until stop is called. stop may be called more than once.
func (l *Listeners) Add(wake func()) (stop func()) {
	entry := new(listener)
	entry.Store(&wake)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list = append(l.list, entry)
	l.live++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if entry.Swap(nil) == nil {
			return
		}
		if l.live--; l.live <= len(l.list)/2 {
			l.list = slices.DeleteFunc(slices.Clone(l.list), func(e *listener) bool { return e.Load() == nil })
		}
	}
}

// Notify calls every listener, in the caller's goroutine.
func (l *Listeners) Notify() {
	l.mu.Lock()
	list := l.list
	l.mu.Unlock()
	for _, entry := range list {
		if wake := entry.Load(); wake != nil {
			(*wake)()
		}
	}
}

// Len returns the number of listeners.
func (l *Listeners) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.live
}
