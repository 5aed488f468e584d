package supervisor

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/blob"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

var update = flag.Bool("update", false, "regenerate the fixture in testdata")

// fixture is the folder of a supervisor that has run one worker. Its keys belong to a cluster that never left a test.
const (
	fixture        = "testdata/supervisor"
	fixtureProgram = "#!/bin/sh\nexit 3\n"
)

func TestFixtureOpens(t *testing.T) {
	r := newRig(t)
	if *update {
		writeFixture(r)
	}
	r.server.Stop()
	check(os.RemoveAll(r.home.root))
	check(os.CopyFS(r.home.root, os.DirFS(fixture)))
	spec := must(filepath.Glob(filepath.Join(r.home.workers(), "*", "*", specName)))[0]
	p, ok := r.home.parseSpecPath(spec)
	var read pb.WorkerSpec
	if check(proto.Unmarshal(must(os.ReadFile(spec)), &read)); !ok || placementOf(p.port, read.GetId()) != p {
		t.Errorf("%s holds %v", spec, &read)
	}
	digest, _, err := blob.Digest(strings.NewReader(fixtureProgram))
	check(err)
	check(must(blob.Open(r.home.blobs())).Verify(digest))

	t.Log("with no token and no nimbus, a supervisor takes up its credentials and its assignment")
	r.cluster.Supervisor.JoinToken, r.cluster.Supervisor.Ports = "", []int{int(p.port) + 1} // so that nothing is started
	s := r.start()
	r.eventually("it reports on the worker", func() bool {
		report, _ := s.reports.get()
		return len(report.GetSlots()) == 1 && proto.Equal(report.GetSlots()[0].GetId(), read.GetId())
	})
	if worker := must(s.workerCredentials(t.Context(), p)).Identity(); worker.Name != "wc-1" {
		t.Errorf("the worker's credentials are those of %s", worker)
	}
}

func writeFixture(r *rig) {
	r.lifetime = 19 * 365 * 24 * time.Hour
	check(os.RemoveAll(r.home.blobs()))
	topology := r.topology("wc-1", 0, "")
	topology.Program.Digest, topology.Program.Files = r.put(fixtureProgram), map[string]string{"words.txt": r.put("one two\n")}
	r.version++
	r.assignment.set(&pb.NodeAssignment{Version: r.version, Topologies: []*pb.AssignedTopology{topology}})
	s := r.start()
	r.failure(0)
	check(s.Close())
	check(os.RemoveAll(fixture))
	check(os.CopyFS(fixture, os.DirFS(r.home.root)))
}
