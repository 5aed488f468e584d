package runtime

import (
	"sync/atomic"
	"time"

	"github.com/stormcell-io/stormcell/internal/acker"
	"github.com/stormcell-io/stormcell/internal/frame"
)

// renewalsPerTimeout is how often, at most, an executor renews the trees that wait in it.
const renewalsPerTimeout = 8

// renewal keeps trees alive while they wait in a queue that is moving. Credit bounds the queues and a lost worker fails
// its trees at once, so the timeout only has to catch a tuple that is stuck or forgotten. Timing out one that is
// merely behind slow ones would replay it behind more of them, and soon no tree would finish.
type renewal struct {
	renewed  time.Duration
	credited atomic.Bool // a receiver has shown progress since
	// Batches that arrived before this have waited through a whole timeout in which nothing moved.
	stalledFrom time.Duration
}

func (e *executor) treesExpire() bool {
	return e.settings.Timeouts && e.settings.Tracking && e.worker.epochs == nil
}

// renewWaiting restarts the timeouts of the trees that wait here, if that is due and either the executor has just
// made progress or a receiver has.
func (e *executor) renewWaiting(now time.Duration, progress bool) {
	timeout := e.settings.MessageTimeout
	period := timeout / renewalsPerTimeout
	if now-e.renewed < period || !e.treesExpire() || !e.credited.Swap(false) && !progress {
		return
	}
	if now-e.renewed > timeout {
		e.stalledFrom = now - timeout
	}
	e.renewed = now

	o := &e.out
	if !o.holding {
		o.lock()
		defer o.unlock()
	}
	var last acker.Root
	renew := func(run frame.Run) {
		if run.Root != last && run.Root != 0 {
			last = run.Root
			e.worker.sendVerdict(frame.Verdict{Root: run.Root, Outcome: frame.Progress, Judge: e.index})
		}
	}
	for _, l := range o.dirty {
		l.eachRun(renew)
	}
	for _, share := range append(o.trees(), o.acks...) {
		renew(frame.Run{Share: share})
	}
	if b := e.worker.bolts[e.index]; b != nil {
		b.renewQueue(now-period, renew)
	}
}

// renewQueue renews the batches that arrived before some time, and passes the news of progress on to their senders.
func (b *bolt) renewQueue(before time.Duration, renew func(frame.Run)) {
	visit := func(d *delivery, runs []frame.Run) {
		if d.arrived < before && d.arrived >= b.stalledFrom {
			d.inlet.nudge()
			for _, run := range runs {
				renew(run)
			}
		}
	}
	if c := &b.cursor; c.batch != nil {
		visit(&c.delivery, c.runs[c.run:])
	}
	b.queue.push(b.inbox.take())
	for i := range b.queue.queue[b.queue.next:] {
		switch d := &b.queue.queue[b.queue.next+i]; {
		case d.batch != nil:
			visit(d, d.batch.head().runs)
		case d.buffer != nil && d.arrived < before:
			runs, _, _ := frame.ParseRuns(nil, d.encoded, d.Tuples) // a fault is found when its turn comes
			visit(d, runs)
		}
	}
}

// hasExpired reports whether the trees of a batch have surely timed out.
func (b *bolt) hasExpired(now, arrived time.Duration) bool {
	return b.treesExpire() && (arrived < b.stalledFrom || now-arrived > acker.MaxExtension*b.settings.MessageTimeout)
}

// skipExpired drops tuples that have waited here for longer than their trees can live. Their spouts send them again.
func (b *bolt) skipExpired() {
	c := &b.cursor
	for c.tuple < c.Tuples && c.runs[c.run].Root != 0 {
		end := c.enter(&b.out)
		b.judge(b.out.trees(), frame.TimedOut, "")
		b.counters.timedOut.Add(uint64(end - c.tuple))
		c.tuple, c.run = end, c.nextRun
	}
	b.out.begin(acker.Share{})
}
