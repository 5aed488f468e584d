package client

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/rpc"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// These tests inject what a real cluster seldom does. The scripts of internal/cli drive the client against a real one.

// TestMain lets the test binary stand in for a topology's program.
func TestMain(m *testing.M) {
	path := os.Getenv(pb.DescribeEnv)
	if path == "" {
		os.Exit(m.Run())
	}
	if os.Getenv("HANG") != "" {
		time.Sleep(time.Hour)
	}
	answer, _ := proto.Marshal(&pb.DescribeResponse{Protocol: pb.Protocol})
	if os.WriteFile(path, answer, 0o600) != nil {
		os.Exit(1)
	}
}

// faultyNimbus loses its first replies to Submit, and ends each watch after one message.
type faultyNimbus struct {
	pb.UnimplementedNimbusServiceServer
	pb.UnimplementedAccessServiceServer
	authority *pki.Authority

	mu          sync.Mutex
	lostReplies int
	sights      []*pb.Topology
	requestIDs  []string
	uploaded    int
	renewals    int
}

var operator = pki.Identity{Role: pki.Operator, Name: "ops"}

func (n *faultyNimbus) Renew(_ context.Context, req *pb.RenewRequest) (*pb.Certificate, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.renewals++
	cert, err := n.authority.Sign(operator, req.GetPublicKey(), time.Hour)
	return &pb.Certificate{Certificate: cert, Authority: n.authority.CertPEM()}, err
}

func (*faultyNimbus) GetCluster(context.Context, *pb.GetClusterRequest) (*pb.Cluster, error) {
	return &pb.Cluster{Protocol: pb.Protocol}, nil
}

// MissingBlobs always lacks the last file, as a new leader might.
func (*faultyNimbus) MissingBlobs(_ context.Context, req *pb.MissingBlobsRequest) (*pb.MissingBlobsResponse, error) {
	return &pb.MissingBlobsResponse{Digests: req.GetDigests()[len(req.GetDigests())-1:]}, nil
}

func (n *faultyNimbus) Upload(stream pb.NimbusService_UploadServer) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&pb.UploadResponse{})
		} else if err != nil {
			return err
		}
		n.uploaded += len(part.GetData())
	}
}

func (n *faultyNimbus) Submit(_ context.Context, req *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !req.GetDryRun() {
		if n.requestIDs = append(n.requestIDs, req.GetRequestId()); len(n.requestIDs) <= n.lostReplies {
			return nil, status.Error(codes.Unavailable, "connection lost")
		}
	}
	return &pb.SubmitResponse{Summary: &pb.TopologySummary{Name: req.GetName(), Id: "t-1", Workers: 1}}, nil
}

func (n *faultyNimbus) WatchTopology(_ *pb.GetTopologyRequest, stream pb.NimbusService_WatchTopologyServer) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.sights) == 0 {
		return status.Error(codes.NotFound, "removed")
	}
	sight := n.sights[0]
	n.sights = n.sights[1:]
	if err := stream.Send(sight); err != nil {
		return err
	}
	return rpc.NotLeader("")
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func dialFaulty(t *testing.T, n *faultyNimbus, certLifetime time.Duration) (*Client, *pki.Credentials) {
	t.Setenv("STORM_CONF_DIR", t.TempDir())
	n.authority = must(pki.NewAuthority())
	own := must(pki.Enroll(t.Context(), t.TempDir(), n.authority.Signer(pki.Identity{Role: pki.Nimbus, Name: "n"}, time.Hour)))
	server := rpc.NewServer(own, func(context.Context, string) error { return nil }, slog.New(slog.DiscardHandler))
	pb.RegisterNimbusServiceServer(server, n)
	pb.RegisterAccessServiceServer(server, n)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	dir := t.TempDir()
	credentials := must(pki.Enroll(t.Context(), dir, n.authority.Signer(operator, certLifetime)))
	c := must(Dial(Options{Seeds: []string{listener.Addr().String()}, Credentials: dir}))
	t.Cleanup(func() { c.Close() })
	return c, credentials
}

func sight(id string, slot *pb.SlotReport) *pb.Topology {
	return &pb.Topology{
		Summary: &pb.TopologySummary{Name: "t", Id: id, Status: pb.Status_STATUS_ACTIVE, Workers: 1, Finished: slot.GetReport().GetPhase() == pb.Phase_PHASE_FINISHED},
		Workers: []*pb.Worker{{Node: "n1", Slot: slot}},
	}
}

