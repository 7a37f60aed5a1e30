// Package push keeps the listeners of something that can push.
package push

import (
	"slices"
	"sync"
)

// Listeners is a set of callbacks. The zero value is empty, and all methods are
// safe for concurrent use, from within a callback too.
type Listeners struct {
	mu sync.Mutex
	// list is copied on every change, so that Notify can walk it unlocked.
	list []*func()
}

// Add registers wake until stop is called. stop may be called more than once.
func (l *Listeners) Add(wake func()) (stop func()) {
	entry := &wake
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list = append(slices.Clip(l.list), entry)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if i := slices.Index(l.list, entry); i >= 0 {
			l.list = slices.Concat(l.list[:i], l.list[i+1:])
		}
	}
}

// Notify calls every listener, in the caller's goroutine.
func (l *Listeners) Notify() {
	for _, wake := range l.current() {
		(*wake)()
	}
}

// Len returns the number of listeners.
func (l *Listeners) Len() int { return len(l.current()) }

func (l *Listeners) current() []*func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.list
}
