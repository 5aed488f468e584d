package state

import (
	"math/bits"
	"reflect"
)

const pageBytes = 64 << 10

// A paged is a list that grows without copying and frees memory as it shrinks.
type paged[T any] struct {
	pages [][]T
	shift uint8 // a page has 1<<shift items
	mask  uint32
	len   uint32
}

func makePaged[T any]() paged[T] {
	shift := bits.Len(uint(pageBytes/reflect.TypeFor[T]().Size()) >> 1)
	return paged[T]{shift: uint8(shift), mask: 1<<shift - 1}
}

func (p *paged[T]) at(i uint32) *T { return &p.pages[i>>(p.shift&31)][i&p.mask] }

// push adds a zero item and returns it.
func (p *paged[T]) push() *T {
	if int(p.len>>p.shift) == len(p.pages) {
		p.pages = append(p.pages, make([]T, p.mask+1))
	}
	p.len++
	return p.at(p.len - 1)
}

// pop removes the last item. One page is kept spare, so that a list which
// hovers at the end of a page does not allocate it again and again.
func (p *paged[T]) pop() {
	p.len--
	var zero T
	*p.at(p.len) = zero
	if last := len(p.pages) - 1; last > int(p.len>>p.shift)+1 {
		p.pages[last] = nil
		p.pages = p.pages[:last]
	}
}
