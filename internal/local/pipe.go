package local

import (
	"io"
	"sync"

	"google.golang.org/grpc/mem"

	"github.com/stormcell-io/stormcell/internal/frame"
)

// pipeEnd is a runtime.Conn in memory.
type pipeEnd struct {
	in     <-chan mem.Buffer
	out    chan<- mem.Buffer
	closed chan struct{}
	close  func()
}

func newPipe() (a, b *pipeEnd) {
	forth, back, closed := make(chan mem.Buffer), make(chan mem.Buffer), make(chan struct{})
	closeBoth := sync.OnceFunc(func() { close(closed) })
	return &pipeEnd{back, forth, closed, closeBoth}, &pipeEnd{forth, back, closed, closeBoth}
}

func (p *pipeEnd) Send(message mem.BufferSlice) error {
	defer message.Free()
	select {
	case p.out <- message.MaterializeToBuffer(frame.Pool):
		return nil
	case <-p.closed:
		return io.ErrClosedPipe
	}
}

func (p *pipeEnd) Recv() (mem.Buffer, error) {
	select {
	case message := <-p.in:
		return message, nil
	case <-p.closed:
		return nil, io.ErrClosedPipe
	}
}

func (p *pipeEnd) Close() { p.close() }
