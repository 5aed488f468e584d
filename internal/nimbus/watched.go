package nimbus

import "sync"

// watched is a value whose next change can be waited for. However many changes there are, a waiter wakes once.
type watched[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// get returns the value, and a channel that is closed when it is next set.
func (w *watched[T]) get() (T, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.value, w.changed
}

func (w *watched[T]) set(value T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.value = value
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// signals wakes those who wait for news of a key. The leader's lock guards it.
type signals map[string]chan struct{}

func (s signals) next(key string) <-chan struct{} {
	if s[key] == nil {
		s[key] = make(chan struct{})
	}
	return s[key]
}

func (s signals) wake(keys []string) {
	for _, key := range keys {
		if c := s[key]; c != nil {
			close(c)
			delete(s, key)
		}
	}
}
