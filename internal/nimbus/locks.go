package nimbus

import (
	"context"
	"sync"
)

// locks is a mutex for each name, whose wait can be given up.
type locks struct {
	held sync.Map // to a channel that is closed on release
}

func (l *locks) lock(ctx context.Context, name string) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		holder, taken := l.held.LoadOrStore(name, released)
		if !taken {
			return func() {
				l.held.Delete(name)
				close(released)
			}, nil
		}
		select {
		case <-holder.(chan struct{}):
		case <-ctx.Done():
			return nil, ended(ctx)
		}
	}
}
