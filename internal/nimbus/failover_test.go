package nimbus

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/record"
	"github.com/stormcell-io/stormcell/internal/rpc"
	"github.com/stormcell-io/stormcell/internal/store/etcdtest"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

func (m master) awaitPeer(t *testing.T) {
	t.Helper()
	eventually(t, "the nimbuses know each other", func() bool { return len(m.peers.others()) == 1 })
}

func TestFailover(t *testing.T) {
	t.Parallel()
	etcd, ctx := etcdtest.Start(t, 3), t.Context()
	a := startLeading(t, settingsOn(t, etcd))
	b := start(t, settingsOn(t, etcd))
	a.awaitPeer(t)
	b.awaitPeer(t)
	op := operate(t, b, a)
	n1 := supervise(t, a.JoinToken(), "n1", 4, b) // it is told of a

	t.Log("a standby sends callers to the leader")
	_, err := pb.NewNimbusServiceClient(b.as(t, pki.Identity{Role: pki.Operator, Name: "x"})).ListTopologies(ctx, nil)
	if leader, _ := rpc.IsNotLeader(err); leader != a.Addr() {
		t.Errorf("the standby answered %v", err)
	}

	t.Log("the program is replicated before submit returns")
	op.upload(programOf("wc"))
	req := request("wc", 2)
	req.Config["topology.min.replication.count"] = "3"
	wantStatus(t, errorOf(op.Submit(ctx, req)), codes.FailedPrecondition, "only 2 of the nimbuses")
	must(t, b.blobs.Remove(req.GetProgram().GetDigest()))
	req.Config["topology.min.replication.count"] = "2"
	got(op.Submit(ctx, req))(t)
	must(t, b.blobs.Verify(req.GetProgram().GetDigest()))
	before := op.await("wc", isRunning)

	t.Log("a standby learns of a revoked token")
	token := op.token(pb.TokenKind_TOKEN_KIND_JOIN).GetInfo().GetId()
	holder := b.as(t, pki.Identity{Role: pki.Supervisor, Name: "n9", Token: token})
	got(download(ctx, holder, req.GetProgram().GetDigest()))(t)
	got(op.RevokeToken(ctx, &pb.RevokeTokenRequest{Id: token}))(t)
	eventually(t, "the standby refuses", func() bool {
		return status.Code(errorOf(download(ctx, holder, req.GetProgram().GetDigest()))) == codes.PermissionDenied
	})

	t.Log("the leader resigns, though its lease is an hour long, and nothing moves")
	must(t, a.Close())
	must(t, os.RemoveAll(a.path("blobs")))
	if after := op.await("wc", isRunning); !slices.Equal(places(before), places(after)) {
		t.Errorf("the workers moved from %q to %q", places(before), places(after))
	}

	t.Log("a nimbus with an empty disk fetches what is in use")
	c := start(t, settingsOn(t, etcd))
	eventually(t, "the new nimbus has the program", func() bool { return c.blobs.Has(req.GetProgram().GetDigest()) })
	eventually(t, "the node knows it", func() bool { return slices.Equal(n1.assigned().GetNimbuses(), []string{b.Addr(), c.Addr()}) })

	t.Log("with every copy lost, only that topology is flagged, and an upload heals it")
	op.run("other", 1)
	must(t, b.Close())
	must(t, c.blobs.Remove(req.GetProgram().GetDigest()))
	op = operate(t, c)
	op.await("wc", func(t *pb.Topology) bool {
		return isRunning(t) && len(t.GetProblems()) == 1 && strings.Contains(t.GetProblems()[0], "no live nimbus has a copy of its program")
	})
	if problems := op.await("other", isRunning).GetProblems(); len(problems) > 0 {
		t.Errorf("the other topology has the problems %q", problems)
	}
	op.upload(programOf("wc"))
	op.await("wc", func(t *pb.Topology) bool { return len(t.GetProblems()) == 0 })

	t.Log("a nimbus with another CA is refused")
	stranger := settingsOn(t, etcd)
	_, stranger.CACert, stranger.CAKey = writeAuthority(t)
	wantStatus(t, errorOf(Start(ctx, stranger, c.log)), codes.Unknown, "is not the CA that this cluster uses")

	t.Log("and so is one whose CA etcd would trust")
	bundle := slices.Concat(got(os.ReadFile(etcd.CertFile))(t), c.authority.CertPEM())
	trusting := settingsOn(t, etcd)
	trusting.Etcd.CA = filepath.Join(t.TempDir(), "bundle.pem")
	must(t, os.WriteFile(trusting.Etcd.CA, bundle, 0o600))
	wantStatus(t, errorOf(Start(ctx, trusting, c.log)), codes.Unknown, "vouches for the cluster's CA too")
	stranger.Etcd.CA = stranger.CACert
	wantStatus(t, errorOf(Start(ctx, stranger, c.log)), codes.Unknown, "vouches for the cluster's CA too")
}

