package runtime

import (
	"github.com/stormcell-io/stormcell/internal/acker"
	"github.com/stormcell-io/stormcell/internal/frame"
)

// target is a task that a lane can send to.
type target struct {
	link *link
	task int
}

// lane gathers one task's tuples for one subscriber. With several targets it is a shuffle: a batch is addressed only
// as it leaves, to the next target in turn that has credit, so none waits behind a slow or missing task.
type lane[T any] struct {
	// The open batch's fields, kept here to save Emit a hop.
	items []T
	runs  []frame.Run
	bytes int
	limit int    // tuples at which to seal it
	stamp uint64 // the outbox's, when the last run was opened

	open    *typedBatch[T]
	backlog []*typedBatch[T]
	listed  bool // among the outbox's dirty lanes

	out     *outbox
	stream  *Stream[T]
	sender  int
	input   int
	targets []target
	turn    int
}

// put adds a tuple to the outbox's current trees.
func (l *lane[T]) put(v T, size int) {
	if l.stamp != l.out.stamp {
		l.openRun()
	}
	l.items = append(l.items, v)
	l.bytes += size
	if len(l.items) >= l.limit || l.bytes >= batchBytes {
		l.overflow()
	}
}

func (l *lane[T]) openRun() {
	if l.open == nil {
		l.openBatch()
	}
	o := l.out
	l.stamp = o.stamp
	for i := range o.others {
		l.runs = append(l.runs, frame.Run{Share: o.split(&o.others[i]), Start: len(l.items)})
	}
	l.runs = append(l.runs, frame.Run{Share: o.split(&o.share), Start: len(l.items)})
	o.rider = &l.runs[len(l.runs)-1].Share
}

func (l *lane[T]) openBatch() {
	l.open = l.stream.newBatch()
	l.items, l.runs = l.open.items, l.open.runs
	l.seek()
	l.limit = l.targets[l.turn].link.batchSize()
	if !l.listed {
		l.listed = true
		l.out.dirty = append(l.out.dirty, l)
	}
}

// overflow gets rid of a full batch.
func (l *lane[T]) overflow() {
	l.seal()
	if l.pump(); len(l.backlog) > 0 {
		l.out.congested()
	}
}

func (l *lane[T]) seal() {
	b := l.open
	b.items, b.batchHead = l.items, batchHead{runs: l.runs, tuples: len(l.items), bytes: l.bytes}
	l.open, l.items, l.runs, l.bytes, l.stamp = nil, nil, nil, 0, 0
	l.backlog = append(l.backlog, b)
	l.out.sealed(&b.batchHead)
}

// seek moves the turn to a target with credit, if there is one, and returns its line.
func (l *lane[T]) seek() *line {
	for range l.targets {
		if ln := l.targets[l.turn].link.ready(); ln != nil {
			return ln
		}
		l.pass()
	}
	return nil
}

func (l *lane[T]) pass() { l.turn = (l.turn + 1) % len(l.targets) }

// pump sends as much of the backlog as there is credit for.
func (l *lane[T]) pump() {
	sent := 0
	for _, b := range l.backlog {
		ln := l.seek()
		if ln == nil {
			break
		}
		l.out.backlog -= b.weight()
		to := l.targets[l.turn]
		to.link.send(ln, b, frame.Data{Sender: l.sender, Task: to.task, Input: l.input, Attempt: l.out.attempt})
		l.pass()
		sent++
	}
	left := copy(l.backlog, l.backlog[sent:])
	clear(l.backlog[left:])
	l.backlog = l.backlog[:left]
}

// flush sends what it can and reports whether that was everything. Without credit the open batch stays open, so a
// busy link gets larger batches.
func (l *lane[T]) flush(partial bool) bool {
	l.pump()
	if partial && l.open != nil && len(l.backlog) == 0 && l.seek() != nil {
		l.seal()
		l.pump()
	}
	l.listed = l.open != nil || len(l.backlog) > 0
	return !l.listed
}

func (l *lane[T]) eachRun(fn func(frame.Run)) {
	for _, b := range l.backlog {
		for _, run := range b.runs {
			fn(run)
		}
	}
	for _, run := range l.runs {
		fn(run)
	}
}

func (l *lane[T]) discard() {
	l.open, l.items, l.runs, l.bytes, l.stamp, l.backlog, l.listed = nil, nil, nil, 0, 0, nil, false
}

// split takes a random part off a share.
func (o *outbox) split(s *acker.Share) acker.Share {
	part := o.random.next()
	s.XOR ^= part
	return acker.Share{Root: s.Root, XOR: part}
}
