package state

// An index leads from the hash of a key to the id of its entry. It is split
// into shards that resize one at a time, so that no insert waits for them all.
type index [1 << shardBits]shard

const (
	shardBits = 6
	minSlots  = 8
)

// A shard is a hash table with linear probing. It always has an empty slot.
type shard struct {
	slots []slot // a power of two of them
	used  int
}

// A slot has enough of the hash to be moved without a look at its entry.
type slot struct {
	tag uint32 // 0 if empty; its low bits are the slot's home
	id  uint32
}

// noSlots is shared by unused shards, which grow before they write.
var noSlots = make([]slot, 1)

func (x *index) init() {
	for i := range x {
		x[i].slots = noSlots
	}
}

func (x *index) locate(hash uint64) (s *shard, tag uint32) {
	return &x[hash>>(64-shardBits)], uint32(hash) | 1<<31
}

func (x *index) add(hash uint64, id uint32) {
	s, tag := x.locate(hash)
	if s.used++; s.used*8 > len(s.slots)*5 {
		s.resize(max(minSlots, 2*len(s.slots)))
	}
	s.place(slot{tag, id})
}

// move records that an entry has a new id.
func (x *index) move(hash uint64, from, to uint32) {
	s, tag := x.locate(hash)
	s.slots[s.position(slot{tag, from})].id = to
}

func (x *index) remove(hash uint64, id uint32) {
	s, tag := x.locate(hash)
	gap, mask := s.position(slot{tag, id}), s.mask()
	// Pull back each later slot that the gap would cut off from its home.
	for i := (gap + 1) & mask; s.slots[i].tag != 0; i = (i + 1) & mask {
		if (i-s.slots[i].tag)&mask >= (i-gap)&mask {
			s.slots[gap], gap = s.slots[i], i
		}
	}
	s.slots[gap] = slot{}
	if s.used--; s.used*8 < len(s.slots) && len(s.slots) > minSlots {
		s.resize(len(s.slots) / 2)
	}
}

func (s *shard) mask() uint32 { return uint32(len(s.slots) - 1) }

// seek returns the first position from i on that has the tag or is empty.
func (s *shard) seek(tag, i uint32) uint32 {
	for mask := s.mask(); ; i++ {
		if found := s.slots[i&mask].tag; found == tag || found == 0 {
			return i & mask
		}
	}
}

func (s *shard) position(want slot) uint32 {
	i := s.seek(want.tag, want.tag)
	for ; s.slots[i] != want; i = s.seek(want.tag, i+1) {
		if s.slots[i].tag == 0 {
			panic("state: an entry was used after it ceased to be valid, or its key was changed")
		}
	}
	return i
}

func (s *shard) place(v slot) { s.slots[s.seek(0, v.tag)] = v }

func (s *shard) resize(n int) {
	old := s.slots
	s.slots = make([]slot, n)
	for _, v := range old {
		if v.tag != 0 {
			s.place(v)
		}
	}
}
