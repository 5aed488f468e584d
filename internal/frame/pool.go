package frame

import (
	"math/bits"
	"sync"
)

// Pool lends buffers for frames, to the workers and to gRPC. Unlike gRPC's own pools it does not clear them, which
// would cost as much as filling them.
var Pool = new(pool)

// pool keeps in tier n the buffers with a capacity of at least 2^n.
type pool [21]sync.Pool

// Get returns a buffer of that length, with any contents.
func (p *pool) Get(length int) *[]byte {
	tier := bits.Len(uint(max(length, 2048) - 1))
	if tier >= len(p) {
		return new(make([]byte, length))
	}
	if buf, ok := p[tier].Get().(*[]byte); ok {
		*buf = (*buf)[:length]
		return buf
	}
	return new(make([]byte, length, 1<<tier))
}

// Put takes a buffer back.
func (p *pool) Put(buf *[]byte) {
	if tier := bits.Len(uint(cap(*buf))) - 1; tier >= 0 && tier < len(p) {
		p[tier].Put(buf)
	}
}
