package supervisor

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/blob"
	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/rpc"
	"github.com/stormcell-io/stormcell/internal/stormyaml"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const patience = time.Minute

var programDigest = sync.OnceValue(func() string {
	f := must(os.Open(must(os.Executable())))
	defer f.Close()
	digest, _, err := blob.Digest(f)
	check(err)
	return digest
})

// rig is a node and a scripted nimbus, which talk over real TLS.
type rig struct {
	pb.UnimplementedNodeServiceServer
	pb.UnimplementedAccessServiceServer
	pb.UnimplementedBlobServiceServer

	t         *testing.T
	cluster   *stormyaml.Cluster
	home      home
	authority *pki.Authority
	lifetime  time.Duration
	token     string
	blobs     *blob.Store
	server    *grpc.Server
	address   string

	version    int64
	assignment latest[pb.NodeAssignment]
	report     latest[pb.NodeReport]
	revoked    atomic.Bool
}

var (
	firstPort  = 10000 + rand.Int32N(20000)
	portsTried atomic.Int32
)

// freePort avoids the ephemeral range, where an outgoing connection could take the port before it is used.
func freePort() int {
	for {
		port := firstPort + portsTried.Add(1)
		if l, err := net.Listen("tcp", hostPort("127.0.0.1", uint32(port))); err == nil {
			l.Close()
			return int(port)
		}
	}
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, cluster: stormyaml.Defaults(), authority: must(pki.NewAuthority()), lifetime: time.Hour, blobs: must(blob.Open(t.TempDir()))}
	r.token, r.address = pki.NewToken(r.authority.Pin()).String(), hostPort("127.0.0.1", uint32(freePort()))
	c := r.cluster
	c.LocalDir, c.LogDir, c.Nimbus.Seeds = t.TempDir(), t.TempDir(), []string{r.address}
	c.Supervisor.ID, c.Supervisor.JoinToken, c.Supervisor.Ports = "n1", r.token, []int{freePort(), freePort()}
	c.Supervisor.WorkerTimeout, c.Supervisor.ShutdownGrace = patience, 300*time.Millisecond
	h, lock, err := claimHome(c)
	check(err)
	unlock(lock)
	r.home = h
	// The program starts out cached too, which spares most tests its download.
	check(linkFile(must(os.Executable()), r.blobs.Path(programDigest())))
	check(linkFile(must(os.Executable()), must(blob.Open(h.blobs())).Path(programDigest())))
	r.assign()
	r.startNimbus()
	t.Cleanup(func() {
		r.server.Stop()
		check(StopWorkers(context.WithoutCancel(t.Context()), c, r.log()))
	})
	return r
}

func (r *rig) log() *slog.Logger { return slog.New(slog.NewTextHandler(r.t.Output(), nil)) }

func (r *rig) startNimbus() {
	creds := must(pki.Enroll(r.t.Context(), r.t.TempDir(), r.authority.Signer(pki.Identity{Role: pki.Nimbus, Name: "m"}, time.Hour)))
	r.server = rpc.NewServer(creds, func(ctx context.Context, method string) error {
		if method == pb.AccessService_Join_FullMethodName {
			return nil
		}
		if r.revoked.Load() {
			return status.Error(codes.PermissionDenied, "revoked")
		}
		_, err := pki.Caller(ctx)
		return err
	}, slog.New(slog.DiscardHandler), grpc.WaitForHandlers(true))
	pb.RegisterNodeServiceServer(r.server, r)
	pb.RegisterAccessServiceServer(r.server, r)
	pb.RegisterBlobServiceServer(r.server, r)
	go r.server.Serve(must(net.Listen("tcp", r.address))) //nolint:errcheck // ends with Stop
}

func (r *rig) Join(_ context.Context, req *pb.JoinRequest) (*pb.Certificate, error) {
	if req.GetToken() != r.token {
		return nil, status.Error(codes.Unauthenticated, "the token has expired")
	}
	return r.certify(pki.Identity{Role: pki.Supervisor, Name: req.GetName(), Token: must(pki.ParseToken(r.token)).ID}, req.GetPublicKey())
}

func (r *rig) Renew(ctx context.Context, req *pb.RenewRequest) (*pb.Certificate, error) {
	id, err := pki.Caller(ctx)
	if err != nil {
		return nil, err
	}
	return r.certify(id, req.GetPublicKey())
}

func (r *rig) certify(id pki.Identity, publicKey []byte) (*pb.Certificate, error) {
	cert, err := r.authority.Sign(id, publicKey, r.lifetime)
	return &pb.Certificate{Certificate: cert, Authority: r.authority.CertPEM()}, err
}

func (r *rig) SignWorker(_ context.Context, req *pb.SignWorkerRequest) (*pb.SignWorkerResponse, error) {
	cert, err := r.certify(pki.Identity{Role: pki.Worker, Name: req.GetId().GetTopologyId()}, req.GetPublicKey())
	return &pb.SignWorkerResponse{Certificate: cert.GetCertificate()}, err
}

func (r *rig) Download(req *pb.DownloadRequest, stream pb.BlobService_DownloadServer) error {
	return r.blobs.Serve(req.GetDigest(), stream)
}

