package state

import (
	"fmt"
	"iter"

	"github.com/stormcell-io/stormcell/storm/store"
)

// A Capture is a table's changes, or all of it, at one moment. It shares nothing
// mutable with the table.
type Capture struct {
	full   bool
	schema string
	blocks []encoder
}

// Full reports whether the capture stands alone, so that earlier ones can go.
func (c *Capture) Full() bool { return c.full }

// Capture copies the entries that have changed since the last capture, or all of
// them if full is set. It returns nil if there is no change and full is not set.
//
// It chooses to be full when most entries have changed, when the chain of
// captures has grown long or far outweighs the table, after a failed capture, and
// after loading chunks of another schema. The caller must store every capture, or
// else ask for a full one next.
func (t *Table[K, V]) Capture(full bool) (*Capture, error) {
	n, records := t.Len(), t.changes.count()
	full = full || t.changes.untracked
	if !full && records == 0 {
		return nil, nil
	}
	if full = full || records > n/2 || t.chain.tooLong(n); full {
		records = n
	}
	c := &copier[K, V]{format: &t.format, left: records, deadlines: t.deadlines.timers.len > 0}
	var err error
	if full {
		err = t.copyAll(c)
	} else {
		err = t.copyChanges(c)
	}
	if err != nil {
		t.changes.untracked = true // some marks are gone
		return nil, err
	}
	t.changes.reset(n)
	t.chain.extend(full, records, c.weight)
	return &Capture{full, t.text, c.blocks}, nil
}

func (t *Table[K, V]) copyAll(c *copier[K, V]) error {
	for id := range t.entries.len {
		if e := t.entries.at(id); e.status != vacant {
			if err := c.put(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyChanges copies deletions first, because a key may have been inserted again.
func (t *Table[K, V]) copyChanges(c *copier[K, V]) error {
	for i := range t.changes.deleted {
		c.delete(&t.changes.deleted[i])
	}
	for id := range t.changes.ids() {
		if id >= t.entries.len {
			continue
		}
		if e := t.entries.at(id); e.status >= changed {
			if err := c.put(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// A copier fills the blocks of a capture. It measures entries by their weight,
// the memory that they take, which is known without encoding them.
type copier[K comparable, V any] struct {
	*format[K, V]
	deadlines bool // some entry has one
	left      int  // records still to come
	weight    int
	blocks    []encoder
	open      *block[K, V] // the last of blocks
	room      int          // the weight that it can still take
	scratch   V            // where a value is detached
}

// blockWeight keeps a block small beside a chunk, and within the cache.
const blockWeight = 256 << 10

// reserve returns the block for the next record.
func (c *copier[K, V]) reserve(op byte, weight int) *block[K, V] {
	b := c.open
	if c.room -= weight; c.room < 0 || b == nil || b.op != op || len(b.keys) == cap(b.keys) {
		n := min(max(1, min(c.left, blockWeight/max(1, weight))), maxRecords)
		b = &block[K, V]{format: c.format, op: op, groups: make([]uint16, 0, n), keys: make([]K, 0, n)}
		if op == opPut {
			b.values = make([]V, 0, n)
			if c.deadlines {
				b.deadlines = make([]int64, 0, n)
			}
		}
		c.open, c.blocks, c.room = b, append(c.blocks, b), blockWeight-weight
	}
	c.left--
	c.weight += weight
	return b
}

func (c *copier[K, V]) delete(t *tombstone[K]) {
	b := c.reserve(opDelete, c.keys.Size(&t.key))
	b.groups, b.keys = append(b.groups, t.group), append(b.keys, t.key)
}

// put copies e and marks it clean.
func (c *copier[K, V]) put(e *Entry[K, V]) error {
	value, weight := &e.Value, c.keys.Size(&e.Key)
	if c.values.Flat() {
		weight += c.values.Size(value)
	} else {
		c.scratch = e.Value
		value = &c.scratch
		size, err := c.values.Copy(value)
		if err != nil {
			return unstorable(e.Key, err)
		}
		weight += size
	}
	b := c.reserve(opPut, weight)
	b.groups, b.keys, b.values = append(b.groups, e.group), append(b.keys, e.Key), append(b.values, *value)
	if c.deadlines {
		b.deadlines = append(b.deadlines, e.deadline)
	}
	// An encoding is at most half as long again as the weight, so only an entry
	// this heavy, which has the block to itself, can overflow a chunk.
	if weight > store.MaxChunkBytes/2 {
		if size := len(b.appendTo(appendHeader(nil, c.text))) + 1; size > store.MaxChunkBytes {
			return unstorable(e.Key, fmt.Errorf("it takes %d bytes and the limit is %d MiB: spread it over several keys", size, store.MaxChunkBytes>>20))
		}
	}
	e.status = clean
	return nil
}

func unstorable[K comparable](key K, cause error) error {
	return fmt.Errorf("the entry for key %s cannot be stored: %w", show(key), cause)
}

// show spells a key for an error, briefly.
func show[K comparable](key K) string { return fmt.Sprintf("%.80q", fmt.Sprint(key)) }

// chunkBytes is the size at which a chunk is cut.
const chunkBytes = 4 << 20

// Chunks encodes the capture, on any goroutine and as often as needed. A chunk
// has at most 4 MiB unless one entry takes more, and is the caller's to keep.
// The full capture of an empty table has none.
func (c *Capture) Chunks() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var chunk, encoded []byte
		for i, b := range c.blocks {
			encoded = b.appendTo(encoded[:0])
			if chunk != nil && len(chunk)+len(encoded) >= chunkBytes {
				if !yield(append(chunk, opEnd)) {
					return
				}
				chunk = nil
			}
			if chunk == nil {
				expected := min(chunkBytes, (len(encoded)+len(encoded)/8)*(len(c.blocks)-i)+len(c.schema)+16)
				chunk = appendHeader(make([]byte, 0, expected), c.schema)
			}
			chunk = append(chunk, encoded...)
		}
		if chunk != nil {
			yield(append(chunk, opEnd))
		}
	}
}
