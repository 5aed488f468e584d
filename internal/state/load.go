package state

import (
	"fmt"
	"iter"
)

// Load is [Table.LoadChain] for one chunk, or for several laid end to end.
func (t *Table[K, V]) Load(chunk []byte, firstGroup, lastGroup uint32) error {
	return t.LoadChain(func(yield func([]byte, error) bool) { yield(chunk, nil) }, firstGroup, lastGroup)
}

// LoadChain applies the puts and deletes that one table's chunks, oldest first,
// hold for a range of groups. It marks nothing and keeps no reference to a chunk.
// An error from chunks is returned as it is. After any error, discard the table.
//
// A table can load the chains of several others, but it is an error if a key is
// then live under two groups. That is judged at the end of each call, so give
// one call the whole chain: a later chunk may delete the key.
func (t *Table[K, V]) LoadChain(chunks iter.Seq2[[]byte, error], firstGroup, lastGroup uint32) error {
	l := loader[K, V]{Table: t, first: firstGroup, last: lastGroup, rivals: map[rival]tombstone[K]{}}
	for chunk, err := range chunks {
		for c := (cursor{rest: chunk}); err == nil && len(c.rest) > 0; {
			err = l.segment(&c)
		}
		if err != nil {
			return err
		}
		t.chain.base += len(chunk)
	}
	for r, c := range l.rivals {
		return fmt.Errorf("key %s is stored under two key groups, %d and %d, which now belong to one task: go back to the earlier parallelism, and make the grouping key a part of the state's key", show(c.key), c.group, r.group)
	}
	return nil
}

// A rival is an entry that could not be loaded. Its key is there by its hash,
// since a Go map would lose one with a NaN.
type rival struct {
	hash  uint64
	group uint16
}

type loader[K comparable, V any] struct {
	*Table[K, V]
	first, last uint32
	stored      string // the schema that decoders are for
	decoders    decoders[K, V]
	block       block[K, V]
	// rivals leads from each rival not yet deleted to the entry in its way.
	rivals map[rival]tombstone[K]
}

func (l *loader[K, V]) segment(c *cursor) error {
	text, err := c.header()
	if err != nil {
		return err
	}
	if l.stored == "" || string(text) != l.stored {
		if err := l.adopt(text); err != nil {
			return err
		}
	}
	l.chain.links++
	for {
		if err := l.block.read(c, l.decoders); err != nil {
			return corrupt(err)
		}
		if l.block.op == opEnd {
			return nil
		}
		l.applyBlock()
	}
}

// adopt prepares to read blocks of a stored schema.
func (l *loader[K, V]) adopt(text []byte) error {
	stored, err := parseSchema(text)
	if err != nil {
		return err
	}
	if err := l.schema.reads(stored); err != nil {
		return err
	}
	if l.stored = string(text); l.stored != l.text {
		// The next program is checked only against this one's schema, so no
		// chunk of an older schema may outlast the next checkpoint.
		l.changes.untracked = true
	}
	if l.decoders.keys, err = l.keys.Decoder(stored.Key, "key"); err != nil {
		return err
	}
	l.decoders.values, err = l.values.Decoder(stored.Value, "value")
	return err
}

func (l *loader[K, V]) applyBlock() {
	b := &l.block
	for i, group := range b.groups {
		if i%warmGroup == 0 {
			l.Warm(b.keys[i:min(i+warmGroup, len(b.keys))])
		}
		if uint32(group) < l.first || uint32(group) > l.last {
			continue
		}
		l.chain.records++
		if b.op == opPut {
			l.put(i)
		} else {
			l.delete(b.keys[i], group)
		}
	}
}

// put applies record i of the block.
func (l *loader[K, V]) put(i int) {
	b := &l.block
	e := l.Find(b.keys[i])
	if e == nil {
		e = l.insert(b.keys[i], b.groups[i])
	} else if e.group != b.groups[i] {
		l.rivals[rival{l.hash(e.Key), b.groups[i]}] = tombstone[K]{e.Key, e.group}
		return
	}
	var deadline int64
	if len(b.deadlines) > 0 {
		deadline = b.deadlines[i]
	}
	e.Value = b.values[i]
	l.setDeadline(e, deadline)
}

func (l *loader[K, V]) delete(key K, group uint16) {
	if e := l.Find(key); e != nil && e.group == group {
		l.remove(e)
	} else {
		delete(l.rivals, rival{l.hash(key), group})
	}
}
