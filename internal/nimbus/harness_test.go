package nimbus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/blob"
	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/rpc"
	"github.com/stormcell-io/stormcell/internal/store/etcdtest"
	"github.com/stormcell-io/stormcell/internal/stormyaml"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
)

const patience = time.Minute

// got unwraps a result that must not be an error: got(f())(t).
func got[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func wantStatus(t testing.TB, err error, code codes.Code, text string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(fmt.Sprint(err), text) {
		t.Fatalf("got %v, want %v with %q", err, code, text)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

// drain reads a stream to its end, and returns the error that ended it.
func drain[T any](stream interface{ Recv() (T, error) }) error {
	for {
		if _, err := stream.Recv(); err != nil {
			return err
		}
	}
}

// journal is a log that a test can search. It is shown if the test fails.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func newJournal(t testing.TB) *journal {
	j := new(journal)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(j.String())
		}
	})
	return j
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (j *journal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }

func settings(t testing.TB) *stormyaml.Cluster {
	cfg := stormyaml.Defaults()
	cfg.LocalDir, cfg.Nimbus.Port = t.TempDir(), 0
	cfg.Nimbus.SupervisorTimeout, cfg.Nimbus.ElectionTTL = time.Hour, time.Hour
	return cfg
}

// settingsOn is for an external etcd, which is reached directly unless other endpoints are given.
func settingsOn(t testing.TB, etcd *etcdtest.Cluster, endpoints ...string) *stormyaml.Cluster {
	cfg := settings(t)
	if cfg.Etcd.Endpoints = endpoints; endpoints == nil {
		cfg.Etcd.Endpoints = etcd.Endpoints()
	}
	cfg.Etcd.CA, cfg.Etcd.Cert, cfg.Etcd.Key = etcd.CertFile, etcd.CertFile, etcd.KeyFile
	return cfg
}

type master struct {
	*Nimbus
	journal *journal
}

func start(t testing.TB, cfg *stormyaml.Cluster, providers ...store.Provider) master {
	t.Helper()
	j := newJournal(t)
	n := got(Start(t.Context(), cfg, j.logger(), providers...))(t)
	t.Cleanup(func() { must(t, n.Close()) })
	return master{n, j}
}

func startLeading(t testing.TB, cfg *stormyaml.Cluster, providers ...store.Provider) master {
	t.Helper()
	m := start(t, cfg, providers...)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	must(t, m.WaitLeading(ctx))
	return m
}

func addresses(masters []master) (seeds []string) {
	for _, m := range masters {
		seeds = append(seeds, m.Addr())
	}
	return seeds
}

