package runtime

import (
	"time"

	"github.com/stormcell-io/stormcell/internal/frame"
)

const (
	// batchTime is how much work a bolt wants in one batch.
	batchTime = time.Millisecond
	// paceMemory is about how far back a bolt's rate is measured. It spans several time slices of a crowded machine.
	paceMemory = 50 * time.Millisecond

	// A lock in Emit is noise beside a tuple that costs this much, or a batch that is this small.
	slowTuple  = 2 * time.Microsecond
	smallBatch = 32
	// One call that blocks for longCall has the bolt treated as slow for a while.
	longCall = 50 * time.Millisecond
	grudge   = 10 * time.Second
)

// pace is how fast a bolt has been of late.
type pace struct {
	tuples    float64
	spent     time.Duration
	slow      bool
	slowUntil time.Duration
}

// ran records a stretch of user code.
func (p *pace) ran(now time.Duration, tuples int, took time.Duration) {
	p.slow = took > time.Duration(tuples)*slowTuple
	if took > longCall {
		p.slowUntil = now + grudge
	}
	p.tuples += float64(tuples)
	p.held(took)
}

// held records time in which the bolt had work and could not do it. A bolt is as slow as what it waits for, so its
// queue shrinks too, and so on up to the spout.
func (p *pace) held(took time.Duration) {
	if p.spent += took; p.spent > paceMemory {
		p.tuples *= float64(paceMemory) / float64(p.spent)
		p.spent = paceMemory
	}
}

// trusted reports whether the bolt may run a batch without letting the flush timer in.
func (p *pace) trusted(now time.Duration, tuples int) bool {
	return tuples >= smallBatch && !p.slow && now >= p.slowUntil
}

// quota returns how many tuples to have under way from each sender.
func (p *pace) quota(window int) int {
	perBatch := min(p.tuples*float64(batchTime)/float64(p.spent+1), frame.MaxTuples)
	return max(int(perBatch*float64(window)), minQuota)
}
