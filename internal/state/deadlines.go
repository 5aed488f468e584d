package state

// SetDeadline sets e's deadline, or with 0 clears it, and marks e as changed.
func (t *Table[K, V]) SetDeadline(e *Entry[K, V], at int64) {
	t.Change(e)
	t.setDeadline(e, at)
}

// setDeadline leaves the heap alone when a deadline is put off, as an expiry is
// by every write. The heap then has it too early, which Earliest puts right.
func (t *Table[K, V]) setDeadline(e *Entry[K, V], at int64) {
	switch was := e.deadline; {
	case at == was:
	case was == 0:
		t.deadlines.add(timer{at, e.id})
	case at == 0:
		t.deadlines.remove(e.id)
	case at < was:
		t.deadlines.update(timer{at, e.id})
	}
	e.deadline = at
}

// Earliest returns an entry with the lowest deadline, or nil if none has one.
func (t *Table[K, V]) Earliest() *Entry[K, V] {
	for t.deadlines.timers.len > 0 {
		first := t.deadlines.timers.at(0)
		e := t.entries.at(first.id)
		if e.deadline == first.at {
			return e
		}
		t.deadlines.update(timer{e.deadline, e.id})
	}
	return nil
}

// A timer stands for an entry whose deadline is no earlier than at.
type timer struct {
	at int64
	id uint32
}

// A deadlineHeap is a min-heap in which a timer can be found by its entry's id.
type deadlineHeap struct {
	timers    paged[timer]
	positions paged[uint32] // in timers, by id
}

// arity makes the children of a timer about one cache line.
const arity = 4

func makeDeadlineHeap() deadlineHeap {
	return deadlineHeap{makePaged[timer](), makePaged[uint32]()}
}

func (h *deadlineHeap) add(t timer) {
	for h.positions.len <= t.id {
		h.positions.push()
	}
	h.timers.push()
	h.settle(h.timers.len-1, t)
}

func (h *deadlineHeap) update(t timer) { h.settle(*h.positions.at(t.id), t) }

func (h *deadlineHeap) remove(id uint32) {
	i, last := *h.positions.at(id), *h.timers.at(h.timers.len - 1)
	h.timers.pop()
	if i < h.timers.len {
		h.settle(i, last)
	}
}

// move records that an entry has a new, lower id.
func (h *deadlineHeap) move(from, to uint32) {
	i := *h.positions.at(from)
	h.set(i, timer{h.timers.at(i).at, to})
}

// trim forgets the ids from n on.
func (h *deadlineHeap) trim(n uint32) {
	for h.positions.len > n {
		h.positions.pop()
	}
}

func (h *deadlineHeap) set(i uint32, t timer) { *h.timers.at(i), *h.positions.at(t.id) = t, i }

// settle puts t in the free position i, or as far above or below as it belongs.
func (h *deadlineHeap) settle(i uint32, t timer) {
	for i > 0 {
		parent := (i - 1) / arity
		if h.timers.at(parent).at <= t.at {
			break
		}
		h.set(i, *h.timers.at(parent))
		i = parent
	}
	for n := uint64(h.timers.len); ; {
		next, least := i, t
		for c := uint64(i)*arity + 1; c < min(n, uint64(i+1)*arity+1); c++ {
			if child := *h.timers.at(uint32(c)); child.at < least.at {
				next, least = uint32(c), child
			}
		}
		h.set(i, least)
		if next == i {
			return
		}
		i = next
	}
}
