package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/grpc/mem"

	"github.com/stormcell-io/stormcell/internal/acker"
	"github.com/stormcell-io/stormcell/internal/frame"
)

const (
	// messageBytes is the size past which frames start a new message.
	messageBytes = 256 << 10
	// maxNews is how much news may pile up for a peer that does not read, before the session is given up. Batches
	// need no such bound: they have credit.
	maxNews = 32 << 20
)

// session is one connection to a peer. Its reader never waits for an executor and no executor waits for its writer,
// so acks and credit get through whatever the data is doing.
type session struct {
	peer *peer
	conn Conn
	bell bell

	mu      sync.Mutex
	news    []byte          // frames that go first
	ordered mem.BufferSlice // batches and markers

	// Only the reader touches these.
	inlets map[[2]int]*inlet // by sender and receiver
	acks   []acker.Share
}

func newSession(p *peer, conn Conn) *session {
	return &session{peer: p, conn: conn, bell: newBell(), inlets: map[[2]int]*inlet{}}
}

func (s *session) run() error {
	ctx, cancel := context.WithCancel(s.peer.worker.ctx)
	context.AfterFunc(ctx, s.conn.Close)
	var writing sync.WaitGroup
	defer writing.Wait()
	defer cancel()
	writing.Go(func() {
		defer cancel()
		s.write(ctx)
	})
	for {
		message, err := s.conn.Recv()
		if err != nil {
			return err
		}
		err = s.read(message)
		message.Free()
		if err != nil {
			return err
		}
	}
}

func (s *session) sendNews(appendFrames func([]byte) []byte) {
	s.mu.Lock()
	if len(s.news) < maxNews {
		s.news = appendFrames(s.news)
	} else {
		s.conn.Close()
	}
	s.mu.Unlock()
	s.bell.ring()
}

func (s *session) sendInOrder(frames mem.Buffer) {
	s.mu.Lock()
	s.ordered = append(s.ordered, frames)
	s.mu.Unlock()
	s.bell.ring()
}

func (s *session) write(ctx context.Context) {
	context.AfterFunc(ctx, s.bell.ring)
	for ctx.Err() == nil {
		message := s.nextMessage()
		if len(message) == 0 {
			<-s.bell
		} else if s.conn.Send(message) != nil {
			return
		}
	}
}

func (s *session) nextMessage() mem.BufferSlice {
	s.mu.Lock()
	defer s.mu.Unlock()
	var message mem.BufferSlice
	size := len(s.news)
	if size > 0 {
		message = append(message, mem.Copy(s.news, frame.Pool))
		s.news = s.news[:0]
	}
	n := 0
	for ; n < len(s.ordered) && (size == 0 || size+s.ordered[n].Len() <= messageBytes); n++ {
		size += s.ordered[n].Len()
	}
	message = append(message, s.ordered[:n]...)
	left := copy(s.ordered, s.ordered[n:])
	clear(s.ordered[left:])
	s.ordered = s.ordered[:left]
	return message
}

func (s *session) read(message mem.Buffer) error {
	for rest := message.ReadOnlyData(); len(rest) > 0; {
		kind, body, next, err := frame.Next(rest)
		if err == nil {
			err = s.dispatch(kind, body, message)
		}
		if err != nil {
			return fmt.Errorf("worker %d sent a frame of kind %d that makes no sense: %w", s.peer.index, kind, err)
		}
		rest = next
	}
	return nil
}

var errMisaddressed = errors.New("it is not addressed to anything here")

func (s *session) dispatch(kind frame.Kind, body []byte, message mem.Buffer) error {
	if s.peer.greeted.Load() == (kind == frame.KindHello) {
		return errors.New("a session starts with one hello")
	}
	w := s.peer.worker
	switch kind {
	case frame.KindHello:
		hello, err := frame.ParseHello(body)
		if err == nil {
			s.peer.greet(s, hello)
		}
		return err
	case frame.KindData:
		return s.readData(body, message)
	case frame.KindMarker:
		m, err := frame.ParseMarker(body)
		in := s.inlet(m.From, m.To)
		if err != nil || in == nil {
			return errors.Join(err, errMisaddressed)
		}
		in.mark(m)
	case frame.KindCredit:
		c, err := frame.ParseCredit(body)
		l := s.link(c.Sender, c.Receiver)
		if err != nil || l == nil {
			return errors.Join(err, errMisaddressed)
		}
		l.grant(c)
	case frame.KindAcks:
		var err error
		if s.acks, err = frame.ParseAcks(s.acks[:0], body); err != nil {
			return err
		}
		w.sendAcks(s.acks)
	case frame.KindVerdict:
		v, err := frame.ParseVerdict(body)
		if err != nil || at(w.atlas.places, v.Judge) == nil {
			return errors.Join(err, errMisaddressed)
		}
		w.sendVerdict(v)
	case frame.KindLoss:
		loss, err := frame.ParseLoss(body)
		spout := at(w.spouts, loss.Spout)
		if err != nil || spout == nil {
			return errors.Join(err, errMisaddressed)
		}
		w.sendLoss(spout.place)
	case frame.KindOrder, frame.KindStatus:
		if w.epochs == nil {
			return errMisaddressed
		}
		return w.epochs.read(s.peer.index, kind, body)
	default:
		return frame.ErrCorrupt
	}
	return nil
}

func (s *session) readData(body []byte, message mem.Buffer) error {
	d, rest, err := frame.ParseData(body)
	if err != nil {
		return err
	}
	from, to := at(s.peer.worker.atlas.byTask, d.Sender), at(s.peer.worker.atlas.byTask, d.Task)
	if from == nil || to == nil || d.Input >= len(to.component.GetInputs()) {
		return errMisaddressed
	}
	in := s.inlet(from.index, to.index)
	if in == nil {
		return errMisaddressed
	}
	message.Ref()
	in.deliver(delivery{Data: d, encoded: rest, buffer: message})
	return nil
}

// inlet returns the local end of the line between two executors, or nil if the session carries no such line.
func (s *session) inlet(from, to int) *inlet {
	if in, ok := s.inlets[[2]int{from, to}]; ok {
		return in
	}
	w := s.peer.worker
	b := at(w.bolts, to)
	if b == nil || b.upstreams[from] == nil || w.atlas.places[from].worker != s.peer.index {
		return nil
	}
	in := b.newInlet(from, func(c frame.Credit) { s.sendNews(c.Append) })
	s.inlets[[2]int{from, to}] = in
	return in
}

// link returns the link between two executors, or nil if the session carries no such link.
func (s *session) link(from, to int) *link {
	var l *link
	if spout := at(s.peer.worker.spouts, from); spout != nil {
		l = spout.links[to]
	} else if bolt := at(s.peer.worker.bolts, from); bolt != nil {
		l = bolt.links[to]
	}
	if l == nil || l.to.worker != s.peer.index {
		return nil
	}
	return l
}

// at is list[i], or nil for an index from the wire that is out of range.
func at[T any](list []*T, i int) *T {
	if i < len(list) {
		return list[i]
	}
	return nil
}
