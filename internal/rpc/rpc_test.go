package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/stormcell-io/stormcell/internal/pki"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// cluster is some nimbuses that agree on a leader, or that there is none.
type cluster struct {
	t         *testing.T
	authority *pki.Authority
	leader    atomic.Value // an address
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, authority: must(pki.NewAuthority())}
	c.leader.Store("")
	return c
}

func (c *cluster) creds(role pki.Role) *pki.Credentials {
	return must(pki.Enroll(c.t.Context(), c.t.TempDir(), c.authority.Signer(pki.Identity{Role: role, Name: "x"}, time.Hour)))
}

func (c *cluster) clientTLS() *tls.Config { return c.creds(pki.Supervisor).ClientTLS(pki.IsNimbus) }

func (c *cluster) dial(seeds ...string) *Leader {
	l := DialLeader(seeds, c.clientTLS())
	c.t.Cleanup(func() { l.Close() })
	return l
}

type nimbus struct {
	pb.UnimplementedNodeServiceServer
	*grpc.Server
	address string
	ended   chan struct{} // gets a value when a stream ends
	frozen  atomic.Bool   // it answers no new call
}

func listen(t *testing.T) net.Listener {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { l.Close() })
	return l
}

func (c *cluster) serve(l net.Listener) *nimbus {
	n := &nimbus{address: l.Addr().String(), ended: make(chan struct{}, 10)}
	n.Server = NewServer(c.creds(pki.Nimbus), func(ctx context.Context, method string) error {
		if _, err := pki.Caller(ctx); err != nil {
			return err
		}
		if n.frozen.Load() {
			<-ctx.Done()
			return status.FromContextError(ctx.Err()).Err()
		}
		if leader := c.leader.Load().(string); leader != n.address && method != "anyone" {
			return NotLeader(leader)
		}
		return nil
	}, slog.New(slog.DiscardHandler))
	pb.RegisterNodeServiceServer(n.Server, n)
	go n.Serve(l) //nolint:errcheck // ends with Stop
	c.t.Cleanup(n.Stop)
	return n
}

func (n *nimbus) SignWorker(context.Context, *pb.SignWorkerRequest) (*pb.SignWorkerResponse, error) {
	return &pb.SignWorkerResponse{Certificate: []byte(n.address)}, nil
}

func (n *nimbus) Attend(stream pb.NodeService_AttendServer) error {
	defer func() { n.ended <- struct{}{} }()
	for {
		if _, err := stream.Recv(); err != nil {
			return err
		}
		if err := stream.Send(&pb.NodeAssignment{Nimbuses: []string{n.address}}); err != nil {
			return err
		}
	}
}

func attend(t *testing.T, conn grpc.ClientConnInterface) pb.NodeService_AttendClient {
	return must(pb.NewNodeServiceClient(conn).Attend(t.Context()))
}

func whoAnswers(stream pb.NodeService_AttendClient) string {
	_ = stream.Send(&pb.NodeReport{}) // Recv has the reason for a failure
	return must(stream.Recv()).GetNimbuses()[0]
}

func call(ctx context.Context, conn grpc.ClientConnInterface) (string, error) {
	resp, err := pb.NewNodeServiceClient(conn).SignWorker(ctx, &pb.SignWorkerRequest{})
	return string(resp.GetCertificate()), err
}

func TestLeaderIsFoundAndFollowed(t *testing.T) {
	c := newCluster(t)
	a, b, unlisted := c.serve(listen(t)), c.serve(listen(t)), c.serve(listen(t))
	frozen := listen(t).Addr().String()
	l := c.dial(frozen, a.address, b.address)
	for _, n := range []*nimbus{b, unlisted, a} {
		c.leader.Store(n.address)
		if stream, unary := whoAnswers(attend(t, l)), must(call(t.Context(), l)); stream != n.address || unary != n.address {
			t.Errorf("%s leads, but %s and %s answered", n.address, stream, unary)
		}
	}
	a.Stop()
	c.leader.Store("")
	time.AfterFunc(200*time.Millisecond, func() { c.leader.Store(b.address) })
	if got := must(call(t.Context(), c.dial(a.address, b.address))); got != b.address {
		t.Errorf("after the election %s answered", got)
	}
}

