package etcdtest

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy passes TCP connections on to a target.
type Proxy struct {
	listener net.Listener
	muted    atomic.Bool

	mu     sync.Mutex
	target string
	conns  []net.Conn
}

// NewProxy starts a proxy on loopback, which lasts as long as the test.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: listener, target: target}
	t.Cleanup(func() {
		listener.Close()
		p.point("")
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.connect(conn)
		}
	}()
	return p
}

// Addr is the proxy's host and port.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Mute drops all traffic, and tells neither side.
func (p *Proxy) Mute() { p.muted.Store(true) }

// Unmute ends the connections that lost traffic, and lets new ones through.
func (p *Proxy) Unmute() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hangUp()
	p.muted.Store(false)
}

// point ends every connection, and sends new ones to target, or refuses them if that is empty.
func (p *Proxy) point(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hangUp()
	p.target = target
}

func (p *Proxy) hangUp() {
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
}

func (p *Proxy) connect(from net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.target == "" {
		from.Close()
		return
	}
	to, err := net.Dial("tcp", p.target)
	if err != nil {
		from.Close()
		return
	}
	p.conns = append(p.conns, from, to)
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(mutable{to, &p.muted}, from)
		to.Close()
	}
	go pass(to, from)
	go pass(from, to)
}

type mutable struct {
	io.Writer
	muted *atomic.Bool
}

func (m mutable) Write(p []byte) (int, error) {
	if m.muted.Load() {
		return len(p), nil
	}
	return m.Writer.Write(p)
}
