package state

import (
	"fmt"
	"hash/maphash"
	"iter"
	"math"

	"github.com/stormcell-io/stormcell/internal/codec"
)

// An Entry is a key and its value. Whoever writes Value must also call
// [Table.Change]; Key must not be written.
//
// Entries move, so a pointer to one is valid only until the next Insert, Delete
// or Load, or the end of an All loop in which something was deleted.
type Entry[K comparable, V any] struct {
	Key      K
	Value    V
	deadline int64
	id       uint32 // its position in the table
	group    uint16
	status   status
}

// A status compares an entry with the last capture.
type status uint8

const (
	vacant status = iota // no entry is here
	clean
	changed
	added // no chunk has it, so deleting it leaves nothing to record
)

// Group returns the key group that the entry is filed under.
func (e *Entry[K, V]) Group() uint32 { return uint32(e.group) }

// Deadline returns what [Table.SetDeadline] last set, or 0.
func (e *Entry[K, V]) Deadline() int64 { return e.deadline }

// A Table maps keys to values and keeps track of what has changed. Keys compare
// as with ==, except that a NaN equals a NaN. It is not safe for concurrent use.
type Table[K comparable, V any] struct {
	format[K, V]
	seed      maphash.Seed
	stable    *codec.Key[K] // hashes the keys that maphash gives a random hash
	entries   paged[Entry[K, V]]
	index     index
	deadlines deadlineHeap
	changes   changes[K]
	chain     chain
	warmed    warmed[K, V]

	loops int      // All loops under way; entries stay in place while there are any
	gaps  []uint32 // the ids of the entries that they deleted
}

// NewTable returns an empty table, or the error of [Schema].
func NewTable[K comparable, V any]() (*Table[K, V], error) {
	f, err := newFormat[K, V]()
	if err != nil {
		return nil, err
	}
	t := &Table[K, V]{format: f, seed: maphash.MakeSeed(), entries: makePaged[Entry[K, V]](), deadlines: makeDeadlineHeap()}
	t.index.init()
	t.stable, err = f.keys.Key()
	return t, err
}

// Len returns the number of entries.
func (t *Table[K, V]) Len() int { return int(t.entries.len) - len(t.gaps) }

// hasNaN reports whether k is the kind of key that == never finds.
func hasNaN[K comparable](k K) bool {
	return k != k //nolint:gocritic // true of a NaN
}

func (t *Table[K, V]) hash(k K) uint64 {
	if hasNaN(k) {
		return maphash.Comparable(t.seed, t.stable.Hash(&k))
	}
	return maphash.Comparable(t.seed, k)
}

// Find returns the entry of k, or nil.
func (t *Table[K, V]) Find(k K) *Entry[K, V] {
	// With k on the left, a comparison of strings branches on a length that is
	// already known, and does not wait for the entry.
	if w := &t.warmed; w.next < len(w.entries) && k == w.entries[w.next].Key {
		w.next++
		return w.entries[w.next-1]
	}
	hash := maphash.Comparable(t.seed, k)
	if id, ok := t.index.guess(hash); ok {
		if e := t.entries.at(id); k == e.Key {
			return e
		}
	}
	if id, ok := t.index.search(hash, func(id uint32) bool { return k == t.entries.at(id).Key }); ok {
		return t.entries.at(id)
	}
	if hasNaN(k) {
		return t.findNaN(k)
	}
	return nil
}

func (t *Table[K, V]) findNaN(k K) *Entry[K, V] {
	if id, ok := t.index.search(t.hash(k), func(id uint32) bool {
		e := t.entries.at(id)
		return t.keys.Same(e.Key, k)
	}); ok {
		return t.entries.at(id)
	}
	return nil
}

// Insert adds an entry with the zero value for k, which must be absent, and
// marks it as changed. The table keeps its own copy of k's strings.
func (t *Table[K, V]) Insert(k K, group uint32) *Entry[K, V] {
	if group > math.MaxUint16 {
		panic(fmt.Sprintf("state: %d is not a key group", group))
	}
	e := t.insert(k, uint16(group))
	t.mark(e, added)
	return e
}

func (t *Table[K, V]) insert(k K, group uint16) *Entry[K, V] {
	e := t.entries.push()
	e.Key, e.id, e.group, e.status = k, t.entries.len-1, group, clean
	t.keys.Own(&e.Key)
	t.index.add(t.hash(k), e.id)
	return e
}

// Change marks e for the next capture.
func (t *Table[K, V]) Change(e *Entry[K, V]) {
	if e.status == clean {
		t.mark(e, changed)
	}
}

func (t *Table[K, V]) mark(e *Entry[K, V], s status) {
	e.status = s
	t.changes.marked++
	t.changes.note(e.id)
}

// Delete removes e.
func (t *Table[K, V]) Delete(e *Entry[K, V]) {
	if e.status != added {
		t.changes.bury(tombstone[K]{e.Key, e.group}, t.Len()-1)
	}
	t.remove(e)
}

func (t *Table[K, V]) remove(e *Entry[K, V]) {
	id := e.id
	t.warmed.forget()
	t.index.remove(t.hash(e.Key), id)
	if e.deadline != 0 {
		t.deadlines.remove(id)
	}
	if e.status != clean {
		t.changes.marked--
	}
	*e = Entry[K, V]{}
	if t.loops > 0 {
		t.gaps = append(t.gaps, id)
	} else {
		t.closeGap(id)
	}
}

// closeGap moves the last entry to a vacant id, unless that lies beyond it.
func (t *Table[K, V]) closeGap(id uint32) {
	for t.entries.len > id {
		last := t.entries.at(t.entries.len - 1)
		if last.status == vacant {
			t.entries.pop()
			continue
		}
		t.index.move(t.hash(last.Key), last.id, id)
		if last.deadline != 0 {
			t.deadlines.move(last.id, id)
		}
		if last.status != clean {
			t.changes.note(id)
		}
		last.id = id
		*t.entries.at(id) = *last
		t.entries.pop()
		break
	}
	t.deadlines.trim(t.entries.len)
}

// All visits each entry once, in no particular order. The loop's body may
// insert and delete; the entries it inserts are not visited.
func (t *Table[K, V]) All() iter.Seq[*Entry[K, V]] {
	return func(yield func(*Entry[K, V]) bool) {
		t.loops++
		defer t.endLoop()
		for id := range t.entries.len {
			if e := t.entries.at(id); e.status != vacant && !yield(e) {
				return
			}
		}
	}
}

func (t *Table[K, V]) endLoop() {
	if t.loops--; t.loops > 0 {
		return
	}
	for _, id := range t.gaps {
		t.warmed.forget()
		t.closeGap(id)
	}
	t.gaps = nil
}
