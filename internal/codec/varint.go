package codec

import (
	"encoding/binary"
	"math/bits"
)

// A varint below firstPrefix is one byte. Any other is a prefix that gives its
// length, then one to eight little-endian bytes. Unlike seven bits to a byte,
// this needs no loop, so a timestamp costs little more than a small count.
const firstPrefix = 256 - 8

func appendVarint(dst []byte, x uint64) []byte {
	if x < firstPrefix {
		return append(dst, byte(x))
	}
	last := (bits.Len64(x) - 1) / 8
	dst = binary.LittleEndian.AppendUint64(append(dst, byte(firstPrefix+last)), x)
	return dst[:len(dst)-7+last]
}

// varint returns the varint that src starts with and its length, which is 0 if
// src ends too soon.
func varint(src []byte) (x uint64, n int) {
	if len(src) == 0 {
		return 0, 0
	}
	if src[0] < firstPrefix {
		return uint64(src[0]), 1
	}
	if n = int(src[0]) - (firstPrefix - 2); n > len(src) {
		return 0, 0
	}
	var tail [9]byte
	if len(src) < len(tail) { // too near the end to load eight bytes
		copy(tail[:], src)
		src = tail[:]
	}
	return binary.LittleEndian.Uint64(src[1:]) & (1<<(8*n-8) - 1), n
}

// appendLength appends the length of a slice or map, keeping nil apart from empty.
func appendLength(dst []byte, n int, isNil bool) []byte {
	if isNil {
		return append(dst, 0)
	}
	return appendVarint(dst, uint64(n)+1)
}

// appendCounted appends a length and that many bytes.
func appendCounted[S string | []byte](dst []byte, s S) []byte {
	return append(appendVarint(dst, uint64(len(s))), s...)
}

// zigzag interleaves signed numbers so that small ones stay small.
func zigzag(x int64) uint64 { return uint64(x<<1 ^ x>>63) }

func unzigzag(x uint64) int64 { return int64(x>>1) ^ -int64(x&1) }
