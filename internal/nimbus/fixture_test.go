package nimbus

import (
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/stormcell-io/stormcell/internal/checkpoint"
	"github.com/stormcell-io/stormcell/internal/record"
	"github.com/stormcell-io/stormcell/internal/store/etcdtest"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

var update = flag.Bool("update", false, "regenerate the fixture in testdata")

// The fixture is a backup of a cluster: a snapshot of etcd, and a nimbus's blobs and chunks.
const (
	fixtureSnapshot = "testdata/etcd.snapshot"
	fixtureFolder   = "testdata/nimbus"
)

func TestFixtureOpens(t *testing.T) {
	t.Parallel()
	if *update {
		writeFixture(t)
	}
	cfg, defaults := settings(t), embed.NewConfig()
	home := filepath.Join(cfg.LocalDir, "nimbus")
	must(t, os.CopyFS(home, os.DirFS(fixtureFolder)))
	must(t, snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: fixtureSnapshot, OutputDataDir: filepath.Join(home, "etcd"),
		Name: defaults.Name, InitialCluster: defaults.InitialCluster, PeerURLs: []string{embed.DefaultInitialAdvertisePeerURLs},
	}))
	m := startLeading(t, cfg)
	op, n1 := operate(t, m), supervise(t, m.JoinToken(), "n1", 2, m)
	if got := places(op.await("wc", isRunning)); len(got) != 2 || got[1] != "n1:6701 generation 1 placement 1" {
		t.Errorf("its workers are %q", got)
	}
	if program := got(download(t.Context(), n1.conn, digestOf(programOf("wc"))))(t); program != programOf("wc") {
		t.Errorf("its program is %q", program)
	}
	log := checkpoint.Open(storeOf(t, m))
	wantState(t, log, "two")
	if s := op.state("wc"); s.GetCurrent().GetEpoch() != 2 || len(s.GetSnapshots()) != 1 {
		t.Errorf("its state is %v", s)
	}
	must(t, log.Restore(t.Context(), "first"))
	wantState(t, log, "one")
}

func writeFixture(t *testing.T) {
	etcd, ctx := etcdtest.Start(t, 1), t.Context()
	m := startLeading(t, settingsOn(t, etcd))
	op, n1 := operate(t, m), supervise(t, m.JoinToken(), "n1", 2, m)
	op.runStateful()
	log := checkpoint.Open(storeOf(t, m))
	advance(t, log, "one")
	got(op.SaveSnapshot(ctx, &pb.SnapshotRequest{Name: "wc", Snapshot: "first"}))(t)
	advance(t, log, "two")
	n1.stop()
	must(t, m.Close())

	// No key is published, and no certificate runs out: the nimbus that opens the fixture makes a CA of its own.
	client := etcd.Client()
	revision := got(client.Delete(ctx, m.store.Key(record.Authority)))(t).Header.GetRevision()
	etcd.Shrink(revision)
	stream := got(client.SnapshotWithVersion(ctx))(t).Snapshot
	defer stream.Close()
	must(t, errors.Join(os.RemoveAll(fixtureFolder), os.MkdirAll(fixtureFolder, 0o750)))
	must(t, os.WriteFile(fixtureSnapshot, got(io.ReadAll(stream))(t), 0o600))
	for _, part := range []string{"blobs", "chunks"} {
		must(t, os.CopyFS(filepath.Join(fixtureFolder, part), os.DirFS(m.path(part))))
	}
}