func TestStreamLeavesAFrozenLeaderForItsSuccessor(t *testing.T) {
	c := newCluster(t)
	a, b := c.serve(listen(t)), c.serve(listen(t))
	c.leader.Store(a.address)
	l := c.dial(a.address, b.address)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stream := must(pb.NewNodeServiceClient(l).Attend(ctx))
	whoAnswers(stream)

	a.frozen.Store(true)
	time.Sleep(recheckPeriod + 2*headStart)
	whoAnswers(stream) // silence alone ends nothing
	c.leader.Store(b.address)
	if _, err := stream.Recv(); !errors.Is(err, errSucceeded) {
		t.Fatalf("the stream ended with %v", err)
	}
	if got := whoAnswers(attend(t, l)); got != b.address {
		t.Errorf("the next stream went to %s", got)
	}
}

func TestSearchSeesAnElectionWhileAFrozenNimbusIsAsked(t *testing.T) {
	c := newCluster(t)
	standby := c.serve(listen(t))
	time.AfterFunc(3*headStart, func() { c.leader.Store(standby.address) })
	found, err := c.dial(listen(t).Addr().String(), standby.address).search(t.Context(), pb.NodeService_Attend_FullMethodName, failures{})
	if found.address != standby.address {
		t.Errorf("found %q: %v", found.address, err)
	}
}

func TestLeaderSaysWhatItTried(t *testing.T) {
	c := newCluster(t)
	down, frozen := listen(t), listen(t).Addr().String()
	down.Close()
	standby, foreign := c.serve(listen(t)), newCluster(t).serve(listen(t))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	_, err := call(ctx, c.dial(down.Addr().String(), frozen, standby.address, foreign.address))
	for _, want := range []string{
		"Unavailable", "no nimbus leads", down.Addr().String() + ": connection refused", frozen + ": no answer",
		standby.address + ": this nimbus does not lead", foreign.address + ": it belongs to another cluster",
	} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%v lacks %q", err, want)
		}
	}
	anonymous := DialLeader([]string{standby.address}, pki.NewToken(c.authority.Pin()).JoinTLS())
	defer anonymous.Close()
	if _, err := call(t.Context(), anonymous); status.Code(err) != codes.Unauthenticated {
		t.Errorf("with no certificate: %v", err)
	}
}

func TestAnyTriesEachNimbusOnce(t *testing.T) {
	c := newCluster(t)
	l := c.dial(c.serve(listen(t)).address)
	l.Learn([]string{c.serve(listen(t)).address})
	tried := map[grpc.ClientConnInterface]int{}
	err := l.Any(t.Context(), "anyone", func(conn grpc.ClientConnInterface) error {
		tried[conn]++
		return errors.New("not here")
	})
	if len(tried) != 2 || strings.Count(err.Error(), "not here") != 2 {
		t.Errorf("tried %v: %v", tried, err)
	}
}

// cable joins two connections until it is cut, and then drops what they send.
type cable struct {
	to  net.Conn
	cut *atomic.Bool
}

func (c cable) Write(p []byte) (int, error) {
	if c.cut.Load() {
		return len(p), nil
	}
	return c.to.Write(p)
}

func TestKeepaliveHoldsAnIdleStreamAndNoticesACut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, listener := newCluster(t), bufconn.Listen(1<<20)
		n := c.serve(listener)
		c.leader.Store(n.address)
		var cut atomic.Bool
		conn := must(Dial(n.address, c.clientTLS(), grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			server := must(listener.Dial())
			client, near := net.Pipe()
			go io.Copy(cable{server, &cut}, near) //nolint:errcheck // ends with the connection
			go io.Copy(cable{near, &cut}, server) //nolint:errcheck // ends with the connection
			return client, nil
		})))
		defer conn.Close()
		stream := attend(t, conn)
		whoAnswers(stream)
		time.Sleep(30 * pingAfter)
		whoAnswers(stream)

		cut.Store(true)
		start := time.Now()
		_, err := stream.Recv()
		<-n.ended
		if took := time.Since(start); status.Code(err) != codes.Unavailable || took > 15*time.Second {
			t.Errorf("after %v of virtual time: %v", took, err)
		}
	})
}

func TestStopCutsOffOpenStreams(t *testing.T) {
	c := newCluster(t)
	n := c.serve(listen(t))
	c.leader.Store(n.address)
	stream := attend(t, c.dial(n.address))
	whoAnswers(stream)
	Stop(n.Server)
	if _, err := stream.Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("the stream ended with %v", err)
	}
}
