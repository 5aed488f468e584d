package acker

import (
	"iter"
	"math"
	"time"
)

// Root names a tree: its ledger's number in the top 16 bits, then a serial number whose low bits are its slot.
// Zero is no tree.
type Root uint64

const (
	serialBits = 48
	serialMask = 1<<serialBits - 1
)

// Ledger returns the number of the ledger that tracks r.
func (r Root) Ledger() uint16 { return uint16(r >> serialBits) }

// Whole is the value of a new tree.
const Whole = 1

// Share is a part of a tree's value.
type Share struct {
	Root Root
	XOR  uint64
}

// MaxExtension is how many timeouts old a tree may get by reporting progress.
const MaxExtension = 20

// Forever is later than any tree's start.
const Forever = time.Duration(math.MaxInt64)

// Tree is an open tree and what the spout keeps about it. Times count from any fixed instant.
type Tree[P any] struct {
	root    Root
	missing uint64
	born    time.Duration
	renewed time.Duration
	Payload P
}

// Age returns the time since the tree was opened.
func (t *Tree[P]) Age(now time.Duration) time.Duration { return now - t.born }

// Renew restarts the tree's timeout, up to [MaxExtension].
func (t *Tree[P]) Renew(now, timeout time.Duration) {
	t.renewed = min(now, t.born+(MaxExtension-1)*timeout)
}

// Ledger holds open trees in a ring that is at most half full. Serial numbers are used in order, skipping slots that
// are still taken, so opening and acking both walk memory forwards and one slow tree holds up no other.
//
// A *Tree is valid until the next call of Open or Trim.
type Ledger[P any] struct {
	slots  []Tree[P]
	prefix Root
	serial uint64
	open   int
}

const minSlots = 64

// NewLedger returns an empty ledger. number must not be zero. seed should be random: it is the first serial number,
// and keeps the acks meant for an earlier life of the same task from matching.
func NewLedger[P any](number uint16, seed uint64) *Ledger[P] {
	return &Ledger[P]{slots: make([]Tree[P], minSlots), prefix: Root(number) << serialBits, serial: seed}
}

// Len returns the number of open trees.
func (l *Ledger[P]) Len() int { return l.open }

func (l *Ledger[P]) slot(serial uint64) *Tree[P] { return &l.slots[serial&uint64(len(l.slots)-1)] }

// Open starts a tree, whose payload is the zero value.
func (l *Ledger[P]) Open(now time.Duration) (Root, *Tree[P]) {
	if 2*l.open >= len(l.slots) {
		l.grow()
	}
	for {
		l.serial++
		if t := l.slot(l.serial); t.root == 0 {
			t.root, t.missing, t.born, t.renewed = l.prefix|Root(l.serial&serialMask), Whole, now, now
			l.open++
			return t.root, t
		}
	}
}

// grow doubles the ring. Serial numbers that differ in their low bits still do with one bit more.
func (l *Ledger[P]) grow() {
	old := l.slots
	l.slots = make([]Tree[P], 2*len(old))
	for i := range old {
		if old[i].root != 0 {
			*l.slot(uint64(old[i].root)) = old[i]
		}
	}
}

// Trim gives back the memory of a burst, if the ledger is empty.
func (l *Ledger[P]) Trim() {
	if l.open == 0 && len(l.slots) > minSlots {
		l.slots = make([]Tree[P], minSlots)
	}
}

// Find returns the open tree with that root, or nil.
func (l *Ledger[P]) Find(root Root) *Tree[P] {
	if t := l.slot(uint64(root)); t.root == root && root != 0 {
		return t
	}
	return nil
}

// Ack takes a share back, and returns its tree if that is now complete.
func (l *Ledger[P]) Ack(s Share) *Tree[P] {
	t := l.Find(s.Root)
	if t == nil {
		return nil
	}
	if t.missing ^= s.XOR; t.missing != 0 {
		return nil
	}
	return t
}

// Close forgets a tree. Later news of it is ignored.
func (l *Ledger[P]) Close(t *Tree[P]) {
	*t = Tree[P]{}
	l.open--
}

// Older yields the trees whose timeout last started before the cutoff, roughly oldest first. The caller may close
// them, but must open none meanwhile.
func (l *Ledger[P]) Older(cutoff time.Duration) iter.Seq[*Tree[P]] {
	return func(yield func(*Tree[P]) bool) {
		for i := uint64(1); i <= uint64(len(l.slots)) && l.open > 0; i++ {
			if t := l.slot(l.serial + i); t.root != 0 && t.renewed < cutoff && !yield(t) {
				return
			}
		}
	}
}
