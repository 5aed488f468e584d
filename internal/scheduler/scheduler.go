// Package scheduler decides where a cluster's executors run.
//
// [Plan] is a function from a snapshot to a proposal: it reads no clock, keeps no state and leaves its arguments
// alone. The caller plans whenever a node or a topology changes, stores the outcomes that changed, in order, and
// passes those assignments back the next time. A dry run is a plan that is not stored.
//
// A topology is placed in two steps. Its layout divides the executors among worker indexes, and holds for a whole
// generation. Each index is then given a slot, and can get another without disturbing the rest.
package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// MaxWorkers is the most workers that one topology runs on.
const MaxWorkers = 4096

// Node is a member of the cluster. One that is lost is left out of the snapshot.
type Node struct {
	ID       string
	Ports    []uint32
	Capacity Resources
	Platform string
	Protocol uint32
	// Draining sends its workers elsewhere, if there is room for them.
	Draining bool
	// Away is set while it is out of touch but not yet lost. It keeps its workers and gets no more.
	Away bool
	// Occupied gives, by port, the topology whose worker the supervisor reports there. Only that topology may be
	// given the port.
	Occupied map[uint32]string
	// Clearing is set while the occupied ports that are assigned to no one can be expected to come free.
	Clearing bool
}

// Topology is what one topology wants, and what it has.
type Topology struct {
	ID    string
	Graph *pb.Graph
	// Executors are those of graph.Executors, for the next generation.
	Executors []*pb.Executor
	// Workers is the number asked for, and WorkerLimit, unless zero, the most it may be given in order to fit.
	Workers, WorkerLimit int
	Platform             string
	Protocol             uint32

	Assignment Assignment
	// Restart asks for a new generation. If there is no room for one, the topology is left with no workers.
	Restart bool
	// Frozen keeps the assignment as it is, whatever became of its nodes.
	Frozen bool
}

// Assignment is where a topology runs. With no slots it is not placed, and the layout tells only its last generation.
type Assignment struct {
	Layout *pb.Layout
	// Slots is by worker index.
	Slots []Slot
}

// Slot is the place of one worker.
type Slot struct {
	Node string
	Port uint32
	// Placement rises each time the worker is given a slot.
	Placement uint64
}

// Outcome is the plan for one topology.
type Outcome struct {
	ID         string
	Assignment Assignment
	Changed    bool
	// Why is set if the topology is not placed, or has workers that should move and cannot.
	Why string
	// Deferred means that Why may pass by itself, once nodes are no longer away or clearing.
	Deferred bool
}

// Plan gives each topology an outcome. Those that run are served first, and otherwise those that come first. An
// outcome may use slots that an earlier one gave up.
func Plan(nodes []Node, topologies []Topology) []Outcome {
	p := newPool(nodes)
	for _, t := range topologies {
		p.hold(&t, t.Assignment)
	}
	queue := slices.Clone(topologies)
	slices.SortStableFunc(queue, func(a, b Topology) int { return cmp.Compare(a.rank(), b.rank()) })
	outcomes := make([]Outcome, len(queue))
	for i, t := range queue {
		outcomes[i] = p.plan(&t)
		outcomes[i].ID = t.ID
	}
	return outcomes
}

func (t *Topology) rank() int {
	switch {
	case len(t.Assignment.Slots) == 0:
		return 2
	case t.Restart:
		return 1
	}
	return 0
}

// wanted is the number of workers that the topology gets when there is room.
func (t *Topology) wanted() int { return min(t.Workers, len(t.Executors), t.limit()) }

func (t *Topology) limit() int { return min(cmp.Or(t.WorkerLimit, MaxWorkers), MaxWorkers) }

// Remark says why a placed topology has another number of workers than it asked for, if it has.
func (t *Topology) Remark() string {
	switch have, want := len(t.Assignment.Slots), t.wanted(); {
	case have == 0 || have == want:
		return ""
	case have < want:
		return fmt.Sprintf("it runs on %d of the %d workers it asked for, as there was no room for more: add a node, then rebalance", have, want)
	default:
		return fmt.Sprintf("it runs on %d workers though it asked for %d, as its executors did not fit on fewer", have, want)
	}
}

