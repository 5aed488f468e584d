package runtime

import "github.com/stormcell-io/stormcell/internal/frame"

// upstream is what a bolt has heard from one executor that feeds it.
type upstream struct {
	ended   bool
	barrier uint64
}

// aligner is a bolt's queue. It yields batches in order of arrival, and keeps count of the markers between them.
type aligner struct {
	senders int
	queue   []delivery
	next    int

	ended int // senders that have

	passed   uint64     // the last barrier that the bolt is done with
	awaited  uint64     // the one after it, once it has come from any sender
	arrivals int        // senders that it has come from
	parked   []delivery // what those sent behind it
}

func (a *aligner) push(deliveries []delivery) {
	if a.next == len(a.queue) || a.next > len(a.queue)/2 {
		left := copy(a.queue, a.queue[a.next:])
		clear(a.queue[left:])
		a.queue, a.next = a.queue[:left], 0
	}
	a.queue = append(a.queue, deliveries...)
}

// pop returns the next batch that may be run.
func (a *aligner) pop() (delivery, bool) {
	for a.next < len(a.queue) {
		d := a.queue[a.next]
		a.queue[a.next] = delivery{}
		a.next++
		switch from := d.inlet.from; {
		case from.barrier > a.passed:
			a.parked = append(a.parked, d)
		case d.marker.Kind == frame.Barrier:
			if d.marker.Number > a.passed {
				from.barrier, a.awaited = d.marker.Number, d.marker.Number
				a.arrivals++
			}
		case d.marker.Kind == frame.EndOfInput:
			a.setEnded(from, true)
		default:
			// A restarted spout sends its input again, behind the end that its last life announced.
			a.setEnded(from, false)
			return d, true
		}
	}
	return delivery{}, false
}

func (a *aligner) setEnded(from *upstream, ended bool) {
	switch {
	case ended && !from.ended:
		a.ended++
	case !ended && from.ended:
		a.ended--
	}
	from.ended = ended
}

func (a *aligner) atEnd() bool { return a.ended == a.senders }

func (a *aligner) atBarrier() bool { return a.arrivals == a.senders }

// pass lets through what waited behind the barrier, and returns the barrier's number.
func (a *aligner) pass() uint64 {
	a.passed, a.arrivals = a.awaited, 0
	a.queue, a.next, a.parked = append(a.parked, a.queue[a.next:]...), 0, nil
	return a.passed
}
