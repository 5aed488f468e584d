package state

import (
	"math"
	"math/bits"
)

// An index leads from the hash of a key to the id of its entry. It is split
// into shards that resize one at a time, so that no insert waits for them all.
type index [1 << shardBits]shard

const shardBits = 6

// A shard is a hash table of buckets. A full one overflows into the next.
type shard struct {
	buckets []bucket // a power of two of them
	used    int
}

// A bucket is one cache line. Comparing all its marks at once finds a slot with
// no branch that the processor could guess wrong, as probing slot by slot would.
type bucket struct {
	// marks has a byte for each slot, 0 if that is empty. Its top byte counts the
	// slots that overflowed past this bucket, and sticks at its maximum.
	marks uint64
	slots [bucketSlots]slot
}

// A slot has enough of the hash to be moved without a look at its entry.
type slot struct {
	tag uint32 // the low bits choose the bucket, and the high ones the mark
	id  uint32
}

const (
	bucketSlots = 7
	maxLoad     = 5 // slots in use per bucket, on average

	lowBits      = 0x01010101010101 // of each mark
	highBits     = lowBits << 7
	oneOverflow  = 1 << (8 * bucketSlots)
	manyOverflow = math.MaxUint8 * oneOverflow
)

func markOf(tag uint32) uint64 { return uint64(tag>>24 | 0x80) }

// matches has the high bit of each mark that equals the tag's, and now and then
// that of another used slot.
func (b *bucket) matches(tag uint32) uint64 {
	differences := b.marks ^ markOf(tag)*lowBits
	return (differences - lowBits) &^ differences & highBits
}

// firstSlot returns the position of the first slot in a set of high bits.
func firstSlot(set uint64) int { return bits.TrailingZeros64(set) / 8 }

// noBuckets is shared by unused shards, which replace it before they write.
var noBuckets = make([]bucket, 1)

func (x *index) init() {
	for i := range x {
		x[i].buckets = noBuckets
	}
}

func (x *index) shard(hash uint64) *shard { return &x[hash>>(64-shardBits)] }

// bucket returns the one that lies some steps on from a tag's own.
func (s *shard) bucket(tag uint32, steps int) *bucket {
	return &s.buckets[(int(tag)+steps)&(len(s.buckets)-1)]
}

// guess returns the id of the entry that most likely has a hash, looking in its own bucket alone.
func (x *index) guess(hash uint64) (id uint32, ok bool) {
	tag := uint32(hash)
	b := x.shard(hash).bucket(tag, 0)
	if set := b.matches(tag); set != 0 {
		return b.slots[firstSlot(set)].id, true
	}
	return 0, false
}

// search returns the id of an entry that may have a hash and is wanted. It is no iterator, because in generic code
// that is instantiated from afar, a loop over one can allocate.
func (x *index) search(hash uint64, wanted func(id uint32) bool) (id uint32, ok bool) {
	s, tag := x.shard(hash), uint32(hash)
	for steps := range s.buckets {
		b := s.bucket(tag, steps)
		for set := b.matches(tag); set != 0; set &= set - 1 {
			if v := b.slots[firstSlot(set)]; v.tag == tag && wanted(v.id) {
				return v.id, true
			}
		}
		if b.marks < oneOverflow {
			break
		}
	}
	return 0, false
}

func (x *index) add(hash uint64, id uint32) {
	s := x.shard(hash)
	if &s.buckets[0] == &noBuckets[0] {
		s.resize(1)
	} else if s.used >= maxLoad*len(s.buckets) {
		s.resize(2 * len(s.buckets))
	}
	s.used++
	s.place(slot{uint32(hash), id})
}

// move records that an entry has a new id.
func (x *index) move(hash uint64, from, to uint32) {
	b, i, _ := x.shard(hash).locate(slot{uint32(hash), from})
	b.slots[i].id = to
}

func (x *index) remove(hash uint64, id uint32) {
	s, tag := x.shard(hash), uint32(hash)
	b, i, steps := s.locate(slot{tag, id})
	b.marks &^= 0xff << (8 * i)
	for step := range steps {
		if passed := s.bucket(tag, step); passed.marks < manyOverflow {
			passed.marks -= oneOverflow
		}
	}
	if s.used--; s.used < len(s.buckets) && len(s.buckets) > 1 {
		s.resize(len(s.buckets) / 2)
	}
}

// locate returns where a slot is, and how many buckets it overflowed past.
func (s *shard) locate(want slot) (b *bucket, i, steps int) {
	for steps := range s.buckets {
		b := s.bucket(want.tag, steps)
		for set := b.matches(want.tag); set != 0; set &= set - 1 {
			if i := firstSlot(set); b.slots[i] == want {
				return b, i, steps
			}
		}
	}
	panic("state: an entry was used after it ceased to be valid, or its key was changed")
}

func (s *shard) place(v slot) {
	for steps := 0; ; steps++ {
		b := s.bucket(v.tag, steps)
		if free := ^b.marks & highBits; free != 0 {
			i := firstSlot(free)
			b.slots[i] = v
			b.marks |= markOf(v.tag) << (8 * i)
			return
		}
		if b.marks < manyOverflow {
			b.marks += oneOverflow
		}
	}
}

func (s *shard) resize(n int) {
	old := s.buckets
	s.buckets = make([]bucket, n)
	for i := range old {
		for used := old[i].marks & highBits; used != 0; used &= used - 1 {
			s.place(old[i].slots[firstSlot(used)])
		}
	}
}
