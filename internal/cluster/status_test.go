package cluster

import (
	"errors"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/record"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

func TestStatusMachine(t *testing.T) {
	requests := map[string]func(h *harness) error{
		"ACTIVE":      func(h *harness) error { return errorOf(h.SetActive("wc", true, h.now)) },
		"INACTIVE":    func(h *harness) error { return errorOf(h.SetActive("wc", false, h.now)) },
		"REBALANCING": func(h *harness) error { return h.rebalance(&pb.RebalanceRequest{Name: "wc"}) },
		"KILLED":      func(h *harness) error { return h.kill(time.Minute) },
	}
	for from, first := range requests {
		for to, second := range requests {
			t.Run(from+" to "+to, func(t *testing.T) {
				h, n1, _ := running(t, 2)
				h.ok(first(h))
				want := to
				if err := second(h); (from == "REBALANCING" || from == "KILLED") && to != "KILLED" {
					h.refused(err, codes.FailedPrecondition, from)
					want = from
				} else {
					h.ok(err)
				}
				if told := n1.assignment().GetTopologies()[0].GetDirective().GetStatus(); told.String() != "STATUS_"+want {
					t.Errorf("the workers are told %v", told)
				}
				h.failOver()
				h.is("wc", want+" 1 n1 n2")
			})
		}
		h := newHarness(t, Settings{})
		h.refused(first(h), codes.NotFound, `"wc" is not alive`)
	}
}

func TestKillEndsOnceDrainedAndGone(t *testing.T) {
	h, n1, n2 := running(t, 1)
	id := h.shown("wc").GetSummary().GetId()
	h.refused(h.kill(-time.Second), codes.InvalidArgument, "0 seconds or more")
	h.ok(h.kill(time.Hour))
	n1.run(pb.Phase_PHASE_DRAINED)
	if len(n1.assignment().GetTopologies()) == 0 {
		t.Fatal("a worker is stopped while another has tuples in flight")
	}
	n2.run(pb.Phase_PHASE_DRAINED)
	if len(n1.assignment().GetTopologies()) > 0 {
		t.Fatal("the drained workers are not stopped")
	}
	n1.run(0)
	n2.report.AssignmentVersion = h.revision // its process is still exiting
	h.pass(time.Minute)
	h.refused(h.submit(request("wc", 1)), codes.AlreadyExists, "still being killed")
	n2.run(0)
	h.is("wc", "gone")
	if phase := h.Farewell(id).Redacted().GetWorkers()[0].GetSlot().GetReport().GetPhase(); phase != pb.Phase_PHASE_DRAINED {
		t.Errorf("the last report shows %v", phase)
	}
	for key := range h.stored {
		if strings.Contains(key, id) {
			t.Errorf("%s is left behind", key)
		}
	}
	h.failOver()
	h.pass(timeout)
	req := request("wc", 1)
	req.Queue = true
	h.ok(h.submit(req))
	if again := h.shown("wc").GetSummary().GetId(); !strings.HasPrefix(again, "wc-2-") {
		t.Errorf("the second id is %s", again)
	}
}

func TestKillWaitsForAWorkerThatMayBeStarting(t *testing.T) {
	h := newHarness(t, Settings{})
	n1 := h.node("n1", 1)
	n1.run(0)
	h.ok(h.submit(request("wc", 1)))
	h.ok(h.kill(0))
	h.pass(time.Second) // reports from before the node heard of wc prove nothing
	h.is("wc", "KILLED 1 n1")
	n1.run(0)
	h.is("wc", "gone")
}

func TestKillDoesNotWaitForDeadWorkersOrLostNodes(t *testing.T) {
	h, n1, n2 := running(t, 2)
	n1.report.Slots[0].Pid = 0
	n2.silent = true
	h.ok(h.kill(time.Hour))
	h.pass(timeout)
	h.is("wc", "KILLED 1 n1 n2")
	n1.run(0)
	h.is("wc", "gone")
}

func TestTheEarlierKillWinsAndSurvivesFailover(t *testing.T) {
	h, n1, n2 := running(t, 1)
	for _, wait := range []time.Duration{time.Hour, 5 * time.Second, time.Minute} {
		h.ok(h.kill(wait))
	}
	h.pass(3 * time.Second)
	h.failOver()
	h.pass(time.Second) // unheard-of workers are not taken for drained
	n1.attend()
	n2.attend()
	h.pass(4*time.Second - TickInterval)
	if len(n1.assignment().GetTopologies()) == 0 {
		t.Fatal("the wait ended early")
	}
	h.pass(TickInterval)
	h.failOver()
	n1.attend()
	n1.run(0)
	h.is("wc", "KILLED 1 n1 n2")
	n2.attend()
	n2.run(0)
	h.is("wc", "gone")
}

func TestRebalance(t *testing.T) {
	h, n1, n2 := running(t, 2)
	h.ok(errorOf(h.SetActive("wc", false, h.now)))
	h.ok(h.rebalance(&pb.RebalanceRequest{Name: "wc", Workers: 3, Executors: map[string]uint32{"count": 5}}))
	h.failOver()
	n1.attend()
	n1.run(pb.Phase_PHASE_DRAINED)
	h.is("wc", "REBALANCING 1 n1 n2")
	n2.attend()
	n2.run(pb.Phase_PHASE_DRAINED)
	h.is("wc", "INACTIVE 2 n1 n2 n1")
	before := h.shown("wc")
	if len(before.GetLayout().GetExecutors()) != 7 || before.GetSummary().GetTasks() != 7 || before.GetWorkers()[0].GetSlot() != nil {
		t.Errorf("after the rebalance: %v", before)
	}
	if count := before.GetGraph().GetComponents()[0]; count.GetExecutors() != 5 || count.GetTasks() != 5 {
		t.Errorf("the graph still shows %v", count)
	}
	h.failOver()
	if after := h.shown("wc"); !proto.Equal(before.GetLayout(), after.GetLayout()) {
		t.Errorf("the layout was loaded as %v", after.GetLayout())
	}

	n1.attend()
	n2.attend()
	h.runAll(pb.Phase_PHASE_RUNNING)
	h.ok(h.rebalance(&pb.RebalanceRequest{Name: "wc", Workers: 1}))
	h.pass(30*time.Second - TickInterval) // the message timeout
	h.is("wc", "REBALANCING 2 n1 n2 n1")
	h.pass(TickInterval)
	h.is("wc", "INACTIVE 3 n1")
	if got := len(h.shown("wc").GetLayout().GetExecutors()); got != 7 {
		t.Errorf("the earlier -e was forgotten: %d executors", got)
	}
}

func TestRebalanceIsCheckedFirst(t *testing.T) {
	h := newHarness(t, Settings{SlotsPerTopology: 3, ExecutorsPerTopology: 9})
	h.node("n1", 2)
	req := request("wc", 1)
	req.Config["topology.max.task.parallelism"] = "6"
	req.Graph.Components[0].MemoryMb = 1024
	h.ok(h.submit(req))
	executors := func(name string, n uint32) error {
		return h.rebalance(&pb.RebalanceRequest{Name: "wc", Executors: map[string]uint32{name: n}})
	}
	h.refused(executors("cuont", 2), codes.InvalidArgument, "choose from count, lines")
	h.refused(executors("count", 0), codes.InvalidArgument, "cannot have 0 executors")
	h.refused(executors("count", 7), codes.InvalidArgument, "topology.max.task.parallelism is 6")
	h.refused(executors("count", 8), codes.InvalidArgument, "nimbus.executors.perTopology is 9")
	h.refused(executors("count", 5), codes.ResourceExhausted, "need 5 GiB in all")
	h.refused(h.rebalance(&pb.RebalanceRequest{Name: "wc", Workers: 4}), codes.InvalidArgument, "nimbus.slots.perTopology is 3")
	h.refused(h.rebalance(&pb.RebalanceRequest{Name: "wc", Workers: 3}), codes.ResourceExhausted, "there is room for 2")
	h.is("wc", "ACTIVE 1 n1")
}

func TestRebalanceThatLosesItsRoomIsAbandoned(t *testing.T) {
	h := newHarness(t, Settings{})
	h.node("n1", 2)
	n2 := h.node("n2", 2)
	req := request("wc", 2)
	req.Graph.Components[0].MemoryMb = 1024
	h.ok(h.submit(req))
	h.runAll(pb.Phase_PHASE_RUNNING)
	h.ok(h.rebalance(&pb.RebalanceRequest{Name: "wc", Executors: map[string]uint32{"count": 6}}))
	n2.silent = true
	h.runAll(pb.Phase_PHASE_DRAINED)
	h.pass(timeout)
	h.failOver()
	h.is("wc", "ACTIVE 2 n1 n1")
	h.hasProblem("wc", "rebalance was abandoned: its executors need 6 GiB")
}

func TestRebalanceOfAQueuedTopology(t *testing.T) {
	h := newHarness(t, Settings{})
	req := request("wc", 1)
	req.Queue = true
	h.ok(h.submit(req))
	h.refused(h.rebalance(&pb.RebalanceRequest{Name: "wc"}), codes.ResourceExhausted, "no nodes")
	h.ok(h.kill(time.Hour))
	h.is("wc", "gone")
}

func TestNothingMovesAfterAnOutage(t *testing.T) {
	h, n1, n2 := running(t, 2)
	before := n2.assignment()
	h.unchanged(func() {
		h.pass(time.Minute) // idle

		h.now = h.now.Add(time.Hour) // nimbus is frozen
		h.Tick(h.now)
		h.pass(time.Second)

		h.now = h.now.Add(time.Hour) // there is no leader
		h.failOver()
		n1.attend()
		h.pass(timeout - time.Second)
		if err := h.submit(request("late", 2)); !errors.Is(err, ErrUnsettled) {
			t.Errorf("a submit that needs the missing node gave %v", err)
		}
		n2.attend()
		h.pass(time.Minute)
	})
	if after := n2.assignment(); !proto.Equal(before, after) {
		t.Errorf("the assignment went from %v to %v", before, after)
	}
}

func TestRecordsThatCannotBeReadAreRefused(t *testing.T) {
	h, _, _ := running(t, 1)
	for key, good := range h.stored {
		for text, bad := range map[string][]byte{"has format 2": append([]byte{2}, good[1:]...), "is empty": {}, "is damaged": {record.Format, 0xff}} {
			h.stored[key] = bad
			if _, err := h.load(); err == nil || !strings.Contains(err.Error(), key+" in etcd "+text) {
				t.Errorf("%s that %s: got %v", key, text, err)
			}
		}
		h.stored[key] = good
	}
}