func inPhase(phase pb.Phase) *pb.SlotReport {
	return &pb.SlotReport{State: pb.SlotState_SLOT_STATE_RUNNING, Report: &pb.WorkerReport{Phase: phase}}
}

func TestSubmitOutlastsAChangeOfLeaderAndOneExit(t *testing.T) {
	exitedOnce := &pb.SlotReport{State: pb.SlotState_SLOT_STATE_BACKOFF, LastExit: &pb.WorkerExit{Code: 1}}
	n := &faultyNimbus{lostReplies: 1, sights: []*pb.Topology{sight("t-1", exitedOnce), sight("t-1", inPhase(pb.Phase_PHASE_RUNNING))}}
	c, _ := dialFaulty(t, n, time.Hour)
	const size = 3<<20 + 1
	file := filepath.Join(t.TempDir(), "data")
	if err := os.WriteFile(file, make([]byte, size), 0o600); err != nil {
		t.Fatal(err)
	}

	var upload Progress
	s, err := c.Submit(t.Context(), must(os.Executable()), SubmitOptions{Name: "t", Files: []string{file}, Progress: func(p Progress) {
		if p.Step == Uploading {
			upload = p
		}
	}})
	if err != nil || s.Status != Active {
		t.Fatalf("got %+v, %v", s, err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if ids := n.requestIDs; len(ids) != 2 || ids[0] == "" || ids[0] != ids[1] {
		t.Errorf("the request ids are %q; want one, twice", ids)
	}
	if n.uploaded != 2*size || upload != (Progress{Uploading, "data", size, size}) {
		t.Errorf("%d bytes were uploaded, ending with %+v; want the file twice", n.uploaded, upload)
	}
}

func TestProgramThatHangsIsGivenUp(t *testing.T) {
	c, _ := dialFaulty(t, &faultyNimbus{}, time.Hour)
	t.Setenv("HANG", "1")
	_, err := c.Submit(t.Context(), must(os.Executable()), SubmitOptions{DescribeTimeout: 50 * time.Millisecond})
	if !errors.Is(err, ErrNotTopology) || !strings.Contains(err.Error(), "within 50ms") {
		t.Errorf("got %v", err)
	}
}

func TestWaitIsNotFooledByANamesake(t *testing.T) {
	c, _ := dialFaulty(t, &faultyNimbus{sights: []*pb.Topology{sight("t-1", nil), sight("t-2", inPhase(pb.Phase_PHASE_FINISHED))}}, time.Hour)
	if _, err := c.Wait(t.Context(), "t"); !errors.Is(err, ErrNotRunning) {
		t.Errorf("got %v", err)
	}
}

func TestCredentialsRenewInUse(t *testing.T) {
	n := &faultyNimbus{}
	c, credentials := dialFaulty(t, n, 4*time.Second)
	time.Sleep(time.Until(credentials.Expires()) - 1400*time.Millisecond)
	for range 2 {
		if _, err := c.Nodes(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.renewals != 1 {
		t.Errorf("got %d renewals; want 1", n.renewals)
	}
}

func TestCommonestPlatform(t *testing.T) {
	node := func(platform string, slots int, connected bool) *pb.NodeSummary {
		return &pb.NodeSummary{Node: &pb.Node{Platform: platform, Ports: make([]uint32, slots)}, Connected: connected}
	}
	nodes := []*pb.NodeSummary{node("linux/riscv64", 2, true), node(nativePlatform, 3, true), node("linux/riscv64", 2, true), node("linux/s390x", 9, false)}
	if got := commonestPlatform(nodes); got != "linux/riscv64" {
		t.Errorf("got %s", got)
	}
}

func TestLatencyOfALongLivedSpout(t *testing.T) {
	const trees = 1e12 // at 20 ms each, more than a time.Duration holds
	report := &pb.ExecutorReport{Counters: &pb.Counters{Acked: trees, CompleteTime: &durationpb.Duration{Seconds: trees / 50}}}
	if c := componentOf(&pb.Component{Spout: true}, []*pb.ExecutorReport{report, report}); c.Acked != 2*trees || c.CompleteLatencyMS != 20 {
		t.Errorf("got %d trees at %v ms", c.Acked, c.CompleteLatencyMS)
	}
}
