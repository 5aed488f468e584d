package runtime

import (
	"fmt"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/mem"

	"github.com/stormcell-io/stormcell/internal/frame"
)

// Conn is a reliable, ordered stream of messages to and from another worker.
type Conn interface {
	// Send sends the buffers as one message, and frees them.
	Send(mem.BufferSlice) error
	// Recv returns a message, which the caller frees.
	Recv() (mem.Buffer, error)
	// Close makes the other calls fail, now or soon.
	Close()
}

// peer is another worker, which has a session at times.
type peer struct {
	worker *Worker
	index  int
	links  []*link // from local executors to its

	turn    sync.Mutex  // held for the whole of a session
	greeted atomic.Bool // the session has had its Hello

	mu      sync.Mutex
	newest  Conn // which may still be waiting for its turn
	session *session
	dropped bool // news for its spouts
}

// Peers returns the indexes of the workers that this one must be connected to. The relation is mutual.
func (w *Worker) Peers() []int {
	var indexes []int
	for i, p := range w.peers {
		if p != nil {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Attach talks to a peer until the connection fails, is replaced by a later call or the worker stops. It closes the
// connection, and says why it ended.
func (w *Worker) Attach(index int, conn Conn) error {
	if index < 0 || index >= len(w.peers) || w.peers[index] == nil {
		conn.Close()
		return fmt.Errorf("worker %d has nothing to exchange with worker %d", w.index, index)
	}
	p := w.peers[index]
	p.mu.Lock()
	if p.newest != nil {
		p.newest.Close()
	}
	p.newest = conn
	p.mu.Unlock()

	p.turn.Lock()
	defer p.turn.Unlock()
	s := newSession(p, conn)
	p.mu.Lock()
	s.sendNews(frame.Hello{Dropped: p.dropped}.Append)
	p.session, p.dropped = s, false
	p.mu.Unlock()
	defer p.detach()
	return s.run()
}

// greet opens the links to a peer. A spout that may have missed acks gives up its trees first, so a worker that has
// just started, and has none, loses nothing.
func (p *peer) greet(s *session, hello frame.Hello) {
	w := p.worker
	if hello.Dropped && w.connected.Load() {
		for _, at := range w.atlas.spoutsAbove(p.index) {
			if at.worker == w.index {
				w.sendLoss(at)
			}
		}
	}
	for _, l := range p.links {
		l.connect(nil, s)
		if w.epochs == nil {
			l.repeatMarkers()
		}
	}
	p.greeted.Store(true)
	w.noteConnected()
}

// detach closes the links, and then fails every tree that may have had a tuple or an ack on its way to the peer, or
// in it. In that order, so that no later tree can be lost unnoticed.
func (p *peer) detach() {
	for _, l := range p.links {
		l.line.Store(nil)
	}
	p.mu.Lock()
	p.session = nil
	p.mu.Unlock()
	p.greeted.Store(false)

	w := p.worker
	w.losses.Add(1)
	if w.epochs != nil {
		w.epochs.lostPeer(p.index)
	}
	for _, at := range w.atlas.spoutsAbove(p.index) {
		w.sendLoss(at)
	}
	w.changed.ring()
}

// sendNews sends frames for the peer's spouts. With no session it drops them, and the next Hello says so.
func (p *peer) sendNews(appendFrames func([]byte) []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session == nil {
		p.dropped = true
		return
	}
	p.session.sendNews(appendFrames)
}

func (w *Worker) missingPeers() []uint32 {
	var missing []uint32
	for i, p := range w.peers {
		if p != nil && !p.greeted.Load() {
			missing = append(missing, uint32(i))
		}
	}
	return missing
}

func (w *Worker) noteConnected() {
	if len(w.missingPeers()) == 0 {
		w.connected.Store(true)
		w.wakeAll()
	}
	if w.epochs != nil {
		w.epochs.report()
	}
}