func TestEtcdOutage(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t, 3)
	cfg := settingsOn(t, etcd)
	cfg.Nimbus.ElectionTTL, cfg.Nimbus.SupervisorTimeout = 2*time.Second, 3*time.Second
	a := startLeading(t, cfg)
	supervise(t, a.JoinToken(), "n1", 2, a)
	supervise(t, a.JoinToken(), "n2", 2, a)
	before := operate(t, a).run("wc", 2)

	etcd.Stop()
	late, j, started := *cfg, newJournal(t), make(chan error, 1)
	late.LocalDir = t.TempDir()
	var b *Nimbus
	go func() {
		var err error
		b, err = Start(t.Context(), &late, j.logger())
		started <- err
	}()
	eventually(t, "the new nimbus says what it waits for", func() bool { return strings.Contains(j.String(), "waiting for etcd at "+etcd.Endpoints()[0]) })
	eventually(t, "the leader stands down", func() bool { return errorOf(a.leader()) != nil })
	time.Sleep(cfg.Nimbus.SupervisorTimeout)

	etcd.Restart()
	must(t, <-started)
	defer b.Close()
	if after := operate(t, a).await("wc", isRunning); !slices.Equal(places(before), places(after)) {
		t.Errorf("the workers moved from %q to %q", places(before), places(after))
	}
}

func TestLeaderThatDoesNotKnowItIsDeposed(t *testing.T) {
	t.Parallel()
	etcd, ctx := etcdtest.Start(t, 1), t.Context()
	link := etcdtest.NewProxy(t, strings.TrimPrefix(etcd.Endpoints()[0], "https://"))
	a := startLeading(t, settingsOn(t, etcd, link.Addr()))
	key := a.store.Key(got(a.store.Await(ctx, record.Candidates))(t)[0].Key)
	b := start(t, settingsOn(t, etcd))
	b.awaitPeer(t)

	link.Mute()
	got(etcd.Client().Delete(ctx, key))(t)
	must(t, b.WaitLeading(ctx))
	supervise(t, a.JoinToken(), "n1", 1, b)
	id := operate(t, b).run("wc", 1).GetWorkers()[0].GetSlot().GetId()

	_, err := pb.NewNodeServiceClient(a.as(t, pki.Identity{Role: pki.Worker, Name: id.GetTopologyId()})).CheckWorker(ctx, &pb.CheckWorkerRequest{Id: id})
	if _, sentOn := rpc.IsNotLeader(err); !sentOn {
		t.Errorf("the old leader answered its successor's worker, with error %v", err)
	}
	link.Unmute()
	b.awaitPeer(t)
}

func TestSubmitDoesNotWaitForADeadPeer(t *testing.T) {
	t.Parallel()
	etcd, ctx := etcdtest.Start(t, 1), t.Context()
	a := startLeading(t, settingsOn(t, etcd))
	dead := etcdtest.NewProxy(t, "")
	key := a.store.Key(record.Candidates + "dead")
	got(etcd.Client().Put(ctx, key, string(record.Encode(&pb.CandidateRecord{Address: dead.Addr()}))))(t)
	a.awaitPeer(t)
	op := operate(t, a)
	op.upload(programOf("wc"))
	req := request("wc", 1)
	req.Queue = true
	req.Config["topology.min.replication.count"], req.Config["topology.max.replication.wait.time.sec"] = "2", "0.1"
	wantStatus(t, errorOf(op.Submit(ctx, req)), codes.FailedPrecondition, "it took longer than")

	req.Config["topology.min.replication.count"], req.Config["topology.max.replication.wait.time.sec"] = "1", "3600"
	submitted := make(chan error, 1)
	go func() { submitted <- errorOf(op.Submit(ctx, req)) }()
	select {
	case err := <-submitted:
		t.Fatalf("submit returned %v while a live nimbus had no copy", err)
	case <-time.After(200 * time.Millisecond):
	}
	got(etcd.Client().Delete(ctx, key))(t)
	must(t, <-submitted)
}
