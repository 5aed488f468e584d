package runtime

import (
	"sync/atomic"
	"time"

	"google.golang.org/grpc/mem"

	"github.com/stormcell-io/stormcell/internal/frame"
)

// minQuota is what a sender starts with, and what even the slowest bolt allows: one tuple to run and one to wait.
const minQuota = 2

// link is the sender's end of the path between two executors.
type link struct {
	from   *executor
	to     *place
	window int
	// Credit belongs to a session and dies with it; a link without a line has none.
	line atomic.Pointer[line]
}

// line is the credit of a link, and the way to its receiver.
type line struct {
	local   *inlet
	session *session

	tuples, weight atomic.Int64 // under way
	quota          atomic.Int64
	starved        atomic.Bool // the sender wants to hear of credit
}

func (l *link) connect(local *inlet, s *session) {
	ln := &line{local: local, session: s}
	ln.quota.Store(minQuota)
	l.line.Store(ln)
	l.from.bell.ring()
}

// ready returns the line if it can take a batch. If not, the sender's bell rings when it can.
func (l *link) ready() *line {
	ln := l.line.Load()
	if ln == nil || ln.hasRoom(l.window) {
		return ln
	}
	if ln.starved.Store(true); ln.hasRoom(l.window) {
		return ln
	}
	return nil
}

func (ln *line) hasRoom(window int) bool {
	return ln.weight.Load() < int64(window) && ln.tuples.Load() < ln.quota.Load()
}

// batchSize returns how many tuples the receiver wants at a time.
func (l *link) batchSize() int {
	if ln := l.line.Load(); ln != nil {
		return min(max(int(ln.quota.Load())/l.window, 1), frame.MaxTuples)
	}
	return 1
}

func (l *link) grant(c frame.Credit) {
	ln := l.line.Load()
	ln.quota.Store(int64(max(c.Quota, minQuota)))
	l.from.credited.Store(true)
	ln.tuples.Add(int64(-c.Tuples))
	ln.weight.Add(int64(-c.Weight))
	if ln.starved.Swap(false) {
		l.from.bell.ring()
	}
}

// send hands a batch over, on a line that was ready.
func (l *link) send(ln *line, b batch, data frame.Data) {
	h := b.head()
	data.Tuples, data.Weight = h.tuples, h.weight()
	ln.tuples.Add(int64(data.Tuples))
	ln.weight.Add(int64(data.Weight))
	if ln.local != nil {
		ln.local.deliver(delivery{Data: data, batch: b})
		return
	}
	buf := frame.Pool.Get(h.bytes + 4*len(h.runs))
	*buf = frame.End(b.encode(data.Begin((*buf)[:0], h.runs)), 0)
	b.recycle()
	ln.session.sendInOrder(mem.NewBuffer(buf, frame.Pool))
}

// mark sends a marker. If there is no line, the next session repeats it or, under epochs, the attempt is over.
func (l *link) mark(m frame.Marker) {
	m.From, m.To = l.from.index, l.to.index
	switch ln := l.line.Load(); {
	case ln == nil:
	case ln.local != nil:
		ln.local.mark(m)
	default:
		ln.session.sendInOrder(mem.SliceBuffer(m.Append(nil)))
	}
}

// inlet is the receiver's end of a line.
type inlet struct {
	to    *bolt
	from  *upstream
	grant func(frame.Credit)
	// What has not been handed back yet, and the quota that the sender knows. Only the receiver touches it.
	owed frame.Credit
}

// delivery is a marker, or a batch in one of two forms.
type delivery struct {
	frame.Data
	batch   batch
	encoded []byte
	buffer  mem.Buffer // holds encoded

	marker frame.Marker

	inlet   *inlet
	arrived time.Duration
}

func (in *inlet) deliver(d delivery) {
	d.inlet, d.arrived = in, in.to.worker.now()
	in.to.counters.queued.Add(1)
	in.to.inbox.put(d)
}

func (in *inlet) mark(m frame.Marker) {
	in.to.inbox.put(delivery{Data: frame.Data{Attempt: m.Attempt}, marker: m, inlet: in})
}

// nudge tells the sender that the receiver is making progress, although it has no credit to give back yet.
func (in *inlet) nudge() {
	in.grant(frame.Credit{Sender: in.owed.Sender, Receiver: in.owed.Receiver, Quota: in.owed.Quota})
}

// repay notes that a batch has been dealt with. Credit goes back in lumps, while the sender still has most of its
// own, so a lightly loaded link carries little of it. The quota at most doubles each time, since a bolt's first few
// tuples say little about its pace.
func (in *inlet) repay(d frame.Data, quota, window int) {
	in.owed.Tuples += d.Tuples
	in.owed.Weight += d.Weight
	if 4*in.owed.Tuples < in.owed.Quota && 4*in.owed.Weight < window && 2*quota > in.owed.Quota {
		return
	}
	in.owed.Quota = min(quota, 2*in.owed.Quota)
	in.grant(in.owed)
	in.owed.Tuples, in.owed.Weight = 0, 0
}
