package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/stormcell-io/stormcell/internal/record"
	"github.com/stormcell-io/stormcell/internal/scheduler"
)

// schedule plans the whole cluster and applies the plan.
func (s *State) schedule(now time.Time) {
	byID := make(map[string]*topology, len(s.topologies))
	for _, t := range s.topologies {
		byID[t.id] = t
	}
	for _, out := range scheduler.Plan(s.snapshot(now)) {
		t := byID[out.ID]
		if out.Why != t.why {
			s.changedTopologies[t.GetName()] = true
			if out.Why != "" && !out.Deferred {
				s.log.Warn("cannot place a topology", "topology", t.id, "why", out.Why)
			}
		}
		t.why, t.deferred = out.Why, out.Deferred
		if !out.Changed && (!t.want.Restart || out.Deferred) {
			continue
		}
		s.announce(t, now) // to the nodes that it leaves
		var obsolete []record.Write
		if t.want.Restart {
			obsolete = t.finishStage(now)
			t.finishRebalance()
		}
		t.assign(out.Assignment)
		s.save(t, now, obsolete...)
		s.replan = true // what it gave up may suit a topology that was planned before it
		s.log.Info("assigned a topology", "topology", t.id, "generation", t.state.GetGeneration(), "workers", len(t.slots()), "nodes", len(t.workersOn))
	}
}

func (s *State) snapshot(now time.Time) (nodes []scheduler.Node, topologies []scheduler.Topology) {
	for id, n := range s.nodes {
		if n.lost() {
			continue
		}
		offer := n.GetNode()
		nodes = append(nodes, scheduler.Node{
			ID: id, Ports: offer.GetPorts(), Platform: offer.GetPlatform(), Protocol: offer.GetProtocol(),
			Capacity: scheduler.Resources{CPU: offer.GetCpuPercent(), MemoryMB: offer.GetMemoryMb()},
			Draining: n.GetDraining(), Away: !n.live(now),
			Occupied: n.occupied, Clearing: now.Sub(n.assigned) < s.settings.SupervisorTimeout,
		})
	}
	for _, t := range s.topologies {
		want := t.want
		want.Frozen = t.waiting() && !want.Restart
		topologies = append(topologies, want)
	}
	return nodes, topologies
}

// try returns what would become of a topology, new or not, that wanted this.
func (s *State) try(want scheduler.Topology, now time.Time) (scheduler.Outcome, error) {
	nodes, topologies := s.snapshot(now)
	if i := slices.IndexFunc(topologies, func(t scheduler.Topology) bool { return t.ID == want.ID }); i >= 0 {
		topologies[i] = want
	} else {
		topologies = append(topologies, want)
	}
	outcomes := scheduler.Plan(nodes, topologies)
	out := outcomes[slices.IndexFunc(outcomes, func(o scheduler.Outcome) bool { return o.ID == want.ID })]
	if out.Deferred {
		return out, fmt.Errorf("%w: %s", ErrUnsettled, out.Why)
	}
	return out, nil
}

// roomChanged plans again if a topology is waiting for room.
func (s *State) roomChanged() {
	s.replan = s.replan || slices.ContainsFunc(s.topologies, func(t *topology) bool { return t.why != "" })
}