func follow(t testing.TB, creds *pki.Credentials, masters ...master) *rpc.Leader {
	conn := rpc.DialLeader(addresses(masters), creds.ClientTLS(pki.IsNimbus))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func (m master) admin(t testing.TB) *pki.Credentials {
	return got(pki.Open(filepath.Join(m.cfg.LocalDir, "admin")))(t)
}

// as connects to this very nimbus under a certificate made for the purpose.
func (m master) as(t testing.TB, id pki.Identity) *grpc.ClientConn {
	creds := got(pki.Enroll(t.Context(), t.TempDir(), m.authority.Signer(id, time.Hour)))(t)
	conn := got(rpc.Dial(m.Addr(), creds.ClientTLS(pki.IsNimbus)))(t)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// operator is the administrator's client.
type operator struct {
	pb.NimbusServiceClient
	pb.AccessServiceClient
	t testing.TB
}

func operate(t testing.TB, masters ...master) operator {
	conn := follow(t, masters[0].admin(t), masters...)
	return operator{pb.NewNimbusServiceClient(conn), pb.NewAccessServiceClient(conn), t}
}

func digestOf(data string) string {
	digest, _, _ := blob.Digest(strings.NewReader(data))
	return digest
}

func (o operator) send(messages ...*pb.UploadRequest) error {
	stream := got(o.Upload(o.t.Context()))(o.t)
	for _, m := range messages {
		if err := stream.Send(m); err != nil {
			break // CloseAndRecv has the reason
		}
	}
	return errorOf(stream.CloseAndRecv())
}

func (o operator) upload(data string) {
	o.t.Helper()
	half := len(data) / 2
	must(o.t, o.send(&pb.UploadRequest{Digest: digestOf(data), Size: uint64(len(data)), Data: []byte(data[:half])}, &pb.UploadRequest{Data: []byte(data[half:])}))
}

func programOf(name string) string { return "the program of " + name }

func request(name string, workers int) *pb.SubmitRequest {
	return &pb.SubmitRequest{
		Name:    name,
		Program: &pb.Program{Digest: digestOf(programOf(name)), Platform: "linux/amd64", Protocol: pb.Protocol},
		Config:  map[string]string{"topology.workers": fmt.Sprint(workers), "topology.message.timeout.secs": "3600"},
		Graph: &pb.Graph{Components: []*pb.Component{
			{Name: "count", Executors: 2, Tasks: 2, Inputs: []*pb.Input{{Component: "lines", Stream: "default", Grouping: pb.Grouping_GROUPING_SHUFFLE}}},
			{Name: "lines", Spout: true, Executors: 2, Tasks: 2, Outputs: []*pb.Stream{{Name: "default"}}},
		}},
	}
}

// run submits a topology and waits until it runs.
func (o operator) run(name string, workers int) *pb.Topology {
	o.t.Helper()
	o.upload(programOf(name))
	got(o.Submit(o.t.Context(), request(name, workers)))(o.t)
	return o.await(name, isRunning)
}

func isRunning(t *pb.Topology) bool {
	for _, w := range t.GetWorkers() {
		if w.GetSlot().GetReport().GetPhase() != pb.Phase_PHASE_RUNNING {
			return false
		}
	}
	return len(t.GetWorkers()) > 0
}

// await watches a topology, on whichever nimbus leads, until it is as wanted.
func (o operator) await(name string, wanted func(*pb.Topology) bool) (t *pb.Topology) {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.t.Context(), patience)
	defer cancel()
	for {
		stream, err := o.WatchTopology(ctx, &pb.GetTopologyRequest{Name: name})
		for err == nil {
			var next *pb.Topology
			if next, err = stream.Recv(); err == nil {
				if t = next; wanted(t) {
					return t
				}
			}
		}
		if status.Code(err) != codes.Unavailable {
			o.t.Fatalf("watching %s: %v; last seen: %v", name, err, t)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (o operator) token(kind pb.TokenKind) *pb.CreateTokenResponse {
	o.t.Helper()
	return got(o.CreateToken(o.t.Context(), &pb.CreateTokenRequest{Kind: kind}))(o.t)
}

// supervisor speaks the real protocol, for workers that run and drain the moment they are told to.
type supervisor struct {
	conn *rpc.Leader
	stop func()

	mu         sync.Mutex
	report     *pb.NodeReport
	assignment *pb.NodeAssignment
	crashing   string // a program's digest
	err        error  // that ended its last stream
}

func offer(id string, slots int) *pb.NodeReport {
	node := &pb.Node{Id: id, Host: id + ".test", CpuPercent: 400, MemoryMb: 4096, Platform: "linux/amd64", Protocol: pb.Protocol}
	for i := range slots {
		node.Ports = append(node.Ports, uint32(6700+i))
	}
	return &pb.NodeReport{Node: node}
}

func supervise(t testing.TB, token, id string, slots int, masters ...master) *supervisor {
	t.Helper()
	creds := got(rpc.Join(t.Context(), addresses(masters), token, id, pb.TokenKind_TOKEN_KIND_JOIN, t.TempDir()))(t)
	s := &supervisor{conn: follow(t, creds, masters...), report: offer(id, slots)}
	ctx, cancel := context.WithCancel(t.Context())
	var attending sync.WaitGroup
	attending.Go(func() {
		for ctx.Err() == nil {
			err := s.attend(ctx)
			s.mu.Lock()
			s.err = err
			s.mu.Unlock()
			time.Sleep(20 * time.Millisecond)
		}
	})
	s.stop = func() { cancel(); attending.Wait() }
	t.Cleanup(s.stop)
	eventually(t, id+" attends", func() bool { return s.assigned() != nil })
	return s
}

func (s *supervisor) attend(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewNodeServiceClient(s.conn).Attend(ctx)
	if err != nil {
		return err
	}
	send := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = stream.Send(s.report) // Recv has the reason for a failure
	}
	go func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			send()
		}
	}()
	for {
		a, err := stream.Recv()
		if err != nil {
			return err
		}
		s.conn.Learn(a.GetNimbuses())
		s.obey(a)
		send()
	}
}

func (s *supervisor) obey(a *pb.NodeAssignment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follow(a)
}

func (s *supervisor) follow(a *pb.NodeAssignment) {
	s.assignment, s.report = a, &pb.NodeReport{Node: s.report.GetNode(), AssignmentVersion: a.GetVersion()}
	for _, t := range a.GetTopologies() {
		phase := pb.Phase_PHASE_RUNNING
		if told := t.GetDirective().GetStatus(); told == pb.Status_STATUS_KILLED || told == pb.Status_STATUS_REBALANCING {
			phase = pb.Phase_PHASE_DRAINED
		}
		var restarts uint32
		if t.GetProgram().GetDigest() == s.crashing {
			restarts = 2
		}
		for _, w := range t.GetWorkers() {
			s.report.Slots = append(s.report.Slots, &pb.SlotReport{Port: w.GetPort(), Id: w.GetId(), Pid: 1, Restarts: restarts, Report: &pb.WorkerReport{Phase: phase}})
		}
	}
}

// crash has the workers of that program report a crash loop from now on.
func (s *supervisor) crash(digest string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.crashing = digest
	s.follow(s.assignment)
}

func (s *supervisor) assigned() *pb.NodeAssignment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.assignment
}

func (s *supervisor) lastError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func download(ctx context.Context, conn grpc.ClientConnInterface, digest string) (string, error) {
	stream, err := pb.NewBlobServiceClient(conn).Download(ctx, &pb.DownloadRequest{Digest: digest})
	var data bytes.Buffer
	for err == nil {
		var chunk *pb.Chunk
		chunk, err = stream.Recv()
		data.Write(chunk.GetData())
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data.String(), err
}

// places tells where a topology's workers are.
func places(t *pb.Topology) (places []string) {
	for _, w := range t.GetWorkers() {
		places = append(places, fmt.Sprint(w.GetNode(), ":", w.GetPort(), " generation ", w.GetSlot().GetId().GetGeneration(), " placement ", w.GetSlot().GetId().GetPlacement()))
	}
	return places
}
