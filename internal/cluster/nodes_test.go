package cluster

import (
	"math"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

func TestLostNodesWorkerMovesAlone(t *testing.T) {
	h, n1, n2 := running(t, 2)
	stays, moves := n1.report.GetSlots()[0].GetId(), n2.report.GetSlots()[0].GetId()
	h.Leave(n2.session)
	n2.silent = true
	h.pass(timeout - TickInterval)
	h.is("wc", "ACTIVE 1 n1 n2")
	h.hasProblem("wc", "n2 is out of touch")
	h.pass(TickInterval)
	h.is("wc", "ACTIVE 1 n1 n1")

	if _, directive := h.Wanted(moves); directive != nil {
		t.Error("the replaced worker is still wanted")
	}
	_, directive := h.Wanted(stays)
	if peer := directive.GetPeers()[1]; peer.GetAddress() != "n1.test:6701" || peer.GetPlacement() <= moves.GetPlacement() {
		t.Errorf("the survivor is told of %v", peer)
	}
	n2.attend()
	if a := n2.assignment(); len(a.GetTopologies()) > 0 {
		t.Errorf("the node that came back is assigned %v", a)
	}
}

func TestNodesThatFallSilentTogetherKeepTheirWorkers(t *testing.T) {
	h, n1, n2 := running(t, 2)
	n1.silent = true
	h.pass(time.Second)
	n2.silent = true
	h.pass(time.Minute)
	h.is("wc", "ACTIVE 1 n1 n2")
	h.refused(h.Report(n1.session, n1.report, h.now), codes.Aborted, "attend again")
	if _, directive := h.Wanted(n1.report.GetSlots()[0].GetId()); directive == nil {
		t.Error("a worker with nowhere to go is told to stop")
	}
}

func TestNothingMovesWhenACutOffNimbusReturns(t *testing.T) {
	h, n1, n2 := running(t, 2)
	n1.silent, n2.silent = true, true
	h.pass(time.Minute)
	n1.attend()
	h.pass(timeout - TickInterval)
	h.is("wc", "ACTIVE 1 n1 n2")
	h.pass(TickInterval) // a node that stays away is lost after all
	h.is("wc", "ACTIVE 1 n1 n1")
}

func TestLostNodeIsForgotten(t *testing.T) {
	h := newHarness(t, Settings{})
	h.node("n1", 1).silent = true
	h.pass(timeout)
	h.failOver()
	h.refused(h.submit(request("wc", 1)), codes.ResourceExhausted, "no nodes") // it is not waited for again
	h.now = h.now.Add(forgetAfter)
	h.pass(TickInterval)
	if len(h.Nodes())+len(h.stored) > 0 {
		t.Errorf("left: %v", h.stored)
	}
}

func TestTwoSupervisorsWithOneID(t *testing.T) {
	h, n1, _ := running(t, 1)
	attend := func(r *pb.NodeReport) error { return errorOf(h.Attend("n1", r, h.now)) }
	elsewhere, beside := nodeReport("n1", 1), nodeReport("n1", 1)
	elsewhere.Node.Host, beside.Node.Ports = "other.test", []uint32{7000}
	h.refused(attend(nodeReport("n1", 1)), codes.AlreadyExists, "supervisor.id")

	h.failOver() // the other cannot win by reconnecting first
	h.refused(attend(elsewhere), codes.AlreadyExists, "on n1.test")
	h.refused(attend(beside), codes.AlreadyExists, "on n1.test")
	n1.attend()

	dead := n1.session // but the supervisor itself may replace a stream that has died
	n1.silent = true
	h.pass(staleSession)
	n1.attend()
	h.refused(errorOf(h.Assignment(dead)), codes.Aborted, "attend again")
	h.Leave(dead)
	n1.send()

	n1.silent = true
	h.pass(timeout)
	h.ok(attend(elsewhere))
}

func TestBadReports(t *testing.T) {
	h := newHarness(t, Settings{})
	h.refused(errorOf(h.Attend("n2", nodeReport("n1", 1), h.now)), codes.PermissionDenied, "cannot attend as")
	n1 := h.node("n1", 1)
	h.refused(h.Report(n1.session, nodeReport("n2", 1), h.now), codes.PermissionDenied, "cannot attend as")
	for text, spoil := range map[string]func(*pb.Node){
		"storm.local.hostname":    func(n *pb.Node) { n.Host = "a b" },
		"GOOS/GOARCH":             func(n *pb.Node) { n.Platform = "" },
		"ports repeat":            func(n *pb.Node) { n.Ports = []uint32{1, 2, 1} },
		"out of range":            func(n *pb.Node) { n.Ports = []uint32{65536} },
		"more than 4096":          func(n *pb.Node) { n.Ports = make([]uint32, 4097) },
		"supervisor.cpu.capacity": func(n *pb.Node) { n.CpuPercent = math.NaN() },
	} {
		report := nodeReport("n1", 1)
		spoil(report.GetNode())
		h.refused(h.Report(n1.session, report, h.now), codes.InvalidArgument, text)
	}
}

func TestDrain(t *testing.T) {
	h, n1, _ := running(t, 1)
	drain := func(node string, undo bool) error {
		return errorOf(h.Drain(&pb.DrainNodeRequest{Node: node, Undo: undo}, h.now))
	}
	h.refused(drain("n9", false), codes.NotFound, "choose from n1, n2")
	h.refused(drain("n1", false), codes.ResourceExhausted, `topology "wc": 1 worker cannot leave n1: no free slot`)
	h.node("n3", 1)
	h.ok(drain("n1", false))
	h.is("wc", "ACTIVE 1 n3 n2")
	if used := h.Nodes()[0].GetUsedSlots(); used != 1 {
		t.Errorf("%d slots are used while the old worker runs", used)
	}
	n1.run(0)

	h.failOver()
	for _, f := range h.fakes {
		f.attend()
	}
	if n := h.Nodes()[0]; !n.GetDraining() || n.GetUsedSlots() != 0 {
		t.Errorf("the drained node is %v", n)
	}
	h.refused(h.submit(request("next", 1)), codes.ResourceExhausted, "1 node draining")
	h.ok(drain("n1", true))
	h.ok(h.submit(request("next", 1)))
	h.is("next", "ACTIVE 1 n1")
}

func TestOrphanHoldsItsPort(t *testing.T) {
	h := newHarness(t, Settings{})
	n1 := h.node("n1", 2)
	n1.report.Slots = []*pb.SlotReport{{Port: 6700, Pid: 1, Id: &pb.WorkerID{TopologyId: "old-1-1"}}}
	n1.send()
	req := request("wc", 2)
	req.Queue = true
	h.ok(h.submit(req))
	h.hasProblem("wc", "stop an old worker")
	h.pass(timeout) // it will not die, so it is not waited for
	h.is("wc", "ACTIVE 1 n1")
	if port := h.shown("wc").GetWorkers()[0].GetPort(); port != 6701 {
		t.Errorf("the worker got port %d", port)
	}
}

func TestMemoryShares(t *testing.T) {
	h := newHarness(t, Settings{})
	n1 := h.node("n1", 4)
	asking := request("asking", 1)
	asking.Graph.Components[0].MemoryMb = 300
	h.ok(h.submit(asking))
	h.ok(h.submit(request("plain", 1)))
	for i, want := range []float64{600, 1024} {
		if got := n1.assignment().GetTopologies()[i].GetWorkers()[0].GetMemoryMb(); got != want {
			t.Errorf("worker %d gets %v MB, want %v", i, got, want)
		}
	}
}
