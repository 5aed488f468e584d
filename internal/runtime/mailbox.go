package runtime

import (
	"sync"
	"sync/atomic"
)

// bell wakes one goroutine. Rings that come while it is awake fold into one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// mailbox is a queue with many writers, who never wait, and one reader, who takes all of it at once.
type mailbox[T any] struct {
	bell  bell
	full  atomic.Bool
	mu    sync.Mutex
	items []T
	taken []T
}

func (m *mailbox[T]) put(items ...T) {
	m.mu.Lock()
	m.items = append(m.items, items...)
	m.full.Store(true)
	m.mu.Unlock()
	m.bell.ring()
}

// take empties the mailbox. The result is valid until the next call.
func (m *mailbox[T]) take() []T {
	clear(m.taken)
	m.taken = m.taken[:0]
	if m.full.Load() {
		m.mu.Lock()
		m.items, m.taken = m.taken, m.items
		m.full.Store(false)
		m.mu.Unlock()
	}
	return m.taken
}
