// Package transport keeps a worker connected to its peers, with one gRPC stream to each. Of two workers, the one with
// the lower index dials.
package transport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/rpc"
	"github.com/stormcell-io/stormcell/internal/runtime"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// The dialer sends two pb.WorkerID in this header, its own and the one it wants. The other end accepts with its own.
const idHeader = "stormcell-worker-bin"

const handshakeTimeout = 5 * time.Second

// ErrReplaced is why [Mesh.Run] ends when a peer knows of a later worker in this one's place.
var ErrReplaced = errors.New("this worker has been replaced")

// Endpoint is the part of a [runtime.Worker] that a mesh serves.
type Endpoint interface {
	Peers() []int
	Attach(peer int, conn runtime.Conn) error
}

// Mesh is one worker's connections.
type Mesh struct {
	self        *pb.WorkerID
	endpoint    Endpoint
	credentials *pki.Credentials
	log         *slog.Logger

	mu    sync.Mutex
	peers map[int]*peer
}

// peer is the latest that is known of a worker index.
type peer struct {
	address   string
	placement uint64
	// current ends when either of those changes.
	current context.Context
	retire  context.CancelFunc
}

func newPeer(address string, placement uint64) *peer {
	p := &peer{address: address, placement: placement}
	p.current, p.retire = context.WithCancel(context.Background())
	return p
}

// New returns a mesh that knows no addresses yet.
func New(self *pb.WorkerID, endpoint Endpoint, credentials *pki.Credentials, log *slog.Logger) *Mesh {
	m := &Mesh{self: self, endpoint: endpoint, credentials: credentials, log: log, peers: map[int]*peer{}}
	for _, index := range endpoint.Peers() {
		m.peers[index] = newPeer("", 0)
	}
	return m
}

// SetPeers says where the workers are, by index. It cuts off those that have been replaced.
func (m *Mesh) SetPeers(peers []*pb.Peer) {
	for index, p := range peers {
		m.learn(index, p.GetAddress(), p.GetPlacement())
	}
}

// learn takes in news of a peer, unless it is stale, and returns what is known. That is nil for a stranger.
func (m *Mesh) learn(index int, address string, placement uint64) *peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	known := m.peers[index]
	// A peer that dials us is told apart by its placement alone.
	moved := known != nil && m.dials(index) && placement == known.placement && address != known.address
	if moved || known != nil && placement > known.placement {
		known.retire()
		m.peers[index] = newPeer(address, placement)
	}
	return m.peers[index]
}

func (m *Mesh) peer(index int) *peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peers[index]
}

func (m *Mesh) dials(index int) bool { return index > int(m.self.GetIndex()) }

// Run dials peers until ctx ends, or until one says that this worker has been replaced.
func (m *Mesh) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var dialers sync.WaitGroup
	for _, index := range m.endpoint.Peers() {
		if m.dials(index) {
			dialers.Go(func() { stop(m.keepConnected(ctx, index)) })
		}
	}
	<-ctx.Done()
	dialers.Wait()
	if err := context.Cause(ctx); errors.Is(err, ErrReplaced) {
		return err
	}
	return nil
}

func (m *Mesh) keepConnected(ctx context.Context, index int) error {
	// A worker that died is usually back within tens of milliseconds.
	pause := backoff.ExponentialBackOff{InitialInterval: 2 * time.Millisecond, Multiplier: 1.2, MaxInterval: time.Second}
	for ctx.Err() == nil {
		p := m.peer(index)
		var retry <-chan time.Time
		if p.address != "" {
			began := time.Now()
			err := m.dial(ctx, index, p)
			if status.Code(err) == codes.Aborted {
				return fmt.Errorf("%w, says worker %d", ErrReplaced, index)
			}
			if time.Since(began) > pause.MaxInterval {
				pause.Reset()
			}
			m.log.Debug("no connection to a peer", "worker", index, "address", p.address, "error", err)
			retry = time.After(pause.NextBackOff())
		}
		select {
		case <-retry:
		case <-p.current.Done():
			pause.Reset()
		case <-ctx.Done():
		}
	}
	return nil
}

func (m *Mesh) dial(ctx context.Context, index int, p *peer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.current, cancel)()
	client, err := rpc.Dial(p.address, m.credentials.ClientTLS(m.IsPeer), dialOptions()...)
	if err != nil {
		return err
	}
	defer client.Close()

	impatience := time.AfterFunc(handshakeTimeout, cancel)
	defer impatience.Stop()
	stream, err := pb.NewWorkerServiceClient(client).Exchange(metadata.NewOutgoingContext(ctx, header(m.self, m.id(index, p))))
	if err != nil {
		return err
	}
	if accepted, _ := stream.Header(); len(accepted.Get(idHeader)) == 0 {
		return stream.RecvMsg(new(pb.Frames))
	}
	impatience.Stop()
	return m.attach(index, conn{stream, cancel})
}

func (m *Mesh) id(index int, p *peer) *pb.WorkerID {
	return &pb.WorkerID{TopologyId: m.self.GetTopologyId(), Generation: m.self.GetGeneration(), Index: uint32(index), Placement: p.placement}
}

// IsPeer reports whether a certificate is that of a worker of the same topology.
func (m *Mesh) IsPeer(id pki.Identity) bool {
	return id.Role == pki.Worker && id.Name == m.self.GetTopologyId()
}

// Exchange serves a stream from a peer that has passed [Mesh.IsPeer].
func (m *Mesh) Exchange(stream grpc.BidiStreamingServer[pb.Frames, pb.Frames]) error {
	var caller, callee pb.WorkerID
	ids := metadata.ValueFromIncomingContext(stream.Context(), idHeader)
	if len(ids) != 2 || proto.Unmarshal([]byte(ids[0]), &caller) != nil || proto.Unmarshal([]byte(ids[1]), &callee) != nil {
		return status.Error(codes.InvalidArgument, "the caller did not say which worker it is, and which it wants")
	}
	if caller.GetGeneration() < m.self.GetGeneration() {
		return status.Error(codes.Aborted, "the topology has been laid out afresh")
	}
	index := int(caller.GetIndex())
	if !proto.Equal(&callee, m.self) || m.dials(index) || m.peer(index) == nil {
		return status.Error(codes.FailedPrecondition, "another worker has this port")
	}
	p := m.learn(index, "", caller.GetPlacement())
	if caller.GetPlacement() < p.placement {
		return status.Error(codes.Aborted, "the caller has been replaced")
	}
	if err := stream.SendHeader(header(m.self)); err != nil {
		return err
	}

	// Only returning from here ends a server's stream, so the session needs a goroutine of its own.
	ctx, cancel := context.WithCancel(p.current)
	go func() {
		defer cancel()
		_ = m.attach(index, conn{stream, cancel}) // it is logged
	}()
	<-ctx.Done()
	return status.Error(codes.Unavailable, "the session has ended")
}

func (m *Mesh) attach(index int, c conn) error {
	m.log.Info("connected to a peer", "worker", index)
	err := m.endpoint.Attach(index, c)
	m.log.Info("disconnected from a peer", "worker", index, "reason", err)
	return err
}

func header(ids ...*pb.WorkerID) metadata.MD {
	md := metadata.MD{}
	for _, id := range ids {
		encoded, _ := proto.Marshal(id) // its one string came from a valid message
		md.Append(idHeader, string(encoded))
	}
	return md
}
