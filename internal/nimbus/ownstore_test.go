package nimbus

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/stormcell-io/stormcell/internal/checkpoint"
	"github.com/stormcell-io/stormcell/internal/clusterstore"
	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/record"
	"github.com/stormcell-io/stormcell/internal/store/etcdtest"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
	"github.com/stormcell-io/stormcell/storm/store/storetest"
)

// worker returns the credentials of a worker of that topology, which is queued if it is not alive.
func (m master) worker(t testing.TB, op operator, name string) *pki.Credentials {
	if _, err := op.GetTopology(t.Context(), &pb.GetTopologyRequest{Name: name}); err != nil {
		op.upload(programOf("wc"))
		req := request("wc", 1)
		req.Name, req.Queue = name, true
		got(op.Submit(t.Context(), req))(t)
	}
	id := got(op.GetTopology(t.Context(), &pb.GetTopologyRequest{Name: name}))(t).GetSummary().GetId()
	return got(pki.Enroll(t.Context(), t.TempDir(), m.authority.Signer(pki.Identity{Role: pki.Worker, Name: id}, time.Hour)))(t)
}

// storeOf is the store of topology wc as one of its workers sees it.
func storeOf(t testing.TB, masters ...master) store.Store {
	s := clusterstore.New(addresses(masters), masters[0].worker(t, operate(t, masters...), "wc"), "wc")
	t.Cleanup(func() { s.Close() })
	return s
}

// copies lists the files of this nimbus's chunks.
func (m master) copies(t testing.TB) []string {
	return got(filepath.Glob(filepath.Join(m.path("chunks"), "*", "*", "[^.]*")))(t)
}

// advance commits one more epoch, in which the bolt count holds a chunk with that text.
func advance(t testing.TB, log *checkpoint.Log, text string) *pb.Manifest {
	t.Helper()
	m := prepare(t, log, got(log.Fence(t.Context(), 0))(t), text)
	must(t, log.Commit(t.Context(), m))
	return m
}

func prepare(t testing.TB, log *checkpoint.Log, last *pb.Manifest, text string) *pb.Manifest {
	t.Helper()
	chunk := got(log.Put(t.Context(), last.GetIncarnation(), last.GetEpoch()+1, []byte(text)))(t)
	return &pb.Manifest{Epoch: last.GetEpoch() + 1, Incarnation: last.GetIncarnation(), Parts: []*pb.Part{
		{Component: "count", Tasks: 2, Chunks: []*pb.ChunkRef{chunk}},
	}}
}

func wantState(t testing.TB, log *checkpoint.Log, want string) {
	t.Helper()
	text := ""
	if parts := got(log.Current(t.Context()))(t).GetParts(); len(parts) > 0 {
		text = string(got(log.Get(t.Context(), parts[0].GetChunks()[0]))(t))
	}
	if text != want {
		t.Fatalf("the state is %q, want %q", text, want)
	}
}

func pair(t *testing.T) (etcd *etcdtest.Cluster, a, b master) {
	etcd = etcdtest.Start(t, 1)
	a = startLeading(t, settingsOn(t, etcd))
	b = start(t, settingsOn(t, etcd))
	a.awaitPeer(t)
	b.awaitPeer(t)
	return etcd, a, b
}

func TestOwnStoreConforms(t *testing.T) {
	t.Parallel()
	_, a, b := pair(t)
	op := operate(t, a)
	storetest.Run(t, func(topology string) (store.Store, error) {
		name := topology
		if strings.ContainsAny(name, "/.:\\$;{}[]*?'\"") || name == "-" || strings.TrimSpace(name) != name {
			name = fmt.Sprintf("%x", sha256.Sum256([]byte(name))) // no topology can have such a name
		}
		return clusterstore.New([]string{b.Addr()}, a.worker(t, op, name), name), nil
	})
	if here, there := len(a.copies(t)), len(b.copies(t)); here == 0 || here > there {
		t.Errorf("the leader has %d chunks and the standby %d", here, there)
	}
}

func TestWorkersKeepToTheirOwnState(t *testing.T) {
	t.Parallel()
	m, ctx := startLeading(t, settings(t)), t.Context()
	op, own := operate(t, m), storeOf(t, m)
	must(t, own.PutChunk(ctx, "a", []byte("data")))
	wantStatus(t, own.PutChunk(ctx, "../a", nil), codes.Unknown, "is not a chunk's id")

	other := clusterstore.New([]string{m.Addr()}, m.worker(t, op, "other"), "wc")
	defer other.Close()
	shutOut := func(s store.Store) {
		t.Helper()
		for _, err := range []error{
			s.PutChunk(ctx, "b", nil), errorOf(s.GetChunk(ctx, "a")), errorOf(s.ListChunks(ctx)),
			s.DeleteChunks(ctx, []string{"a"}), errorOf(s.Root(ctx)), s.SwapRoot(ctx, nil, []byte("root")),
		} {
			wantStatus(t, err, codes.Unknown, "only the state of its own topology")
		}
	}
	shutOut(other)
	got(op.Kill(ctx, &pb.KillRequest{Name: "wc"}))(t)
	shutOut(own)
	successor := storeOf(t, m)
	shutOut(own)
	if data := got(successor.GetChunk(ctx, "a"))(t); string(data) != "data" {
		t.Errorf("the next topology of that name reads %q", data)
	}

	t.Log("with no other nimbus, a lost chunk is damage")
	must(t, os.Remove(m.copies(t)[0]))
	if _, err := successor.GetChunk(ctx, "a"); !errors.Is(err, store.ErrNoChunk) {
		t.Errorf("got %v", err)
	}
}