func (p *pool) plan(t *Topology) Outcome {
	switch {
	case t.Frozen:
		return Outcome{Assignment: t.Assignment}
	case t.Restart || len(t.Assignment.Slots) == 0:
		return p.regenerate(t)
	}
	return p.repair(t)
}

// repair moves the workers whose slot is gone or draining. It restarts the rest only if a lost one has nowhere to go.
func (p *pool) repair(t *Topology) Outcome {
	var lost, draining []int
	for w, slot := range t.Assignment.Slots {
		switch n := p.byID[slot.Node]; {
		case n == nil || !n.runs(t) || !slices.Contains(n.Ports, slot.Port):
			lost = append(lost, w)
		case n.Draining:
			draining = append(draining, w)
		}
	}
	if len(lost)+len(draining) == 0 {
		return Outcome{Assignment: t.Assignment}
	}
	if moved, ok := p.move(t, slices.Concat(lost, draining)); ok {
		return Outcome{Assignment: moved, Changed: true}
	}
	out := Outcome{Assignment: t.Assignment}
	if len(lost) > 0 {
		if out.Assignment, out.Changed = p.move(t, lost); !out.Changed {
			out = p.regenerate(t)
			if !out.Changed {
				// The worker may well be running still, so it is left for its supervisor to adopt.
				out.Why = fmt.Sprintf("worker %d on %s is out of reach and cannot move: %s", lost[0], t.Assignment.Slots[lost[0]].Node, out.Why)
			}
			return out
		}
	}
	out.Why = p.whyStuck(t, draining)
	out.Deferred = p.awaited(t) != ""
	return out
}

// move gives new slots to all of these workers, or to none.
func (p *pool) move(t *Topology, workers []int) (Assignment, bool) {
	old := t.Assignment
	slots, ok := p.place(t, Demands(t.Graph, old.Layout), old.Slots, workers)
	if !ok {
		return old, false
	}
	moved := Assignment{old.Layout, slots}
	p.release(t, old)
	p.hold(t, moved)
	return moved, true
}

// regenerate lays a topology out afresh, on its own slots and the free ones.
func (p *pool) regenerate(t *Topology) Outcome {
	p.release(t, t.Assignment)
	out := Outcome{Assignment: t.Assignment}
	fresh, ok := p.fit(t)
	switch awaited := p.awaited(t); {
	case awaited != "" && len(fresh.Slots) != t.wanted():
		// A layout is for keeps, so it is not cut to fit a cluster that is about to have more room.
		out.Why, out.Deferred = awaited, true
	case ok:
		out.Assignment, out.Changed = fresh, true
	default:
		out.Why = p.whyUnplaced(t)
		if t.Restart && len(t.Assignment.Slots) > 0 {
			out.Assignment, out.Changed = Assignment{Layout: &pb.Layout{Generation: t.Assignment.Layout.GetGeneration()}}, true
		}
	}
	p.hold(t, out.Assignment)
	return out
}

// fit finds a layout that there is room for: on the workers asked for, else on fewer, else on more.
func (p *pool) fit(t *Topology) (Assignment, bool) {
	s, rooms := newShape(t.Graph, t.Executors), p.rooms(t)
	if s.shortage(rooms) != "" {
		return Assignment{}, false
	}
	most := min(freeSlots(rooms), len(t.Executors), t.limit())
	for _, workers := range workerCounts(min(t.wanted(), most), most) {
		all := make([]int, workers)
		for w := range all {
			all[w] = w
		}
		for _, d := range s.divisions(workers) {
			if slots, ok := p.place(t, s.demands(d), make([]Slot, workers), all); ok {
				return Assignment{s.layout(d, t.Assignment.Layout.GetGeneration()+1), slots}, true
			}
		}
	}
	return Assignment{}, false
}

// workerCounts lists the numbers of workers to try, best first. Large numbers are sampled, so that a topology that
// cannot fit is found out quickly.
func workerCounts(want, most int) []int {
	var counts []int
	for n := want; n > 0; n -= max(1, n/16) {
		counts = append(counts, n)
	}
	for n := want; n < most; {
		n = min(n+max(1, n/16), most)
		counts = append(counts, n)
	}
	return counts
}
