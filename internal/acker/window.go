package acker

import "math/bits"

// TicksPerTimeout is how often [Window.Tick] must be called in the span of one message timeout.
const TicksPerTimeout = 24

const (
	// Until something goes wrong, a bolt may gather this many tuples before it acks any.
	generousFloor = 8192
	meagreFloor   = 4
	ceiling       = 1 << 20
)

// Window limits a spout's open trees when the user has not. It allows as many as were completed in the last third of
// a timeout, so by Little's law a queue that they all stand in is that long at most. If they are not queueing, each
// round trip doubles the limit.
//
// That says nothing about bolts that hold tuples for longer, so there is also a floor. It collapses when most trees
// time out, and doubles again with each timeout's span in which none does.
//
// The zero value is ready to use.
type Window struct {
	recent   [TicksPerTimeout / 3]tally // by tick
	current  int
	total    tally
	collapse int // how many times the floor has been halved
	calm     int // ticks since the last timeout, or since the floor doubled
}

type tally struct{ completed, timedOut int }

// Limit returns how many trees may be open.
func (w *Window) Limit() int { return min(max(w.total.completed, generousFloor>>w.collapse), ceiling) }

// Completed records trees that were acked.
func (w *Window) Completed(n int) {
	w.recent[w.current].completed += n
	w.total.completed += n
}

// TimedOut records a tree that ran out of time.
func (w *Window) TimedOut() {
	w.recent[w.current].timedOut++
	w.total.timedOut++
	w.calm = 0
}

// Tick moves time on.
func (w *Window) Tick() {
	// A few timeouts among many acks say something about those tuples, not about the load.
	if w.total.timedOut > max(w.total.completed, meagreFloor) {
		w.collapse = bits.Len(generousFloor/meagreFloor) - 1
	}
	if w.calm++; w.calm > TicksPerTimeout {
		w.collapse, w.calm = max(w.collapse-1, 0), 0
	}
	w.current = (w.current + 1) % len(w.recent)
	w.total.completed -= w.recent[w.current].completed
	w.total.timedOut -= w.recent[w.current].timedOut
	w.recent[w.current] = tally{}
}
