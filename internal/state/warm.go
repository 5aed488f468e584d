package state

import "slices"

const (
	// warmGroup is how many keys are fetched together: enough to keep the
	// memory system busy, and few enough to stay in the nearest cache.
	warmGroup = 64
	// coldLen is the size of table from which warming saves more than it costs.
	coldLen = 1 << 16
)

// Warm pulls what [Table.Find] will read for these keys into the processor's
// cache. It changes nothing, and does nothing in a table that fits there anyway.
// It works best on the next few dozen to few hundred keys.
func (t *Table[K, V]) Warm(keys []K) {
	if t.entries.len < coldLen {
		return
	}
	for group := range slices.Chunk(keys, warmGroup) {
		t.warm(group)
	}
}

// warm takes one step of the lookup for all keys before the next. Each loop that
// misses is short and does not branch on what it reads, so the misses overlap.
func (t *Table[K, V]) warm(keys []K) {
	var (
		hashBuf  [warmGroup]uint64
		entryBuf [warmGroup]*Entry[K, V]
		sum      byte
	)
	hashes, entries := hashBuf[:len(keys)], entryBuf[:0]
	for i, k := range keys {
		hashes[i] = t.hash(k)
	}
	for _, h := range hashes {
		s, tag := t.index.locate(h)
		sum += byte(s.slots[tag&s.mask()].id)
	}
	for _, h := range hashes {
		s, tag := t.index.locate(h)
		if found := s.slots[s.seek(tag, tag)]; found.tag != 0 {
			entries = append(entries, t.entries.at(found.id))
		}
	}
	for _, e := range entries {
		sum += byte(e.status)
	}
	for _, e := range entries {
		sum += t.keys.Touch(&e.Key)
	}
	t.warmth = sum
}
