package supervisor

import (
	"context"
	"sync"
	"time"
)

// latest holds the newest of a series of messages that are each whole. Setting it never blocks, so a peer that has
// stopped reading holds up nobody.
type latest[T any] struct {
	mu      sync.Mutex
	value   *T
	changed chan struct{}
}

func (l *latest[T]) set(value *T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.value = value
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// get returns the value, or nil if there is none yet, and a channel that is closed when there is a newer one.
func (l *latest[T]) get() (*T, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.value, l.changed
}

// forward sends the value and then each newer one, until ctx ends or a send fails. The stream's receiver learns why.
func (l *latest[T]) forward(ctx context.Context, send func(*T) error) {
	for {
		value, changed := l.get()
		if value != nil && send(value) != nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
