package nimbus

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/stormcell-io/stormcell/internal/blob"
	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/record"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

func TestLifeOfATopology(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Topology = config.Values{"db.password": `"inherited-secret"`}
	m, ctx := startLeading(t, cfg), t.Context()
	op := operate(t, m)
	n1, _ := supervise(t, m.JoinToken(), "n1", 2, m), supervise(t, m.JoinToken(), "n2", 2, m)

	req := request("wc", 2)
	wantStatus(t, errorOf(op.Submit(ctx, req)), codes.FailedPrecondition, "upload it")
	req.DryRun = true
	if summary := got(op.Submit(ctx, req))(t).GetSummary(); summary.GetWorkers() != 2 || summary.GetTasks() != 4 || summary.GetOwner() != "admin" {
		t.Errorf("the dry run says %v", summary)
	}
	if list := got(op.ListTopologies(ctx, nil))(t); len(list.GetTopologies()) > 0 {
		t.Errorf("listed before any submit: %v", list)
	}

	wc := op.run("wc", 2)
	if data := got(download(ctx, n1.conn, n1.assigned().GetTopologies()[0].GetProgram().GetDigest()))(t); data != programOf("wc") {
		t.Errorf("downloaded %q", data)
	}
	cluster := got(op.GetCluster(ctx, nil))(t)
	if cluster.GetLeader() != m.Addr() || !slices.Equal(cluster.GetNimbuses(), []string{m.Addr()}) || cluster.GetNodes()[1].GetUsedSlots() != 1 {
		t.Errorf("the cluster is %v", cluster)
	}
	if read := fmt.Sprint(wc, cluster, m.journal); strings.Contains(read, "inherited-secret") || strings.Contains(read, got(pki.ParseToken(m.JoinToken()))(t).Secret) {
		t.Errorf("a secret shows in %s", read)
	}

	told := func(want pb.Status) func() bool {
		return func() bool { return n1.assigned().GetTopologies()[0].GetDirective().GetStatus() == want }
	}
	got(op.Deactivate(ctx, &pb.DeactivateRequest{Name: "wc"}))(t)
	eventually(t, "the workers are deactivated", told(pb.Status_STATUS_INACTIVE))
	got(op.Activate(ctx, &pb.ActivateRequest{Name: "wc"}))(t)
	eventually(t, "the workers are activated", told(pb.Status_STATUS_ACTIVE))

	got(op.DrainNode(ctx, &pb.DrainNodeRequest{Node: "n1"}))(t)
	eventually(t, "n1 is empty", func() bool { return len(n1.assigned().GetTopologies()) == 0 })
	wantStatus(t, errorOf(op.DrainNode(ctx, &pb.DrainNodeRequest{Node: "n2"})), codes.ResourceExhausted, "cannot leave n2")
	got(op.DrainNode(ctx, &pb.DrainNodeRequest{Node: "n1", Undo: true}))(t)

	// The waits are an hour long, so these end only because the workers drain.
	got(op.Rebalance(ctx, &pb.RebalanceRequest{Name: "wc", Workers: 3, Executors: map[string]uint32{"count": 5}}))(t)
	op.await("wc", func(t *pb.Topology) bool { return isRunning(t) && len(t.GetWorkers()) == 3 })

	watch := got(op.WatchTopology(ctx, &pb.GetTopologyRequest{Name: "wc"}))(t)
	last := got(watch.Recv())(t)
	got(op.Kill(ctx, &pb.KillRequest{Name: "wc"}))(t)
	for {
		next, err := watch.Recv()
		if err != nil {
			wantStatus(t, err, codes.NotFound, "removed")
			break
		}
		last = next
	}
	if phase := last.GetWorkers()[0].GetSlot().GetReport().GetPhase(); phase != pb.Phase_PHASE_DRAINED || len(n1.assigned().GetTopologies()) > 0 {
		t.Errorf("after the kill the last report shows %v, and n1 has %v", phase, n1.assigned())
	}
	op.run("wc", 1)
}