func TestStateOutlivesANimbusAndItsDisk(t *testing.T) {
	t.Parallel()
	etcd, a, b := pair(t)
	ctx, log := t.Context(), checkpoint.Open(storeOf(t, a, b))
	advance(t, log, "one")

	t.Log("a damaged copy is mended from a peer")
	for _, path := range a.copies(t) {
		must(t, os.WriteFile(path, []byte("rot"), 0o600))
	}
	wantState(t, log, "one")

	t.Log("what was written while a nimbus was away reaches it before the next swap")
	must(t, b.Close())
	eventually(t, "the standby has left", func() bool { return len(a.peers.others()) == 0 })
	next := prepare(t, log, advance(t, log, "two"), "three")
	must(t, log.Collect(ctx))
	b = start(t, b.cfg)
	a.awaitPeer(t)
	must(t, log.Commit(ctx, next))
	must(t, a.Close())
	must(t, os.RemoveAll(a.path("chunks")))
	must(t, b.WaitLeading(ctx))
	log = checkpoint.Open(storeOf(t, b))
	wantState(t, log, "three")

	t.Log("it sweeps away what was deleted meanwhile, and nothing else")
	must(t, log.Collect(ctx))
	before := len(b.copies(t))
	must(t, b.chunks.tendAll(ctx, time.Now().Add(time.Hour)))
	if after := len(b.copies(t)); after != 2 || before <= after {
		t.Errorf("of %d chunks %d are left, want the manifest and its one chunk", before, after)
	}
	wantState(t, log, "three")

	t.Log("a nimbus with an empty disk catches up by itself")
	c := start(t, settingsOn(t, etcd))
	eventually(t, "it has the chunks", func() bool { return len(c.copies(t)) == 2 })
	b.awaitPeer(t)
	wantState(t, log, "three") // by which a worker learns of it
	must(t, b.Close())
	wantState(t, log, "three")
}

func TestLeaderThatLacksAChunk(t *testing.T) {
	t.Parallel()
	etcd, a, b := pair(t)
	ctx, log := t.Context(), checkpoint.Open(storeOf(t, a, b))
	last := advance(t, log, "one")
	must(t, b.Close())
	eventually(t, "the standby has left", func() bool { return len(a.peers.others()) == 0 })
	next := prepare(t, log, last, "two")
	must(t, a.Close())

	b = startLeading(t, b.cfg)
	log = checkpoint.Open(storeOf(t, b))
	_, err := log.Get(ctx, next.GetParts()[0].GetChunks()[0])
	if wantStatus(t, err, codes.Unknown, a.Addr()); errors.Is(err, checkpoint.ErrDamaged) {
		t.Errorf("an outage is taken for damage: %v", err)
	}

	t.Log("a commit that needs it is refused, and new workers go on from the last")
	supervise(t, a.JoinToken(), "n1", 1, b)
	op := operate(t, b)
	generation := op.await("wc", isRunning).GetSummary().GetGeneration()
	wantStatus(t, log.Commit(ctx, next), codes.Unknown, errTorn.Error())
	op.await("wc", func(t *pb.Topology) bool { return t.GetSummary().GetGeneration() > generation })
	wantState(t, log, "one")
	advance(t, log, "two again")

	t.Log("the chunk is back with its nimbus")
	cfg := settingsOn(t, etcd)
	cfg.LocalDir = a.cfg.LocalDir
	start(t, cfg)
	b.awaitPeer(t)
	if data := got(log.Get(ctx, next.GetParts()[0].GetChunks()[0]))(t); string(data) != "two" {
		t.Errorf("got %q", data)
	}
}

func TestFrozenNimbusesHangNoCall(t *testing.T) {
	t.Parallel()
	etcd, ctx := etcdtest.Start(t, 1), t.Context()
	a := startLeading(t, settingsOn(t, etcd))
	link := etcdtest.NewProxy(t, a.Addr())
	s := clusterstore.New([]string{link.Addr()}, a.worker(t, operate(t, a), "wc"), "wc")
	defer s.Close()

	frozen := etcdtest.NewProxy(t, a.Addr())
	frozen.Mute()
	key := a.store.Key(record.Candidates + "frozen")
	got(etcd.Client().Put(ctx, key, string(record.Encode(&pb.CandidateRecord{Address: frozen.Addr()}))))(t)
	a.awaitPeer(t)
	put := make(chan error, 1)
	go func() { put <- s.PutChunk(ctx, "a", []byte("data")) }()
	eventually(t, "the leader has its copy", func() bool { return len(a.copies(t)) == 1 })

	t.Log("the leader freezes while it waits for a frozen standby")
	link.Mute()
	wantStatus(t, <-put, codes.Unknown, "has stopped answering")
	link.Unmute()
	eventually(t, "the leader is reached again", func() bool { return errorOf(s.Root(ctx)) == nil })

	t.Log("the standby is waited for only until its lease ends")
	go func() { put <- s.PutChunk(ctx, "b", []byte("data")) }()
	eventually(t, "the leader has its copy", func() bool { return len(a.copies(t)) == 2 })
	if ids := got(s.ListChunks(ctx))(t); slices.Contains(ids, "b") {
		t.Error("a chunk exists that a live nimbus has no copy of")
	}
	got(etcd.Client().Delete(ctx, key))(t)
	must(t, <-put)
}

func BenchmarkPutChunk(b *testing.B) {
	s, data := storeOf(b, startLeading(b, settings(b))), make([]byte, 4<<20)
	b.SetBytes(int64(len(data)))
	for i := 0; b.Loop(); i++ {
		must(b, s.PutChunk(b.Context(), fmt.Sprint(i%8), data))
	}
}
