package state

import (
	"iter"
	"math/bits"
)

// changes is what has happened to a table since the last capture. Its memory is
// bounded by the table's size, however long the next capture is in coming.
type changes[K comparable] struct {
	marked  int      // entries that are changed or added
	bits    []uint64 // a bit for the id of each of those, and for ids they have left
	words   []uint32 // which of bits are not zero
	deleted []tombstone[K]
	// untracked says that the rest is incomplete, so only a full capture will do.
	untracked bool
}

// A tombstone is a deleted entry that some chunk holds.
type tombstone[K comparable] struct {
	key   K
	group uint16
}

func (c *changes[K]) count() int { return c.marked + len(c.deleted) }

func (c *changes[K]) note(id uint32) {
	w := id / 64
	if missing := int(w) + 1 - len(c.bits); missing > 0 {
		c.bits = append(c.bits, make([]uint64, missing)...)
	}
	if c.bits[w] == 0 {
		c.words = append(c.words, w)
	}
	c.bits[w] |= 1 << (id % 64)
}

// bury records a deletion, until there are more of them than entries left.
func (c *changes[K]) bury(t tombstone[K], left int) {
	if c.untracked || len(c.deleted) >= left {
		c.deleted, c.untracked = nil, true
		return
	}
	c.deleted = append(c.deleted, t)
}

// ids visits the ids that have been noted.
func (c *changes[K]) ids() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for _, w := range c.words {
			for word := c.bits[w]; word != 0; word &= word - 1 {
				if !yield(w*64 + uint32(bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// reset forgets everything, in a table that now has n entries.
func (c *changes[K]) reset(n int) {
	for _, w := range c.words {
		c.bits[w] = 0
	}
	if len(c.bits) > n/16+1 { // four times what it needs
		c.bits, c.words = nil, nil
	}
	*c = changes[K]{bits: c.bits, words: c.words[:0]}
}

// A chain measures the chunks that a restore would have to load: those of the
// last full capture and of every one since.
type chain struct {
	links   int // captures since the full one
	records int // puts and deletes in all of it
	base    int // the weight of the full capture
	growth  int // and of the others
}

// maxLinks bounds the chunks that a manifest lists for a table that barely changes.
const maxLinks = 256

// tooLong reports whether the chain far outweighs a table of n entries.
func (c chain) tooLong(n int) bool {
	return c.links >= maxLinks || c.records > 3*n || c.growth > 3*c.base
}

func (c *chain) extend(full bool, records, weight int) {
	if full {
		*c = chain{records: records, base: weight}
		return
	}
	c.links++
	c.records += records
	c.growth += weight
}