func TestRestartKeepsEverything(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	first := startLeading(t, cfg)
	n1 := supervise(t, first.JoinToken(), "n1", 2, first)
	before := operate(t, first).run("wc", 2)
	must(t, first.Close())

	second := startLeading(t, cfg)
	n1.conn.Learn([]string{second.Addr()})
	if after := operate(t, second).await("wc", isRunning); !slices.Equal(places(before), places(after)) {
		t.Errorf("the workers moved from %q to %q", places(before), places(after))
	}
	if second.JoinToken() != "" {
		t.Error("the cluster was founded twice")
	}

	_, revision, err := second.store.List(t.Context(), record.State)
	must(t, err)
	time.Sleep(time.Second) // ten reports and five ticks
	if _, later, _ := second.store.List(t.Context(), record.State); later != revision {
		t.Errorf("an idle cluster took etcd from revision %d to %d", revision, later)
	}
}

func TestLostNode(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Nimbus.SupervisorTimeout = 2 * time.Second
	m, ctx := startLeading(t, cfg), t.Context()
	op := operate(t, m)
	supervise(t, m.JoinToken(), "n1", 2, m)
	n2 := supervise(t, m.JoinToken(), "n2", 2, m)
	before := op.run("wc", 2)
	n2.stop()
	after := op.await("wc", func(t *pb.Topology) bool { return isRunning(t) && t.GetWorkers()[1].GetNode() == "n1" })
	if places(before)[0] != places(after)[0] {
		t.Errorf("the survivor went from %s to %s", places(before)[0], places(after)[0])
	}
	worker := pb.NewNodeServiceClient(m.as(t, pki.Identity{Role: pki.Worker, Name: before.GetSummary().GetId()}))
	for i, want := range []bool{true, false} {
		if answer := got(worker.CheckWorker(ctx, &pb.CheckWorkerRequest{Id: before.GetWorkers()[i].GetSlot().GetId()}))(t); answer.GetWanted() != want {
			t.Errorf("the first worker %d is told %v", i, answer)
		}
	}
}

func TestUploads(t *testing.T) {
	t.Parallel()
	m, ctx := startLeading(t, settings(t)), t.Context()
	op, digest := operate(t, m), digestOf("abc")
	for text, message := range map[string]*pb.UploadRequest{
		"is not a digest":         {Digest: "../etcd", Size: 3},
		"limit of 1 GiB":          {Digest: digest, Size: blob.MaxBytes + 1},
		"1 bytes short":           {Digest: digest, Size: 4, Data: []byte("abc")},
		"longer than its size":    {Digest: digest, Size: 2, Data: []byte("abc")},
		"do not match its digest": {Digest: digest, Size: 3, Data: []byte("abd")},
	} {
		wantStatus(t, op.send(message), codes.InvalidArgument, text)
	}
	wantStatus(t, op.send(), codes.InvalidArgument, "empty")
	wantStatus(t, errorOf(op.MissingBlobs(ctx, &pb.MissingBlobsRequest{Digests: []string{"x"}})), codes.InvalidArgument, "not a digest")

	missing := func() []string {
		return got(op.MissingBlobs(ctx, &pb.MissingBlobsRequest{Digests: []string{digest, digestOf("")}}))(t).GetDigests()
	}
	if len(missing()) != 2 {
		t.Error("a refused upload was kept")
	}
	op.upload("abc")
	op.upload("")
	if len(missing()) != 0 {
		t.Error("an upload is missing")
	}
	must(t, os.Remove(m.blobs.Path(digest)))
	must(t, os.WriteFile(m.blobs.Path(digest), []byte("rot"), 0o600))
	if !slices.Equal(missing(), []string{digest}) {
		t.Error("a damaged blob is not asked for again")
	}
}

