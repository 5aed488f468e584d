package acker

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
// The zero value is ready to use.
type Window struct {
	recent   [TicksPerTimeout / 3]int // completions by tick
	current  int
	total    int
	overrun  bool
	timeouts int // since the last tick
}

// Limit returns how many trees may be open.
func (w *Window) Limit() int {
	floor := generousFloor
	if w.overrun {
		floor = meagreFloor
	}
	return min(max(w.total, floor), ceiling)
}

// Completed records trees that were acked.
func (w *Window) Completed(n int) {
	w.recent[w.current] += n
	w.total += n
}

// TimedOut records a tree that ran out of time.
func (w *Window) TimedOut() { w.timeouts++ }

// Tick moves time on.
func (w *Window) Tick() {
	// A few timeouts among many acks say something about those tuples, not about the load.
	if w.timeouts > max(w.total, meagreFloor) {
		w.overrun = true
	}
	w.timeouts = 0
	w.current = (w.current + 1) % len(w.recent)
	w.total -= w.recent[w.current]
	w.recent[w.current] = 0
}
