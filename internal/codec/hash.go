package codec

import "math"

// The functions here are defined in the package comment. Changing any of them
// would part keys from their stored state.

// KeyGroups is the number of groups that keys fall into. Tasks own whole
// groups, so state moves by group when their number changes.
const KeyGroups = 1 << groupBits

const groupBits = 15

// KeyGroup returns the group of a key's hash.
func KeyGroup(hash uint64) uint32 { return uint32(hash >> (64 - groupBits)) }

// Owner returns which of tasks owns a group. Each owns one contiguous range.
func Owner(group uint32, tasks int) int { return int(uint64(group) * uint64(tasks) >> groupBits) }

func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func hashFloat(f float64) uint64 {
	switch whole := f == math.Trunc(f); {
	case whole && -1<<63 <= f && f < 0:
		return mix(uint64(int64(f)))
	case whole && 0 <= f && f < 1<<64:
		return mix(uint64(f))
	case math.IsNaN(f):
		return mix(0x7ff8000000000000)
	}
	return mix(math.Float64bits(f))
}

// extend returns the hash of a list, given that of its first n elements and
// that of one more.
func extend(h uint64, n int, next uint64) uint64 {
	if n == 0 {
		return next
	}
	return mix(31*h + next)
}

func hashList(elem hasher, c column) (h uint64) {
	for i := range c.n {
		h = extend(h, i, elem.hash(c.at(i)))
	}
	return h
}
