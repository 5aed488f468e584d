package runtime

import (
	"time"

	"github.com/stormcell-io/stormcell/internal/acker"
)

// A bolt's Flush is called when its input runs dry, and under steady load between batches, after this many tuples or
// this long. What it emits belongs to all the trees since the last time, so a bolt that can emit has fewer of those.
const (
	flushHookTuples = 8192
	flushHookDelay  = 100 * time.Millisecond
	flushHookTrees  = 256
)

func (b *bolt) anchorsFlush() bool {
	return b.out.withhold && len(b.links) > 0 && b.attempt == nil && b.settings.Tracking
}

func (b *bolt) flushIsDue(now time.Duration) bool {
	return b.unflushed >= flushHookTuples || now-b.since >= flushHookDelay || b.anchorsFlush() && len(b.out.acks) >= flushHookTrees
}

// flushTasks calls Flush if there is anything to flush, and then lets the acks go, or fails their trees.
func (b *bolt) flushTasks() {
	// Only this goroutine touches acks that are withheld.
	o := &b.out
	if b.unflushed == 0 && len(o.acks) == 0 {
		return
	}
	if last := len(o.acks) - 1; last >= 0 {
		o.begin(o.acks[last])
		o.others, o.acks = append(o.others, o.acks[:last]...), o.acks[:0]
	}
	o.arm()
	err := b.tryAll("Flush", func(h *Hooks) func() error { return h.Flush })
	o.settleLocked()
	o.begin(acker.Share{})
	if err != nil {
		b.condemn(o.acks, err)
		o.acks = o.acks[:0]
		b.counters.failed.Add(uint64(b.succeeded))
	} else {
		o.sendAcks()
		b.counters.acked.Add(uint64(b.succeeded))
	}
	b.succeeded, b.unflushed = 0, 0
}
