package state

import (
	"hash/maphash"
	"slices"
)

const (
	// warmGroup is how many keys are fetched together: enough to keep the
	// memory system busy, and few enough to stay in the nearest cache.
	warmGroup = 64
	// coldLen is the size of table from which warming saves more than it costs.
	coldLen = 1 << 16
)

// warmed is what the last Warm found. Find tries those entries in turn, and so
// need not hash the same keys again.
type warmed[K comparable, V any] struct {
	entries []*Entry[K, V]
	next    int
	sum     byte // of what was read, kept so that the compiler keeps the reads
}

// forget must be called before any entry moves or goes.
func (w *warmed[K, V]) forget() {
	clear(w.entries)
	w.entries, w.next = w.entries[:0], 0
}

// Warm pulls what [Table.Find] will read for these keys into the processor's
// cache, unless the table fits there anyway. It is only a hint, and works best
// on the next few dozen to few hundred keys, in the order of their lookups.
func (t *Table[K, V]) Warm(keys []K) {
	t.warmed.forget()
	if !t.Cold() {
		return
	}
	for group := range slices.Chunk(keys, warmGroup) {
		t.warm(group)
	}
}

// Cold reports whether the table is large enough for [Table.Warm] to be of use.
func (t *Table[K, V]) Cold() bool { return t.entries.len >= coldLen }

// warm takes one step of the lookup for all keys before the next. Each loop that
// misses is short and does not wait for what it reads, so the misses overlap.
func (t *Table[K, V]) warm(keys []K) {
	var (
		hashes [warmGroup]uint64
		homes  [warmGroup]*bucket
		sum    byte
	)
	for i, k := range keys {
		hash := maphash.Comparable(t.seed, k)
		hashes[i], homes[i] = hash, t.index.shard(hash).bucket(uint32(hash), 0)
	}
	for _, b := range homes[:len(keys)] {
		sum += byte(b.marks)
	}
	found := t.warmed.entries
	start := len(found)
	for _, hash := range hashes[:len(keys)] {
		if id, ok := t.index.search(hash, anyEntry); ok {
			found = append(found, t.entries.at(id))
		}
	}
	for _, e := range found[start:] {
		sum += byte(e.status)
	}
	for _, e := range found[start:] {
		sum += t.keys.Touch(&e.Key)
	}
	t.warmed.entries, t.warmed.sum = found, sum
}

func anyEntry(uint32) bool { return true }