func TestCollector(t *testing.T) {
	t.Parallel()
	k := &keeper{Store: got(blob.Open(t.TempDir()))(t), peers: new(peers), log: newJournal(t).logger()}
	for data, age := range map[string]time.Duration{"used": 9 * blobGrace, "unused": 9 * blobGrace, "claimed": 9 * blobGrace, "recent": blobGrace / 2} {
		must(t, k.Put(digestOf(data), strings.NewReader(data)))
		must(t, os.Chtimes(k.Path(digestOf(data)), time.Time{}, time.Now().Add(-age)))
	}
	k.claim(digestOf("claimed"))
	programs := []record.Write{record.Put("a", &pb.Program{Files: map[string]string{"f": digestOf("used")}})}
	k.tend(t.Context(), append(programs, record.Write{Key: "b", Value: []byte{record.Format + 1}}))
	if !k.Has(digestOf("unused")) {
		t.Fatal("a blob was deleted while a program could not be read")
	}
	k.tend(t.Context(), programs)
	for data, want := range map[string]bool{"used": true, "unused": false, "claimed": true, "recent": true} {
		if k.Has(digestOf(data)) != want {
			t.Errorf("the %s blob is kept: %t", data, !want)
		}
	}
}

func TestPortInUseDoesNotSpendTheFirstToken(t *testing.T) {
	t.Parallel()
	taken := got(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer taken.Close()
	cfg := settings(t)
	cfg.Nimbus.Port = taken.Addr().(*net.TCPAddr).Port
	wantStatus(t, errorOf(Start(t.Context(), cfg, newJournal(t).logger())), codes.Unknown, "nimbus.thrift.port")
	cfg.Nimbus.Port = 0
	if start(t, cfg).JoinToken() == "" {
		t.Error("there is no join token")
	}
}

func writeAuthority(t *testing.T) (_ *pki.Authority, cert, key string) {
	authority, dir := got(pki.NewAuthority())(t), t.TempDir()
	cert, key = filepath.Join(dir, "ca.pem"), filepath.Join(dir, "ca.key")
	must(t, os.WriteFile(cert, authority.CertPEM(), 0o600))
	must(t, os.WriteFile(key, authority.KeyPEM(), 0o600))
	return authority, cert, key
}

func TestSiteAuthority(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	var site *pki.Authority
	site, cfg.CACert, cfg.CAKey = writeAuthority(t)
	m := startLeading(t, cfg)
	supervise(t, m.JoinToken(), "n1", 1, m)
	if m.admin(t).Pin() != site.Pin() {
		t.Error("the site's CA is not used")
	}
	for _, r := range got(m.store.Await(t.Context(), ""))(t) {
		if bytes.Contains(r.Value, []byte("PRIVATE KEY")) {
			t.Errorf("%s holds a key", r.Key)
		}
	}
	must(t, m.Close())
	without := *cfg
	without.CACert, without.CAKey = "", ""
	wantStatus(t, errorOf(Start(t.Context(), &without, m.log)), codes.Unknown, "set storm.tls.ca.cert")
}

func TestOwnCertificatesAreRenewed(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.CertLifetime = 3 * time.Second
	m := startLeading(t, cfg)
	time.Sleep(time.Until(m.admin(t).Expires().Add(100 * time.Millisecond)))
	eventually(t, "nimbus serves past its first certificate", func() bool { return errorOf(operate(t, m).GetCluster(t.Context(), nil)) == nil })
}

// BenchmarkStart is the time from nothing on disk to a leader.
func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		m := startLeading(b, settings(b))
		b.StopTimer()
		must(b, m.Close())
		b.StartTimer()
	}
}

// BenchmarkSubmitAndKill is nimbus's own share of a topology's start and end: upload, submit, running, kill, gone.
func BenchmarkSubmitAndKill(b *testing.B) {
	m := startLeading(b, settings(b))
	op := operate(b, m)
	supervise(b, m.JoinToken(), "n1", 2, m)
	for b.Loop() {
		op.run("wc", 2)
		got(op.Kill(b.Context(), &pb.KillRequest{Name: "wc"}))(b)
		wantStatus(b, drain(got(op.WatchTopology(b.Context(), &pb.GetTopologyRequest{Name: "wc"}))(b)), codes.NotFound, "")
	}
}