func (r *rig) Attend(stream pb.NodeService_AttendServer) error {
	go r.assignment.forward(stream.Context(), stream.Send)
	for {
		report, err := stream.Recv()
		if err != nil {
			return err
		}
		r.report.set(report)
	}
}

func (r *rig) port(slot int) uint32 { return uint32(r.cluster.Supervisor.Ports[slot]) }

// topology returns one with a single worker, in that slot.
func (r *rig) topology(id string, slot int, fault string) *pb.AssignedTopology {
	return &pb.AssignedTopology{
		Id:        id,
		Program:   &pb.Program{Digest: programDigest(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Protocol: pb.Protocol},
		Config:    map[string]string{"fault": strconv.Quote(fault), "db.password": `"hunter2!"`},
		Directive: &pb.Directive{Status: pb.Status_STATUS_ACTIVE},
		Workers:   []*pb.AssignedWorker{{Port: r.port(slot), Id: &pb.WorkerID{TopologyId: id, Generation: 1, Placement: 1}}},
	}
}

func (r *rig) assign(topologies ...*pb.AssignedTopology) {
	r.version++
	r.assignment.set(&pb.NodeAssignment{Version: r.version, Topologies: topologies, Nimbuses: []string{r.address}})
}

func (r *rig) put(contents string) string {
	digest, _, err := blob.Digest(strings.NewReader(contents))
	check(err)
	check(r.blobs.Put(digest, strings.NewReader(contents)))
	return digest
}

func (r *rig) start() *Supervisor {
	s := must(Start(r.t.Context(), r.cluster, r.log()))
	r.t.Cleanup(func() { s.Close() })
	return s
}

// startDaemon runs the supervisor as a process, and returns that and what kills it with SIGKILL.
func (r *rig) startDaemon(tethered bool) (pid int, kill func()) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), "STORMCELL_JOIN_TOKEN="+r.token, daemonEnv+"="+string(must(json.Marshal(daemonSpec{r.cluster, tethered}))))
	cmd.Stderr = r.t.Output()
	check(cmd.Start())
	kill = sync.OnceFunc(func() {
		check(cmd.Process.Kill())
		_ = cmd.Wait() // reports the signal
	})
	r.t.Cleanup(kill)
	return cmd.Process.Pid, kill
}

// bounceNimbus restarts nimbus, so that the next report seen is a new one.
func (r *rig) bounceNimbus() {
	r.server.Stop()
	r.report.set(nil)
	r.startNimbus()
}

// await returns the slot's report, nil if it is free, once that reflects the last assignment and satisfies ok.
func (r *rig) await(slot int, what string, ok func(*pb.SlotReport) bool) *pb.SlotReport {
	r.t.Helper()
	for timeout := time.After(patience); ; {
		report, changed := r.report.get()
		var found *pb.SlotReport
		for _, s := range report.GetSlots() {
			if s.GetPort() == r.port(slot) {
				found = s
			}
		}
		if report.GetAssignmentVersion() == r.version && ok(found) {
			return found
		}
		select {
		case <-changed:
		case <-timeout:
			r.t.Fatalf("waited in vain for %s; the last report is %v", what, report)
		}
	}
}

// running waits for a process that is none of those given to run in the slot.
func (r *rig) running(slot int, after ...*pb.SlotReport) *pb.SlotReport {
	r.t.Helper()
	return r.await(slot, "a running worker", func(s *pb.SlotReport) bool {
		return s.GetState() == pb.SlotState_SLOT_STATE_RUNNING && s.GetReport().GetPhase() == pb.Phase_PHASE_RUNNING &&
			(len(after) == 0 || s.GetPid() != after[0].GetPid())
	})
}

func (r *rig) free(slot int) {
	r.t.Helper()
	r.await(slot, "a free slot", func(s *pb.SlotReport) bool { return s == nil })
}

func (r *rig) failure(slot int) *pb.WorkerExit {
	r.t.Helper()
	return r.await(slot, "a failure", func(s *pb.SlotReport) bool { return s.GetLastExit() != nil }).GetLastExit()
}

func (r *rig) file(s *pb.SlotReport, name string) string {
	return r.home.worker(placementOf(s.GetPort(), s.GetId()), name)
}

// descendant returns the pid that a worker with the fault "parent" wrote down.
func (r *rig) descendant(s *pb.SlotReport, name string) uint32 {
	return uint32(must(strconv.Atoi(string(must(os.ReadFile(r.file(s, "work/"+name)))))))
}

func (r *rig) pids() (pids []uint32) {
	for _, e := range must(r.home.processes()) {
		pids = append(pids, uint32(e.Pid))
	}
	return pids
}

func (r *rig) eventually(what string, ok func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("waited in vain until %s", what)
		}
	}
}

func signalPid[N int | uint32](pid N, sig syscall.Signal) { check(syscall.Kill(int(pid), sig)) }

func wantText(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, w := range want {
		if !strings.Contains(got, w) {
			t.Errorf("%q lacks %q", got, w)
		}
	}
}

// overwrite replaces a file rather than its contents, which a hard link may share with the test binary.
func overwrite(path string, contents []byte) {
	check(replace(path, "", func(_, path string) error { return writeFrom(bytes.NewReader(contents), path, 0o700) }))
}
