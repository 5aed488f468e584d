package transport

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/rpc"
	"github.com/stormcell-io/stormcell/internal/runtime"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// node is one of two workers. It sends a greeting on each connection, and notes what happens to it.
type node struct {
	pb.UnimplementedWorkerServiceServer
	id      *pb.WorkerID
	mesh    *Mesh
	address string
	events  chan string
	ended   chan error
}

func (n *node) Peers() []int { return []int{1 - int(n.id.GetIndex())} }

func (n *node) Attach(_ int, conn runtime.Conn) error {
	defer func() { n.events <- "lost" }()
	if err := conn.Send(mem.BufferSlice{mem.SliceBuffer("hel"), mem.SliceBuffer("lo")}); err != nil {
		return err
	}
	for {
		message, err := conn.Recv()
		if err != nil {
			return err
		}
		n.events <- string(message.ReadOnlyData())
	}
}

func (n *node) Exchange(stream grpc.BidiStreamingServer[pb.Frames, pb.Frames]) error {
	return n.mesh.Exchange(stream)
}

func (n *node) expect(t *testing.T, want string) {
	t.Helper()
	select {
	case got := <-n.events:
		if got != want {
			t.Fatalf("worker %d: got %q, want %q", n.id.GetIndex(), got, want)
		}
	case <-time.After(30 * time.Second):
		t.Fatalf("worker %d: still waiting for %q", n.id.GetIndex(), want)
	}
}

func (n *node) peer() *pb.Peer { return &pb.Peer{Address: n.address, Placement: n.id.GetPlacement()} }

func starter(t *testing.T) func(generation uint64, index uint32, placement uint64) *node {
	authority, err := pki.NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	credentials, err := pki.Enroll(t.Context(), t.TempDir(), authority.Signer(pki.Identity{Role: pki.Worker, Name: "wc"}, time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	log := slog.New(slog.DiscardHandler)
	return func(generation uint64, index uint32, placement uint64) *node {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		n := &node{
			id:      &pb.WorkerID{TopologyId: "wc", Generation: generation, Index: index, Placement: placement},
			address: listener.Addr().String(), events: make(chan string, 100), ended: make(chan error, 1),
		}
		n.mesh = New(n.id, n, credentials, log)
		server := rpc.NewServer(credentials, func(context.Context, string) error { return nil }, log, ServerOptions()...)
		pb.RegisterWorkerServiceServer(server, n)
		go server.Serve(listener) //nolint:errcheck // it ends with the test
		t.Cleanup(server.Stop)
		go func() { n.ended <- n.mesh.Run(t.Context()) }()
		return n
	}
}

func introduce(a, b *node) {
	a.mesh.SetPeers([]*pb.Peer{a.peer(), b.peer()})
	b.mesh.SetPeers([]*pb.Peer{a.peer(), b.peer()})
}

func TestTheDialerFollowsAPeerThatMoves(t *testing.T) {
	start := starter(t)
	dialer, old := start(1, 0, 1), start(1, 1, 1)
	introduce(dialer, old)
	dialer.expect(t, "hello")
	old.expect(t, "hello")

	moved := start(1, 1, 2)
	introduce(dialer, moved)
	old.expect(t, "lost")
	dialer.expect(t, "lost")
	dialer.expect(t, "hello")
	moved.expect(t, "hello")
}

func TestAReplacedWorkerIsRefusedAndGivesUp(t *testing.T) {
	start := starter(t)
	old, listener := start(1, 0, 1), start(1, 1, 1)
	introduce(old, listener)
	listener.expect(t, "hello")

	// The listener has not been told, and learns it from the call.
	replacement := start(1, 0, 2)
	replacement.mesh.SetPeers([]*pb.Peer{replacement.peer(), listener.peer()})
	replacement.expect(t, "hello")
	if err := <-old.ended; !errors.Is(err, ErrReplaced) {
		t.Errorf("the old worker ended with %v", err)
	}
}

func TestAWorkerOfAnOldLayoutGivesUp(t *testing.T) {
	start := starter(t)
	old, listener := start(1, 0, 1), start(2, 1, 1)
	introduce(old, listener)
	if err := <-old.ended; !errors.Is(err, ErrReplaced) || len(listener.events) > 0 {
		t.Errorf("the old worker ended with %v, and its peer had %d events", err, len(listener.events))
	}
}
