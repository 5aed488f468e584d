package cluster

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stormcell-io/stormcell/internal/record"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const timeout = 10 * time.Second

// harness steps a State as nimbus would, with a map for etcd and a clock that moves only when told to.
type harness struct {
	*State
	t        *testing.T
	now      time.Time
	stored   map[string][]byte
	revision int64
	fakes    []*fake
}

// fake is a supervisor.
type fake struct {
	h       *harness
	report  *pb.NodeReport
	session Session
	silent  bool
}

func newHarness(t *testing.T, settings Settings) *harness {
	settings.SupervisorTimeout = timeout
	h := &harness{State: &State{settings: settings}, t: t, now: time.Unix(1767225600, 0), stored: map[string][]byte{}, revision: 1}
	h.failOver()
	return h
}

func (h *harness) load() (*State, error) {
	var records []record.Write
	for key, value := range h.stored {
		records = append(records, record.Write{Key: key, Value: value})
	}
	return Load(records, h.revision, h.settings, slog.New(slog.DiscardHandler), h.now)
}

// failOver elects a new leader, which no supervisor has reached yet.
func (h *harness) failOver() {
	h.t.Helper()
	state, err := h.load()
	for _, f := range h.fakes {
		f.silent = true
	}
	h.State = state
	h.ok(err)
}

// ok ends an event that must have succeeded.
func (h *harness) ok(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
	groups := h.Step(h.now)
	for _, w := range slices.Concat(groups...) {
		if h.stored[w.Key] = w.Value; w.Value == nil {
			delete(h.stored, w.Key)
		}
	}
	if len(groups) > 0 {
		h.revision++
	}
	h.Stored(h.revision)
}

// refused checks that an event failed in that way, and changed nothing.
func (h *harness) refused(err error, code codes.Code, text string) {
	h.t.Helper()
	if status.Code(err) != code || !strings.Contains(fmt.Sprint(err), text) {
		h.t.Fatalf("got %v, want %v with %q", err, code, text)
	}
	h.unchanged(func() { h.ok(nil) })
}

func (h *harness) unchanged(during func()) {
	h.t.Helper()
	before, revision := maps.Clone(h.stored), h.revision
	during()
	if h.revision != revision || !maps.EqualFunc(before, h.stored, slices.Equal) {
		h.t.Fatal("something was written")
	}
}

// pass lets time go by, while the supervisors that are not silent repeat their reports.
func (h *harness) pass(d time.Duration) {
	h.t.Helper()
	for end := h.now.Add(d); h.now.Before(end); {
		h.now = h.now.Add(TickInterval)
		for _, f := range h.fakes {
			if !f.silent {
				f.send()
			}
		}
		h.Tick(h.now)
		h.ok(nil)
	}
}

func nodeReport(id string, slots int) *pb.NodeReport {
	node := &pb.Node{Id: id, Host: id + ".test", CpuPercent: 400, MemoryMb: 4096, Platform: "linux/amd64", Protocol: pb.Protocol}
	for i := range slots {
		node.Ports = append(node.Ports, uint32(6700+i))
	}
	return &pb.NodeReport{Node: node}
}

func (h *harness) node(id string, slots int) *fake {
	h.t.Helper()
	f := &fake{h: h, report: nodeReport(id, slots)}
	h.fakes = append(h.fakes, f)
	f.attend()
	return f
}

func (f *fake) attend() {
	f.h.t.Helper()
	session, err := f.h.Attend(f.report.GetNode().GetId(), f.report, f.h.now)
	f.session, f.silent = session, false
	f.h.ok(err)
}

func (f *fake) send() {
	f.h.t.Helper()
	f.h.ok(f.h.Report(f.session, f.report, f.h.now))
}

func (f *fake) assignment() *pb.NodeAssignment {
	f.h.t.Helper()
	a, err := f.h.Assignment(f.session)
	f.h.ok(err)
	return a
}

// run reports exactly the assigned workers, all in that phase.
func (f *fake) run(phase pb.Phase) {
	f.h.t.Helper()
	a := f.assignment()
	f.report = &pb.NodeReport{Node: f.report.GetNode(), AssignmentVersion: a.GetVersion()}
	for _, t := range a.GetTopologies() {
		for _, w := range t.GetWorkers() {
			f.report.Slots = append(f.report.Slots, &pb.SlotReport{Port: w.GetPort(), Id: w.GetId(), Pid: 1, Report: &pb.WorkerReport{Phase: phase}})
		}
	}
	f.send()
}

func (h *harness) runAll(phase pb.Phase) {
	h.t.Helper()
	for _, f := range h.fakes {
		if !f.silent {
			f.run(phase)
		}
	}
}

func request(name string, workers int) *pb.SubmitRequest {
	return &pb.SubmitRequest{
		Name:    name,
		Program: &pb.Program{Digest: strings.Repeat("a", 64), Platform: "linux/amd64", Protocol: pb.Protocol},
		Config:  map[string]string{"topology.workers": fmt.Sprint(workers)},
		Graph: &pb.Graph{Components: []*pb.Component{
			{Name: "count", Executors: 2, Tasks: 4, Inputs: []*pb.Input{{Component: "lines", Stream: "default", Grouping: pb.Grouping_GROUPING_SHUFFLE}}},
			{Name: "lines", Spout: true, Executors: 2, Tasks: 2, Outputs: []*pb.Stream{{Name: "default"}}},
		}},
	}
}

func (h *harness) submit(req *pb.SubmitRequest) error { return errorOf(h.Submit(req, "ann", h.now)) }

func (h *harness) kill(wait time.Duration) error {
	return errorOf(h.Kill(&pb.KillRequest{Name: "wc", Wait: durationpb.New(wait)}, h.now))
}

func (h *harness) rebalance(req *pb.RebalanceRequest) error { return errorOf(h.Rebalance(req, h.now)) }

func errorOf[T any](_ T, err error) error { return err }

func (h *harness) shown(name string) *pb.Topology {
	h.t.Helper()
	d, err := h.Describe(name)
	h.ok(err)
	return d.Redacted()
}

// is checks a topology's status, generation and nodes, given as in "ACTIVE 1 n1 n2", or that it is "gone".
func (h *harness) is(name, want string) {
	h.t.Helper()
	got := "gone"
	if h.named(name) != nil {
		t := h.shown(name)
		got = fmt.Sprint(strings.TrimPrefix(t.GetSummary().GetStatus().String(), "STATUS_"), " ", t.GetSummary().GetGeneration())
		for _, w := range t.GetWorkers() {
			got += " " + w.GetNode()
		}
	}
	if got != want {
		h.t.Fatalf("%s is %q, want %q", name, got, want)
	}
}

func (h *harness) hasProblem(name, text string) {
	h.t.Helper()
	if problems := h.shown(name).GetProblems(); !strings.Contains(strings.Join(problems, "\n"), text) {
		h.t.Fatalf("the problems of %s are %q, want %q", name, problems, text)
	}
}

// running is a cluster of two nodes with that many slots each, and the topology wc running on both.
func running(t *testing.T, slots int) (h *harness, n1, n2 *fake) {
	h = newHarness(t, Settings{})
	n1, n2 = h.node("n1", slots), h.node("n2", slots)
	h.ok(h.submit(request("wc", 2)))
	h.runAll(pb.Phase_PHASE_RUNNING)
	h.is("wc", "ACTIVE 1 n1 n2")
	return h, n1, n2
}
