package runtime

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stormcell-io/stormcell/internal/acker"
	"github.com/stormcell-io/stormcell/internal/frame"
)

const (
	// flushDelay is the longest that a tuple or an ack waits for company.
	flushDelay = time.Millisecond
	// maxBacklog is how many batches one call may pile up before its Emit waits.
	maxBacklog = 64
)

// outbox is everything an executor has yet to send, and the trees that its emits belong to.
//
// A timer flushes it while user code is running, which takes a lock. Locking in every Emit would cost a fast bolt a
// fifth of its speed, so such a bolt holds the lock for a whole batch, and the timer can only ask it to stop at the
// next tuple. Spouts, slow bolts and lightly loaded ones lock for each Emit.
type outbox struct {
	owner *executor

	// Only the executor touches these.
	holding bool          // it has the lock
	share   acker.Share   // what is left of the input's share of its tree
	others  []acker.Share // ...and of further trees, for a multi-anchored input
	stamp   uint64        // changes whenever the trees do
	refusal error         // why an emit was not sent
	random  wyrand
	emitted uint64 // not counted yet
	touched uint64 // rises with each change of state, and each hold

	// interrupt asks the executor to come back to its main loop.
	interrupt atomic.Bool
	armed     atomic.Bool
	timer     *time.Timer

	mu      sync.Mutex
	rider   *acker.Share // the newest run of the current trees, while it has not been sealed
	dirty   []anyLane
	attempt uint64 // that its tuples belong to
	backlog int    // the weight of sealed batches
	acks    []acker.Share
	// withhold keeps the acks until the bolt's Flush has succeeded.
	withhold bool
	resting  bool // the executor is waiting, and hears of credit by itself
}

// anyLane is a [lane] of any type.
type anyLane interface {
	flush(partial bool) bool
	discard()
	eachRun(func(frame.Run))
}

func (o *outbox) init(owner *executor) {
	o.owner, o.stamp, o.random = owner, 1, wyrand(rand.Uint64())
	o.timer = time.AfterFunc(time.Hour, o.expire)
	o.timer.Stop()
}

func (o *outbox) lock() {
	o.mu.Lock()
	o.holding = true
}

func (o *outbox) unlock() {
	o.holding = false
	o.mu.Unlock()
}

// arm makes sure that the timer will fire.
func (o *outbox) arm() {
	if !o.armed.Load() && !o.armed.Swap(true) {
		o.timer.Reset(flushDelay)
	}
}

func (o *outbox) expire() {
	o.interrupt.Store(true)
	o.armed.Store(false)
	again := true
	if o.mu.TryLock() {
		o.flush(true)
		again = len(o.dirty) > 0 && !o.resting
		o.mu.Unlock()
	}
	if again && o.owner.worker.ctx.Err() == nil {
		o.arm()
	}
}

// begin makes later emits part of a tree. The zero share is no tree.
func (o *outbox) begin(s acker.Share) {
	o.share, o.others = s, o.others[:0]
	o.stamp++
}

// settle hands on what is left of the current shares. That is safe only once the input has succeeded.
func (o *outbox) settle() {
	if len(o.others) > 0 {
		o.acks = append(o.acks, o.others...)
	}
	switch {
	case o.share.Root == 0:
	case o.rider != nil && !o.withhold:
		o.rider.XOR ^= o.share.XOR
	default:
		o.acks = append(o.acks, o.share)
	}
	o.rider = nil
}

// trees returns the current shares.
func (o *outbox) trees() []acker.Share {
	if o.share.Root == 0 {
		return nil
	}
	return append(slices.Clone(o.others), o.share)
}

// refuse notes that an emit could not be sent. The call it came from fails.
func (o *outbox) refuse(err error) {
	if o.refusal == nil {
		o.refusal = Final(err)
	}
	o.interrupt.Store(true)
}

func (o *outbox) sealed(h *batchHead) {
	o.rider = nil
	o.backlog += h.weight()
	o.owner.counters.transferred.Add(uint64(h.tuples))
}

// congested is called from Emit when a full batch finds no credit.
func (o *outbox) congested() {
	o.interrupt.Store(true)
	if o.backlog > maxBacklog {
		// The waits below may take rings that were meant for the main loop.
		defer o.owner.bell.ring()
	}
	for o.backlog > maxBacklog {
		o.owner.renewWaiting(o.owner.worker.now(), false)
		if o.owner.doomed() {
			// The call is left to run to its end: a spout without a position lives on, and must stay whole.
			o.discard()
		} else if o.flush(true); o.backlog > maxBacklog && !o.rest(nil, true) {
			// The call could otherwise go on emitting for ever.
			Abandon(errStopping)
		}
	}
}

// discard drops the tuples of an attempt that is over.
func (o *outbox) discard() {
	for _, l := range o.dirty {
		l.discard()
	}
	o.dirty, o.backlog, o.rider = nil, 0, nil
}

// effects changes whenever user code does something that only a rollback could undo.
func (o *outbox) effects() uint64 { return o.emitted + o.touched }

// rest lets go of the lock until the bell rings or the alarm goes. It returns false if the worker is stopping.
func (o *outbox) rest(alarm <-chan time.Time, blocked bool) bool {
	o.resting = true
	o.unlock()
	running := o.owner.wait(alarm, blocked)
	o.lock()
	o.resting = false
	return running
}

// flush sends the acks and the sealed batches, and if partial is set the open ones too, as far as credit allows.
func (o *outbox) flush(partial bool) {
	left := o.dirty[:0]
	for _, l := range o.dirty {
		if !l.flush(partial) {
			left = append(left, l)
		}
	}
	o.dirty = left
	if !o.withhold {
		o.sendAcks()
	}
}

func (o *outbox) sendAcks() {
	o.owner.worker.sendAcks(o.acks)
	o.acks = o.acks[:0]
}

// wyrand is Wang Yi's generator. It is here because it inlines, and those of math/rand do not.
type wyrand uint64

func (r *wyrand) next() uint64 {
	*r += 0xa0761d6478bd642f
	hi, lo := bits.Mul64(uint64(*r), uint64(*r)^0xe7037ed1a0b428db)
	return hi ^ lo
}
